"""Redoing a part of a take, on the shipped rehearsal models."""

from dataclasses import replace
from functools import cache

import pytest
import torch

from structvid_core.diffusion.sample import Sampling
from structvid_core.errors import InputError
from structvid_core.host import TorchHost
from structvid_core.media.clip import Clip, to_bytes
from structvid_core.pipeline.condition import Layout, condition
from structvid_core.pipeline.encoders import encoders_for
from structvid_core.pipeline.reference import Reference
from structvid_core.pipeline.take import retake, shoot
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene
from structvid_core.weights.load import load_model

FRAMES = 16
SIZE = Size(192, 128)


def staged(name, host):
    model, scene = load_model(name, host.dtype), make_scene(3, frames=FRAMES, size=SIZE, camera="static")
    reference = Reference(scene.reference.pictures[0], scene.reference.cast)
    layout = Layout(*SIZE, every=1)
    return model, condition(model, encoders_for(model, host), reference, scene.clip.cast, host, layout, scene.camera)


@cache
def first_take(name):
    host = TorchHost("cpu")
    model, setup = staged(name, host)
    take = shoot(model, setup, host, Sampling(seed=0))
    return model, take, to_bytes(torch.stack(list(take.pictures("rgb", host))))


def steps_between(frames):
    return frames.float().diff(dim=0).abs().mean((1, 2, 3))


@pytest.mark.parametrize("name", ["rehearsal", "rehearsal-together"])
def test_a_retake_changes_only_its_frames_and_its_joins_are_ordinary_steps(host, name):
    model, take, earlier = first_take(name)
    result = retake(model, take.setup, host, Sampling(seed=1), Clip.from_images(earlier), range(5, 9))
    frames = torch.stack(list(result.frames()))
    assert [index for index in range(FRAMES) if not frames[index].equal(earlier[index])] == [5, 6, 7, 8]
    joins, ordinary = steps_between(frames)[[4, 8]], steps_between(earlier)
    assert (joins <= ordinary.max()).all()
    assert (joins < 1.1 * ordinary[[4, 8]]).all()


def test_a_mask_of_one_person_redoes_only_their_cells(host):
    model, take, _ = first_take("rehearsal-together")
    mask = take.setup.cast.unpacked()[:, 0].float()
    again = shoot(model, take.setup, host, Sampling(seed=1), take.codes("rgb"), mask)
    changed = (again.latents - take.latents)[0].abs().amax(1) > 1e-5
    theirs = torch.nn.functional.adaptive_max_pool2d(mask, changed.shape[1:]) > 0
    assert changed.equal(theirs) and 0 < theirs.float().mean() < 0.5


def test_a_shot_is_continued_from_fewer_frames_with_its_own_depth(host):
    model, take, _ = first_take("rehearsal")
    longer = shoot(model, take.setup, host, Sampling(seed=1), take.codes("rgb")[:6], torch.zeros(1, 64, 64))
    torch.testing.assert_close(longer.codes("rgb")[:6], take.codes("rgb")[:6])
    for modality, frame in (("rgb", FRAMES - 1), ("depth", 5)):
        made, expected = longer.codes(modality)[frame], take.codes(modality)
        assert (made - expected[frame]).std() < 0.7 * (made - expected[0]).std(), "people have moved on"


def test_a_retake_on_a_second_device(gpu_host):
    _, _, earlier = first_take("rehearsal-together")
    model, setup = staged("rehearsal-together", gpu_host)
    result = retake(model, setup, gpu_host, Sampling(seed=1, window=4), Clip.from_images(earlier), [0])
    assert 0 < (result.frame(0).float() - earlier[0]).abs().mean() < 10


@pytest.mark.parametrize(
    ("kept", "options", "message"),
    [
        (6, {}, "give them a black noise mask"),
        (FRAMES, {"mask": torch.zeros(1, 8, 8)}, "nothing would change"),
        (FRAMES, {"mask": torch.ones(3, 8, 8)}, "has 3 frames, and its latent 16"),
    ],
)
def test_a_start_that_cannot_be_used_is_refused(host, kept, options, message):
    model, take, _ = first_take("rehearsal-together")
    with pytest.raises(InputError, match=message):
        shoot(model, take.setup, host, Sampling(), take.codes("rgb")[:kept], **options)


def test_a_result_of_another_shot_or_frames_outside_it_are_refused(host):
    model, take, earlier = first_take("rehearsal-together")
    for clip, frames, message in (
        (earlier[:9], [1], "ends at frame 8"),
        (earlier[:, :64], [1], "is 192x64"),
        (earlier, [FRAMES], "0 to 15"),
    ):
        with pytest.raises(InputError, match=message):
            retake(model, take.setup, host, Sampling(), Clip.from_images(clip), frames)


def test_the_values_that_are_used_are_said(host):
    model, take, _ = first_take("rehearsal-together")
    shoot(model, take.setup, host, replace(Sampling(seed=7), window=12, overlap=2))
    spec = model.spec
    said = f"Sampling with seed 7, steps {spec.steps}, cfg {spec.guidance:g}, window 12, overlap 2, binding on."
    assert host.said[0] == said
