from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from structvid_core.camera.moves import EASINGS, MOVES, Move, parse_keys, parse_moves
from structvid_core.camera.path import CameraPath, rigid
from structvid_core.camera.timing import for_clip
from structvid_core.cast.cast import Cast
from structvid_core.draw.camera_sheet import loses_people
from structvid_core.errors import InputError
from structvid_core.pipeline.camera_choice import camera_for
from structvid_core.scene.cast_camera import for_cast, for_footage
from structvid_core.scene.reproject import moved_cast
from structvid_core.size import Size

SIZE = Size(96, 64)


def shot(path, frames=5, fps=24, size=SIZE, say=lambda _: None):
    return for_clip(parse_moves(path) if isinstance(path, str) else path, frames, fps, size, say)


def seen(path, point):
    """Where a point of the world is on each frame, in pixels from the centre."""
    pixel = path.lenses(SIZE) @ (path.to_world.double().inverse() @ torch.tensor([*point, 1.0]).double())[:, :3, None]
    return (pixel[:, :2, 0] / pixel[:, 2]).float() - torch.tensor(SIZE) / 2


@pytest.mark.parametrize(
    ("move", "point", "pixel"),
    [
        ("pan:45", (4, 0, 4), (0, 0)),
        ("tilt:45", (0, -4, 4), (0, 0)),
        ("roll:90", (0, 1, 4), (24, 0)),
        ("dolly:2", (1, 0, 4), (48, 0)),
        ("truck:1", (1, 0, 4), (0, 0)),
        ("crane:1", (0, -1, 4), (0, 0)),
        ("zoom:2", (1, 1, 4), (48, 48)),
        ("orbit:90", (0, 0, 5), (24, 0)),
    ],
)
def test_each_move_ends_where_its_name_says(move, point, pixel):
    assert seen(shot(move), point)[-1].tolist() == pytest.approx(pixel, abs=1e-3)


@given(st.floats(-360, 360), st.floats(1, 9), st.integers(2, 90), st.sampled_from(list(EASINGS)))
def test_an_orbit_keeps_the_people_centred_at_their_distance(degrees, distance, frames, easing):
    path = shot(Move("orbit", degrees, easing, distance=distance).path(), frames)
    assert seen(path, (0, 0, distance)).abs().max() < 0.01
    assert ((path.to_world[:, :3, 3] - torch.tensor([0, 0, distance])).norm(dim=-1) - distance).abs().max() < 1e-3


@given(st.sampled_from(list(MOVES)), st.integers(2, 300), st.integers(8, 2000), st.integers(8, 2000))
def test_a_move_suits_any_clip(kind, frames, width, height):
    path = shot(kind, frames, size=Size(width, height))
    fx, fy = (path.intrinsics[:, :2] * torch.tensor([width, height])).T
    torch.testing.assert_close(fx, fy, rtol=1e-5, atol=0)
    assert len(path) == frames and fx[0] == pytest.approx(max(width, height))
    torch.testing.assert_close(path.to_world[0], torch.eye(4))
    if kind != "handheld":
        torch.testing.assert_close(path.to_world[-1], shot(kind, 2).to_world[-1])


def test_handheld_has_its_pace_in_seconds():
    short, long = shot("handheld", 25, 24), shot("handheld", 481, 48)
    torch.testing.assert_close(short.to_world, long.to_world[:49:2])
    assert 0.5 < seen(long, (0, 0, 4)).abs().max() < 96 * 0.035  # up to two degrees
    assert not torch.allclose(shot(Move("handheld", 1, seed=1).path(), 25).to_world, short.to_world)


def test_moves_in_turn_divide_the_clip_by_their_shares():
    path = shot(Move("crane", 3, "linear").after(Move("truck", 1, "linear").path(), share=3))
    torch.testing.assert_close(path.to_world[:, :2, 3], torch.tensor([[0.0, 0], [1, 0], [1, -1], [1, -2], [1, -3]]))
    chained = Move("pan", 10).after(Move("dolly", 1).during(Move("orbit", 30).path()))
    torch.testing.assert_close(shot(chained, 9).to_world, shot("orbit:30+dolly:+1,pan:10", 9).to_world)


def test_pan_with_tilt_keeps_the_horizon_level_in_either_order():
    first, second = shot("pan:40+tilt:30"), shot("tilt:30+pan:40")
    torch.testing.assert_close(first.to_world, second.to_world)
    assert first.to_world[:, 1, 0].abs().max() < 1e-6


def test_keyframes():
    path = shot(Move("truck", 99, "linear", parse_keys("75%: 1\r\n25 % = 2,")).path())
    assert path.to_world[:, 0, 3].tolist() == pytest.approx([0, 2, 1.5, 1, 1])


@pytest.mark.parametrize("text", ["spin:3", "orbit:far", "orbit:nan", "zoom:0", "orbit:30,", "dolly:1e9"])
def test_bad_moves_are_refused(text):
    with pytest.raises(InputError):
        parse_moves(text)


@pytest.mark.parametrize("text", ["12: 30", "101%: 1", "5%: 1, 5%: 2", "50%: 0,5"])
def test_bad_keyframes_are_refused(text):
    with pytest.raises(InputError, match="keyframe"):
        parse_keys(text)


def slide(places):
    lenses = CameraPath.static(len(places), SIZE).intrinsics
    return CameraPath(rigid(torch.eye(3).repeat(len(places), 1, 1), torch.tensor(places)[:, None]).float(), lenses)


def test_paths_are_resampled_by_time():
    said = []
    assert shot(slide([0, 1, 2]).timed(1), 7, 2, say=said.append).to_world[:, 0, 3].tolist() == [
        0,
        0.5,
        1,
        1.5,
        2,
        2,
        2,
    ]
    assert "then rests" in said[0]
    assert shot(slide([0, 1, 2]).timed(1), 3, 4).to_world[:, 0, 3].tolist() == [0, 0.25, 0.5]


def test_counted_frames_span_a_clip_of_another_length_and_say_so():
    said = []
    assert shot(slide(range(3)), 5).to_world[:, 0, 3].tolist() == [0, 0.5, 1, 1.5, 2]
    assert shot(slide(range(180)), 90, say=said.append).to_world[-1, 0, 3] == 179
    assert "180 frames" in said[0] and "2 times its speed" in said[0]


@pytest.mark.parametrize("clock", ["frames", "seconds"])
def test_the_whole_clips_camera_is_trimmed_thinned_and_padded_with_the_cast(clock):
    said, cast = [], dancer(24).at(range(6, 18)).every(3)
    whole = slide(range(24)) if clock == "frames" else slide(range(24)).timed(24)
    assert for_cast(whole, cast.at([0, 1, 2, 3, 3]), said.append).positions[:, 0].tolist() == [6, 9, 12, 15, 15]
    own = slide(range(4)) if clock == "frames" else slide(range(4)).timed(8)
    assert for_cast(own, cast, said.append).positions[:, 0].tolist() == pytest.approx([0, 1, 2, 3])
    assert for_cast(parse_moves("truck:1"), cast, said.append).positions[[0, -1], 0].tolist() == [0, 1]
    assert not said


def test_a_lens_follows_a_crop_there_and_back():
    cast = dancer(12).at(range(4, 12)).cropped((48, 16, 96, 48), SIZE)
    path = for_cast(slide(range(12)), cast)
    assert seen(path.at([0]), (4.25, 4, 5))[0].tolist() == pytest.approx([0, 0])  # x = 72 of the whole picture
    again = for_cast(for_footage(path, cast), cast.at([2, 3, 4]))
    torch.testing.assert_close(again.rays(SIZE), path.at([2, 3, 4]).rays(SIZE))


def test_the_distance_travels_along_a_chain():
    path = Move("dolly", 5).after(Move("orbit", 30, distance=10).path())
    assert path.distance == 10 and not loses_people(path)
    assert seen(shot(Move("orbit", 40).after(path)), (0, 0, 10)).abs().max() < 0.01


@pytest.mark.parametrize("moves", ["handheld:3,dolly:1", "dolly:1,handheld:3"])
@pytest.mark.parametrize("seed", range(4))
def test_a_wobble_starts_and_stops_without_a_snap(moves, seed):
    def fastest_turn(text):
        return shot(replace(parse_moves(text), seed=seed), 121).rotations.diff(dim=0).abs().max()

    assert fastest_turn(moves) < 1.3 * fastest_turn("handheld:3")


def dancer(frames=3):
    masks, joints = torch.zeros(frames, 1, 64, 96, dtype=torch.bool), torch.zeros(frames, 1, 134, 3)
    masks[..., 20:44, 42:54], joints[:, :, 0] = True, torch.tensor([42.0, 20, 1])
    return Cast.from_masks(masks, 24, joints)


def test_a_shots_camera_starts_at_the_origin(host):
    assert camera_for(slide([5, 6, 7]), None, dancer(), host).to_world[:, 0, 3].tolist() == [0, 1, 2]
    assert torch.equal(camera_for(None, None, dancer(), host).rays(SIZE), CameraPath.static(3, SIZE).rays(SIZE))


@pytest.mark.parametrize(
    ("move", "box"),
    [("zoom:2", [36, 8, 60, 56]), ("dolly:2", [36, 8, 60, 56]), ("orbit:120", [42, 20, 54, 44]), ("pan:180", [0] * 4)],
)
def test_the_cast_moves_with_the_camera(move, box):
    moved = moved_cast(dancer(), shot("static", 3), shot(move, 3), 4)
    assert torch.equal(moved.masks[0], dancer().masks[0]) and moved.boxes()[-1, 0].tolist() == box
    assert moved.keypoints[-1, 0, 0].tolist() == pytest.approx([*box[:2], float(any(box))], abs=1e-3)
    assert not moved.keypoints[:, :, 1:].any()


def test_a_turn_moves_joints_exactly_and_the_clips_own_camera_moves_nothing():
    path = shot("pan:10+roll:20", 3)
    joints = moved_cast(dancer(), shot("static", 3), path, 4).keypoints[:, 0, 0, :2]
    torch.testing.assert_close(joints - torch.tensor([48, 32]), seen(path, (-6, -12, 96)), atol=1e-3, rtol=0)
    assert torch.equal(moved_cast(dancer(), shot("orbit+dolly", 3), shot("orbit+dolly", 3), 4).masks, dancer().masks)


def test_moves_that_lose_the_people_are_noticed():
    assert not any(loses_people(parse_moves(kind)) for kind in MOVES)
    assert all(loses_people(parse_moves(move)) for move in ("dolly:30", "truck:30", "pan:40"))
