"""What the clicks on one person, on one frame, mean as a mask."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ...cast.clicks import Click
from ...size import Size
from .follow import enlarged, grown, unit_boxes
from .sam import BOTTOM_RIGHT, INSIDE, OUTSIDE, TOP_LEFT, Sam, View

PART = 0.25  # of a person's pixels: a clicked thing that is smaller may be a hand or a bag of whoever it touches
NEARLY_AS_GOOD = 0.1  # in SAM's rating of the things that a click may mean
PLAUSIBLE = 0.2  # SAM rates a shirt far above its wearer, so a whole figure need only reach this

Thing = tuple[Tensor, float]  # a bool [H,W] mask, and SAM's rating of it


def clicked_mask(
    sam: Sam, view: View, clicks: Sequence[Click], old: Tensor, others: Sequence[Tensor], *, known: bool
) -> Tensor:
    """Clicks outline a person afresh, unless they only add a part to their `old` mask or take one away.

    A `known` person is in the cast already, so pointing at one of the `others` means that the numbers are wrong.
    """
    size = Size(*old.shape[::-1])
    positive = [click for click in clicks if click.positive]
    if not any(click.corner for click in clicks):
        if old.any() and (touched_up := _touched_up(sam, view, clicks, old, size)) is not None:
            return touched_up
        if not positive:
            return old
        for other in others if known else ():
            if all(other[int(c.y * (size.height - 1)), int(c.x * (size.width - 1))] for c in positive):
                return other
        if len(clicks) == 1 and (whole := _whole(_things(sam, view, clicks[0], size), others)).any():
            left, top, right, bottom = unit_boxes(whole[None])[0].tolist()  # A box gives a cleaner outline.
            clicks = [replace(clicks[0], x=left, y=top, corner=(right, bottom)), *clicks]
    return enlarged(sam.segment(view, *_prompt(clicks)).logits, size)[0]


def _things(sam: Sam, view: View, click: Click, size: Size) -> list[Thing]:
    choices = sam.choices(view, torch.tensor([click.x, click.y], dtype=torch.float32))
    return [(enlarged(choice.logits, size)[0], float(choice.quality)) for choice in choices]


def _touched_up(sam: Sam, view: View, clicks: Sequence[Click], old: Tensor, size: Size) -> Tensor | None:
    """`old` with the clicked parts added and removed, or None if a click is on more than a part of it."""
    mask, limit = old, PART * int(old.sum())
    for click in clicks:
        things = _things(sam, view, click, size)
        best = max(quality for _, quality in things)
        good = [thing for thing, quality in things if quality >= best - NEARLY_AS_GOOD]
        part = max(good, key=lambda thing: (int(thing.sum()) < limit, int(thing.sum())))
        if click.positive and not ((part & grown(mask)).any() and (part & ~old).sum() < limit):
            return None
        mask = mask | part if click.positive else mask & ~part
    return mask


def _whole(things: Sequence[Thing], others: Sequence[Tensor]) -> Tensor:
    """The largest plausible thing that does not swallow someone else: a ball, and not its player with it."""
    free = [
        mask
        for mask, quality in things
        if quality >= PLAUSIBLE and not any((mask & other).sum() > PART * other.sum() for other in others)
    ]
    return max(free, key=lambda mask: int(mask.sum())) if free else max(things, key=lambda thing: thing[1])[0]


def _prompt(clicks: Sequence[Click]) -> tuple[Tensor, Tensor]:
    points, kinds = [], []
    for box in [click for click in clicks if click.corner][-1:]:  # SAM takes one box, before any points.
        points += torch.tensor([(box.x, box.y), box.corner]).sort(0).values.tolist()
        kinds += [TOP_LEFT, BOTTOM_RIGHT]
    for click in clicks:
        if not click.corner:
            points.append([click.x, click.y])
            kinds.append(INSIDE if click.positive else OUTSIDE)
    return torch.tensor([points], dtype=torch.float32), torch.tensor([kinds])
