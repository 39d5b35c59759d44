import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.figures import cast_of, crossing, figure, same, silhouette, standing

from structvid_core.cast import keypoints as k
from structvid_core.cast.retarget.fit import retarget, say_scale
from structvid_core.errors import InputError
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene

TALL_AND_SHORT = cast_of([figure(90, 225, 200, legs=1.15), figure(240, 225, 130, legs=0.8, arms=0.9)])
ANKLES = [k.RIGHT_ANKLE, k.LEFT_ANKLE]


def fitted(reference, driving):
    return retarget(reference, driving, lambda _: None)


def bones(cast):
    start, end = zip(*k.LIMBS, strict=True)
    return (cast.keypoints[..., start, :2] - cast.keypoints[..., end, :2]).norm(dim=-1)


def iou(first, second):
    return float((first & second).sum() / (first | second).sum())


def test_the_same_pose_at_another_size_stays_where_it_is():
    poses = [(0.3, 0.9, 0.6), (0.7, 0.85, 0.45)]
    reference, driving = (
        cast_of([figure(x * w, y * h, tall * h, left_arm=20) for x, y, tall in poses], size=Size(w, h))
        for w, h in ((720, 1280), (576, 1024))
    )
    result = fitted(reference, driving)
    assert torch.allclose(result.keypoints, driving.keypoints, atol=0.01)
    assert iou(result.unpacked(), driving.unpacked()) > 0.999


def test_people_large_in_the_photo_and_small_in_the_clip_take_the_clips_size_by_a_stated_rule(host):
    reference, driving = standing(80, 240, height=216), standing(100, 200, height=72)
    say_scale(reference, driving, host.say)
    assert "character 2 fills 90% of the photo's height and will fill 30% of the result's" in host.said[0]
    assert torch.allclose(retarget(reference, driving, host.say).keypoints, driving.keypoints, atol=0.01)
    assert "as large in the frame as the performers" in host.said[1]
    assert host.said[2:] == [
        f"Character {p} is 100% of their performer's height (legs 100%, arms 100%)." for p in (1, 2)
    ]


def test_a_tall_and_a_short_character_keep_their_builds_and_masks_follow():
    driving = standing(90, 230, height=150)
    result = fitted(TALL_AND_SHORT, driving)
    scale = (bones(result) / bones(TALL_AND_SHORT))[0]
    assert scale.max() / scale.min() < 1.05  # one factor for every bone of both
    for joints, mask, before in zip(result.keypoints[0], result.unpacked(0), driving.unpacked(0), strict=True):
        truth = silhouette(joints, result.size)
        assert iou(mask, truth) > 0.8 > 0.6 > iou(before, truth)
    assert same(driving, standing(90, 230, height=150))


@given(st.floats(0, 0.35), st.floats(0, 25), st.floats(-60, 90))
def test_feet_stay_on_their_spot_and_jumps_keep_their_height(stride, lift, arm):
    moved = [figure(x, 220, 140, stride=stride, lift=lift, left_arm=arm) for x in (70, 230)]
    driving = cast_of([figure(x, 220, 140) for x in (70, 230)], moved)
    result = fitted(TALL_AND_SHORT, driving)
    assert torch.allclose(result.keypoints[:, :, ANKLES], driving.keypoints[:, :, ANKLES], atol=0.1)
    assert (result.boxes()[..., 3] - driving.boxes()[..., 3]).abs().max() <= 3


def test_hands_that_touch_still_touch_and_get_there_smoothly():
    def couple(angle):
        return [figure(118, 220, 150, left_arm=angle), figure(202, 220, 150, right_arm=180 - angle)]

    driving = cast_of(*map(couple, np.linspace(100, 52, 49)))
    result = fitted(TALL_AND_SHORT, driving)
    before, after = (
        (cast.keypoints[:, 0, k.LEFT_WRIST] - cast.keypoints[:, 1, k.RIGHT_WRIST]).norm(dim=-1)
        for cast in (driving, result)
    )
    assert before[-1] < 3
    assert torch.allclose(after[before < 15], before[before < 15], atol=0.1)
    assert result.keypoints[-1, 0, k.LEFT_HAND.start].equal(result.keypoints[-1, 0, k.LEFT_WRIST])
    assert result.keypoints.diff(dim=0).abs().max() < 4 * driving.keypoints.diff(dim=0).abs().max()
    tall, short = torch.nn.functional.max_pool2d(result.unpacked(48).float(), 3, 1, 1) > 0
    assert (tall & short).any()


def test_a_quick_slap_of_hands_is_led_into_over_several_frames():
    apart, slap = ([figure(118, 220, 150, left_arm=a), figure(202, 220, 150, right_arm=180 - a)] for a in (100, 52))
    wrist = fitted(TALL_AND_SHORT, cast_of(*[apart] * 14, slap, fps=30)).keypoints[:14, 0, k.LEFT_WRIST, 1]
    assert wrist[0] == pytest.approx(wrist[1])
    assert 0 < wrist.diff().max() < 0.15 * (wrist[13] - wrist[0])


def test_distance_from_the_camera_is_not_taken_for_height():
    driving = cast_of([figure(80, 230, 200), figure(240, 150, 100)])  # their necks are level
    assert (fitted(standing(80, 240), driving).keypoints - driving.keypoints).abs().max() < 2


def test_the_group_shrinks_to_keep_a_tall_head_in_the_frame(host):
    result = retarget(TALL_AND_SHORT, standing(80, 240, height=210), host.say)
    assert "every head stays in the frame" in host.said[0]
    assert result.keypoints[0, 0, k.LEFT_EYE, 1] > 5


def test_a_joint_that_hides_does_not_make_the_body_jump():
    driving = standing(90, 230, frames=3)
    driving.keypoints[1, :, [k.NECK, k.LEFT_KNEE, *ANKLES]] = 0
    result = fitted(TALL_AND_SHORT, driving).keypoints
    shown = driving.keypoints[1, ..., 2] > 0
    assert (result[1] - result[0])[shown].abs().max() < 2
    assert not result[1][~shown].any()


def test_a_dancer_cut_off_by_the_frame_stays_cut_off():
    driving = cast_of([figure(x, 330, 260) for x in (80, 240)])
    driving.keypoints[driving.keypoints[..., 1] > 240] = 0
    assert fitted(TALL_AND_SHORT, driving).boxes()[0, :, 3].tolist() == [240, 240]


def test_whoever_has_no_pose_or_is_absent_is_left_as_they_are(host):
    driving = cast_of([None, figure(230, 220, 150)], [figure(90, 220, 150), figure(230, 220, 150)])
    driving.keypoints[:, 1] = 0
    result = retarget(TALL_AND_SHORT, driving, host.say)
    assert same(result.only([2]), driving.only([2]))
    assert result.present().equal(driving.present())
    assert host.said[0] == "Not fitted, for want of a pose: person 2."


def test_fitting_with_no_poses_says_what_to_do():
    driving = crossing(2)
    with pytest.raises(InputError, match="Add poses"):
        fitted(TALL_AND_SHORT, replace(driving, keypoints=0 * driving.keypoints))


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_any_scatter_of_joints_gives_finite_poses(seed, share):
    rng = torch.Generator().manual_seed(seed)
    driving = standing(90, 230, frames=2)
    driving.keypoints[..., :2] = (torch.rand(2, 2, 134, 2, generator=rng) * 4).round() * 60
    driving.keypoints[..., 2] = torch.rand(2, 2, 134, generator=rng) < share
    driving.keypoints[0, 0, [k.NECK, k.NOSE]] = torch.tensor([[90.0, 105, 1], [90, 85, 1]])
    assert fitted(TALL_AND_SHORT, driving).keypoints.isfinite().all()


def arms_said(reference, driving):
    said = []
    retarget(reference, driving, said.append)
    return [int(arms) for arms in re.findall(r"arms (\d+)%", " ".join(said))]


def test_the_same_figures_in_other_poses_keep_their_arms():
    scenes = [make_scene(seed) for seed in range(20)]
    arms = [each for scene in scenes for each in arms_said(scene.reference.cast, scene.clip.cast)]
    assert len(arms) == 40 and sum(abs(each - 100) < 5 for each in arms) >= 38


@pytest.mark.parametrize("hip_level", [232, 262])
def test_hips_that_are_guessed_at_or_below_the_photos_edge_are_not_measured(hip_level):
    photo = cast_of([figure(160, 560, 560)])
    photo.keypoints[photo.keypoints[..., 1] > 300] = 0
    photo.keypoints[0, 0, [k.RIGHT_HIP, k.LEFT_HIP], 1] = hip_level  # They are at 291.
    assert arms_said(photo, standing(160)) == [100]


def test_a_character_with_no_pose_is_scaled_by_their_box(host):
    photo = cast_of([figure(90, 225, 200), figure(240, 225, 120)])
    photo.keypoints[:, 1] = 0
    _, top, _, bottom = retarget(photo, standing(90, 230, height=130), host.say).boxes()[0].T
    assert float((bottom - top)[1] / (bottom - top)[0]) == pytest.approx(0.6, abs=0.05)
    assert "Character 2 has no pose, so they are scaled by their box." in host.said


def test_a_prop_is_left_alone_and_everyone_is_remembered_where_they_were(host):
    driving = standing(90, 230, 160).with_props({3: "ball"})
    say_scale(TALL_AND_SHORT, driving, host.say)
    result = retarget(TALL_AND_SHORT, driving, host.say)
    assert same(result.only([3]), driving.only([3])) and result.props == {3: "ball"}
    assert same(result.where_filmed(), driving) and not same(result, driving)
    assert not any(" 3" in re.sub(r"\d+%", "", line) for line in host.said)


@pytest.mark.parametrize("place", [1e30, float("nan"), float("-inf")])
def test_a_joint_at_no_possible_place_gives_one_message(place):
    driving = standing(90, 230, frames=3)
    driving.keypoints[2, 1, k.LEFT_WRIST, 0] = place
    with pytest.raises(InputError, match="On frame 2 of the clip, person 2 has a joint far outside"):
        fitted(TALL_AND_SHORT, driving)
