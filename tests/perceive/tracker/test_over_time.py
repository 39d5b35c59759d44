"""The parts that need no network: clicks as text, cuts, numbering, smoothing, colours and MOT boxes."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from structvid_core.cast.cast import Cast
from structvid_core.cast.clicks import Click, parse_clicks
from structvid_core.cast.smooth import smooth
from structvid_core.errors import InputError
from structvid_core.export.mot import mot_text
from structvid_core.media.video import open_clip
from structvid_core.perceive.tracker.appearance import colours
from structvid_core.perceive.tracker.cuts import find_shots
from structvid_core.perceive.tracker.forward_pass import lookalikes
from structvid_core.perceive.tracker.numbering import numbered
from structvid_core.perceive.tracker.regions import enlarged
from structvid_core.perceive.tracker.tracks import Sighting, Track
from structvid_core.size import Size


def test_clicks_are_read_as_people_type_them():
    assert parse_clicks("\ufeff0 1 0.5 .25\r\n\r\n3,\t2, 0.1, 1 NO; 4 2 0.9 0.9 0.1 0.2;") == (
        Click(0, 1, 0.5, 0.25),
        Click(3, 2, 0.1, 1, positive=False),
        Click(4, 2, 0.9, 0.9, corner=(0.1, 0.2)),
    )


@pytest.mark.parametrize(
    "text",
    ["0 1 320 240", "0 0 .5 .5", "-1 1 .5 .5", "0 1 0,5 0,5", "0 1 nan .5", "0 1 .5", "no", "0 1 .1 .1 .1 .9"],
)
def test_a_bad_click_is_refused(text):
    with pytest.raises(InputError):
        parse_clicks(text)


@given(st.text("01 .,;-no\ne"))
def test_any_text_gives_clicks_or_a_message(text):
    try:
        assert all(0 <= click.x <= 1 and click.person >= 1 for click in parse_clicks(text))
    except InputError as error:
        assert "click" in str(error) or "box" in str(error)


@pytest.mark.parametrize(
    ("levels", "starts"),
    [
        ([9], [0]),
        ([10, 11, 12, 200, 201, 202], [0, 3]),
        ([10, 10, 10, 255, 10, 10], [0]),  # a flash
        ([0, 0, 30, 30, 60, 60, 90, 90], [0]),  # doubled frames
        ([0, 40, 80, 120, 160], [0]),  # a fade
    ],
)
def test_only_a_lone_jump_is_a_cut(levels, starts):
    shots = find_shots(torch.full((48, 64, 3), level, dtype=torch.uint8) for level in levels)
    assert [shot.start for shot in shots] == starts
    assert [frame for shot in shots for frame in shot] == list(range(len(levels)))


def test_a_flare_that_goes_out_or_a_counter_that_rolls_over_is_no_cut(shared):
    assert find_shots(open_clip(shared / "faults/beep30.mp4").frames()) == [range(90)]
    clip = open_clip(shared / "clips/park-entry/video.mp4")
    assert find_shots(clip.frames(range(170, 178))) == [range(8)]


def standing(*edges, frames=range(10), is_person=True):
    """A track whose mask is one box, in a 200x100 frame."""
    left, top, right, bottom = edges
    track = Track(Size(200, 100), is_person=is_person)
    mask = torch.zeros(100, 200, dtype=torch.bool)
    mask[top:bottom, left:right] = True
    for frame in frames:
        track.put(frame, mask)
    return track


@pytest.mark.parametrize(
    "extra",
    [
        standing(40, 30, 48, 55),  # far away
        standing(0, 5, 22, 100),  # as large as the leads, but half out of the frame
        standing(30, 10, 55, 90, frames=[0]),  # passing by
        standing(30, 10, 55, 90, is_person=False),  # a dog, say
    ],
)
def test_the_leads_come_first_and_from_left_to_right(extra):
    left, right = standing(70, 20, 92, 90), standing(110, 10, 140, 95)
    assert numbered([right, extra, left]) == {1: left, 2: right, 3: extra}


def test_a_small_figure_that_never_convinces_is_left_out_only_beside_one_that_does():
    def seen(track, score):
        track.sightings = [Sighting(frame, score, 1) for frame in range(5)]
        return track

    shadow, drawn = seen(standing(10, 40, 16, 55), 0.95), seen(standing(30, 10, 55, 90), 0.95)
    distant = seen(standing(70, 40, 76, 55), 0.995)
    assert lookalikes([shadow, drawn, distant]) == [shadow]
    assert lookalikes([shadow, drawn]) == []


@given(st.integers(0, 10**6), st.integers(16, 90), st.integers(16, 90))
def test_enlarging_only_round_each_mask_gives_what_enlarging_all_would(seed, width, height):
    rng = torch.Generator().manual_seed(seed)
    logits = torch.full((2, 16, 16), -5.0)
    logits[0, :7, 3:9] = torch.rand(7, 6, generator=rng) * 6 - 1
    logits[1, 4:, 6:] = torch.rand(12, 10, generator=rng) * 6 - 1
    large = F.interpolate(logits[None], (height, width), mode="bilinear")[0]
    expected = (large > 0) & (large == large.amax(0))
    assert (torch.stack(enlarged(logits, Size(width, height))) != expected).sum() <= 1


def walking(x):
    """Someone 200 pixels tall whose joints are all at `x` `[F]`."""
    joints = torch.ones(len(x), 1, 134, 3)
    joints[..., 0], joints[:, :, :18, 1] = x[:, None, None], torch.linspace(0, 200, 18)
    return Cast.from_masks(torch.ones(len(x), 1, 2, 2, dtype=torch.bool), 30, joints)


def test_smoothing_takes_out_jitter():
    path = torch.arange(60.0) * 3
    noisy = path + torch.randn(60, generator=torch.Generator().manual_seed(0))
    assert (smooth(walking(noisy)).keypoints[:, 0, 0, 0] - path).std() < 0.65 * (noisy - path).std()


@given(st.integers(1, 20), st.floats(-20, 20), st.integers(0, 20), st.floats(0, 1))
def test_smoothing_neither_lags_nor_blurs_a_cut(frames, speed, cut, strength):
    cast = walking(torch.arange(frames) * speed + 300 * (torch.arange(frames) >= cut))
    assert torch.allclose(smooth(cast, strength).keypoints, cast.keypoints, atol=0.01)


def test_short_gaps_are_filled_but_not_long_ones_nor_where_the_person_is_absent():
    whole = walking(torch.arange(40.0))
    cast = walking(torch.arange(40.0))
    cast.keypoints[[0, 3, 4, 5, 8, *range(15, 30)]] = 0
    cast.masks[8] = 0
    joints = smooth(cast).keypoints
    assert torch.allclose(joints[1:8], whole.keypoints[1:8], atol=1e-4)
    assert not joints[[0, 8, *range(15, 30)]].any()


def test_colours_tell_a_red_top_from_red_trousers_whatever_the_light():
    picture = torch.tensor([[[200, 0, 0], [190, 8, 5], [0, 0, 200]], [[0, 0, 200], [6, 6, 190], [200, 0, 0]]])
    masks = torch.eye(4, 3, dtype=torch.bool)[:, None].expand(-1, 30, -1)
    first, dimmer, upside_down, nobody = colours(picture.repeat_interleave(15, 0).to(torch.uint8), masks)
    assert first @ dimmer > 0.8 > 0.4 > first @ upside_down
    assert not nobody.any()


def test_mot_boxes_cover_someone_who_passes_behind_another_but_not_someone_who_left():
    masks = torch.zeros(20, 2, 60, 100, dtype=torch.bool)
    masks[:, 1, 5:55, 30:50] = True
    for frame in range(16):
        masks[frame, 0, 10:50, 5 + 4 * frame : 15 + 4 * frame] = True
    masks[:, 0] &= ~masks[:, 1]
    rows = [list(map(int, line.split(","))) for line in mot_text(Cast.from_masks(masks, 10)).splitlines()]
    first = torch.tensor([row[:6] for row in rows if row[1] == 1])
    assert first[:, 0].tolist() == list(range(1, 17))
    assert (first[:, 2:] - torch.tensor([[5 + 4 * frame, 10, 10, 40] for frame in range(16)])).abs().max() <= 3
