"""Carrying people from one frame to the next, with one owner for each pixel."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ...cast.masks import boxes
from ...size import Size
from .sam import CERTAIN, Guess, Memory, Sam, View
from .tracks import Track, mask_iou

PATIENCE = 2.0  # seconds that a hidden person is looked for; after that only their looks bring them back
SAME_BODY = 0.5  # IoU from which two masks are of one person
GOOD_MASK = 0.5  # a mask that SAM rates lower is shown, with a doubt, but not remembered
CROSSING = 0.4  # IoU of two people's boxes
CONTESTED = 0.1  # of a mask, claimed by someone else as well
SPECK = 4  # a mask of fewer cells of SAM's output is none


@dataclass(eq=False)
class Runner:
    """A track that is being followed, and so is being paid for."""

    track: Track
    memory: Memory
    last: Tensor  # bool [h, w]: the latest mask that was not empty
    unseen: int = 0  # frames since then

    @classmethod
    def start(cls, sam: Sam, view: View, logits: Tensor, pointer: Tensor, track: Track) -> "Runner":
        return cls(track, Memory(sam.memorise(view, logits[None], prompted=True)[0], pointer), logits > 0)

    def gone(self, patience: int) -> bool:
        """Whoever was last seen at the frame's side has left, and is waited for less long than someone hidden."""
        return self.unseen > (max(1, patience // 4) if self.unseen and self.last[:, [0, -1]].any() else patience)


def advance(sam: Sam, view: View, frame: int, runners: Sequence[Runner]) -> Guess:
    """Everyone's mask on the next frame. Of two runners on one body, only the likelier gets it."""
    guess = sam.follow(view, [runner.memory for runner in runners])
    masks = (guess.logits > 0) & (guess.presence > 0)[:, None, None]
    steadiness = mask_iou(masks, torch.stack([runner.last for runner in runners])).diagonal()
    claims = (guess.quality * guess.presence.sigmoid()).cpu() + steadiness
    overlaps = mask_iou(masks, masks)
    seen: list[int] = []
    for row in claims.argsort(descending=True).tolist():
        twin = next((other for other in seen if overlaps[row, other] > SAME_BODY), None)
        if twin is not None:
            runners[row].track.twins.add(runners[twin].track)
            runners[row].track.doubts[frame] = "was taken for someone else"
        elif masks[row].sum() >= SPECK:
            seen.append(row)
    guess.logits[[row for row in range(len(runners)) if row not in seen]] = -CERTAIN
    contested = (masks[seen] & (masks[seen].sum(0) > 1)).sum((1, 2)) / masks[seen].sum((1, 2))
    for row, share in zip(seen, contested.tolist(), strict=True):
        if share > CONTESTED:
            runners[row].track.doubts[frame] = "is hard to tell from someone else"
    return guess._replace(logits=one_owner(guess.logits))


def remember(sam: Sam, view: View, frame: int, runners: Sequence[Runner], guess: Guess) -> None:
    """Note what was seen. Frames on which someone is hidden stay out of their memory, so it keeps their looks."""
    masks = guess.logits > 0
    seen = (masks.sum((1, 2)) >= SPECK).tolist()
    good = [row for row, quality in enumerate(guess.quality.tolist()) if seen[row] and quality >= GOOD_MASK]
    for row, cells in zip(good, sam.memorise(view, guess.logits[good]) if good else [], strict=True):
        runners[row].memory.add(cells, guess.pointers[row])
    crossing = _crossing(torch.stack([runner.last for runner in runners]), masks)
    for row, runner in enumerate(runners):
        if not seen[row]:
            runner.unseen += 1
            continue
        if runner.unseen or crossing[row] or row not in good:
            why = "comes back into view" if runner.unseen else "crosses someone" if crossing[row] else "is hard to see"
            runner.track.doubts[frame] = why
        runner.last, runner.unseen = masks[row], 0


def one_owner(logits: Tensor) -> Tensor:
    """`[N,h,w]`, with each pixel left to whoever is surest of it."""
    return torch.where((logits > 0) & (logits < logits.amax(0)), -logits, logits)


def enlarged(logits: Tensor, size: Size) -> list[Tensor]:
    """A bool `[H,W]` mask on the CPU for each of `[N,h,w]`. No two share a pixel."""
    best = logits.new_zeros(size.height, size.width)
    owner = torch.full_like(best, -1, dtype=torch.int16)
    for row, small in enumerate(logits):  # One at a time: a crowd at 4K would take gigabytes.
        if (small > 0).sum() >= SPECK:
            large = F.interpolate(small[None, None], best.shape, mode="bilinear")[0, 0]
            owner.masked_fill_(large > best, row)
            torch.maximum(best, large, out=best)
    owner = owner.cpu()
    return [owner == row for row in range(len(logits))]


def reduced(mask: Tensor, sam: Sam) -> Tensor:
    """bool `[H,W]` as logits `[h,w]`."""
    cover = F.interpolate(mask.to(sam.device)[None, None].float(), sam.size // 4, mode="bilinear", antialias=True)
    return (2 * cover[0, 0] - 1) * CERTAIN


def grown(mask: Tensor) -> Tensor:
    """bool `[H,W]`, two pixels wider all round."""
    return F.max_pool2d(mask[None].float(), 5, 1, 2)[0] > 0


def unit_boxes(masks: Tensor) -> Tensor:
    """`[N,4]` round bool `[N,H,W]`, in fractions of the frame."""
    return boxes(masks.cpu()) / torch.tensor(masks.shape[:0:-1]).repeat(2)


def _crossing(before: Tensor, now: Tensor) -> list[bool]:
    """Who has just changed sides with someone at their own height in the frame, or fills much the same box."""
    from torchvision.ops import box_iou

    old, new = unit_boxes(before), unit_boxes(now)
    old_order, new_order = (middles[:, None] - middles for middles in (old[:, ::2].mean(1), new[:, ::2].mean(1)))
    level = (new[:, None, 1] < new[:, 3]) & (new[:, None, 3] > new[:, 1])
    return (
        ((level & (old_order * new_order <= 0)) | (box_iou(new, new) > CROSSING)).fill_diagonal_(False).any(1).tolist()
    )
