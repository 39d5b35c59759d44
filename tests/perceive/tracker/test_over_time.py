"""The parts that need no network: clicks as text, cuts, smoothing, colours and MOT boxes."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from structvid_core.cast.cast import Cast
from structvid_core.cast.clicks import Click, parse_clicks
from structvid_core.cast.smooth import smooth
from structvid_core.errors import InputError
from structvid_core.export.mot import mot_text
from structvid_core.perceive.tracker.appearance import colours
from structvid_core.perceive.tracker.cuts import find_shots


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
