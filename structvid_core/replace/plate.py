"""`Plate`: the footage that characters are put into, and where everyone is on each of its frames."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..cast.cast import Cast
from ..cast.footage import match_footage
from ..cast.keypoints import SEEN
from ..cast.roles import Say
from ..media.clip import Clip
from ..size import Size
from .crop import Crop

CUT_OFF = 0.99  # of the frame's height: a mask that reaches this low may go on below
SLENDERNESS = 5  # a standing person's height, in their mean widths


@dataclass(frozen=True, eq=False)
class Sighting:
    """A person or prop on one frame of the plate. Between the cast's frames, it is worked out from those nearby."""

    masks: list[tuple[Tensor, Tensor]]  # packed masks, the nearest in time first, each with how far it has moved since
    box: Tensor  # [4]
    keypoints: Tensor  # [134,3]
    size: Size  # of the cast, whose pixels these are

    @property
    def height(self) -> float:
        """Or their length, if they lie down."""
        return float((self.box[2:] - self.box[:2]).max())

    @cached_property
    def nearness(self) -> tuple[float, float]:
        """Whoever's feet are lowest is in front. Where the frame cuts them off, they are guessed from the build."""
        _, top, _, bottom = self.box.tolist()
        packed, _ = self.masks[0]
        mean_width = 8 * np.count_nonzero(packed.numpy()) / max(bottom - top, 1)
        return min(bottom, CUT_OFF * self.size.height), top + SLENDERNESS * mean_width

    def mask(self, crop: Crop, canvas: Size) -> np.ndarray:
        """bool `[H,W]`: where they most likely are."""
        return self._carried(*self.masks[0], crop, canvas)

    def widest_mask(self, crop: Crop, canvas: Size) -> np.ndarray:
        """bool `[H,W]`: wherever they may be."""
        return np.any([self._carried(*mask, crop, canvas) for mask in self.masks], 0)

    def is_in(self, crop: Crop) -> bool:
        edges = torch.tensor(crop.edges(self.size))
        return bool((self.box[:2] < edges[2:]).all() and (self.box[2:] > edges[:2]).all())

    def _carried(self, packed: Tensor, shift: Tensor, crop: Crop, canvas: Size) -> np.ndarray:
        x, y = (shift / torch.tensor(self.size)).tolist()
        return crop.moved(-x, -y).masks(packed, self.size, canvas)


@dataclass(frozen=True, eq=False)
class Plate:
    """Frames are the source's. Rows are the cast's frames, of which there may be fewer."""

    clip: Clip  # at the source's own size and rate, with its sound
    cast: Cast  # those who have roles, and props
    frames: tuple[int, ...]  # the frame that each row shows

    @classmethod
    def of(cls, cast: Cast, clip: Clip, say: Say = lambda _: None) -> "Plate":
        footage = match_footage(cast, clip, say)
        if footage.cast.origin.is_cropped:  # Nobody knows who is in the rest of the picture.
            return cls(footage.clip, footage.cast, tuple(range(len(footage.cast))))
        return cls(clip, footage.cast, footage.rows)

    @property
    def span(self) -> range:
        """The frames that the cast covers."""
        step = max(1, round(self.clip.fps / self.cast.fps))
        return range(self.frames[0], min(len(self.clip), self.frames[-1] + step))

    @cached_property
    def everyone(self) -> Cast:
        """All who were filmed, where they really were. Those of `cast` come first, under its ids."""
        return self.cast.everyone()

    @cached_property
    def boxes(self) -> Tensor:
        """`[F,N,4]` of `everyone`."""
        return self.everyone.boxes()

    @cached_property
    def cast_boxes(self) -> Tensor:
        """`[F,N,4]` of `cast`: where the characters are to be."""
        return self.cast.boxes()

    def rows_in(self, frames: range) -> range:
        return range(bisect_left(self.frames, frames.start), bisect_left(self.frames, frames.stop))

    def rows_around(self, frame: int, shot: range) -> list[int]:
        """The row that shows a frame, or else the one on each side of it that its shot has, the nearer first."""
        rows = self.rows_in(shot)
        around = {bisect_right(self.frames, frame) - 1, bisect_left(self.frames, frame)}
        return sorted((row for row in around if row in rows), key=lambda row: (abs(self.frames[row] - frame), row))

    def sightings(self, frame: int, shot: range) -> dict[int, Sighting]:
        """Everyone who is in view on a frame, by id."""
        around = self.rows_around(frame, shot)
        nearest = around[0]
        found = {}
        for column, person in enumerate(self.everyone.ids):
            rows = [row for row in around if self.boxes[row, column].any()]
            if rows and len(around) == 1 and self.frames[nearest] != frame:  # At a shot's end, motion is carried on.
                beyond = nearest - 1 if frame > self.frames[nearest] else nearest + 1
                rows += [beyond] if beyond in self.rows_in(shot) and self.boxes[beyond, column].any() else []
            if rows:
                found[person] = self._sighting(column, frame, rows)
        return found

    def _sighting(self, column: int, frame: int, rows: list[int]) -> Sighting:
        near = rows[0]
        far = rows[-1]
        share = (frame - self.frames[near]) / (self.frames[far] - self.frames[near] or 1)
        box = self.boxes[near, column].lerp(self.boxes[far, column], share)
        shifts = [centre(box) - centre(self.boxes[row, column]) for row in rows]

        joints, far_joints = self.everyone.keypoints[[near, far], column]
        carried = joints[:, :2] + shifts[0]
        points = joints[:, :2].lerp(far_joints[:, :2], share).where(far_joints[:, 2:] > SEEN, carried)
        masks = [(self.everyone.masks[row, column], shift) for row, shift in zip(rows, shifts, strict=True)]
        return Sighting(masks, box, torch.cat([points, joints[:, 2:]], -1), self.everyone.size)


def centre(box: Tensor) -> Tensor:
    return (box[:2] + box[2:]) / 2
