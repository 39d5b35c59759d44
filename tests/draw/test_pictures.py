"""Overlays, composed references, renders, and casts from masks."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.figures import SIZE, cast_of, crossing, figure, filmed, standing

from structvid_core.cast import keypoints as k
from structvid_core.cast.imports import cast_from_masks, cast_from_tracks
from structvid_core.cast.masks import boxes, pack, packed_boxes
from structvid_core.draw import render
from structvid_core.draw.preview import backdrop, colour, overlay
from structvid_core.errors import InputError
from structvid_core.scene.compose import compose, parse_heights
from structvid_core.size import Size


@given(st.integers(1, 40), st.integers(1, 9), st.integers(0, 999))
def test_boxes_of_packed_masks_are_those_of_the_masks(width, height, seed):
    masks = torch.from_numpy(np.random.default_rng(seed).random((3, 2, height, width)) < 0.03)
    assert packed_boxes(pack(masks)).equal(boxes(masks))


@pytest.mark.parametrize("size", [SIZE, Size(160, 120)])
def test_an_overlay_shows_each_person_in_their_colour_at_any_size(size):
    picture = backdrop(size)
    shown = overlay(picture, standing(80, 240, ids=(3, 1)), 0)
    for half, person in zip(shown.chunk(2, 1), (3, 1), strict=True):
        assert [p for p in (1, 2, 3) if (half == torch.tensor(colour(p))).all(-1).any()] == [person]
    assert picture.equal(backdrop(size))


def test_a_composed_reference_stands_people_on_one_ground_at_their_heights(host):
    alone = cast_of([figure(100, 380, 330)], size=Size(200, 400))
    crowd = cast_of([figure(40, 100, 60), figure(200, 220, 150)])
    photos = [(filmed(cast)[0], cast) for cast in (alone, crowd)]
    picture, cast = compose(photos, parse_heights("1.2, 1.8", 2), Size(400, 300), None, host.say)
    short, tall = cast.boxes()[0]
    assert short[2] < tall[0]
    assert short[3] == tall[3]
    assert (short[3] - short[1]) / (tall[3] - tall[1]) == pytest.approx(1.2 / 1.8, abs=0.01)
    for mask, joints, clothes in zip(cast.unpacked(0), cast.keypoints[0], ([40, 60, 110], [150, 90, 30]), strict=True):
        x, y = joints[k.BODY, :2].long().T
        assert mask[y, x].all()
        assert picture[mask].median(0).values.tolist() == clothes
    assert picture[~cast.unpacked(0).any(0)].median() == 200
    assert host.said == ["Photo 2 shows people 1 and 2; the most prominent, person 2, is used."]


@pytest.mark.parametrize("text", ["1.8", "1,8 1,2", "tall, short", "1, 0", "1, nan"])
def test_heights_must_be_one_positive_number_each(text):
    with pytest.raises(InputError, match="2 positive numbers"):
        parse_heights(text, 2)


def test_the_person_whose_feet_are_lowest_is_drawn_in_front():
    cast = crossing(3).only([2, 1]).at([1])
    [picture] = render.pictures(cast, "colours")
    assert (picture[cast.unpacked(0)[1]] == torch.tensor(colour(1))).all()
    assert picture.any(-1).equal(render.union(cast, 0))


def test_sam3_tracks_come_back_at_the_clips_size():
    cast = crossing(3)
    squeezed = np.packbits(cast.unpacked().repeat_interleave(2, -2).numpy(), axis=-1, bitorder="little")
    tracks = {"packed_masks": torch.from_numpy(squeezed), "n_frames": 3, "orig_size": (240, 320)}
    assert cast_from_tracks(tracks, 8).masks.equal(cast.masks)
    with pytest.raises(InputError, match="nobody"):
        cast_from_tracks(tracks | {"packed_masks": None}, 8)


def test_masks_of_unequal_length_are_named():
    with pytest.raises(InputError, match="person 1 has 3 of 8x4, person 2 has 1 of 8x4"):
        cast_from_masks({1: torch.ones(3, 4, 8), 2: torch.ones(4, 8)}, 8)


def test_masks_and_tracks_may_come_from_another_device(gpu_host):
    cast = crossing(2)
    people = {person: cast.unpacked()[:, person - 1].float().to(gpu_host.device) for person in cast.ids}
    tracks = {"packed_masks": cast.masks.to(gpu_host.device), "orig_size": (240, 320)}
    assert cast_from_masks(people, 8).masks.equal(cast.masks)
    assert cast_from_tracks(tracks, 8).masks.equal(cast.masks)
