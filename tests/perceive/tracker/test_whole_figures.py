"""Drawn figures, couples in contact and failed outlines, on the trained DETR and SAM 2.1."""

import pytest
import torch

from structvid_core.draw.preview import resized
from structvid_core.errors import NobodyFoundError
from structvid_core.media.clip import Clip
from structvid_core.media.image import read_image
from structvid_core.media.video import open_clip
from structvid_core.perceive.tracker.association import match, repairs
from structvid_core.perceive.tracker.figures.candidates import Candidates, couples
from structvid_core.perceive.tracker.figures.detect import Detections
from structvid_core.perceive.tracker.regions import unit_boxes
from structvid_core.perceive.tracker.sam import Guess
from structvid_core.perceive.tracker.track import Tracking, track
from structvid_core.size import Size

slow = pytest.mark.slow

# Model-labelled points, in fractions of each picture: on the character's extremities, and on what is not them.
CHARACTERS = {
    "girl": ([(0.42, 0.16), (0.5, 0.55), (0.47, 0.88), (0.25, 0.32)], [(0.1, 0.7), (0.8, 0.1)]),
    "jelly": ([(0.5, 0.3), (0.25, 0.58), (0.5, 0.65)], [(0.5, 0.9), (0.1, 0.3)]),
    "winged": ([(0.5, 0.1), (0.27, 0.3), (0.75, 0.3), (0.5, 0.85)], [(0.05, 0.6), (0.95, 0.6)]),
    "juice": ([(0.55, 0.55), (0.22, 0.555), (0.84, 0.555), (0.41, 0.8), (0.6, 0.8)], [(0.1, 0.73), (0.6, 0.92)]),
}


def holds(mask, points):
    height, width = mask.shape
    return [bool(mask[int(y * height), int(x * width)]) for x, y in points]


def character(shared, name):
    return read_image(shared / f"characters/{name}.jpg")


@pytest.mark.parametrize("name", ["juice", *(pytest.param(name, marks=slow) for name in ("girl", "jelly", "winged"))])
def test_a_drawn_character_comes_out_whole_and_at_the_full_size(shared, host, name):
    cast = track(Clip.from_images(character(shared, name)[None]), host, Tracking(128))
    assert cast.ids == (1,)
    on, off = CHARACTERS[name]
    assert all(holds(cast.unpacked(0)[0], on)) and not any(holds(cast.unpacked(0)[0], off))


def test_two_drawn_performers_are_both_followed(shared, host):
    pair = torch.cat([resized(character(shared, name), Size(240, 384)) for name in ("girl", "jelly")], 1)
    cast = track(Clip.from_images(torch.stack([pair.roll(12 * frame, 0) for frame in range(2)])), host, Tracking(256))
    assert cast.ids == (1, 2)
    for girl, jelly in cast.unpacked():
        assert holds(girl, [(0.25, 0.55), (0.75, 0.5)]) == [True, False]
        assert holds(jelly, [(0.25, 0.55), (0.75, 0.5)]) == [False, True]


@pytest.mark.parametrize(("name", "columns"), [("judo", slice(110, 320)), ("basketball", slice(210, 500))])
def test_an_empty_room_has_nobody(shared, host, name, columns):
    room = open_clip(shared / f"clips/{name}/video.mp4").frame(0)[:, columns]
    with pytest.raises(NobodyFoundError):
        track(Clip.from_images(room[None]), host)


@pytest.mark.parametrize(("size", "frames"), [(256, 5), *(pytest.param(size, 16, marks=slow) for size in (512, 1024))])
def test_two_fighters_in_a_hold_are_the_leads_and_have_a_body_each(shared, host, size, frames):
    cast = track(open_clip(shared / "clips/judo/video.mp4").at(range(frames)), host, Tracking(size))
    left, right = [(0.44, 0.33), (0.42, 0.6)], [(0.56, 0.3), (0.53, 0.6)]  # a back and a thigh of each
    first, second, *_ = cast.unpacked(0)
    assert holds(first, left + right) == [True, True, False, False]
    assert holds(second, left + right) == [False, False, True, True]
    areas = cast.unpacked().sum((2, 3))
    assert (areas[:, :2].amin(1) > 0.5 * areas[:, :2].amax(1)).all() and areas[:, :2].min() > areas[:, 2:].max()


def test_spread_arms_that_fill_the_picture_keep_their_head_and_no_scenery(shared, host):
    clip = open_clip(shared / "clips/dancers/video.mp4").at([140, 141])
    lead = track(clip, host, Tracking(384)).unpacked(0)[0]
    assert holds(lead, [(0.7, 0.42), (0.7, 0.85), (0.35, 0.93)]) == [True] * 3
    assert holds(lead, [(0.2, 0.6), (0.3, 0.3)]) == [False] * 2


def block(*edges):
    """bool `[64,64]` with these boxes set."""
    mask = torch.zeros(64, 64, dtype=torch.bool)
    for left, top, right, bottom in edges:
        mask[top:bottom, left:right] = True
    return mask


def repaired(tracked, detected):
    """The tracked masks that clean, well rated detections change, by row."""
    tracked, detected = torch.stack(tracked), torch.stack(detected)
    ones = torch.ones(len(detected))
    guess = Guess(detected * 2.0 - 1, 0.95 * ones, ones, ones)
    candidates = Candidates(Detections(unit_boxes(detected), ones), guess, detected, ones, ones > 0)
    better = repairs(tracked * 2.0 - 1, candidates, match(tracked, candidates), [])
    return {row: logits > 0 for row, logits in better.items()}


def test_a_hand_that_comes_back_apart_from_its_body_goes_to_its_owner():
    body, hand = (20, 10, 40, 64), (48, 58, 54, 64)
    [(row, mask)] = repaired([block(body)], [block(body, hand)]).items()
    assert row == 0 and mask.equal(block(body, hand))
    assert not repaired([block(body, hand)], [block(body, hand)])


def test_a_body_under_three_numbers_goes_back_to_one():
    head, torso, legs, neighbour = (20, 4, 32, 14), (20, 14, 32, 42), (20, 42, 32, 60), (32, 4, 44, 60)
    better = repaired([block(torso), block(head), block(neighbour, legs)], [block(head, torso, legs), block(neighbour)])
    assert better[0].equal(block(head, torso, legs))
    assert 2 not in better or better[2].equal(block(neighbour))


def test_one_box_round_a_couple_takes_nothing_from_the_second():
    first, second = (20, 4, 32, 60), (32, 6, 44, 60)
    assert not repaired([block(first), block(second)], [block(first, second)])
    assert couples(torch.stack([block(first, second), block(first), block(second)])) == {0: [2, 1]}
    assert not couples(torch.stack([block(first), block((20, 4, 32, 30)), block((20, 30, 32, 60))]))
