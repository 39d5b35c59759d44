"""One reference from a photo of each person: they are cut out and stood in a row."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..cast.cast import Cast
from ..cast.roles import Say, most_prominent, people, seen
from ..errors import InputError
from ..size import Size
from .cutout import Cutout, pasted
from .framing import Framing

_TALLEST = 0.86  # of the picture's height: the most that anyone takes
_GROUND = 0.95  # of the picture's height: where they stand
_GAP = 0.06  # between people and at the sides, in heights of the tallest
_GREY = 200


def parse_heights(text: str, count: int) -> list[float]:
    """As in "1.8, 1.2", in any unit. Everyone is equally tall when it is empty."""
    try:
        heights = [float(word) for word in text.replace(",", " ").split()] or [1.0] * count
    except ValueError:
        heights = []
    if len(heights) != count or not all(0 < height < math.inf for height in heights):
        raise InputError(
            f"The heights {text[:40]!r} must be {count} positive number{'s' * (count > 1)}, one for each photo, "
            "as in 1.8, 1.2. Leave them empty for equal heights."
        )
    return heights


def compose(
    photos: Sequence[tuple[Tensor, Cast]], heights: Sequence[float], size: Size, background: Tensor | None, say: Say
) -> tuple[Tensor, Cast]:
    """A uint8 `[H,W,3]` picture and its cast, numbered from the left in the order of `photos`."""
    cutouts = [_subject(picture, cast, number, say) for number, (picture, cast) in enumerate(photos, 1)]
    if background is None:
        canvas = torch.full((size.height, size.width, 3), _GREY, dtype=torch.uint8)
    else:
        canvas = Framing.cover(Size(background.shape[1], background.shape[0]), size).image(background)
    _, first_cast = photos[0]
    return pasted(canvas, _row(cutouts, [height / max(heights) for height in heights], size), first_cast.fps)


def _subject(picture: Tensor, cast: Cast, number: int, say: Say) -> Cutout:
    size = Size(picture.shape[1], picture.shape[0])
    if size != cast.size:
        raise InputError(f"Photo {number} is {size}, but its cast is {cast.size}. Connect the photo that was tracked.")
    cast = cast.at([0])
    everyone = seen(cast, f"photo {number}")
    one = cast.only(most_prominent(cast, everyone, 1))
    if len(everyone) > 1:
        say(f"Photo {number} shows {people(everyone)}; the most prominent, {people(one.ids)}, is used.")
    cutout = Cutout.of(number, picture, one.unpacked(0)[0], one.keypoints[0, 0])
    if cutout.top + cutout.size.height == size.height:
        say(f"The character in photo {number} reaches its lower edge. A photo that shows their feet works better.")
    return cutout


def _row(cutouts: Sequence[Cutout], heights: Sequence[float], size: Size) -> list[Cutout]:
    """Evenly spaced on one ground line. `heights` are shares of the tallest's."""
    widths = [height * one.size.width / one.size.height for one, height in zip(cutouts, heights, strict=True)]
    tallest = min(_TALLEST * size.height, size.width / (sum(widths) + _GAP * (len(cutouts) + 1)))
    gap = (size.width - tallest * sum(widths)) / (len(cutouts) + 1)
    ground = round(min(_GROUND * size.height, (size.height + 1.5 * tallest) / 2))
    row = []
    for index, (cutout, height) in enumerate(zip(cutouts, heights, strict=True)):
        scaled = cutout.scaled(tallest * height / cutout.size.height)
        row.append(scaled.at(gap * (index + 1) + tallest * sum(widths[:index]), ground - scaled.size.height))
    return row
