"""The staged reference: the photo remade so that who is in it, their order and their size agree with the roles.

A model that pairs people by their place in the picture then reaches the same answer as one that reads their masks.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import maximum_filter
from torch import Tensor

from ..cast.cast import Cast
from ..cast.masks import exclusive
from ..cast.roles import people
from ..errors import InputError
from ..size import Size
from .cutout import Cutout, pasted
from .fill import smooth_fill
from .framing import Framing
from .stature import Figure, matching_scale

_ARRIVAL = 1.5  # seconds in which someone who walks in comes into full view
_FULL_VIEW = 0.7  # of the most that is seen of their height in that time
_LARGEST = 8  # the most canvases that a character may be tall
_ELBOW_ROOM = 1.25  # times their mean width: someone between two others is hidden from both sides
_FRINGE = 0.012  # of the picture's long side: how far a person's colours may reach past their mask


def stand_in(
    photo: Tensor, reference: Cast, driving: Cast, background: Tensor, framing: Framing | None = None
) -> tuple[Tensor, Cast]:
    """Each character on `background`, where their performer is first seen in `driving`, and as large.

    Pictures are uint8 `[H,W,3]`. `framing` takes `driving` to the background, and by default stretches it. The cast
    has those whom `driving` shows, in its order. There must be one.
    """
    canvas = Size(background.shape[1], background.shape[0])
    framing = framing or Framing.stretch(driving.size, canvas)
    zoom = framing.scaled.height / framing.source.height
    characters = _characters(reference)
    places = []
    for person in left_to_right(driving):
        character = _character(characters, person)
        performer = _in_full_view(driving, person)
        scale = min(zoom * matching_scale(character, performer), _LARGEST * canvas.height / character.height)
        cutout = Cutout.of(person, photo, character.mask, character.keypoints).scaled(scale)
        _, head, _, feet = (framing.top + zoom * edge for edge in performer.box)
        top = feet - cutout.size.height if character.shows_feet and performer.shows_feet else head
        middle = framing.left + _first_seen(driving, person).middle * framing.scaled.width / framing.source.width
        places.append(_Place(cutout.at(0, max(0, top)), middle))
    cutouts = _side_by_side(places, canvas.width)
    return pasted(background, [cutouts[person] for person in driving.ids if person in cutouts], driving.fps)


def rearranged(
    photo: Tensor, reference: Cast, order: Sequence[int], background: Tensor | None = None
) -> tuple[Tensor, Cast]:
    """The photo with only the people of `order`, from left to right. They trade places, and keep size and ground.

    What they uncover is taken from `background`, the same scene with nobody in it, or else filled smoothly.
    """
    characters = _characters(reference)
    chosen = {person: _character(characters, person) for person in order}
    cutouts = {person: Cutout.of(person, photo, one.mask, one.keypoints) for person, one in chosen.items()}
    leaving = [person for person in characters if person not in order]
    if list(order) != [person for person in left_to_right(reference) if person in order]:
        middles = sorted(one.middle for one in chosen.values())
        places = [_Place(cutouts[person], middle) for person, middle in zip(order, middles, strict=True)]
        moved = _side_by_side(places, reference.size.width)
        leaving += [person for person in order if moved[person].left != cutouts[person].left]
        cutouts = moved
    if leaving:
        photo = emptied(photo, reference, leaving, background)
    return pasted(photo, [cutouts[person] for person in reference.ids if person in order], reference.fps)


def emptied(picture: Tensor, cast: Cast, leaving: Sequence[int], background: Tensor | None = None) -> Tensor:
    """The picture of a cast's first frame without these people. Nobody's colours run into the holes."""
    if background is None:
        background = smooth_fill(picture, ~_with_fringe(cast))
    return background.where(_with_fringe(cast.at([0]).only(leaving))[..., None], picture)


def left_to_right(cast: Cast) -> list[int]:
    """Those who are seen at all, each by their place on the first frame that shows them."""
    seen = [person for person, there in zip(cast.ids, cast.present().any(0), strict=True) if there]
    return sorted(seen, key=lambda person: _first_seen(cast, person).middle)


def half_hidden(reference: Cast) -> list[int]:
    """Those whose lower part is behind someone else, so that their cutouts lack it."""
    return [person for person, one in _characters(reference).items() if one.ends_behind_another and not one.shows_feet]


@dataclass(frozen=True)
class _Place:
    """A cutout at the right height, and where its centre of mass should be."""

    cutout: Cutout
    middle: float


def _side_by_side(places: Sequence[_Place], width: int) -> dict[int, Cutout]:
    """Moves people, given from the left, just far enough that nobody hides another or leaves the picture."""
    figures = [Figure(place.cutout.alpha >= place.cutout.alpha.max() / 2, place.cutout.keypoints) for place in places]
    halves = np.array([min(_ELBOW_ROOM * figure.breadth, figure.mask.shape[1]) / 2 for figure in figures])
    gaps = np.append(halves, 0) + np.append(0, halves)  # before, between and after them
    # The two at the ends keep their arms in the picture too, where there is room.
    arms = np.array([figures[0].middle, places[-1].cutout.size.width - figures[-1].middle]) - gaps[[0, -1]]
    gaps[[0, -1]] += arms.clip(0, max(0, width - gaps.sum()) / 2)
    gaps *= min(1, width / gaps.sum())
    # With the gaps taken out, the middles must merely not fall. Pushing from each side in turn shares the move.
    offsets = gaps.cumsum()[:-1]
    slack = np.array([place.middle for place in places]) - offsets
    pushed_right = np.maximum.accumulate(slack)
    pushed_left = np.minimum.accumulate(slack[::-1])[::-1]
    middles = offsets + ((pushed_right + pushed_left) / 2).clip(0, max(0, width - gaps.sum()))
    return {
        place.cutout.person: place.cutout.at(middle - figure.middle, place.cutout.top)
        for place, figure, middle in zip(places, figures, middles.tolist(), strict=True)
    }


def _characters(reference: Cast) -> dict[int, Figure]:
    """Where masks overlap, the pixels show whoever is in front. Someone wholly covered keeps their own mask."""
    masks = reference.unpacked(0)
    visible = exclusive(masks)
    return {
        person: Figure.among(visible if visible[index].any() else masks, index, reference.keypoints[0, index])
        for index, person in enumerate(reference.ids)
        if masks[index].any()
    }


def _character(characters: dict[int, Figure], person: int) -> Figure:
    if person not in characters:
        raise InputError(
            f"Character {person} has a role, but the photo shows {people(characters)}. Check the roles in Assign Roles."
        )
    return characters[person]


def _figure(cast: Cast, person: int, frame: int) -> Figure:
    column = cast.index(person)
    return Figure.among(cast.unpacked(frame), column, cast.keypoints[frame, column])


def _first_frame(cast: Cast, person: int) -> int:
    column = cast.index(person)
    return next(frame for frame in range(len(cast)) if cast.masks[frame, column].numpy().any())


def _first_seen(cast: Cast, person: int) -> Figure:
    return _figure(cast, person, _first_frame(cast, person))


def _in_full_view(driving: Cast, person: int) -> Figure:
    """As early as can be, but not while they are a sliver at the picture's side or behind someone."""
    first = _first_frame(driving, person)
    frames = range(first, len(driving))[: 1 + round(_ARRIVAL * driving.fps)]
    left, top, right, bottom = driving.at(frames).boxes()[:, driving.index(person)].T
    heights = bottom - top
    tall = heights >= _FULL_VIEW * heights.max()
    clear = tall & (left > 0) & (right < driving.size.width)
    best = clear if clear.any() else tall
    return _figure(driving, person, frames[int(best.nonzero()[0])])


def _with_fringe(cast: Cast) -> Tensor:
    """bool `[H,W]`: everyone on the first frame, and the pixels round them."""
    reach = max(1, round(_FRINGE * max(cast.size)))
    return torch.from_numpy(maximum_filter(cast.unpacked(0).any(0).numpy(), 2 * reach + 1))
