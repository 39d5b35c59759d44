"""Holding tracked masks against a keyframe's detections: who is who, who is new, and whose mask has gone wrong."""

from typing import NamedTuple

import torch
from torch import Tensor

from .detect import SURE, Detections
from .follow import SAME_BODY, SPECK, grown, unit_boxes
from .sam import CERTAIN, Guess, Sam, View
from .tracks import mask_iou, shared_pixels

TAKEN = 0.35  # a detection with more of its mask on someone else is nobody new
ASTRAY = 0.7  # IoU with a clean detection below which a mask has gone wrong
STRAY = 0.03, 0.25  # of a mask: a smaller loose piece is not worth a repair, and a larger one may be the legs


class Candidates(NamedTuple):
    """A keyframe's M detections, with masks."""

    found: Detections
    guess: Guess
    outlines: Tensor  # bool [M, h, w]
    clarity: Tensor  # [M] high where someone is large, whole and alone
    clean: Tensor  # bool [M]: sure, well outlined and away from the other detections


def candidates_for(sam: Sam, view: View, found: Detections) -> Candidates:
    guess = sam.outline(view, found.boxes)
    starts, ends = found.boxes.split(2, -1)
    common = (ends[:, None].minimum(ends) - starts[:, None].maximum(starts)).clamp(min=0).prod(-1)
    own = common.diagonal().clamp(min=1e-6)
    crowding = (common.fill_diagonal_(0) * (found.scores >= SURE)).amax(1) / own
    cut_off = (starts[:, 0] < 0.01) | (ends[:, 0] > 0.99)
    outlines, quality = guess.logits > 0, guess.quality.cpu()
    extent = outlines.float().mean((1, 2)).sqrt().cpu()
    clarity = found.scores * quality * extent * (1 - crowding / 2) * torch.where(cut_off, 0.7, 1.0)
    return Candidates(found, guess, outlines, clarity, (found.scores >= SURE) & (quality > 0.8) & (crowding < 0.15))


def pair(masks: Tensor, candidates: Candidates) -> dict[int, int]:
    """The candidate, if any, that shows each of the tracked `masks` `[N,h,w]`."""
    from scipy.optimize import linear_sum_assignment
    from torchvision.ops import box_iou

    # A box round someone half hidden may be outlined as whoever hides them, so boxes count as well as masks.
    fit = mask_iou(masks, candidates.outlines).maximum(box_iou(unit_boxes(masks), candidates.found.boxes).nan_to_num())
    inside = shared_pixels(masks, candidates.outlines) / masks.sum((1, 2)).cpu().clamp(min=1)[:, None]
    fit = torch.where((fit > SAME_BODY) | (inside > 0.7), (fit + inside / 4) * candidates.found.scores, 0)
    rows, columns = linear_sum_assignment(fit.numpy(), maximize=True)
    return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if fit[row, column] > 0}


def newcomers(masks: Tensor, candidates: Candidates, pairs: dict[int, int]) -> list[int]:
    """The sure candidates that nobody accounts for, clearest first."""
    taken = candidates.outlines[list(pairs.values())].any(0)
    for row, mask in enumerate(masks):
        # What a track holds beyond its own detection may be a second person, but only if that detection is sure.
        if row not in pairs or candidates.found.scores[pairs[row]] < SURE:
            taken |= mask
    columns = []
    for column in candidates.clarity.argsort(descending=True).tolist():
        outline = candidates.outlines[column]
        sure = candidates.found.scores[column] >= SURE and outline.sum() >= SPECK
        if sure and column not in pairs.values() and (outline & taken).sum() < TAKEN * outline.sum():
            columns.append(column)
            taken |= outline
    return columns


def repaired(logits: Tensor, row: int, candidates: Candidates, column: int, new: list[int]) -> Tensor | None:
    """Better logits `[h,w]` for a tracked person, if their detection shows that theirs have gone wrong."""
    masks, outline = logits > 0, candidates.outlines[column]
    others = masks[[other for other in range(len(masks)) if other != row]].any(0)
    swallowed = any((masks[row] & other).sum() > TAKEN * other.sum() for other in candidates.outlines[new])
    # One box round two people in a hold looks clean, but takes pixels from the second.
    clean = candidates.clean[column] and (outline & others).sum() < 0.05 * outline.sum()
    if swallowed or (clean and mask_iou(masks[[row]], outline[None]) < ASTRAY):
        return candidates.guess.logits[column]
    strays = _strays(masks[row], outline, grown(others), candidates.found.boxes[column])
    if STRAY[0] < strays.sum() / masks[row].sum() < STRAY[1]:
        return logits[row].masked_fill(strays, -CERTAIN)
    return None


def _strays(mask: Tensor, outline: Tensor, others: Tensor, box: Tensor) -> Tensor:
    """Loose pieces of `mask` outside its detection: furniture picked up on the way.

    A piece that touches one of the `others` may be an arm that passes behind them.
    """
    from scipy.ndimage import label

    pieces, count = label(mask.cpu().numpy())
    pieces = torch.from_numpy(pieces).to(mask.device)
    left, top, right, bottom = (box * len(mask)).round().int().tolist()

    def cells(labels: Tensor) -> Tensor:
        return labels.flatten().bincount(minlength=count + 1)

    outlined, boxed = (cells(part) / cells(pieces) for part in (pieces[outline], pieces[top:bottom, left:right]))
    return ((outlined < 0.25) & (boxed < 0.75) & (cells(pieces[others]) == 0))[pieces] & mask
