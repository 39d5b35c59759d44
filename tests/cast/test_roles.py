import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageDraw
from support.figures import cast_of, crossing, figure, filmed, same, standing

from structvid_core.cast.roles import assign_roles, choose_roles, clearest, in_photo, paired, parse_roles
from structvid_core.draw.preview import colour
from structvid_core.draw.role_sheet import role_sheet, thumbnails
from structvid_core.errors import InputError


def test_given_roles_win_over_position_and_the_preview_shows_them(host):
    clip = standing(80, 240, frames=2)
    reference, driving = assign_roles(standing(80, 240), clip, "1=2,2=1", host.say)
    assert driving.ids == (1, 2)
    assert driving.masks.equal(clip.masks.flip(1))
    assert driving.keypoints.equal(clip.keypoints.flip(1))
    assert host.said == ["Roles as given: character 1 plays performer 2, character 2 plays performer 1."]
    sheet = role_sheet(reference, driving, None, None)
    for panel, order in zip(sheet.chunk(2, 1), ((1, 2), (2, 1)), strict=True):
        for half, person in zip(panel.chunk(2, 1), order, strict=True):
            assert [bool((half == torch.tensor(colour(p))).all(-1).any()) for p in (person, 3 - person)] == [
                True,
                False,
            ]


def test_only_the_chosen_dancer_is_kept_on_all_48_frames(host):
    clip = crossing(48)
    reference, driving = assign_roles(standing(80, 240), clip, "1=2", host.say)
    assert (reference.ids, driving.ids) == ((1, 2), (1,))
    assert driving.masks.equal(clip.masks[:, 1:])
    assert host.said[1:] == [
        "Left out, with no role: person 2 of the photo.",
        "Left out, with no role: person 1 of the clip.",
    ]


def test_casts_with_the_same_ids_pair_by_id(host):
    assert choose_roles(standing(80, 240), standing(240, 80), "", host.say) == {1: 1, 2: 2}


def test_otherwise_the_most_prominent_pair_left_to_right(host):
    clip = cast_of([figure(250, 220, 150), figure(20, 120, 50), figure(100, 220, 140)])
    assert choose_roles(standing(80, 240), clip, "", host.say) == {1: 3, 2: 1}
    assert "person 2 of the clip" in host.said[-1]


def test_a_late_entrant_with_no_role_is_named(host):
    clip = cast_of(*([figure(200, 220, 150), figure(60, 220, 150) if frame >= 8 else None] for frame in range(12)))
    _, driving = assign_roles(standing(160), clip, "", host.say)
    assert driving.masks.equal(clip.masks[:, :1])
    assert host.said[-1] == "Left out, with no role: person 2 of the clip."


def test_dancers_who_never_meet_are_ordered_by_where_they_enter(host):
    clip = cast_of([figure(250, 220, 150), None], [None, figure(60, 220, 150)], ids=(5, 6))
    assert choose_roles(standing(80, 240), clip, "", host.say) == {1: 6, 2: 5}


@pytest.mark.parametrize(
    ("reference", "driving", "roles", "message"),
    [
        (standing(80).only([]), standing(80), "", "Nobody was found in the photo"),
        (standing(80), cast_of([None]), "1=1", "Nobody was found in the clip"),
        (standing(80), standing(80), "3=1", "person 3 of the photo, which shows only person 1"),
        (standing(80), standing(80, 200), "1=4", "person 4 of the clip, which shows only people 1 and 2"),
        (standing(80), standing(80, 200), "1=1,1=2", "character 1 twice"),
        (standing(80, 200), standing(80), "1=1,2=1", "performer 1 twice"),
        (standing(80), standing(80), "1->1", "Write roles as 1=2"),
    ],
)
def test_what_cannot_be_cast_gets_one_plain_message(reference, driving, roles, message, host):
    with pytest.raises(InputError, match=message):
        assign_roles(reference, driving, roles, host.say)


@given(st.permutations(range(1, 6)), st.sampled_from([",", ", ", ";", " ", "\r\n"]), st.sampled_from(["=", " = "]))
def test_roles_are_read_however_they_are_spaced(dancers, comma, equals):
    pairs = dict(enumerate(dancers, 1))
    assert parse_roles(comma.join(f"{a}{equals}{b}" for a, b in pairs.items()) + comma) == pairs


def test_thumbnails_show_each_person_where_nobody_covers_them():
    clip = crossing(9)
    assert 4 not in clearest(clip)
    pictures = filmed(clip)
    for person, thumbnail in thumbnails(clip, pictures.__getitem__).items():
        assert thumbnail[50, 48].equal(pictures[0][clip.unpacked(0)[person - 1]][0])


def test_without_assign_roles_people_are_paired_as_with_it(host):
    photo = cast_of([figure(20, 120, 50), figure(250, 220, 150), figure(100, 220, 140)])
    clip = standing(80, 240, frames=2)
    reference, driving = assign_roles(photo, clip, "", host.say)
    assert driving.roles == {2: 2, 3: 1}
    assert same(paired(photo, clip, host.say)[1], driving)
    chosen = assign_roles(photo, clip, "1=2", host.say)
    assert paired(*chosen, host.say)[1] is chosen[1]
    assert reference.ids == (1, 2, 3)


def test_props_take_no_role_and_keep_their_names(host):
    clip = standing(40, 120, 200, 280).with_props({1: "ball", 4: "hat"})
    photo = standing(60, 160, 260).with_props({1: "Hat"})
    reference, driving = assign_roles(photo, clip, "", host.say)
    assert (driving.people, driving.props) == ((2, 3), {4: "ball", 1: "hat"})
    assert in_photo(reference, driving) == [2, 3, 1]
    assert driving.only([4]).masks.equal(clip.only([1]).masks)
    with pytest.raises(InputError, match="pairs a person with a prop: number 1 of the clip"):
        assign_roles(photo, clip, "2=1", host.say)


def test_everyone_is_remembered_where_they_were_filmed(host):
    clip = crossing(6)
    _, driving = assign_roles(standing(80), clip, "1=2", host.say)
    moved = driving.moved(driving.masks.roll(40, 2), driving.keypoints + 40).every(2)
    assert same(moved.everyone(), clip.only([2, 1]).renumbered([1, 2]).every(2))
    assert same(moved.bystanders, clip.only([1]).every(2))


def test_the_sheet_shows_both_numbers_and_those_without_a_role(host, monkeypatch):
    written = []
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda _, place, text, *rest, **more: written.append(text))
    late = [[figure(60, 220, 150), None, figure(260, 220, 150)], [None, figure(160, 220, 150), None]]
    clip = cast_of(*late)
    role_sheet(*assign_roles(standing(80, 240), clip, "1=3, 2=2", host.say), None, None, clip)
    assert written[:5] == ["1", "2", "1", "3 as 1", "2 as 2"]
    assert written[-1] == "Roles (character=performer): 1=3, 2=2"
