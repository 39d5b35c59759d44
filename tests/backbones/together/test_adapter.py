"""The MaskPoseAdapter, the MultiFace encoder and binding, on small random networks."""

import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.together import random_backbone, random_shot, small_config
from torch.testing import assert_close

from structvid_core.backbones import people
from structvid_core.backbones.inputs import coverage
from structvid_core.backbones.moved_reference import moved_reference, without_people
from structvid_core.backbones.rehearsal import appearance
from structvid_core.cast.cast import Cast
from structvid_core.diffusion.interface import UNBOUND, Binding, Level, Run
from structvid_core.diffusion.sample import Sampling, sample
from structvid_core.nn.faces import Faces, IdAttention
from structvid_core.nn.mask_pose import MaskPoseAdapter
from structvid_core.scene.shot import Shot
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene
from structvid_core.weights.checkpoint import grow

RUN = Run(torch.device("cpu"))
LEVEL = Level(torch.tensor([0.6]), torch.tensor([0.8]), torch.tensor([0.1]))
BASE, SLOTS = small_config(), small_config(slots=4)


@torch.no_grad()
def velocity(backbone, shots, binding=UNBOUND):
    run, frames = replace(RUN, binding=binding), len(shots[0])
    z = torch.randn(1, 1, frames, 4, 4, 8, generator=torch.Generator().manual_seed(0)).repeat(len(shots), *[1] * 5)
    return backbone.velocity(z, LEVEL, backbone.remember(shots, run), backbone.control(shots, range(frames), run))


def without(cast, person, frames):
    masks, keypoints = cast.masks.clone(), cast.keypoints.clone()
    masks[frames, person], keypoints[frames, person] = 0, 0
    return replace(cast, masks=masks, keypoints=keypoints)


@pytest.mark.parametrize("binding", [UNBOUND, Binding()])
def test_with_one_person_the_new_parts_start_as_stableanimator(binding):
    base, shot = random_backbone(BASE), random_shot(BASE, 3, 1)
    shot = replace(shot, driving=without(shot.driving, 0, [1]), slots=(2,))
    assert_close(velocity(grow(base, SLOTS), [shot], binding), velocity(base, [shot]))


def test_temporal_layers_start_by_adding_nothing():
    still, shot = random_backbone(replace(SLOTS, motion=False)), random_shot(SLOTS, 3, 2)
    assert_close(velocity(grow(still, SLOTS), [shot]), velocity(still, [shot]))


@pytest.mark.parametrize("config", [BASE, SLOTS, replace(SLOTS, fusion="sum")])
@pytest.mark.parametrize("binding", [UNBOUND, Binding()])
def test_an_empty_slot_changes_nothing(config, binding):
    """Beside a larger cast, a shot is filled up with empty places."""
    backbone, pair, four = random_backbone(config), random_shot(config, 2, 2), random_shot(config, 2, 4)
    assert_close(velocity(backbone, [pair, four], binding)[:1], velocity(backbone, [pair], binding), atol=1e-4, rtol=0)


def test_the_weights_of_an_empty_slot_are_never_felt():
    backbone, shot = random_backbone(SLOTS), random_shot(SLOTS, 2, 3)
    before = velocity(backbone, [shot])
    backbone.adapter.logits[0].weight[:, -16:] += 5
    backbone.adapter.logits[2].bias[3] += 50
    backbone.face_slots.weight[:, 3] += 5
    assert_close(velocity(backbone, [shot]), before)
    assert not torch.allclose(velocity(backbone, [replace(shot, slots=(0, 1, 3))]), before, atol=1e-3)


def test_a_person_who_is_absent_leaves_those_frames_to_the_others():
    backbone, shot = random_backbone(SLOTS), random_shot(SLOTS, 3, 2)
    for parameter in backbone.adapter.whence.parameters():  # Their place in the reference counts on every frame.
        parameter.zero_()
    late = replace(shot, driving=without(shot.driving, 1, [0, 1]))
    alone = replace(shot, driving=shot.driving.only([1]), faces=shot.faces[:1])
    late, alone = (backbone.control([one], range(3), RUN).features[0, 0] for one in (late, alone))
    assert_close(late[:2], alone[:2])
    assert not torch.allclose(late[2], alone[2], atol=1e-3)


def test_the_adapter_gives_what_the_papers_equations_give_by_hand():
    """One cell and one channel. The gates are 1.5 and 0.5, and the logits log 9 and 0 at a temperature of 2."""
    adapter = MaskPoseAdapter(2, 1, 4).requires_grad_(False)
    adapter.pose_gate[-1].bias.fill_(math.log(3))
    adapter.mask_gate[-1].bias.fill_(-math.log(3))
    adapter.logits[-1].bias[0] = math.log(9)
    adapter.log_temperature.values.weight.fill_(math.log(2))
    adapter.out.weight.fill_(2)
    poses, shapes = torch.tensor([[10.0, 20.0], [10.0, 40.0]]).view(2, 1, 1, 2, 1, 1, 1)

    def fused(slots):
        return adapter.fuse(poses, shapes, torch.zeros_like(poses), torch.tensor([[slots]])).item()

    # Each is 0.8 * 1.5 * pose + 0.2 * 0.5 * shape + 0.2 * pose: 15 and 32. Attention gives slot 0 three quarters.
    assert fused([[1.0, 0.0], [0.0, 1.0]]) == pytest.approx(0.95 * 2 * 19.25 + 0.05 * 23.5)
    assert fused([[0.0, 1.0], [1.0, 0.0]]) == pytest.approx(0.95 * 2 * 27.75 + 0.05 * 23.5)
    assert fused([[0.0, 0.0], [1.0, 0.0]]) == pytest.approx(0.95 * 2 * 32 + 0.05 * 32)


@pytest.mark.parametrize("paint_faces", [True, False])
def test_without_painted_faces_a_face_reaches_the_picture_only_as_tokens(paint_faces):
    backbone, shot = random_backbone(replace(SLOTS, paint_faces=paint_faces)), random_shot(SLOTS, 2, 2)
    pair = [shot, replace(shot, faces=shot.faces.flip(0))]
    assert torch.equal(*(backbone.control([one], range(2), RUN).features for one in pair)) != paint_faces
    assert not torch.allclose(*(velocity(backbone, [one]) for one in pair), atol=1e-3)


def test_it_matters_who_has_which_face():
    backbone, shot = random_backbone(SLOTS), random_shot(SLOTS, 2, 2)
    exchanged = replace(shot, faces=shot.faces.flip(0))
    assert not torch.allclose(velocity(backbone, [shot]), velocity(backbone, [exchanged]), atol=1e-3)


def test_published_weights_tell_faces_apart_only_with_binding():
    backbone, shot = random_backbone(BASE), random_shot(BASE, 2, 2)
    exchanged = replace(shot, faces=shot.faces.flip(0))
    assert_close(velocity(backbone, [shot]), velocity(backbone, [exchanged]))
    assert not torch.allclose(*(velocity(backbone, [one], Binding()) for one in (shot, exchanged)), atol=1e-3)


@torch.no_grad()
def test_a_bound_person_reads_only_their_own_tokens():
    torch.manual_seed(0)
    layer, x, embedding, tokens = (
        IdAttention(16, 2, 8),
        torch.randn(1, 2, 6, 16),
        torch.randn(1, 8),
        torch.randn(2, 4, 8),
    )
    second = torch.tensor([0.0, 1.0]).expand(1, 2, 6, 2)
    bound = layer(x, x, layer.remember(embedding, Faces(tokens[None], strength=30)), second)
    assert_close(bound, layer(x, x, layer.remember(embedding, Faces(tokens[None, 1:]))))


@given(st.integers(0, 9), st.integers(0, 9))
def test_the_moved_reference_shows_a_person_only_where_they_now_stand(was, now):
    origins, bodies = torch.zeros(2, 1, 1, 1, 8, 12)
    origins[..., 1:7, was : was + 3], bodies[..., 1:7, now : now + 3] = 1, 1
    person = torch.arange(8.0)[:, None] + 10
    moved = moved_reference(torch.where(origins[0] > 0, person, 2.0), origins, bodies)
    assert_close(moved, torch.where(bodies > 0, person, 2.0))


def test_emptying_a_reference_that_is_all_person_stays_finite():
    assert without_people(torch.ones(1, 4, 5, 7), torch.ones(1, 1, 1, 5, 7)).isfinite().all()


def test_appearance_comes_from_a_persons_own_cells_from_head_to_foot():
    bodies, latents = torch.zeros(1, 3, 12, 4), torch.full((1, 1, 12, 4), 99.0)
    bodies[0, 0, :, 0], bodies[0, 1, 2:6, 3] = 1, 1
    latents[..., :6, 0], latents[..., 6:, 0], latents[..., 2:6, 3] = 1, 2, 7
    two_toned, plain, absent = appearance(latents, bodies, 4)[0]
    assert 1 <= two_toned[0] < 1.01 < two_toned[1] < 1.5 < two_toned[2] < 1.99 < two_toned[3] <= 2
    assert_close(plain, torch.full((4,), 7.0))
    assert not absent.any()


def test_face_masks_from_the_cast_lie_on_the_stages_true_faces():
    overlap = union = 0
    for seed in range(4):
        view = make_scene(seed, frames=2, size=Size(288, 192)).clip
        bodies = coverage([view.cast], range(2), replace(BASE.spec, cell=1), RUN)[0]
        faces = people.face_coverage(bodies, view.cast.keypoints, 1) > 0.5
        assert not (faces & (bodies == 0)).any()
        overlap, union = overlap + (faces & view.faces).sum(), union + (faces | view.faces).sum()
    assert overlap / union > 0.5


@pytest.mark.parametrize("config", [BASE, SLOTS, replace(SLOTS, plate=True, spec=replace(SLOTS.spec, faces=False))])
@pytest.mark.parametrize("frames", [1, 3, 6])
def test_any_length_and_any_size(host, config, frames):
    shot = random_shot(config, frames, 2)
    cast = Cast.from_masks(shot.driving.unpacked()[..., :24, :56], 8, shot.driving.keypoints)
    odd = Shot(shot.latents[..., :3, :7], shot.embedding, cast.at([0]), cast, shot.camera)
    made = sample(random_backbone(config), [odd], host, Sampling())
    assert made.shape == (1, 1, frames, 4, 3, 7) and made.isfinite().all()


@pytest.mark.parametrize("config", [BASE, SLOTS])
def test_half_precision_stays_close(host, config):
    backbone, shots = random_backbone(config), [random_shot(config, 2, 2), random_shot(config, 2, 3)]
    exact = sample(backbone, shots, host, Sampling(steps=1))
    host.dtype = torch.float16
    assert_close(sample(backbone.half(), shots, host, Sampling(steps=1)), exact, atol=0.05, rtol=0)
