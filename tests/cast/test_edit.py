from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.figures import cast_of, crossing, figure, same, standing

from structvid_core.cast.cast import Doubt
from structvid_core.cast.edit import apply_edits, parse_edits
from structvid_core.errors import InputError

CROSSING = crossing()


def edited(cast, text, say=lambda _: None):
    return apply_edits(cast, parse_edits(text), say)


def test_a_swap_moves_masks_poses_and_doubts_from_its_frame_on():
    cast = replace(CROSSING, doubts=(Doubt(2, 1, "early"), Doubt(7, 1, "late")))
    after = edited(cast, "swap 1 2 from 6")
    assert same(after.at(range(6)), cast.at(range(6)))
    assert after.masks[6:].equal(cast.masks[6:].flip(1))
    assert after.keypoints[6:].equal(cast.keypoints[6:].flip(1))
    assert after.doubts == (Doubt(2, 1, "early"), Doubt(7, 2, "late"))
    assert same(cast, crossing())


@given(st.integers(0, 11), st.integers(0, 20))
def test_swapping_twice_changes_nothing(first, length):
    line = f"swap 2 1 from {first} to {first + length}"
    assert same(edited(CROSSING, f"{line}\n{line}"), CROSSING)


def test_merging_joins_a_broken_track(host):
    one = figure(100, 220, 150)
    after = edited(cast_of([one, None], [None, one], [None, one]), "merge 2 into 1", host.say)
    assert same(after, standing(100, frames=3))
    assert host.said == ["No longer in the cast: person 2."]


def test_merging_two_on_one_frame_keeps_both_masks_and_the_fuller_pose():
    cast = standing(80, 200)
    cast.keypoints[0, 0, 20:] = 0
    after = edited(cast, "merge 2 into 1")
    assert after.unpacked()[0, 0].equal(cast.unpacked()[0].any(0))
    assert after.keypoints[0, 0].equal(cast.keypoints[0, 1])


def test_drop_keep_and_trim():
    assert edited(CROSSING, "drop 2 from 3 to 4").present()[:, 1].tolist() == [f not in (3, 4) for f in range(12)]
    assert same(edited(CROSSING, "keep 2"), CROSSING.only([2]))
    assert edited(CROSSING, "trim from 2 to 9; drop 1 from 5").present()[:, 0].tolist() == [True] * 3 + [False] * 5
    assert edited(CROSSING, "drop 1 2").ids == ()


def test_text_as_editors_save_it():
    assert parse_edits("\ufeff  Swap 1, 2  FROM 6 # they cross; here\r\n\r\n") == parse_edits("swap 1 2 from 6")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("swap 1", "Cannot read"),
        ("merge 1 2", "Cannot read"),
        ("drop -1", "Cannot read"),
        ("drop 3", "names person 3, but the cast then has people 1 and 2"),
        ("drop 2\nswap 1 2", "names person 2, but the cast then has person 1"),
        ("swap 1 2 from 12", "from 0 to 11"),
        ("drop 1 from 5 to 4", "covers no frame"),
        ("trim to 3; trim from 5", "leave no frame"),
        ("drop 1;" * 1001, "limit is 1000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_edit_is_named(text, message):
    with pytest.raises(InputError, match=message):
        edited(CROSSING, text)


def test_dropping_twice_is_dropping_once():
    assert same(edited(CROSSING, "drop 2\ndrop 2"), CROSSING.only([1]))


def test_those_who_are_dropped_become_bystanders():
    after = edited(CROSSING, "swap 1 2 from 9; drop 2 from 3; trim from 1")
    assert after.everyone().unpacked().any(1).equal(CROSSING.unpacked()[1:].any(1))
    assert after.bystanders.present().any(1).tolist() == [frame >= 3 for frame in range(1, 12)]


def test_a_prop_has_a_name_and_no_pose_until_it_is_a_person_again():
    ball = edited(CROSSING, "prop 2 Red ball")
    assert (ball.props, ball.people) == ({2: "red ball"}, (1,))
    assert not ball.keypoints[:, 1].any()
    assert same(edited(CROSSING, "prop 2; person 2"), CROSSING)
    assert edited(ball, "drop 2").props == {}
