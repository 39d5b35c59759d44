"""`Cast`: who is where, on every frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import InputError
from ..size import Size
from .keypoints import JOINTS
from .masks import pack, packed_boxes, unpack


class Doubt(NamedTuple):
    """A frame, counted from 0, on which the tracker was unsure of a person."""

    frame: int
    person: int
    reason: str


@dataclass(frozen=True, eq=False)
class Cast:
    """Masks and poses of N people over F frames. A still has one frame. Tensors live on the CPU."""

    ids: tuple[int, ...]  # counted from 1; an id fixes a person's colour
    masks: Tensor  # [F, N, H, ceil(W/8)] uint8, packed
    keypoints: Tensor  # [F, N, 134, 3] float32: x and y in pixels, then a score that is 0 where unseen
    size: Size
    fps: float
    doubts: tuple[Doubt, ...] = ()

    def __post_init__(self) -> None:
        expected = (len(self), len(self.ids), self.size.height, -(-self.size.width // 8))
        if self.masks.shape != expected or self.masks.dtype != torch.uint8:
            raise ValueError(f"Masks must be uint8 {expected}, got {self.masks.dtype} {tuple(self.masks.shape)}.")
        if self.keypoints.shape != (*expected[:2], JOINTS, 3):
            raise ValueError(f"Keypoints must be {(*expected[:2], JOINTS, 3)}, got {tuple(self.keypoints.shape)}.")
        if len(set(self.ids)) != len(self.ids) or min(self.ids, default=1) < 1:
            raise ValueError(f"Ids must differ and count from 1, got {self.ids}.")
        if not self.fps > 0:
            raise ValueError(f"The frame rate must be positive, got {self.fps}.")

    @classmethod
    def from_masks(
        cls, masks: Tensor, fps: float, keypoints: Tensor | None = None, ids: Sequence[int] | None = None
    ) -> "Cast":
        """From bool `[F,N,H,W]`."""
        frames, people, height, width = masks.shape
        keypoints = torch.zeros(frames, people, JOINTS, 3) if keypoints is None else keypoints
        return cls(tuple(ids or range(1, people + 1)), pack(masks), keypoints, Size(width, height), fps)

    def __len__(self) -> int:
        return len(self.masks)

    def unpacked(self, frames: int | slice | Sequence[int] = slice(None)) -> Tensor:
        """bool `[F,N,H,W]`, or `[N,H,W]` for one frame. Ask for a few frames at a time."""
        return unpack(self.masks[frames if isinstance(frames, int | slice) else list(frames)], self.size.width)

    def present(self) -> Tensor:
        """bool `[F,N]`: who has a mask on which frame."""
        return self.masks.flatten(2).amax(-1) > 0

    def boxes(self) -> Tensor:
        """`[F,N,4]` left, top, right and bottom edges in pixels; zeros where a person is absent."""
        return packed_boxes(self.masks)

    def index(self, person: int) -> int:
        """Where a person is along N."""
        if person not in self.ids:
            known = ", ".join(map(str, self.ids)) or "nobody"
            raise InputError(f"There is no person {person}: the cast has {known}. Use the numbers in its preview.")
        return self.ids.index(person)

    def only(self, people: Sequence[int]) -> "Cast":
        """These people, in this order."""
        columns = [self.index(person) for person in people]
        doubts = tuple(doubt for doubt in self.doubts if doubt.person in people)
        return Cast(tuple(people), self.masks[:, columns], self.keypoints[:, columns], self.size, self.fps, doubts)

    def renumbered(self, ids: Sequence[int]) -> "Cast":
        """The same people under other ids, given in the present order."""
        new = dict(zip(self.ids, ids, strict=True))
        return replace(self, ids=tuple(ids), doubts=tuple(d._replace(person=new[d.person]) for d in self.doubts))

    def at(self, frames: Sequence[int], fps: float | None = None) -> "Cast":
        """These frames, played at `fps`."""
        new = {frame: index for index, frame in enumerate(frames)}
        doubts = tuple(doubt._replace(frame=new[doubt.frame]) for doubt in self.doubts if doubt.frame in new)
        rows = list(frames)
        return Cast(self.ids, self.masks[rows], self.keypoints[rows], self.size, fps or self.fps, doubts)

    def every(self, step: int) -> "Cast":
        """Every `step`th frame, with the duration kept."""
        return self if step == 1 else self.at(range(0, len(self), step), self.fps / step)
