import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.figures import SIZE, cast_of, crossing, figure, standing

from structvid_core.cast import keypoints as k
from structvid_core.cast.cast import Cast
from structvid_core.cast.openpose import from_openpose, join_poses, read_keypoints, to_openpose
from structvid_core.draw.preview import backdrop, overlay
from structvid_core.errors import InputError
from structvid_core.size import Size

PAIR = "poses/dwpose_two_people_pixels.json"
CROSSING = crossing()


def read(path, size=None, name=""):
    frames = read_keypoints(path, size, name)
    return from_openpose(frames, Size(frames[0]["canvas_width"], frames[0]["canvas_height"]))


def written(tmp_path, content, encoding="utf-8"):
    (tmp_path / "poses.json").write_text(json.dumps(content), encoding)
    return tmp_path / "poses.json"


def triples(values):
    return torch.tensor(values, dtype=torch.float32).reshape(-1, 3)


def test_two_people_keep_their_own_faces_and_hands(shared):
    [poses] = read(shared / PAIR)
    for joints, person in zip(poses, json.loads((shared / PAIR).read_text())[0]["people"], strict=True):
        assert joints[k.BODY].equal(triples(person["pose_keypoints_2d"]))
        assert joints[k.FACE].equal(triples(person["face_keypoints_2d"])[:68])
        assert joints[k.LEFT_HAND].equal(triples(person["hand_left_keypoints_2d"]))
        assert joints[k.RIGHT_HAND].equal(triples(person["hand_right_keypoints_2d"]))
    assert len(poses) == 2


@pytest.mark.parametrize("name", ["editor_body25_flat_pixels", "openpose13_body25_nested_pixels"])
def test_an_editors_25_points_are_the_18_with_padding(shared, name):
    [[joints]] = read(shared / f"poses/{name}.json")
    height = joints[:, 1]
    assert (joints[k.BODY, 2] == 1).all()
    assert not joints[k.FEET].any()
    for hip in (k.RIGHT_HIP, k.LEFT_HIP):
        assert height[k.RIGHT_EYE] < height[k.NECK] < height[hip] < height[hip + 1] < height[hip + 2]


def test_a_collection_gives_the_named_pose_or_a_frame_for_each(shared):
    path = shared / "poses/studio_hugging_collection_pixels.json"
    frames = read(path)
    assert [len(poses) for poses in frames] == [2] * 7
    assert read(path, name="lifted hug")[0].equal(frames[3])
    assert frames[3][0, k.NOSE].tolist() == [311, 160, 1]
    with pytest.raises(InputError, match="front hug, side hug"):
        read(path, name="waltz")


def test_hugging_poses_go_to_their_own_masks(shared):
    size = Size(512, 768)
    for poses in read(shared / "poses/studio_hugging_collection_pixels.json"):
        drawn = [Cast.from_masks(torch.zeros(1, 1, 768, 512, dtype=torch.bool), 1, one[None, None]) for one in poses]
        strokes = torch.stack([(overlay(backdrop(size), one, 0) != 32).any(-1) for one in drawn]).float()
        masks = torch.nn.functional.max_pool2d(strokes[:, ::4, ::4], 11, 1, 5) > 0
        masks[1] &= ~masks[0]  # one is in front
        joined = join_poses(Cast.from_masks(masks[None], 1), [to_openpose(poses.flip(0), size)])
        assert torch.allclose(joined.keypoints[0, ..., :2] * 4, poses[..., :2])


def test_fractions_above_one_beside_hands_in_pixels(shared, tmp_path):
    [frame] = json.loads((shared / PAIR).read_text())
    frame["people"][1]["pose_keypoints_2d"][3 * k.LEFT_ANKLE : 3 * k.LEFT_ANKLE + 3] = [600, 500, 1]
    [expected] = read(written(tmp_path, frame))
    for person in frame["people"]:
        for key in ("pose_keypoints_2d", "face_keypoints_2d"):
            person[key] = (np.reshape(person[key], (-1, 3)) / [512, 336, 1]).ravel().tolist()
    assert torch.allclose(read(written(tmp_path, frame))[0], expected)
    assert expected[1, k.LEFT_ANKLE].tolist() == [600, 500, 1]

    del frame["canvas_width"], frame["canvas_height"]
    assert torch.allclose(read(written(tmp_path, frame), Size(512, 336))[0], expected)
    with pytest.raises(InputError, match="Set the width and height"):
        read(written(tmp_path, frame))


@pytest.mark.parametrize("hidden", [[], [k.LEFT_EAR], list(range(k.RIGHT_HIP, k.LEFT_ANKLE + 1))])
def test_real_body_25_loses_its_mid_hip(hidden):
    joints = figure(100, 220, 150)
    joints[hidden] = 0
    hips = joints[[k.RIGHT_HIP, k.LEFT_HIP]].mean(0, keepdim=True)
    body = torch.cat([joints[:8], hips, joints[8:24]]).flatten().tolist()
    [[found]] = from_openpose([{"people": [{"pose_keypoints_2d": body, "face_keypoints_2d": None}]}], SIZE)
    assert found[:24].equal(joints[:24])


def test_cocos_17_points_gain_a_neck():
    joints = figure(100, 220, 150)
    body = joints[[0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10]].tolist()
    assert torch.allclose(from_openpose([{"people": [{"pose_keypoints_2d": body}]}], SIZE)[0][0, :18], joints[:18])


def test_hands_filed_under_the_other_side_go_back_to_their_wrists():
    joints = figure(100, 220, 150)[None]
    frame = to_openpose(joints, SIZE)
    person, left, right = frame["people"][0], "hand_left_keypoints_2d", "hand_right_keypoints_2d"
    person[left], person[right] = person[right], person[left]
    assert from_openpose([frame], SIZE)[0].equal(joints)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_changes_nothing(encoding, tmp_path):
    frames = [to_openpose(figure(100, 220, 150)[None], SIZE)]
    assert read_keypoints(written(tmp_path, frames, encoding)) == frames


@given(st.lists(st.booleans(), min_size=12, max_size=12), st.sampled_from([0.5, 1, 3]))
def test_poses_join_their_masks_in_any_order_and_at_any_size(flips, zoom):
    canvas = Size(int(SIZE.width * zoom), int(SIZE.height * zoom))
    poses = (joints.flip(0) if flip else joints for joints, flip in zip(CROSSING.keypoints, flips, strict=True))
    frames = [to_openpose(joints * torch.tensor([zoom, zoom, 1]), canvas) for joints in poses]
    bare = replace(CROSSING, keypoints=torch.zeros_like(CROSSING.keypoints))
    assert torch.allclose(join_poses(bare, frames).keypoints, CROSSING.keypoints)


def test_a_bystanders_pose_goes_to_nobody(host):
    cast = cast_of([figure(60, 220, 150), figure(160, 220, 150)], [None, figure(160, 220, 150)])
    joined = join_poses(cast, [to_openpose(standing(270, 60).keypoints[0], SIZE), {"people": None}], host.say)
    assert joined.keypoints[0, 0].equal(cast.keypoints[0, 0])
    assert joined.keypoints.flatten(2).any(-1).tolist() == [[True, False], [False, False]]
    assert host.said == ["No pose lies on the mask of person 2."]


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([{"people": []}] * 2, "2 frames and the cast has 1"),
        ([{"people": [], "canvas_width": 512, "canvas_height": 512}], "another shape"),
        ([{"people": [{"pose_keypoints_2d": [9, 9, 1] * 5}]}], "has 5 points"),
        ([{"people": [{"pose_keypoints_2d": "none"}]}], "OpenPose's layout"),
        (["text"], "OpenPose's layout"),
    ],
)
def test_keypoints_that_do_not_fit_are_refused(frames, message):
    with pytest.raises(InputError, match=message):
        join_poses(standing(100), frames)


@pytest.mark.parametrize("text", ["", "{", "[]", "{}", "3", '{"nodes": [], "links": []}', "[" * 5000])
def test_other_files_are_refused_by_name(text, tmp_path):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(InputError, match=r"other\.json"):
        read_keypoints(tmp_path / "other.json")


@pytest.mark.parametrize(
    ("name", "faces", "named"), [("face56", [False], "frame 0"), ("face69", [True, False, True], "frame 1")]
)
def test_a_face_with_points_missing_is_left_out_and_named(shared, host, name, faces, named):
    frames = read_keypoints(shared / f"faults/{name}.json", say=host.say)
    poses = [person for frame in frames for person in frame["people"]]
    assert [any(person["face_keypoints_2d"][: 68 * 3]) for person in poses] == faces
    assert all(any(person["pose_keypoints_2d"]) for person in poses)
    assert f"face of pose 1 on {named}, which has {name[-2:]} points" in host.said[0]


@pytest.mark.parametrize("name", ["editor_flat", "editor_nested"])
def test_a_pose_editors_pairs_are_read(shared, tmp_path, name):
    path = shared / f"faults/{name}.json"
    ((pose,),) = read(path)
    assert pose[k.NOSE].tolist() == [128, 40, 1] and pose[k.LEFT_ANKLE].tolist() == [144, 240, 1]
    saved = json.loads(path.read_text())
    assert read(written(tmp_path, saved | {"keypoints": saved["keypoints"] * 2}))[0].equal(torch.stack([pose, pose]))
    with pytest.raises(InputError, match="18 pairs"):
        read(written(tmp_path, saved | {"keypoints": [[1, 2]] * 17}))


def test_a_trimmed_cast_takes_its_own_frames_and_a_prop_takes_no_pose():
    cast = standing(100).at([0] * 4)
    cast = replace(cast, record=None)
    frames = [to_openpose(figure(100 + frame, 220, 150)[None], cast.size) for frame in range(4)]
    joined = join_poses(cast.at([1, 3]), frames)
    assert joined.keypoints[:, 0, k.NECK, 0].tolist() == [101, 103]
    assert not join_poses(cast.with_props({1: "ball"}), frames).keypoints.any()
