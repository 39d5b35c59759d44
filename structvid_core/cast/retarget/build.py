"""How a character's build differs from their dancer's, measured on 2D joints."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from .. import keypoints as k


class _Part(NamedTuple):
    bones: tuple[tuple[int, int], ...]  # the longest counts, being the least foreshortened
    share: float  # of an adult's height
    weight: float  # in measuring height; the small ones matter only in close-ups
    limit: float  # the most it may be reshaped by: widths say more about the way someone faces than about their build
    factors: tuple[float, ...] = (1,)  # that make its bones comparable


_PARTS = {
    "torso": _Part(((k.NECK, k.RIGHT_HIP), (k.NECK, k.LEFT_HIP)), 0.30, 1, 1.7),
    "thigh": _Part(((k.RIGHT_HIP, k.RIGHT_KNEE), (k.LEFT_HIP, k.LEFT_KNEE)), 0.24, 1, 1.7),
    "shin": _Part(((k.RIGHT_KNEE, k.RIGHT_ANKLE), (k.LEFT_KNEE, k.LEFT_ANKLE)), 0.24, 1, 1.7),
    "neck": _Part(((k.NECK, k.NOSE),), 0.11, 1, 1.7),
    # Ear to ear from the front, and nose to ear from the side.
    "head": _Part(
        ((k.RIGHT_EAR, k.LEFT_EAR), (k.NOSE, k.RIGHT_EAR), (k.NOSE, k.LEFT_EAR)), 0.09, 0.01, 1.5, (1, 1.3, 1.3)
    ),
    "shoulder": _Part(((k.NECK, k.RIGHT_SHOULDER), (k.NECK, k.LEFT_SHOULDER)), 0.10, 0.01, 1.2),
    "arm": _Part(((k.RIGHT_SHOULDER, k.RIGHT_ELBOW), (k.LEFT_SHOULDER, k.LEFT_ELBOW)), 0.17, 0.01, 1.5),
    "forearm": _Part(((k.RIGHT_ELBOW, k.RIGHT_WRIST), (k.LEFT_ELBOW, k.LEFT_WRIST)), 0.15, 0.01, 1.5),
}
_SHARE = np.array([part.share for part in _PARTS.values()])
_WEIGHT = np.array([part.weight for part in _PARTS.values()])
_LIMIT = np.array([part.limit for part in _PARTS.values()])


@dataclass(frozen=True)
class Joints:
    """One person over F frames. Points are complex, x + iy in pixels, so that a product turns and scales."""

    at: np.ndarray  # [F, 134]
    seen: np.ndarray  # [F, 134] bool

    @classmethod
    def of(cls, keypoints: Tensor) -> "Joints":
        x, y, score = keypoints.double().numpy().transpose(2, 0, 1)
        return cls(x + 1j * y, score > k.SEEN)

    def bones(self, ends: Sequence[tuple[int, int]]) -> np.ndarray:
        """`[F,bones]` from start to end; 0 where either is unseen."""
        start, end = np.array(ends).T
        return (self.at[:, end] - self.at[:, start]) * (self.seen[:, end] & self.seen[:, start])

    def lengths(self) -> np.ndarray:
        """`[F,parts]`; 0 where unseen."""
        return np.stack([abs(self.bones(part.bones) * part.factors).max(1) for part in _PARTS.values()], 1)

    def heights(self) -> np.ndarray:
        """`[F]`: how tall they would be in pixels if they stood straight; 0 where unknown."""
        return _height(self.lengths())


def unlikeness(character: Joints, dancer: Joints) -> np.ndarray:
    """`[F]`, 0 to 2: how far the dancer's pose is from the character's. Like poses are foreshortened alike."""
    ours, theirs = (one.bones(k.LIMBS) / one.heights().clip(1e-6)[:, None] for one in (character, dancer))
    apart = abs(ours - theirs).sum(1, where=ours != 0) / abs(ours).sum()
    return np.where(dancer.heights() > 0, apart.clip(max=1), 2)


def likest(unlike: np.ndarray) -> np.ndarray:
    """The few frames to measure on: more than one where the clip has them, against the estimator's noise."""
    return np.argsort(unlike, kind="stable")[: min(5, 1 + int((unlike < 2).sum()) // 20)]


def proportions(character: Joints, dancer: Joints) -> dict[str, float]:
    """What each part of the dancer must be multiplied by, at equal height. A part that either hides stays as it is."""
    ours, theirs = character.lengths(), dancer.lengths()[likest(unlikeness(character, dancer))]
    both = (ours > 0) & (theirs > 0)
    ours, theirs = (lengths * both / _height(lengths * both).clip(1e-6)[:, None] for lengths in (ours, theirs))
    ratios = np.median(np.where(both, ours / theirs.clip(1e-6), 1), axis=0)
    return dict(zip(_PARTS, ratios.clip(1 / _LIMIT, _LIMIT).tolist(), strict=True))


def statures(group: Sequence[Joints], frames: Sequence[np.ndarray]) -> np.ndarray:
    """Each person's real height over the group's average, measured on their `frames`.

    Someone smaller whose feet are higher in the picture is farther away: on level ground, size goes with the feet's
    distance below the horizon, which we put at neck height. Distance may explain a difference, but never adds one.
    """
    pairs = list(zip(group, frames, strict=True))
    apparent = np.log([np.median(one.heights()[rows]) for one, rows in pairs])
    apparent -= apparent.mean()
    if not all(one.seen[rows, k.NECK].all() for one, rows in pairs):
        return np.exp(apparent)
    feet = np.array([np.median(_ankle_level(one)[rows]) for one, rows in pairs])
    horizon = np.mean([np.median(one.at[rows, k.NECK].imag) for one, rows in pairs])
    nearness = np.log((feet - horizon).clip(1))
    real = apparent - (nearness - nearness.mean()).clip(apparent.clip(max=0), apparent.clip(min=0))
    return np.exp(real - real.mean())


def _ankle_level(one: Joints) -> np.ndarray:
    """`[F]` y of the lower ankle, or of where it would be on someone who is cut off by the frame."""
    ankles = [k.RIGHT_ANKLE, k.LEFT_ANKLE]
    upright = one.at[:, k.NECK].imag + sum(_PARTS[part].share for part in ("torso", "thigh", "shin")) * one.heights()
    return np.where(one.seen[:, ankles].any(1), (one.at.imag * one.seen)[:, ankles].max(1), upright)


def _height(lengths: np.ndarray) -> np.ndarray:
    return (lengths @ _WEIGHT) / ((lengths > 0) @ (_WEIGHT * _SHARE)).clip(1e-9)
