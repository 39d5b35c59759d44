"""The stage's truth, checked against geometry that the renderer does not use."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from structvid_core.camera.moves import parse_moves
from structvid_core.camera.path import CameraPath
from structvid_core.camera.timing import for_clip
from structvid_core.cast import keypoints as joints
from structvid_core.errors import InputError
from structvid_core.size import Size
from structvid_core.stage.looks import TOP, TROUSERS
from structvid_core.stage.rays import cast_rays, lens_for
from structvid_core.stage.rough import roughen
from structvid_core.stage.scene import KINDS, make_scene
from structvid_core.stage.score import identity_score, own_garments, own_looks, region_psnr

LARGE = Size(320, 240)
seeds = st.integers(0, 2**63)


def points(view, camera, frame):
    """Each pixel's place in its camera's axes."""
    rays = CameraPath(torch.eye(4)[None], camera.intrinsics[[frame]]).rays(view.cast.size)[0, ..., 3:]
    return rays / rays[..., 2:] * view.depth[frame, ..., None]


def hips(cast):
    return cast.keypoints[:, :, [joints.LEFT_HIP, joints.RIGHT_HIP], 0].mean(-1)


@given(seeds, st.integers(1, 5), st.sampled_from(KINDS), st.sampled_from([Size(96, 64), Size(61, 95)]), st.booleans())
def test_any_scene_is_whole(seed, people, kind, size, restage):
    scene = make_scene(seed, people=people, frames=3, kind=kind, size=size, restage=restage)
    assert scene.reference.cast.ids == scene.clip.cast.ids == tuple(range(1, people + 1))
    assert scene.reference.cast.present().all() and scene.clip.cast.present()[-1].all()
    assert torch.allclose(scene.camera.to_world[0], torch.eye(4), atol=1e-5)
    assert torch.allclose(scene.camera.intrinsics, scene.camera.square_pixels(size).intrinsics)
    for view in (scene.reference, scene.clip):
        masks = view.cast.unpacked()
        assert view.pictures.shape[1:] == (size.height, size.width, 3)
        assert (masks.sum(1) + view.object).max() == 1 and not (view.faces & ~masks).any()
        assert ((view.depth > 0.1) & (view.depth < 100)).all()
        assert torch.allclose(view.normals.norm(dim=-1), torch.tensor(1.0), atol=1e-3)
        assert kind == "object" or not view.object.any()


@given(seeds, st.lists(st.integers(0, 5), min_size=1, max_size=3))
def test_chosen_frames_are_those_of_the_whole_performance(seed, rows):
    whole, part = make_scene(seed, frames=6), make_scene(seed, frames=6, only=rows)
    assert torch.equal(part.clip.pictures, whole.clip.pictures[rows])
    assert torch.equal(part.clip.cast.keypoints, whole.clip.cast.keypoints[rows])
    assert torch.equal(part.camera.to_world, whole.camera.to_world[rows])
    assert torch.equal(part.reference.pictures, whole.reference.pictures)


@given(seeds)
def test_rays_meet_a_capsule_where_its_distance_field_says(seed):
    rng, lens = np.random.default_rng(seed), lens_for(Size(40, 30), (1, 4 / 3, 0.5, 0.5))
    ends, radius = rng.uniform((-0.8, -0.6, 2), (0.8, 0.6, 4), (1, 2, 3)), rng.uniform(0.1, 0.4)

    def gap(places):
        start, axis = ends[0, 0], ends[0, 1] - ends[0, 0]
        along = np.clip((places - start) @ axis / (axis @ axis), 0, 1)
        return np.linalg.norm(places - start - along[..., None] * axis, axis=-1) - radius

    hits = cast_rays(lens, ends, np.array([radius]), np.full(1200, 9, np.float32))
    closest = gap(np.linspace(1, 5.5, 200)[:, None, None] * lens.rays.T).min(0)
    assert set(np.flatnonzero(closest < -0.003)) <= set(hits.pixel) <= set(np.flatnonzero(closest < 0.003))
    assert abs(gap(hits.point)).max() < 1e-3
    assert (gap(hits.point + 0.01 * hits.normal) > 0.009).all() and ((hits.point * hits.normal).sum(-1) <= 0.01).all()


@pytest.mark.parametrize("seed", range(4))
def test_normals_are_the_slope_of_depth_in_opengl_axes(seed):
    scene = make_scene(seed, frames=1, size=LARGE, camera="moving")
    surface = points(scene.clip, scene.camera, 0) * torch.tensor([1, -1, -1])
    right, up = surface[1:-1, 2:] - surface[1:-1, :-2], surface[:-2, 1:-1] - surface[2:, 1:-1]
    slope = torch.nn.functional.normalize(torch.linalg.cross(right, up), dim=-1)
    agreement = (slope * scene.clip.normals[0, 1:-1, 1:-1]).sum(-1)
    people = scene.clip.cast.unpacked(0).any(0)[1:-1, 1:-1]
    assert agreement[people].median() > 0.995 and agreement[~people].median() > 0.999


@pytest.mark.parametrize("seed", range(6))
def test_depth_and_camera_carry_the_backdrop_onto_the_reference(seed):
    scene = make_scene(seed, frames=1, size=LARGE, camera="moving")
    pose = scene.camera.to_world[0]
    assert not torch.allclose(pose, torch.eye(4), atol=0.02)
    still = ~scene.clip.cast.unpacked(0).any(0)
    moved = points(scene.clip, scene.camera, 0)[still] @ pose[:3, :3].T + pose[:3, 3]
    x, y, _ = (moved @ scene.camera.lenses(LARGE)[0].float().T / moved[:, 2:]).floor().long().T
    seen = (x >= 0) & (x < LARGE.width) & (y >= 0) & (y < LARGE.height)
    seen[seen.clone()] = ~scene.reference.cast.unpacked(0).any(0)[y[seen], x[seen]]
    assert (scene.reference.depth[0, y[seen], x[seen]] / moved[seen, 2] - 1).abs().median() < 0.005
    colours = scene.reference.pictures[0, y[seen], x[seen]].float() - scene.clip.pictures[0][still][seen]
    assert colours.abs().median() <= 3


def test_keypoints_lie_on_their_owner_with_left_on_the_pictures_right():
    frontal = 0
    for seed in range(12):
        view = make_scene(seed, people=2, frames=1, size=LARGE).clip
        grown = torch.nn.functional.max_pool2d(view.cast.unpacked(0).float(), 7, 1, 3) > 0
        for mask, face, keypoints in zip(grown, view.faces[0], view.cast.keypoints[0], strict=True):
            x, y, _ = keypoints[keypoints[:, 2] > 0].long().T
            assert mask[y, x].float().mean() > 0.95
            if keypoints[joints.FACE, 2].all() and face.sum() > 40:
                frontal += 1
                assert keypoints[joints.LEFT_EYE, 0] > keypoints[joints.RIGHT_EYE, 0] - 1
                centre = face.nonzero().float().mean(0).flip(0)
                assert (keypoints[joints.FACE, :2].mean(0) - centre).norm() < face.sum().sqrt()
    assert frontal > 8


@given(seeds, st.integers(2, 5))
def test_crossing_leaves_nobody_in_place_and_dancing_leaves_everybody(seed, people):
    def order(**options):
        return hips(make_scene(seed, people=people, frames=2, camera="static", **options).clip.cast)[-1].argsort()

    assert (order() != torch.arange(people)).all()
    assert (order(crossings=2) == torch.arange(people)).all() and (order(kind="dance") == torch.arange(people)).all()


def test_two_figures_cross_twice_under_a_given_orbit():
    orbit = for_clip(parse_moves("orbit:40"), 24, 12, Size(96, 64))
    scene = make_scene(0, frames=24, camera=orbit, crossings=2)
    left, right = hips(scene.clip.cast).T
    assert (left < right).int().diff().abs().sum() == 2
    assert torch.allclose(scene.camera.to_world, orbit.to_world, atol=1e-5)
    assert scene.clip.cast.present()[[0, 12, -1]].all()


@given(seeds)
def test_a_late_person_is_in_the_reference_and_enters_the_clip(seed):
    scene = make_scene(seed, frames=2, kind="dance", late=True)
    assert scene.reference.cast.present().all()
    assert scene.clip.cast.present().tolist() == [[True, False], [True, True]]


def test_the_object_stays_with_the_right_hand():
    for seed in range(5):
        clip = make_scene(seed, people=1, frames=40, only=range(0, 40, 8), kind="object", size=LARGE).clip
        for mask, keypoints in zip(clip.object, clip.cast.keypoints[:, 0], strict=True):
            if keypoints[joints.RIGHT_HAND, 2].all():
                reach = (keypoints[joints.NECK, :2] - keypoints[joints.LEFT_HIP, :2]).norm()
                assert (mask.nonzero().flip(1) - keypoints[joints.RIGHT_HAND, :2].mean(0)).norm(dim=1).min() < reach / 3


def test_exchanged_looks_change_only_people_and_score_as_a_swap():
    for seed in range(10):
        plain, swapped = (make_scene(seed, people=3, frames=1, looks=looks) for looks in (None, (2, 1, 3)))
        assert torch.equal(plain.reference.pictures, swapped.reference.pictures)
        assert torch.equal(plain.clip.cast.masks, swapped.clip.cast.masks)
        assert identity_score(plain.clip.pictures / 255, plain.clip) == 1
        assert own_looks(swapped.clip.pictures, plain.clip).tolist() == [False, False, True]
        scores = region_psnr(swapped.clip.pictures, plain.clip)
        assert scores["people"] < scores["frame"] < scores["background"] and np.isnan(scores["object"])


def test_restaging_changes_only_the_reference():
    plain, restaged = make_scene(3, frames=2), make_scene(3, frames=2, restage=True)
    assert torch.equal(plain.clip.pictures, restaged.clip.pictures)
    assert not torch.equal(plain.reference.cast.masks, restaged.reference.cast.masks)


def test_roughening_keeps_everybody_apart_and_near_the_truth():
    cast = make_scene(1, people=3, frames=4, size=Size(192, 128)).clip.cast
    exact, before = cast.unpacked(), cast.keypoints.clone()
    casts = [roughen(cast, np.random.default_rng(seed)) for seed in range(20)]
    overlaps = [(rough.unpacked() & exact).sum() / (rough.unpacked() | exact).sum() for rough in casts]
    assert 0.8 < min(overlaps) < 0.97
    for rough in casts:
        assert rough.unpacked().sum(1).max() == 1 and torch.equal(rough.present(), cast.present())
        assert (rough.keypoints[..., 2] <= before[..., 2]).all() and (rough.keypoints - before).abs().max() < 10
    for group in (joints.FACE, joints.LEFT_HAND):
        left = [rough.keypoints[:, :, group, 2].count_nonzero() / before[:, :, group, 2].sum() for rough in casts]
        assert 0.4 < sum(left) / len(left) < 0.85
    assert torch.equal(cast.keypoints, before) and torch.equal(cast.unpacked(), exact)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"people": 6}, "1 to 5 people, got 6"),
        ({"frames": 0}, "at least one frame"),
        ({"kind": "duel"}, "no scene called 'duel'"),
        ({"camera": CameraPath.static(3, LARGE)}, "3 poses for 16 frames"),
        ({"camera": "orbit"}, "got 'orbit'"),
        ({"looks": (1, 3)}, "one id from 1 to 2"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(InputError, match=message):
        make_scene(0, **options)


def test_twins_differ_only_in_which_garment_has_which_colour():
    for seed in range(6):
        plain, swapped = (make_scene(seed, frames=1, twins=True, looks=looks).clip for looks in (None, (2, 1)))
        assert own_garments(plain.pictures, plain).all()
        assert len(verdicts := own_garments(swapped.pictures, plain)) >= 2 and not verdicts.any()
        clothes = torch.isin(plain.paints, torch.tensor([*TOP, *TROUSERS], dtype=torch.int8)).float()
        near_clothes = torch.nn.functional.max_pool2d(clothes, 3, 1, 1) > 0  # Edges are a little soft.
        assert torch.equal(plain.pictures[~near_clothes], swapped.pictures[~near_clothes])
