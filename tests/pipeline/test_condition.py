from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.shots import columns, random_backbone, small_config

from structvid_core.camera.moves import parse_moves
from structvid_core.cast.footage import made_on
from structvid_core.diffusion.sample import Sampling
from structvid_core.errors import InputError
from structvid_core.media.clip import Clip
from structvid_core.pipeline.condition import Layout, check_conditioning, condition
from structvid_core.pipeline.encoders import Encoders, encoders_for
from structvid_core.pipeline.reference import Reference, check_encoders
from structvid_core.pipeline.take import shoot
from structvid_core.scene.framing import Framing
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene
from structvid_core.weights.load import load_model
from structvid_core.weights.model import Model

ENCODERS = Encoders(
    encode=lambda pictures: pictures[:, ::8, ::8, [0, 1, 2, 0]].movedim(-1, 1),
    decode=lambda codes: codes[:, :3].movedim(1, -1).repeat_interleave(8, 1).repeat_interleave(8, 2).sigmoid(),
    embed=lambda photo: torch.ones(8),
)


def prepared(host, driving, layout, reference=None, **spec):
    model = Model(random_backbone(small_config(**spec)), "small")
    reference = reference or columns(1, 2)
    photo = torch.zeros(*reference.size[::-1], 3, dtype=torch.uint8)
    return model, condition(model, ENCODERS, Reference(photo, reference), driving, host, layout)


def test_the_output_has_the_clips_shape_at_the_models_size(host):
    _, setup = prepared(host, columns(1, 2, 484, 854), Layout())
    assert setup.size == (512, 896)
    assert any("photo (64x32) is padded" in line for line in host.said)


def test_the_clip_is_thinned_toward_the_models_rate_and_keeps_its_duration(host):
    driving = replace(columns(60, 2), fps=30)
    _, setup = prepared(host, driving, Layout(64, 32))
    assert (len(setup.shot), setup.fps) == (15, 7.5) and "one frame in 4" in host.said[0]
    assert len(prepared(host, driving, Layout(64, 32, every=1))[1].shot) == 60


def test_a_size_between_cells_is_padded_and_cropped_back(host):
    model, setup = prepared(host, columns(2, 2, 60, 106), Layout(60, 106))
    assert setup.shot.size == Size(64, 112) and setup.cast.size == Size(60, 106)
    frames = shoot(model, setup, host, Sampling()).pictures("rgb", host)
    assert [tuple(frame.shape) for frame in frames] == [(106, 60, 3)] * 2


@given(st.integers(200, 900), st.integers(200, 900), st.sampled_from([(512, 0), (720, 0), (0, 480), (0, 333)]))
def test_the_result_always_has_even_sides_in_the_clips_shape(width, height, given_sides):
    size = Layout(*given_sides).size(Size(width, height), model=None)
    assert size.width % 2 == size.height % 2 == 0
    assert size.width / size.height == pytest.approx(width / height, rel=0.02)


def test_sizes_roles_and_helper_models_can_be_checked_before_tracking(host, monkeypatch):
    def offline(download):
        raise InputError(f"Could not download {download.repo}.")

    monkeypatch.setattr(host, "find", offline)
    model = Model(random_backbone(small_config(slots=2, modalities=("rgb", "depth"))), "small")
    clip = Size(1920, 1080)
    check_conditioning(model, Layout(), clip, host, roles=2, has_depth=True)
    with pytest.raises(InputError, match="would be 3640x2048"):
        check_conditioning(model, Layout(height=2048), clip, host, has_depth=True)
    with pytest.raises(InputError, match="at most 2 apart"):
        check_conditioning(model, Layout(), clip, host, roles=3, has_depth=True)
    with pytest.raises(InputError, match="Depth-Anything"):
        check_conditioning(model, Layout(), clip, host)
    check_encoders(model, ENCODERS)
    with pytest.raises(InputError, match="gives 9 numbers"):
        check_encoders(model, replace(ENCODERS, embed=lambda _: torch.ones(9)))


def test_the_preview_is_what_the_model_is_given_and_has_no_stripes(host):
    photo = torch.randint(256, (96, 48, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    given_pictures = []
    encoders = replace(ENCODERS, encode=lambda pictures: given_pictures.append(pictures) or ENCODERS.encode(pictures))
    model = Model(random_backbone(small_config()), "small")
    setup = condition(model, encoders, Reference(photo, columns(1, 2, 48, 96)), columns(1, 2), host, Layout(192, 96))
    assert torch.equal(given_pictures[0][0], setup.picture / 255)
    assert setup.picture[:, :60].float().diff(dim=0).abs().max() <= 2


def test_only_the_chosen_person_is_animated_in_every_window(host):
    driving = columns(48, 2)
    model, setup = prepared(host, driving.only([2]), Layout(64, 32))
    moved = replace(driving, keypoints=driving.keypoints * torch.tensor([0.5, 1])[:, None, None])
    takes = [
        shoot(model, each, host, Sampling(steps=1, window=24)).latents
        for each in (setup, *(prepared(host, moved.only(who), Layout(64, 32))[1] for who in ([2], [1, 2])))
    ]
    assert torch.equal(takes[0], takes[1]), "the other dancer's pose does not matter"
    assert (takes[0] - takes[2]).abs().flatten(2).amax(-1).min() > 0


def test_a_prop_takes_no_slot_and_needs_no_pose_but_keeps_its_matte(host):
    driving = columns(2, 3).with_props({3: "ball"})
    for photo in (columns(1, 2), columns(1, 3).with_props({3: "ball"})):
        _, setup = prepared(host, driving, Layout(64, 32), photo, slots=2)
        assert setup.shot.driving.ids == setup.shot.reference.ids == (1, 2)
        assert setup.cast.props == {3: "ball"} and setup.cast.masks.equal(driving.masks)
    assert not any("No pose" in line for line in host.said)


@pytest.fixture(scope="module")
def filmed():
    """A moving camera, the clip that it filmed, and the cast recorded on that."""
    scene = make_scene(0, frames=9, camera="moving")
    clip = Clip.from_images(scene.clip.pictures, 12)
    return scene, clip, made_on(scene.clip.cast, clip)


def conditioned(host, scene, cast, frame, layout, camera, clip):
    """With one of the scene's frames as the photo, at another size, or else with the scene's own photo."""
    photo = scene.reference.pictures[0] if frame is None else scene.clip.pictures[frame]
    characters = scene.reference.cast if frame is None else scene.clip.cast.at([frame])
    reference = Reference(Framing.stretch(characters.size, Size(144, 96)).image(photo), characters)
    model = Model(random_backbone(small_config()), "small")
    return condition(model, ENCODERS, reference, cast, host, layout, camera, clip)


@pytest.mark.parametrize(("frame", "every", "connected"), [(4, 1, True), (5, 2, True), (4, 1, False), (None, 1, True)])
def test_the_camera_is_relative_to_the_frame_that_the_photo_is(host, filmed, frame, every, connected):
    scene, clip, cast = filmed
    path = scene.camera.timed(12)
    setup = conditioned(host, scene, cast, frame, Layout(96, 64, every), path, clip if connected else None)
    expected = path.relative_to(path.to_world[frame or 0]).to_world[::every]
    torch.testing.assert_close(setup.shot.camera.to_world, expected, atol=5e-3, rtol=0)
    assert any("The photo is the clip's frame" in line for line in host.said) == (frame is not None)


def test_a_move_starts_from_the_photo_whichever_frame_that_is(host, filmed):
    scene, clip, cast = filmed
    setup = conditioned(host, scene, cast, 4, Layout(96, 64, 1), parse_moves("orbit:30"), clip)
    torch.testing.assert_close(setup.shot.camera.to_world[0], torch.eye(4))


def test_the_results_cast_knows_its_frames_and_framing_in_the_clip(host, filmed):
    scene, clip, cast = filmed
    setup = conditioned(host, scene, cast.at(range(2, 9)), None, Layout(64, 96, 3), scene.camera.at([0]), clip)
    assert setup.cast.origin.frames == (2, 5, 8) and setup.cast.origin.is_cropped
    assert torch.equal(torch.stack(list(setup.clip.frames())), scene.clip.pictures[2::3])
    other = Clip.from_images(make_scene(1, frames=9).clip.pictures, 12)
    with pytest.raises(InputError, match="other footage"):
        conditioned(host, scene, cast, None, Layout(), scene.camera, other)


def test_a_second_device_gives_the_same_shot(host, gpu_host):
    scene = make_scene(0, frames=2)
    still = scene.reference
    reference = Reference(still.pictures[0], still.cast, still.depth[0])
    shots = []
    for each in (host, gpu_host):
        model = load_model("rehearsal")
        shots.append(
            condition(model, encoders_for(model, each), reference, scene.clip.cast, each, Layout(90, 160)).shot
        )
    assert shots[1].latents.device.type == shots[1].embedding.device.type == "cpu"
    torch.testing.assert_close(shots[1].latents, shots[0].latents, atol=0.02, rtol=0)
    torch.testing.assert_close(shots[1].embedding, shots[0].embedding, atol=0.02, rtol=0)


def test_inputs_are_not_changed(host):
    driving, reference = columns(3, 2), columns(1, 2, 48, 48)
    before = [tensor.clone() for cast in (driving, reference) for tensor in (cast.masks, cast.keypoints)]
    model, setup = prepared(host, driving, Layout(64, 32), reference)
    latents = setup.shot.latents.clone()
    shoot(model, setup, host, Sampling(denoise=0.5), torch.zeros(3, 4, 4, 8))
    after = [tensor for cast in (driving, reference) for tensor in (cast.masks, cast.keypoints)]
    assert all(map(torch.equal, [*before, latents], [*after, setup.shot.latents]))


def test_refusals_say_what_to_do(host):
    cast = columns(2, 2)
    with pytest.raises(InputError, match="Add Poses"):
        prepared(host, replace(cast, keypoints=cast.keypoints * 0), Layout())
    with pytest.raises(InputError, match="at most 1 apart"):
        prepared(host, cast, Layout(), slots=1)
    with pytest.raises(InputError, match="Use 16 to 2048"):
        Layout(9000)
    with pytest.raises(InputError, match="Make it from this photo"):
        Reference(torch.zeros(64, 64, 3, dtype=torch.uint8), cast)
    model, setup = prepared(host, cast, Layout(64, 32))
    with pytest.raises(InputError, match="frame count is 5"):
        shoot(model, setup, host, Sampling(), torch.zeros(5, 4, 4, 8))
