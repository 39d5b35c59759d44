"""Holding tracked masks against a frame's candidates: who is who, who is new, and whose mask has gone wrong."""

import torch
from torch import Tensor

from .figures.candidates import COMPARABLE, Candidates
from .figures.detect import SURE
from .follow import SAME_BODY
from .regions import SPECK, areas, box_share_inside, grown, heights, mask_iou, pieces, share_inside, unit_boxes
from .sam import CERTAIN

TAKEN = 0.35  # a detection with more of its mask on someone else is nobody new
ASTRAY = 0.7  # IoU with a clean detection below which a mask has gone wrong
MISPLACED = 0.12  # of a clean detection's mask: if another track has more, a part has the wrong number
TRUSTED = 0.9  # SAM's rating of a detection's mask from which its loose pieces are believed
LOOSE_PART = 0.01  # of a body: a smaller loose piece is no hand or foot
SMALLEST_STRAY, LARGEST_STRAY = 0.03, 0.25  # of a mask: less is not worth a repair, and more may be the legs


def match(masks: Tensor, candidates: Candidates) -> dict[int, int]:
    """The candidate, if any, that shows each of the tracked `masks` `[N,h,w]`."""
    from scipy.optimize import linear_sum_assignment
    from torchvision.ops import box_iou

    # A box round someone half hidden may be outlined as whoever hides them, so boxes count as well as masks.
    box_fit = box_iou(unit_boxes(masks), candidates.found.boxes).nan_to_num()
    fit = mask_iou(masks, candidates.outlines).maximum(box_fit)
    inside = share_inside(masks, candidates.outlines)
    possible = (fit > SAME_BODY) | (inside > 0.7)
    merit = possible * (fit + inside / 4) * candidates.found.scores
    rows, columns = linear_sum_assignment(merit.numpy(), maximize=True)
    return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if possible[row, column]}


def in_a_couple(masks: Tensor, candidates: Candidates) -> Tensor:
    """bool `[N]`: who fills a sure box from top to bottom. The detector often gives two people in a hold one box."""
    edges = unit_boxes(masks)
    sure = candidates.found.boxes[candidates.found.scores >= SURE]
    return ((box_share_inside(edges, sure) > 0.9) & (heights(edges)[:, None] > 0.75 * heights(sure))).any(1)


def newcomers(masks: Tensor, candidates: Candidates, matches: dict[int, int]) -> list[int]:
    """The sure candidates that nobody accounts for, clearest first."""
    sure = candidates.found.scores >= SURE
    taken = candidates.outlines[list(matches.values())].any(0)
    for row, mask in enumerate(masks):
        # What a track holds beyond its own detection may be a second person, but only if that detection is sure.
        if row not in matches or not sure[matches[row]]:
            taken |= mask
    columns = []
    for column in candidates.clarity.argsort(descending=True).tolist():
        outline = candidates.outlines[column]
        if not sure[column] or column in matches.values() or outline.sum() < SPECK:
            continue
        if (outline & taken).sum() < TAKEN * outline.sum():
            columns.append(column)
            taken |= outline
    return columns


def repairs(logits: Tensor, candidates: Candidates, matches: dict[int, int], new: list[int]) -> dict[int, Tensor]:
    """Better logits `[h,w]` for each row of `logits` whose detection shows that it has gone wrong."""
    masks = logits > 0
    better = {}
    for row, column in matches.items():
        others = masks[[other for other in range(len(masks)) if other != row]].any(0)
        swallowed = (share_inside(candidates.outlines[new], masks[[row]]) > TAKEN).any()
        if swallowed or _is_astray(masks, row, candidates, matches):
            better[row] = candidates.guess.logits[column]
            continue
        outline = candidates.outlines[column]
        strays = _strays(masks[row], outline, others, candidates.found.boxes[column])
        missing = torch.zeros_like(outline)
        if candidates.clean[column] and candidates.guess.quality[column] > TRUSTED:
            missing = _loose_parts(outline, masks.any(0))
        if strays.any() or missing.any():
            better[row] = logits[row].masked_fill(strays, -CERTAIN).where(~missing, candidates.guess.logits[column])
    return better


def _is_astray(masks: Tensor, row: int, candidates: Candidates, matches: dict[int, int]) -> bool:
    """Whether a clean detection shows a body that the track has only in part, or shares with another number."""
    column = matches[row]
    if not candidates.clean[column]:
        return False
    outline = candidates.outlines[[column]]
    held = share_inside(outline, masks)[0]
    held[row] = 0
    # One box round two people in a hold looks clean, but takes pixels from the second. So another track must give
    # way only if it has a clean detection of its own, or is a mere part of this body.
    elsewhere = torch.tensor(
        [other in matches and bool(candidates.clean[matches[other]]) for other in range(len(held))]
    )
    is_part = heights(unit_boxes(masks)) < COMPARABLE * heights(candidates.found.boxes[column])
    is_part &= share_inside(masks, outline)[:, 0] > 0.7
    is_part[list(matches)] = False
    if held[~(elsewhere | is_part)].sum() >= 0.05:
        return False
    return bool(mask_iou(masks[[row]], outline) < ASTRAY or held.sum() > MISPLACED)


def _loose_parts(outline: Tensor, tracked: Tensor) -> Tensor:
    """Pieces of a detection's mask that no track touches, such as a hand that comes back into the frame alone."""
    parts = pieces(outline)
    loose = (share_inside(parts, tracked[None])[:, 0] < 0.1) & (areas(parts) > LOOSE_PART * outline.sum())
    return parts[loose].any(0)


def _strays(mask: Tensor, outline: Tensor, others: Tensor, box: Tensor) -> Tensor:
    """Loose pieces of `mask` outside its detection: furniture picked up on the way.

    A piece that touches one of the `others` may be an arm that passes behind them.
    """
    left, top, right, bottom = (box * len(mask)).round().int().tolist()
    boxed = torch.zeros_like(mask)
    boxed[top:bottom, left:right] = True
    parts = pieces(mask)
    in_outline, in_box, on_others = share_inside(parts, torch.stack([outline, boxed, grown(others)])).T
    strays = parts[(in_outline < 0.25) & (in_box < 0.75) & (on_others == 0)].any(0)
    return strays if SMALLEST_STRAY < strays.sum() / mask.sum() < LARGEST_STRAY else torch.zeros_like(mask)
