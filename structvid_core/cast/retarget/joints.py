"""One person's joints and the lengths of their parts, as far as a picture shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from torch import Tensor

from .. import keypoints as k
from ..cast import Cast

SURE = 0.5  # a joint with a lower score is often a guess
ON_MASK = 0.02  # of someone's box: how far off their mask a joint that is really seen may lie
AT_EDGE = 0.06  # of someone's box: an estimator puts a joint that is out of the picture this near its edge


class Part(IntEnum):
    TORSO = 0
    THIGH = 1
    SHIN = 2
    NECK = 3
    HEAD = 4
    SHOULDER = 5
    UPPER_ARM = 6
    FOREARM = 7


class _Measure(NamedTuple):
    bones: tuple[tuple[int, int], ...]  # the longest counts, being the least foreshortened
    share: float  # of an adult's height
    weight: float  # in measuring height; the small ones matter only in close-ups
    factors: tuple[float, ...] = (1,)  # that make its bones comparable


_MEASURES = {
    Part.TORSO: _Measure(((k.NECK, k.RIGHT_HIP), (k.NECK, k.LEFT_HIP)), 0.30, 1),
    Part.THIGH: _Measure(((k.RIGHT_HIP, k.RIGHT_KNEE), (k.LEFT_HIP, k.LEFT_KNEE)), 0.24, 1),
    Part.SHIN: _Measure(((k.RIGHT_KNEE, k.RIGHT_ANKLE), (k.LEFT_KNEE, k.LEFT_ANKLE)), 0.24, 1),
    Part.NECK: _Measure(((k.NECK, k.NOSE),), 0.11, 1),
    # Ear to ear from the front, and nose to ear from the side.
    Part.HEAD: _Measure(
        ((k.RIGHT_EAR, k.LEFT_EAR), (k.NOSE, k.RIGHT_EAR), (k.NOSE, k.LEFT_EAR)), 0.09, 0.01, (1, 1.3, 1.3)
    ),
    Part.SHOULDER: _Measure(((k.NECK, k.RIGHT_SHOULDER), (k.NECK, k.LEFT_SHOULDER)), 0.10, 0.01),
    Part.UPPER_ARM: _Measure(((k.RIGHT_SHOULDER, k.RIGHT_ELBOW), (k.LEFT_SHOULDER, k.LEFT_ELBOW)), 0.17, 0.01),
    Part.FOREARM: _Measure(((k.RIGHT_ELBOW, k.RIGHT_WRIST), (k.LEFT_ELBOW, k.LEFT_WRIST)), 0.15, 0.01),
}
SHARES = np.array([measure.share for measure in _MEASURES.values()])
_WEIGHTS = np.array([measure.weight for measure in _MEASURES.values()])


@dataclass(frozen=True)
class Joints:
    """One person over F frames. Points are complex, x + iy in pixels, so that a product turns and scales."""

    at: np.ndarray  # [F, 134]
    seen: np.ndarray  # [F, 134] bool

    @classmethod
    def of(cls, keypoints: Tensor) -> "Joints":
        """From `[F,134,3]`."""
        x, y, score = keypoints.double().permute(2, 0, 1).numpy()
        seen = score > k.SEEN
        return cls(np.where(seen, x + 1j * y, 0), seen)

    @classmethod
    def really_seen(cls, cast: Cast, person: int) -> "Joints":
        """Only the joints that can be measured: sure, on the person's own mask, and clear of the picture's edge."""
        column = cast.index(person)
        keypoints = cast.keypoints[:, column]
        joints = cls.of(keypoints)
        masks = cast.masks[:, column].numpy()
        left, top, right, bottom = cast.only([person]).boxes()[:, 0].numpy().T[..., None]
        length = np.maximum(right - left, bottom - top)
        width, height = cast.size

        on_mask = np.zeros_like(joints.seen)
        for step in (0, 1, -1, 1j, -1j):
            on_mask |= _is_set(masks, joints.at + step * np.ceil(ON_MASK * length), width)
        x = joints.at.real
        y = joints.at.imag
        margin = AT_EDGE * length
        inside = (x >= margin * (left == 0)) & (x <= width - margin * (right == width))
        inside &= (y >= 0) & (y <= height - margin * (bottom == height))
        return cls(joints.at, (keypoints[..., 2] > SURE).numpy() & on_mask & inside)

    def bones(self, ends: Sequence[tuple[int, int]]) -> np.ndarray:
        """`[F,bones]` from start to end; 0 where either is unseen."""
        start, end = np.array(ends).T
        return (self.at[:, end] - self.at[:, start]) * (self.seen[:, end] & self.seen[:, start])

    def lengths(self) -> np.ndarray:
        """`[F,parts]`; 0 where unseen."""
        return np.stack([self._views(measure).max(1) for measure in _MEASURES.values()], 1)

    def lopsidedness(self) -> np.ndarray:
        """`[F,parts]`, 0 to 1: by how much one side of a part looks shorter than the other. 1 if one is unseen."""
        shortest = np.stack([self._views(measure).min(1) for measure in _MEASURES.values()], 1)
        has_sides = [len(measure.bones) == 2 for measure in _MEASURES.values()]
        return (1 - shortest / self.lengths().clip(1e-6)) * has_sides

    def heights(self) -> np.ndarray:
        """`[F]`: how tall they would be in pixels if they stood straight; 0 where unknown."""
        return height_of(self.lengths())

    def _views(self, measure: _Measure) -> np.ndarray:
        return abs(self.bones(measure.bones) * measure.factors)


def height_of(lengths: np.ndarray) -> np.ndarray:
    """The height that goes with `[...,parts]` lengths, of which the unknown are 0."""
    return (lengths @ _WEIGHTS) / ((lengths > 0) @ (_WEIGHTS * SHARES)).clip(1e-9)


def _is_set(packed: np.ndarray, points: np.ndarray, width: int) -> np.ndarray:
    """bool `[F,K]`: the pixel of packed masks `[F,H,W/8]` that is nearest each of the complex `points`."""
    frames, height, _ = packed.shape
    x = points.real.clip(0, width - 1).astype(int)
    y = points.imag.clip(0, height - 1).astype(int)
    return (packed[np.arange(frames)[:, None], y, x // 8] >> (x % 8)) & 1 > 0
