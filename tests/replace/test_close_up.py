from dataclasses import replace

import pytest
import torch
from support.replacing import Twice, blocks, planned

from structvid_core.cast.keypoints import NOSE
from structvid_core.errors import InputError
from structvid_core.media.clip import Clip
from structvid_core.replace.close_up import close_ups
from structvid_core.replace.sheet import plan_sheets
from structvid_core.size import Size

WIDE = Size(640, 160)


def at(left, width=20):
    return (left, 50, left + width, 120)


def groups(made):
    return [close_up.driving.ids for close_up in made]


def test_those_who_touch_share_a_close_up_and_the_rest_get_their_own(host):
    clip, cast = blocks([[at(40), at(140 - 20 * frame), at(500)] for frame in range(5)], WIDE)
    made = planned(clip, cast, host)
    assert groups(made) == [(1, 2), (3,)]
    for close_up in made:
        assert close_up.reference.ids == close_up.driving.ids
        assert (close_up.driving.size, len(close_up.driving)) == (close_up.clip.size, len(close_up.clip))
    assert "10 frames to generate" in host.said[-1]
    assert torch.stack(plan_sheets(made)).shape[0] == 2


def test_a_passing_touch_makes_no_trio_but_lasting_contact_does(host):
    passing = [[at(100), at(120), at(140 if frame == 0 else 300)] for frame in range(8)]
    assert groups(planned(*blocks(passing, WIDE), host)) == [(1, 2), (3,)]
    assert groups(planned(*blocks(passing[:1] * 8, WIDE), host)) == [(1, 2, 3)]


@pytest.mark.parametrize("largest", [1, 3, 6])
def test_a_huddle_of_eight_is_split_into_groups_that_a_model_can_manage(host, largest):
    clip, cast = blocks([[at(100 + 20 * place) for place in range(8)]] * 2, WIDE)
    made = groups(planned(clip, cast, host, largest_group=largest))
    assert sorted(sum(made, ())) == list(range(1, 9)) and max(map(len, made)) == largest


def test_frames_without_the_group_are_not_generated(host):
    clip, cast = blocks([[at(40), at(500) if frame in (3, 4, 7) else None] for frame in range(8)], WIDE)
    assert [close_up.numbers for close_up in planned(clip, cast, host)] == [list(range(8)), [3, 4, 7]]


def test_a_cut_starts_a_new_close_up(host):
    clip, cast = blocks([[at(40 if frame < 6 else 500)] for frame in range(12)], WIDE)
    pictures = torch.stack([picture if frame < 6 else 255 - picture for frame, picture in enumerate(clip.frames())])
    before, after = planned(Clip.from_images(pictures, 12), cast, host)
    assert (before.numbers, after.numbers) == (list(range(6)), list(range(6, 12)))
    assert len(set(before.crops)) == len(set(after.crops)) == 1 and before.crops[0].right < after.crops[0].left


def test_a_trial_has_the_crops_of_the_whole_clip(host):
    clip, cast = blocks([[at(20 + 12 * frame)] for frame in range(40)], WIDE)
    (whole,), (trial,) = planned(clip, cast, host), planned(clip, cast, host, trial="10-14")
    assert trial.crops == whole.crops[10:15] and trial.numbers == list(range(5))
    assert trial.clip.frame(0).equal(whole.clip.frame(10))


@pytest.mark.parametrize(
    ("trial", "message"),
    [("0-1", "Nobody who has a role is in frames 0-1"), ("2-9", "no frame 9"), ("1, 3", "one stretch"), ("x", "read")],
)
def test_a_trial_that_cannot_be_made_is_refused(host, trial, message):
    with pytest.raises(InputError, match=message):
        planned(*blocks([[None], [None], [at(40)], [at(40)]], WIDE), host, trial=trial)


def test_masks_and_joints_follow_the_crop(host):
    clip, cast = blocks([[at(20 + 12 * frame)] for frame in range(40)], WIDE)
    cast.keypoints[:, 0, 0] = torch.tensor([[30 + 12 * frame, 85, 1] for frame in range(40)])  # the block's middle
    (close_up,) = planned(clip, cast, host)
    assert len(set(close_up.crops)) > 1

    boxes = close_up.driving.boxes()[:, 0]
    joints = close_up.driving.keypoints[:, 0, 0, :2]
    assert (joints - (boxes[:, :2] + boxes[:, 2:]) / 2).abs().max() < 1
    red = torch.stack(list(close_up.clip.frames()))[..., 0] > 190
    assert (red ^ close_up.driving.unpacked()[:, 0]).sum() < 0.05 * red.sum()


def test_the_photo_shows_the_scenery_that_the_performer_hid(host):
    clip, cast = blocks([[at(100 + 6 * frame, 40)] for frame in range(16)], WIDE)
    (close_up,) = planned(clip, cast, host)
    size = close_up.reference.size
    empty = close_up.crops[0].picture(blocks([[None]], WIDE)[0].frame(0), size)
    character = torch.nn.functional.max_pool2d(close_up.reference.unpacked(0).float(), 5, 1, 2)[0] > 0
    assert (close_up.photos[0].short() - empty).abs()[~character].max() <= 4


def test_a_cap_that_the_mask_missed_does_not_become_scenery(host):
    clip, cast = blocks([[(300, 44, 310, 120)]] * 2, WIDE)
    cast.masks[:, :, :50] = 0
    cast.keypoints[:, 0, NOSE] = torch.tensor([305, 50, 1])
    (close_up,) = planned(clip, cast, host)
    character = torch.nn.functional.max_pool2d(close_up.reference.unpacked(0).float(), 5, 1, 2)[0] > 0
    assert close_up.photos[0][~character][:, 0].max() < 170


def test_extra_views_go_to_the_group_that_they_show(host):
    twice = Twice.staged(0, kind="dance", frames=2)
    reference = twice.filmed.reference
    views = reference.cast.at([0, 0])
    views.masks[1, 0] = 0
    clip = Clip.from_images(twice.source, 12)
    made = close_ups(reference.pictures.repeat(2, 1, 1, 1), views, twice.filmed.clip.cast, clip, host, "", 1, 128)
    assert [(len(one.photos), len(one.reference)) for one in made] == [(1, 1), (2, 2)]


def test_a_prop_gets_no_close_up_and_another_clip_is_refused(host):
    clip, cast = blocks([[at(40), at(300)]] * 3, WIDE)
    assert groups(planned(clip, cast.with_props({2: "ball"}), host)) == [(1,)]
    with pytest.raises(InputError, match="footage"):
        planned(replace(clip, count=2), cast, host)
