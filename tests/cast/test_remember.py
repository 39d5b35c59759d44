"""Corrections and roles follow their people into another cast, or stop."""

import json
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.figures import cast_of, figure, same, standing
from support.props import tracked

from structvid_core.cast.edit import apply_edits, parse_edits
from structvid_core.cast.remember.carry import CastChangedError, Corrections, carried_corrections, carried_roles
from structvid_core.cast.remember.lineup import Lineup

THREE = tracked(cast_of(*([figure(x + 4 * step, 220, 150) for x in (40, 130, 220)] for step in range(12))))
OTHER = tracked(cast_of(*([figure(x - 4 * step, 200, 120) for x in (100, 190, 280)] for step in range(12))))
PHOTO = tracked(standing(80, 240))


def memo_of(texts, **casts):
    steps = [[name, line.strip()] for name, text in texts.items() for line in text.splitlines()]
    return json.dumps({"steps": steps, "lineups": {name: Lineup.of(cast).encoded() for name, cast in casts.items()}})


def carried(then, now, edits="", clicks=""):
    texts = Corrections(edits, clicks)
    return carried_corrections(now, texts, memo_of(texts._asdict(), cast=then), print)


def recast(then, now, roles, photo=PHOTO):
    return carried_roles(photo, now, roles, memo_of({"roles": roles}, reference=PHOTO, driving=then), print)


def edited(cast, text):
    return apply_edits(cast, parse_edits(text), print)


def retracked(cast):
    """The same people with slightly other outlines, as another tracking size gives."""
    return replace(cast, masks=cast.masks | cast.masks.roll(3, 2))


@given(st.permutations([1, 2, 3]))
def test_edits_do_the_same_to_the_same_people_under_any_numbers(numbers):
    text = "Swap 1, 2 from 3 to 5; drop 3 from 2 # not 1\r\nmerge 1 into 2 from 10\nprop 3 box 2"
    moved = carried(THREE, THREE.renumbered(numbers), text).edits
    assert "# not 1\r\n" in moved
    after = edited(THREE.renumbered(numbers), moved)
    assert same(after.only(numbers).renumbered([1, 2, 3]), edited(THREE, text))
    assert after.props == {numbers[2]: "box 2"}


def test_clicks_follow_their_person_and_a_newcomer_keeps_a_free_number():
    fewer = retracked(THREE).only([2, 3]).renumbered([4, 1])
    assert carried(THREE, fewer, "keep 2 4", "3 2 0.4 0.3 no\n\n2 4 0.2 0.4") == (
        "keep 4 2",
        "3 4 0.4 0.3 no\n\n2 2 0.2 0.4",
    )


def test_edits_without_frames_survive_thinning_and_trimming():
    assert carried(THREE, THREE.at(range(2, 9, 3)).renumbered([3, 1, 2]), "drop 1").edits == "drop 3"


@pytest.mark.parametrize(
    ("then", "now", "texts", "reason"),
    [
        (THREE, OTHER, ("drop 3", ""), "the footage is not the same"),
        (replace(THREE, record=None), replace(OTHER, record=None), ("drop 3", ""), "the footage is not the same"),
        (THREE, THREE.only([1, 2]), ("drop 3", ""), "person 3 cannot be found"),
        (THREE, THREE.every(2), ("swap 1 2 from 4", ""), "counted differently"),
        (THREE, THREE.every(2), ("", "2 1 0.5 0.5"), "counted differently"),
        (edited(THREE, "swap 1 2 from 11"), retracked(THREE), ("swap 1 2 from 11", ""), "people 1 and 2 cannot be"),
        (THREE.only([1, 2]), THREE, ("", "0 3 0.7 0.5"), "has more people"),
    ],
    ids=["another clip", "another version 1 cast", "most", "every", "a click", "the slip is gone", "now found"],
)
def test_corrections_stop_where_it_is_not_certain_whom_they_mean(then, now, texts, reason):
    with pytest.raises(CastChangedError, match=f"{reason}.*Clear or Keep"):
        carried(then, now, *texts)


def test_typed_text_is_taken_as_it_stands():
    typed = Corrections("drop 2", "")
    assert carried_corrections(OTHER, typed, "", print) == typed
    assert carried_corrections(OTHER, typed, memo_of({"edits": "drop 3"}, cast=THREE), print) == typed
    assert carried_roles(PHOTO, OTHER, "1=3", memo_of({"roles": "1=2"}, reference=PHOTO, driving=THREE), print) == "1=3"


@pytest.mark.parametrize("memo", ["{", "[]", '{"steps": [["edits", "drop 2"]], "lineups": {"cast": "AAAA"}}'])
def test_a_damaged_memo_stops_the_run_with_the_same_choice(memo):
    with pytest.raises(CastChangedError, match="cannot be read"):
        carried_corrections(THREE, Corrections("drop 2", ""), memo, print)


def test_roles_stay_with_whoever_was_pictured():
    assert recast(THREE, THREE.renumbered([2, 3, 1]), "1=1, 2=3") == "1=2, 2=1"
    assert recast(THREE, THREE, "1=3", PHOTO.renumbered([2, 1])) == "2=3"
    assert recast(edited(THREE, "swap 1 2 from 7"), THREE, "1=2 2=1") == "1=2 2=1"
    assert recast(THREE, edited(THREE, "trim from 4 to 9; drop 2"), "1=1, 2=3") == "1=1, 2=3"


@pytest.mark.parametrize(
    ("clip", "photo", "reason"),
    [
        (OTHER, PHOTO, "the clip is not the same"),
        (THREE, tracked(standing(90, 200, height=170)), "the photo is not the same"),
        (THREE.only([1, 2]), PHOTO, "person 3 of the clip cannot be found"),
    ],
    ids=["clip", "photo", "dropped"],
)
def test_roles_stop_when_their_people_are_gone(clip, photo, reason):
    with pytest.raises(CastChangedError, match=reason):
        recast(THREE, clip, "1=3", photo)


def test_a_lineup_of_a_long_clip_is_small_and_one_of_nobody_is_read_back():
    assert len(Lineup.of(THREE.at(torch.arange(3000).remainder(12).tolist())).encoded()) < 4000
    assert Lineup.decoded(Lineup.of(PHOTO.only([])).encoded()).ids == ()
