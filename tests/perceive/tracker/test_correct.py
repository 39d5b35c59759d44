"""Corrections by click, on the trained SAM 2.1."""

from dataclasses import replace

import pytest
import torch
from support.cutouts import overlap

from structvid_core.cast.cast import Cast, Doubt
from structvid_core.cast.clicks import Click, parse_clicks
from structvid_core.cast.footage import made_on
from structvid_core.errors import InputError
from structvid_core.media.video import open_clip
from structvid_core.perceive.tracker.sam import Sam
from structvid_core.perceive.tracker.track import Tracking, correct, track

GOOD = 0.7


@pytest.fixture
def seen(monkeypatch):
    """The frames that SAM is shown."""
    pictures, see = [], Sam.see
    monkeypatch.setattr(Sam, "see", lambda sam, picture: pictures.append(picture) or see(sam, picture))
    return pictures


def test_one_click_undoes_a_swap_and_poses_stay_with_their_bodies(cutouts, host):
    clip, truth = cutouts.film([(70 + 2 * frame, 240) for frame in range(10)])
    poses = torch.tensor([1.0, 2.0]).view(1, 2, 1, 1).repeat(10, 1, 134, 3)
    masks, swapped_poses = (torch.cat([x[:6], x[6:].flip(1)]) for x in (truth, poses))
    before = Cast.from_masks(masks, clip.fps, swapped_poses)
    kept = before.masks.clone()
    after = correct(clip, before, [Click(8, 1, 0.27, 0.27)], host, 256)
    assert overlap(after, truth).min() > GOOD
    assert torch.equal(after.keypoints, poses)
    assert torch.equal(after.masks[:2], kept[:2]) and torch.equal(before.masks, kept)
    assert any("exchanged" in line for line in host.said)


def test_a_correction_redoes_only_the_person_and_frames_that_it_affects(cutouts, host, seen):
    clip, truth = cutouts.film([(70 + frame % 8, 240) for frame in range(60)])
    masks = truth.clone()
    masks[30:32, 0] = False
    doubts = Doubt(3, 1, "elsewhere"), Doubt(30, 1, "lost"), Doubt(30, 2, "someone else")
    before = Cast.from_masks(masks, clip.fps)
    before = Cast(before.ids, before.masks, before.keypoints, before.size, before.fps, doubts)
    after = correct(clip, before, [Click(30, 1, 0.14, 0.07, corner=(0.36, 0.72))], host, 256)
    assert overlap(after, truth).min() > GOOD
    assert torch.equal(after.masks[:, 1], before.masks[:, 1])
    assert torch.equal(after.masks[:25], before.masks[:25]) and torch.equal(after.masks[37:], before.masks[37:])
    assert len(seen) < 14
    assert after.doubts == (doubts[0], doubts[2])


def test_a_prop_is_added_by_one_click_and_taken_off_a_person_by_another(cutouts, host):
    clip, truth = cutouts.film([(None, 240)] * 3)
    frames = torch.stack(list(clip.frames()))
    ball = torch.zeros_like(truth[:, :1])
    y, x = torch.meshgrid(torch.arange(240), torch.arange(320), indexing="ij")
    for frame in range(3):
        ball[frame, 0] = (x - 80 - 10 * frame) ** 2 + (y - 120) ** 2 < 16**2
    frames[ball[:, 0]] = torch.tensor([220, 60, 20], dtype=torch.uint8)
    clip, person = clip.from_images(frames), truth[:, 1:]

    added = correct(clip, Cast.from_masks(person, 24), [Click(1, 7, 90 / 320, 0.5)], host, 256)
    assert (added.ids, added.props) == ((1, 7), {7: "prop"})
    assert overlap(added, torch.cat([person, ball], 1)).min() > GOOD

    taken = correct(clip, Cast.from_masks(person | ball, 24), [Click(1, 1, 90 / 320, 0.5, False)], host, 256)
    assert (taken.unpacked() & ball).sum() < 0.1 * ball.sum()
    assert overlap(taken, person).min() > GOOD


def test_a_clicked_basketball_is_a_prop_and_a_clicked_player_is_not(shared, host):
    clip = open_clip(shared / "clips/basketball/video.mp4").at([0, 1])
    player = Click(0, 1, 0.6, 0.56, corner=(0.7, 0.83))
    clicks = player, Click(0, 2, 0.17, 0.49, corner=(0.24, 0.85)), Click(0, 3, 0.625, 0.73)
    cast = track(clip, host, Tracking(512, clicks=clicks, detect=False))
    assert (cast.people, list(cast.props)) == ((1, 2), [3])
    assert "Tracked 2 people and 1 prop." in host.said
    assert (cast.boxes()[:, 2, 2:] - cast.boxes()[:, 2, :2]).max() < 50


def test_a_click_can_name_a_prop_and_keeps_the_casts_rate_and_record(cutouts, host):
    clip, truth = cutouts.film([(70, 240)] * 2, fps=24)
    cast = made_on(Cast.from_masks(truth[:, 1:], 60), replace(clip, fps=60))
    after = correct(clip, cast, parse_clicks("0 5 .1 .07 .34 .72 prop dummy"), host, 128)
    assert (after.props, after.fps, after.record) == ({5: "dummy"}, 60, cast.record)


def test_clicks_that_cannot_apply_are_refused_before_any_work(cutouts, host, seen):
    clip, truth = cutouts.film([(70, 240)] * 3)
    cast = Cast.from_masks(truth, clip.fps)
    assert correct(clip, cast, [], host) is cast
    with pytest.raises(InputError, match="frame 3, but the frames run from 0 to 2"):
        correct(clip, cast, [Click(3, 1, 0.5, 0.5)], host)
    with pytest.raises(InputError, match="where person 5 is not"):
        correct(clip, cast, [Click(0, 5, 0.5, 0.5, False)], host)
    assert not seen
