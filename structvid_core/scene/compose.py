"""One reference from a photo of each person: they are cut out and stood in a row."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..cast.cast import Cast
from ..cast.roles import Say, most_prominent, people, seen
from ..errors import InputError
from ..size import Size
from .framing import Framing

_TALLEST, _GROUND = 0.86, 0.95  # shares of the picture's height: the most that anyone takes, and where they stand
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
    subjects = [_subject(picture, cast, number, say) for number, (picture, cast) in enumerate(photos, 1)]
    framings = _row(subjects, [height / max(heights) for height in heights], size)
    if background is None:
        canvas = torch.full((size.height, size.width, 3), float(_GREY))
    else:
        canvas = Framing.cover(Size(*background.shape[1::-1]), size).image(background).float()
    masks, keypoints = [], []
    for (picture, _), subject, framing in zip(photos, subjects, framings, strict=True):
        left, top, right, bottom = subject.boxes()[0, 0].int().tolist()
        box = (slice(top, bottom), slice(left, right))
        cut = subject.unpacked(0)[0][box]
        inside = framing.masks(torch.ones_like(cut))[..., None]
        canvas.lerp_(framing.image(picture[box]).float(), framing.image(cut[..., None].float()) * inside)
        masks.append(framing.masks(cut))
        joints = subject.keypoints[0, 0]
        keypoints.append(framing.keypoints(joints - torch.tensor([left, top, 0])) * (joints[:, 2:] > 0))
    cast = Cast.from_masks(torch.stack(masks)[None], subjects[0].fps, torch.stack(keypoints)[None])
    return canvas.round().byte(), cast


def _subject(picture: Tensor, cast: Cast, number: int, say: Say) -> Cast:
    if (size := Size(*picture.shape[1::-1])) != cast.size:
        raise InputError(f"Photo {number} is {size}, but its cast is {cast.size}. Connect the photo that was tracked.")
    cast = cast.at([0])
    everyone = seen(cast, f"photo {number}")
    one = cast.only(most_prominent(cast, everyone, 1))
    if len(everyone) > 1:
        say(f"Photo {number} shows {people(everyone)}; the most prominent, {people(one.ids)}, is used.")
    if one.boxes()[0, 0, 3] == size.height:
        say(f"The person in photo {number} reaches its lower edge. A photo that shows their feet works better.")
    return one


def _row(subjects: Sequence[Cast], heights: Sequence[float], size: Size) -> list[Framing]:
    """Where each person's box goes."""
    edges = [subject.boxes()[0, 0].int().tolist() for subject in subjects]
    boxes = [Size(right - left, bottom - top) for left, top, right, bottom in edges]
    widths = [height * box.width / box.height for height, box in zip(heights, boxes, strict=True)]
    unit = min(_TALLEST * size.height, size.width / (sum(widths) + _GAP * (len(boxes) + 1)))
    gap = (size.width - unit * sum(widths)) / (len(boxes) + 1)
    ground = round(min(_GROUND * size.height, (size.height + 1.5 * unit) / 2))
    framings = []
    for index, (box, width, height) in enumerate(zip(boxes, widths, heights, strict=True)):
        scaled = Size(max(1, round(unit * width)), max(1, round(unit * height)))
        left = round(gap * (index + 1) + unit * sum(widths[:index]))
        framings.append(Framing(box, scaled, size, left, ground - scaled.height))
    return framings
