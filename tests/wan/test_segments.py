from itertools import pairwise

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from structvid_core.cast.cast import Cast
from structvid_core.wan.segments import ANCHOR, plan_segments


def cast_of(count, *people):
    """Each person is given as the stretches in which they are seen."""
    masks = torch.zeros(count, len(people), 1, 1, dtype=torch.bool)
    for column, stretches in enumerate(people):
        for start, stop in stretches:
            masks[start:stop, column] = True
    return Cast.from_masks(masks, 24)


def planned(count, *people, cuts=(), **options):
    shots = [range(start, stop) for start, stop in pairwise([0, *cuts, count])]
    return plan_segments(cast_of(count, *people), shots, **options)


def outline(segments):
    return [(segment.frames.start, segment.people) for segment in segments]


stretches = st.lists(st.tuples(st.integers(0, 300), st.integers(0, 300)).map(sorted), max_size=3)
clips = st.tuples(
    st.integers(1, 300), st.lists(stretches, min_size=1, max_size=6), st.sets(st.integers(1, 299), max_size=2)
)


@settings(max_examples=150)
@given(clips, st.sampled_from([9, 13, 33, 81]))
def test_segments_make_each_frame_once_with_just_those_who_are_in_it(clip, length):
    count, people, cuts = clip
    cuts = sorted(cut for cut in cuts if cut < count)
    segments = planned(count, *people, cuts=cuts, length=length)
    assert [frame for segment in segments for frame in segment.frames] == list(range(count))
    present = cast_of(count, *people).present()
    for segment in segments:
        assert len(segment.rows) % 4 == 1 and len(segment.rows) <= length
        assert set(segment.rows) <= set(segment.shot)
        assert len(segment.before) == (0 if segment.frames.start in (0, *cuts) else ANCHOR)
        assert [segment.rows[row] for row in segment.made_rows] == list(segment.frames)
        assert [person - 1 for person in segment.people] == present[segment.frames].any(0).nonzero()[:, 0].tolist()
        assert length < 81 or len(segment.frames) >= min(9, len(segment.shot))


@settings(max_examples=100)
@given(clips, st.integers(0, 299), st.integers(1, 200))
@example((100, [[(0, 100)]], set()), 0, 2)
@example((100, [[(0, 100)]], set()), 2, 96)
def test_a_redo_makes_just_its_frames_and_pins_whole_latents_at_both_ends(clip, start, length):
    count, people, cuts = clip
    cuts = sorted(cut for cut in cuts if cut < count)
    redo = range(count)[start % count :][:length]
    segments = planned(count, *people, cuts=cuts, redo=redo)
    assert [frame for segment in segments for frame in segment.frames] == list(redo)
    assert all(len(segment.rows) % 4 == 1 and len(segment.rows) <= 81 for segment in segments)
    last = segments[-1]
    if redo.stop in (*cuts, count):
        assert not last.after
    else:
        assert last.rows[-5:-3] == [redo[-1], redo.stop] and last.rows[-4:] == last.after


def test_a_plain_clip_has_the_trained_length_and_no_tiny_tail():
    assert [segment.frames.start for segment in planned(200, [(0, 200)])] == [0, 81, 157]
    assert [len(segment.frames) for segment in planned(83, [(0, 83)])] == [65, 18]


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ([(40, 80)], [(0, (1,)), (40, (1, 2))]),
        ([(0, 40)], [(0, (1, 2)), (40, (1,))]),
        ([(0, 30), (50, 80)], [(0, (1, 2))]),
        ([(0, 20), (60, 80)], [(0, (1, 2)), (20, (1,)), (60, (1, 2))]),
        ([(3, 77)], [(0, (1, 2))]),
        ([(0, 3)], [(0, (1, 2)), (9, (1,))]),
        ([(30, 32)], [(0, (1,)), (30, (1, 2)), (39, (1,))]),
    ],
    ids=["enters", "leaves", "hides", "returns", "nearly always", "leaves at once", "flits by"],
)
def test_segments_break_at_lasting_entrances_and_exits(second, expected):
    assert outline(planned(80, [(0, 80)], second)) == expected


def test_a_seventh_who_takes_the_place_of_another_never_shares_their_pass():
    segments = planned(80, *[[(0, 80)]] * 5, [(0, 40)], [(42, 80)])
    assert max(len(segment.people) for segment in segments) == 6
