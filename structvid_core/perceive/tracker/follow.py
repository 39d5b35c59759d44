"""Carrying people from one frame to the next, with one owner for each pixel."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .regions import SPECK, areas, mask_iou, one_owner, unit_boxes
from .sam import CERTAIN, Guess, Memory, Sam, View
from .tracks import Track

PATIENCE = 2.0  # seconds that a hidden person is looked for; after that only their appearance brings them back
SAME_BODY = 0.5  # IoU from which two masks are of one person
GOOD_MASK = 0.5  # a mask that SAM rates lower is shown, with a doubt, but not remembered
CROSSING = 0.4  # IoU of two people's boxes
CONTESTED = 0.1  # of a mask, claimed by someone else as well


@dataclass(eq=False)
class ActiveTrack:
    """A track that is being followed, and so is being paid for."""

    track: Track
    memory: Memory
    last: Tensor  # bool [h, w]: the latest mask that was not empty
    unseen: int = 0  # frames since then

    @classmethod
    def start(cls, sam: Sam, view: View, logits: Tensor, pointer: Tensor, track: Track) -> "ActiveTrack":
        [prompted] = sam.memorise(view, logits[None], prompted=True)
        return cls(track, Memory(prompted, pointer), logits > 0)

    def is_gone(self, patience: int) -> bool:
        """Whoever was last seen at the frame's side has left, and is waited for less long than someone hidden."""
        at_side = self.last[:, [0, -1]].any()
        return self.unseen > (max(1, patience // 4) if at_side else patience)


def advance(sam: Sam, view: View, frame: int, active: Sequence[ActiveTrack]) -> Guess:
    """Everyone's mask on the next frame. Of two tracks on one body, only the likelier gets it."""
    around = [None if each.unseen else each.last for each in active]
    guess = sam.follow(view, [each.memory for each in active], around)
    masks = (guess.logits > 0) & (guess.presence > 0)[:, None, None]
    steadiness = mask_iou(masks, torch.stack([each.last for each in active])).diagonal()
    claims = guess.quality * guess.presence.sigmoid() + steadiness
    overlaps = mask_iou(masks, masks)
    sizes = areas(masks)

    seen: list[int] = []
    for row in claims.argsort(descending=True).tolist():
        twin = next((other for other in seen if overlaps[row, other] > SAME_BODY), None)
        if twin is not None:
            active[row].track.twins.add(active[twin].track)
            active[row].track.doubts[frame] = "was taken for someone else"
        elif sizes[row] >= SPECK:
            seen.append(row)
    guess.logits[[row for row in range(len(active)) if row not in seen]] = -CERTAIN

    claimed_twice = masks[seen].sum(0) > 1
    for row in seen:
        if (masks[row] & claimed_twice).sum() > CONTESTED * sizes[row]:
            active[row].track.doubts[frame] = "is hard to tell from someone else"
    return guess._replace(logits=one_owner(guess.logits))


def remember(sam: Sam, view: View, frame: int, active: Sequence[ActiveTrack], guess: Guess) -> None:
    """Note what was seen. Frames on which someone is hidden stay out of their memory, so it keeps their appearance."""
    masks = guess.logits > 0
    seen = areas(masks) >= SPECK
    good = (seen & (guess.quality >= GOOD_MASK)).nonzero().flatten().tolist()
    if good:
        for row, memory_frame in zip(good, sam.memorise(view, guess.logits[good]), strict=True):
            active[row].memory.add(memory_frame, guess.pointers[row])

    crossing = _crossing(torch.stack([each.last for each in active]), masks)
    for row, each in enumerate(active):
        if not seen[row]:
            each.unseen += 1
            continue
        if each.unseen:
            each.track.doubts[frame] = "comes back into view"
        elif crossing[row]:
            each.track.doubts[frame] = "crosses someone"
        elif row not in good:
            each.track.doubts[frame] = "is hard to see"
        each.last = masks[row]
        each.unseen = 0


def _crossing(before: Tensor, now: Tensor) -> Tensor:
    """bool `[N]`: who has just changed sides with someone at their height in the frame, or fills much the same box."""
    from torchvision.ops import box_iou

    edges = unit_boxes(now)
    changed_sides = _offsets(unit_boxes(before)) * _offsets(edges) <= 0
    level = (edges[:, None, 1] < edges[:, 3]) & (edges[:, None, 3] > edges[:, 1])
    crossing = (level & changed_sides) | (box_iou(edges, edges) > CROSSING)
    return crossing.fill_diagonal_(False).any(1)


def _offsets(edges: Tensor) -> Tensor:
    """`[N,N]`: how far each box's middle lies to the right of each other's."""
    middles = (edges[:, 0] + edges[:, 2]) / 2
    return middles[:, None] - middles
