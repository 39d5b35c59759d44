"""From one frame's detections to a mask for each body. Boxes and masks are held against each other."""

from math import sqrt
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ..regions import areas, box_share_inside, heights, mask_iou, share_inside, unit_boxes
from ..sam import CERTAIN, FULL_SIZE, Guess, Sam, View
from .detect import SURE, Detections

WELL_RATED = 0.85  # SAM rates a mask lower when it has taken in scenery or a second person
TOUCHING = 0.15  # of a box, in another
MIXED = 0.1  # of a mask, in another
COMPARABLE = 0.6  # of someone's height: a lower mask may be a part of them, and a taller one cannot
AGREED = 0.75  # IoU of a detection's mask with a tracked one, from which neither needs a second opinion
CLOSE_SIZES = (384, 512)  # of SAM's input for a close look
CLOSER, CLOSE_ENOUGH = 1.3, 2.5  # times the detail that a close look must give, and need give
CLOSE_LOOKS = 2  # on one frame, at most
MARGIN = 0.1  # round a close look


class Candidates(NamedTuple):
    """M detections, with masks."""

    found: Detections
    guess: Guess
    outlines: Tensor  # bool [M, h, w]
    clarity: Tensor  # [M] high where someone is large, whole and alone
    clean: Tensor  # bool [M]: sure, well outlined and on nobody else


def candidates_for(sam: Sam, view: View, picture: Tensor, found: Detections, tracked: Tensor) -> Candidates:
    """`tracked` holds the masks, bool `[N,h,w]`, of those who are being followed."""
    guess = sam.outline(view, found.boxes)
    for group in _unsettled_groups(found, guess, tracked)[:CLOSE_LOOKS]:
        _look_closer(sam, picture, found.boxes[group], guess, group)
    found, guess = _without_couples(found, guess)
    found = _with_partners_sure(found, guess)

    outlines = guess.logits > 0
    sure = found.scores >= SURE
    crowding = (box_share_inside(found.boxes, found.boxes).fill_diagonal_(0) * sure).amax(1)
    mixing = (share_inside(outlines, outlines).fill_diagonal_(0) * sure).amax(1)
    cut_off = (found.boxes[:, 0] < 0.01) | (found.boxes[:, 2] > 0.99)
    extent = outlines.float().mean((1, 2)).sqrt()
    clarity = found.scores * guess.quality * extent * (1 - crowding / 2) * torch.where(cut_off, 0.7, 1.0)
    alone = (crowding < TOUCHING) & (guess.quality > 0.8)
    told_apart = (mixing < MIXED) & (guess.quality > WELL_RATED)
    return Candidates(found, guess, outlines, clarity, sure & (alone | told_apart))


def couples(masks: Tensor) -> dict[int, list[int]]:
    """Those of bool `[N,h,w]` that are not one body, each with the two or more separate ones that it holds."""
    inside = share_inside(masks, masks).fill_diagonal_(0)
    tall = heights(unit_boxes(masks))
    sizes = areas(masks)
    result = {}
    for row in range(len(masks)):
        held = (inside[:, row] > 0.6) & (tall > COMPARABLE * tall[row]) & (sizes > sizes[row] / 5)
        bodies: list[int] = []
        for other in sorted(held.nonzero().flatten().tolist(), key=lambda other: float(sizes[other])):
            if not (inside[bodies, other] > 2 * MIXED).any():
                bodies.append(other)
        if len(bodies) > 1:
            result[row] = bodies
    return result


def _unsettled_groups(found: Detections, guess: Guess, tracked: Tensor) -> list[list[int]]:
    """People whose boxes touch, where SAM mixes them up or rates one of them low. The largest come first."""
    from scipy.sparse.csgraph import connected_components

    outlines = guess.logits > 0
    mixed = share_inside(outlines, outlines).fill_diagonal_(0).amax(1) > MIXED
    agreed = (mask_iou(outlines, tracked) > AGREED).any(1)
    unsettled = (mixed | (guess.quality < WELL_RATED)) & ~agreed
    touching = box_share_inside(found.boxes, found.boxes) > TOUCHING
    # Someone small, far behind a large figure, would gain nothing from a look at them both.
    tall = heights(found.boxes)
    alike = tall[:, None].minimum(tall) > tall[:, None].maximum(tall) / 3
    count, labels = connected_components((touching & alike).numpy(), directed=False)
    groups = [torch.from_numpy(labels == label).nonzero().flatten() for label in range(count)]
    groups = [group for group in groups if unsettled[group].any() and (found.scores[group] >= SURE).any()]
    return [group.tolist() for group in sorted(groups, key=lambda group: -float(tall[group].max()))]


def _look_closer(sam: Sam, picture: Tensor, boxes: Tensor, guess: Guess, rows: list[int]) -> None:
    """Outline these `rows` of `guess` again, in a crop round their `boxes`, if that shows more detail."""
    height, width, _ = picture.shape
    side = guess.logits.shape[-1]
    cells = _window(boxes, width / height, side)
    crop = cells / side
    start, extent = crop[:2], crop[2:] - crop[:2]
    detail_now = sam.size * sqrt(extent.prod())
    size = next((size for size in CLOSE_SIZES if size >= CLOSE_ENOUGH * detail_now), CLOSE_SIZES[-1])
    # The full size costs several frames' work, so it is only for a mask that has failed.
    if size < CLOSER * detail_now and guess.quality[rows].min() < WELL_RATED:
        size = FULL_SIZE
    if size < CLOSER * detail_now:
        return

    left, top, right, bottom = (crop * torch.tensor([width, height, width, height])).round().int().tolist()
    close = sam.at(size)
    view = close.see(picture[top : max(bottom, top + 1), left : max(right, left + 1)])
    better = close.outline(view, (boxes - start.repeat(2)) / extent.repeat(2))

    left, top, right, bottom = cells.tolist()
    shrunk = F.interpolate(better.logits[None], (bottom - top, right - left), mode="bilinear", antialias=True)[0]
    logits = F.pad(shrunk, (left, side - right, top, side - bottom), value=-CERTAIN)
    guess.put(rows, better._replace(logits=logits))


def _window(boxes: Tensor, aspect: float, side: int) -> Tensor:
    """The edges `[4]`, in cells of a `side` by `side` grid, of a crop round `boxes` that is not far from square."""
    start = boxes[:, :2].amin(0)
    end = boxes[:, 2:].amax(0)
    shape = torch.tensor([aspect, 1])
    extent = (end - start) * shape * (1 + 2 * MARGIN)
    extent = extent.clamp(min=extent.max() * 2 / 3) / shape
    first = ((start + end - extent) / 2 * side).floor().clamp(0, side - 1)
    last = ((start + end + extent) / 2 * side).ceil().clamp(max=side)
    return torch.cat([first, last.maximum(first + 1)]).int()


def _without_couples(found: Detections, guess: Guess) -> tuple[Detections, Guess]:
    """A box round two people who have their own boxes goes, and what it scored counts for them."""
    scores = found.scores.clone()
    merged = couples(guess.logits > 0)
    for row, bodies in merged.items():
        scores[bodies] = scores[bodies].clamp(min=min(float(found.scores[row]), SURE))
    rows = [row for row in range(len(scores)) if row not in merged]
    return Detections(found.boxes, scores).rows(rows), guess.rows(rows)


def _with_partners_sure(found: Detections, guess: Guess) -> Detections:
    """The detector is seldom sure of someone half hidden by a partner. A good mask of their own makes up for that."""
    outlines = guess.logits > 0
    sure = found.scores >= SURE
    tall = heights(found.boxes)
    comparable = tall[:, None].minimum(tall) > COMPARABLE * tall[:, None].maximum(tall)
    beside = (box_share_inside(found.boxes, found.boxes) > 2 * TOUCHING) & comparable
    separate = share_inside(outlines, outlines[sure].any(0)[None])[:, 0] < 2 * MIXED
    partners = beside[:, sure].any(1) & separate & (guess.quality > WELL_RATED)
    return Detections(found.boxes, found.scores.where(~partners, found.scores.clamp(min=SURE)))
