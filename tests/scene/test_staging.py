from dataclasses import replace

import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from support.figures import SIZE, cast_of, figure, filmed, standing

from structvid_core.cast import keypoints as k
from structvid_core.cast.cast import Cast
from structvid_core.scene.staging import half_hidden, left_to_right, rearranged, stand_in
from structvid_core.size import Size

BLACK = torch.zeros(SIZE.height, SIZE.width, 3, dtype=torch.uint8)


def heights(cast):
    _, top, _, bottom = cast.boxes()[0].T
    return (bottom - top).tolist()


def shoulders(cast):
    return float(torch.dist(*cast.keypoints[0, 0, [k.LEFT_SHOULDER, k.RIGHT_SHOULDER], :2]))


def unposed(cast):
    return replace(cast, keypoints=torch.zeros_like(cast.keypoints))


def clothes(picture, cast):
    return [picture[mask].median(0).values.tolist() for mask in cast.unpacked(0)]


@given(st.permutations([55, 125, 195, 265]), st.lists(st.integers(50, 170), min_size=4, max_size=4), st.booleans())
def test_characters_stand_where_their_performers_do_and_as_tall(places, sizes, posed):
    reference = standing(40, 120, 200, 280)
    driving = cast_of([figure(x, 50 + size, size) for x, size in zip(places, sizes, strict=True)])
    left, _, right, _ = driving.boxes()[0, torch.tensor(places).argsort()].T
    assume((right[:-1] <= left[1:]).all())  # Those who overlap hide part of each other, and have a test of their own.
    photo = filmed(reference)[0]
    picture, staged = stand_in(photo, reference, driving if posed else unposed(driving), BLACK)
    torch.testing.assert_close(staged.boxes(), driving.boxes(), atol=3, rtol=0)
    torch.testing.assert_close(clothes(picture, staged), clothes(photo, reference), atol=12, rtol=0)


@given(st.lists(st.integers(10, 310), min_size=2, max_size=4, unique=True))
def test_performers_who_overlap_get_characters_in_view_and_in_order(places):
    reference, driving = standing(40, 120, 200, 280), standing(*places)
    _, staged = stand_in(filmed(reference)[0], reference, driving, BLACK)
    assert left_to_right(staged) == left_to_right(driving)
    assert (staged.unpacked(0).sum((1, 2)) > 0.6 * reference.unpacked(0)[0].sum()).all()


@pytest.mark.parametrize("posed", [True, False])
def test_a_bust_is_not_scaled_to_a_whole_body_nor_a_body_to_a_bust(posed):
    bust, whole = cast_of([figure(160, 460, 440)]), standing(160)
    for reference, driving in ((bust, whole), (whole, bust)):
        _, staged = stand_in(filmed(reference)[0], reference, driving if posed else unposed(driving), BLACK)
        assert shoulders(staged) == pytest.approx(shoulders(driving), rel=0.1 if posed else 0.15)
        assert float(staged.boxes()[0, 0, 1]) == pytest.approx(float(driving.boxes()[0, 0, 1]), abs=2)


def test_a_character_who_stands_behind_another_is_a_bust():
    reference = cast_of([figure(160, 200, 190)])
    masks = torch.zeros(1, 2, SIZE.height, SIZE.width, dtype=torch.bool)
    masks[0, 0] = reference.unpacked(0)[0]
    masks[0, 1, 110:230, 100:220] = True
    crowd = Cast.from_masks(masks, 8)
    _, staged = stand_in(BLACK, crowd, unposed(standing(160, height=190)), BLACK)
    assert half_hidden(crowd) == [1]
    assert heights(staged) == pytest.approx([100], rel=0.15)


def test_a_pose_that_is_upside_down_is_not_believed():
    driving = standing(160)
    wrong = replace(driving, keypoints=driving.keypoints * torch.tensor([1, -1, 1]) + torch.tensor([0, 290, 0]))
    _, staged = stand_in(BLACK, standing(80, height=190), wrong, BLACK)
    assert heights(staged) == pytest.approx(heights(driving), abs=2)


def test_a_character_does_not_shrink_to_a_performer_who_does_the_splits():
    reference, driving = standing(160, height=190), cast_of([figure(160, 220, 150, stride=1.3)])
    _, staged = stand_in(filmed(reference)[0], reference, driving, BLACK)
    assert heights(staged) == pytest.approx(heights(standing(160)), rel=0.1)


def test_an_entrant_is_measured_once_in_view_and_the_absent_are_left_out():
    reference = standing(80, 240)
    driving = cast_of(*([figure(x, 220, 120), None] for x in range(-25, 60, 10)))
    _, staged = stand_in(filmed(reference)[0], reference, driving, BLACK)
    assert heights(driving)[0] < 60
    assert staged.ids == (1,)
    assert heights(staged) == pytest.approx(heights(standing(160, height=120)), rel=0.05)


def test_the_background_may_have_any_size():
    reference, driving = standing(80), standing(240, height=100)
    picture, staged = stand_in(filmed(reference)[0], reference, driving, BLACK[::2, ::2])
    assert staged.size == Size(160, 120) and not picture[:, :80].any()
    torch.testing.assert_close(staged.boxes(), driving.boxes() / 2, atol=2, rtol=0)


def test_a_photo_that_agrees_is_left_alone():
    reference = standing(60, 160, 260)
    photo = torch.randint(256, BLACK.shape, dtype=torch.uint8)
    picture, staged = rearranged(photo, reference, [1, 2, 3])
    assert picture.equal(photo) and staged.masks.equal(reference.masks)


@pytest.mark.parametrize(("background", "wall"), [(None, [190]), (BLACK, [0, 190])])
def test_people_trade_places_at_their_own_size_and_leave_no_trace(background, wall):
    reference = cast_of([figure(60, 220, 170), figure(160, 220, 150), figure(260, 200, 90)])
    photo = filmed(reference)[0]
    picture, staged = rearranged(photo, reference, [3, 1], background)
    assert left_to_right(staged) == [3, 1]
    assert staged.boxes()[..., 1::2].equal(reference.only([1, 3]).boxes()[..., 1::2])
    assert clothes(picture, staged) == clothes(photo, reference.only([1, 3]))
    assert picture[~staged.unpacked(0).any(0)].unique().tolist() == wall
