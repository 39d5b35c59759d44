"""What the clicks on one person, on one frame, mean as a mask."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ....cast.clicks import Click
from ....size import Size
from ..regions import enlarged, grown, unit_boxes
from ..sam import BOTTOM_RIGHT, INSIDE, OUTSIDE, TOP_LEFT, Sam, View

PART = 0.25  # of a person's pixels: a clicked thing that is smaller may be a hand or a bag of whoever it touches
NEARLY_AS_GOOD = 0.1  # in SAM's rating of the things that a click may mean
PLAUSIBLE = 0.2  # SAM rates a shirt far above its wearer, so a whole figure need only reach this


class Thing(NamedTuple):
    """Something that a click may mean."""

    mask: Tensor  # bool [H, W]
    quality: float  # SAM's rating of it

    @property
    def area(self) -> int:
        return int(self.mask.sum())


def clicked_mask(
    sam: Sam, view: View, clicks: Sequence[Click], old: Tensor, others: Sequence[Tensor], *, known: bool
) -> Tensor:
    """Clicks outline a person afresh, unless they only add a part to their `old` mask or take one away.

    A `known` person is in the cast already, so pointing at one of the `others` means that the numbers are wrong.
    """
    height, width = old.shape
    size = Size(width, height)
    if any(click.corner for click in clicks):
        return _outlined(sam, view, clicks, size)
    touched_up = _touched_up(sam, view, clicks, old, size) if old.any() else None
    if touched_up is not None:
        return touched_up
    positive = [click for click in clicks if click.positive]
    if not positive:
        return old
    pointed_at = [other for other in others if all(_is_on(click, other) for click in positive)]
    if known and pointed_at:
        return pointed_at[0]
    if len(clicks) == 1:
        whole = _whole(_things(sam, view, clicks[0], size), others)
        if whole.any():  # A box round it gives a cleaner outline than the click alone.
            left, top, right, bottom = unit_boxes(whole[None])[0].tolist()
            clicks = [replace(clicks[0], x=left, y=top, corner=(right, bottom)), *clicks]
    return _outlined(sam, view, clicks, size)


def _is_on(click: Click, mask: Tensor) -> bool:
    height, width = mask.shape
    return bool(mask[int(click.y * (height - 1)), int(click.x * (width - 1))])


def _outlined(sam: Sam, view: View, clicks: Sequence[Click], size: Size) -> Tensor:
    return enlarged(sam.segment(view, *_prompt(clicks)).logits, size)[0]


def _things(sam: Sam, view: View, click: Click, size: Size) -> list[Thing]:
    choices = sam.choices(view, torch.tensor([[click.x, click.y]], dtype=torch.float32), torch.tensor([INSIDE]))
    masks = [enlarged(logits[None], size)[0] for logits in choices.logits]
    return list(map(Thing, masks, choices.quality.tolist()))


def _touched_up(sam: Sam, view: View, clicks: Sequence[Click], old: Tensor, size: Size) -> Tensor | None:
    """`old` with the clicked parts added and removed, or None if a click is on more than a part of it."""
    mask = old
    limit = PART * int(old.sum())
    for click in clicks:
        things = _things(sam, view, click, size)
        best = max(thing.quality for thing in things)
        good = [thing for thing in things if thing.quality >= best - NEARLY_AS_GOOD]
        small = [thing for thing in good if thing.area < limit]
        part = max(small or good, key=lambda thing: thing.area).mask
        if not click.positive:
            mask = mask & ~part
        elif (part & grown(mask)).any() and (part & ~old).sum() < limit:
            mask = mask | part
        else:
            return None
    return mask


def _whole(things: Sequence[Thing], others: Sequence[Tensor]) -> Tensor:
    """The largest plausible thing that does not swallow someone else: a ball, and not its player with it."""
    plausible = [thing for thing in things if thing.quality >= PLAUSIBLE]
    free = [
        thing for thing in plausible if not any((thing.mask & other).sum() > PART * other.sum() for other in others)
    ]
    if free:
        return max(free, key=lambda thing: thing.area).mask
    return max(things, key=lambda thing: thing.quality).mask


def _prompt(clicks: Sequence[Click]) -> tuple[Tensor, Tensor]:
    points = []
    kinds = []
    boxes = [click for click in clicks if click.corner]
    if boxes:  # SAM takes one box, before any points.
        last = boxes[-1]
        points += torch.tensor([(last.x, last.y), last.corner]).sort(0).values.tolist()
        kinds += [TOP_LEFT, BOTTOM_RIGHT]
    for click in clicks:
        if not click.corner:
            points.append([click.x, click.y])
            kinds.append(INSIDE if click.positive else OUTSIDE)
    return torch.tensor([points], dtype=torch.float32), torch.tensor([kinds])
