"""`Origin`: which frames, and which part of the picture, of which footage a cast belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..size import Size

PRINT_SIDE = 32  # cells along each side of a frame's fingerprint


@dataclass(frozen=True, eq=False)
class Origin:
    """The source is the footage as the tracker was given it, before any thinning. F counts the cast's frames."""

    frames: tuple[int, ...]  # the source frame of each, counted from 0
    count: int  # frames in the source
    fps: float  # of the source
    size: Size  # of the source
    views: Tensor  # [F, 4] float64: the cast's left, top, right and bottom edges, as fractions of the source picture
    prints: Tensor | None = None  # [F, 32, 32] uint8: the whole source picture in grey; None if it was never seen

    def __post_init__(self) -> None:
        length = len(self.frames)
        if not all(0 <= frame < self.count for frame in self.frames):
            raise ValueError(f"Source frames must lie between 0 and {self.count - 1}.")
        if self.views.shape != (length, 4):
            raise ValueError(f"Views must be {(length, 4)}, got {tuple(self.views.shape)}.")
        if self.prints is not None and self.prints.shape != (length, PRINT_SIDE, PRINT_SIDE):
            raise ValueError(f"Prints must be {(length, PRINT_SIDE, PRINT_SIDE)}, got {tuple(self.prints.shape)}.")

    @classmethod
    def whole(cls, count: int, fps: float, size: Size) -> "Origin":
        """Every frame of a source, uncropped."""
        views = torch.tensor([0, 0, 1, 1], dtype=torch.float64).repeat(count, 1)
        return cls(tuple(range(count)), count, fps, size, views)

    @property
    def step(self) -> int:
        """Source frames from one of the cast's frames to the next."""
        return max(1, self.frames[1] - self.frames[0]) if len(self.frames) > 1 else 1

    @property
    def is_cropped(self) -> bool:
        """Whether the cast shows anything other than the whole source picture. Padding counts."""
        return not torch.allclose(self.views, self.views.new_tensor([0, 0, 1, 1]), atol=1e-6)

    def at(self, rows: Sequence[int]) -> "Origin":
        """For these of the cast's frames."""
        rows = list(rows)
        prints = None if self.prints is None else self.prints[rows]
        return replace(self, frames=tuple(self.frames[row] for row in rows), views=self.views[rows], prints=prints)

    def within(self, boxes: Tensor) -> "Origin":
        """For the `[F,4]` part of the cast's picture, in fractions of it."""
        corner = self.views[:, :2]
        extent = self.views[:, 2:] - corner
        return replace(self, views=corner.repeat(1, 2) + boxes * extent.repeat(1, 2))
