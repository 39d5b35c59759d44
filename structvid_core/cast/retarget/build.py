"""How a character's build differs from their performer's, measured on 2D joints.

A bone looks shorter when it points at the camera, so one photo gives a length only roughly, and the more roughly the
less its pose is like the performer's. A difference within that noise is taken to be none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import keypoints as k
from .joints import SHARES, Joints, Part, height_of

UNKNOWN = 2.0  # the `unlikeness` of a frame with no pose
LEAST_NOISE = 0.03  # of a length, between two views of one pose
HEIGHT_NOISE = 0.3  # of a height, for each unit of `_turn`
NO_TORSO_NOISE = 0.2  # of a length, where only head and shoulders give the scale
LOPSIDED_NOISE = 0.15  # of a length, at most, where its two sides differ or one is hidden
NECK_LEVEL = 0.18  # of someone's height, from the top


class _Limb(NamedTuple):
    """Parts that are reshaped together or not at all."""

    parts: tuple[Part, ...]
    noise: float  # of its length, for each unit of `_turn`
    limit: float  # the most it may be reshaped by: widths say more about the way someone faces than about their build


_LIMBS = (
    _Limb((Part.TORSO,), 0.3, 1.7),
    _Limb((Part.THIGH, Part.SHIN), 0.4, 1.7),
    _Limb((Part.NECK,), 1.0, 1.7),
    _Limb((Part.HEAD,), 1.0, 1.5),
    _Limb((Part.SHOULDER,), 1.5, 1.2),
    _Limb((Part.UPPER_ARM, Part.FOREARM), 1.0, 1.5),
)


@dataclass(frozen=True)
class Gains:
    """What a performer's height is multiplied by, and what each part is besides."""

    height: float
    proportions: np.ndarray  # [parts]

    def of(self, part: Part | None) -> float:
        """None stands for what only follows the height, such as hands and feet."""
        return self.height * (1 if part is None else float(self.proportions[part]))


class Stance(NamedTuple):
    """How tall someone stands in a picture, and at what levels, in pixels."""

    height: float
    neck: float  # NaN if unseen
    feet: float

    @classmethod
    def of(cls, person: Joints, frames: np.ndarray) -> "Stance":
        necks = np.where(person.seen[:, k.NECK], person.at[:, k.NECK].imag, np.nan)
        ankles = [k.RIGHT_ANKLE, k.LEFT_ANKLE]
        lower_ankle = (person.at.imag * person.seen)[:, ankles].max(1)
        if_upright = necks + SHARES[[Part.TORSO, Part.THIGH, Part.SHIN]].sum() * person.heights()
        feet = np.where(person.seen[:, ankles].any(1), lower_ankle, if_upright)
        return cls(*(float(np.median(values[frames])) for values in (person.heights(), necks, feet)))

    @classmethod
    def of_box(cls, top: float, bottom: float) -> "Stance":
        return cls(bottom - top, top + NECK_LEVEL * (bottom - top), bottom)


def unlikeness(character: Joints, performer: Joints) -> np.ndarray:
    """`[F]`, 0 to 1: how far the performer's pose is from the character's. Like poses are foreshortened alike."""
    ours = character.bones(k.LIMBS) / character.heights().clip(1e-6)[:, None]
    theirs = performer.bones(k.LIMBS) / performer.heights().clip(1e-6)[:, None]
    apart = abs(ours - theirs).sum(1, where=ours != 0) / abs(ours).sum().clip(1e-6)
    return np.where(performer.heights() > 0, apart.clip(max=1), UNKNOWN)


def likest(unlike: np.ndarray) -> np.ndarray:
    """The few frames to measure on: more than one where the clip has them, against the estimator's noise."""
    count = min(5, 1 + int((unlike < UNKNOWN).sum()) // 20)
    return np.argsort(unlike, kind="stable")[:count]


def proportions(character: Joints, performer: Joints) -> np.ndarray:
    """`[parts]`: what the performer's must be multiplied by, at equal height. One that either hides stays as it is."""
    frames = likest(unlikeness(character, performer))
    ours = character.lengths()
    theirs = performer.lengths()[frames]
    both = (ours > 0) & (theirs > 0)
    ours = _at_unit_height(ours * both)
    theirs = _at_unit_height(theirs * both)
    ratios = np.median(np.where(both, ours / theirs.clip(1e-6), 1), axis=0)

    turn = _turn(character, performer, frames)
    least_noise = LEAST_NOISE if both[:, Part.TORSO].all() else NO_TORSO_NOISE
    for limb in _LIMBS:
        parts = list(limb.parts)
        change = np.log(np.average(ratios[parts], weights=SHARES[parts]))
        # Where left and right disagree, one is foreshortened and the other may be. It is the shorter that is suspect.
        suspect = character.lopsidedness()[0] if change < 0 else performer.lopsidedness()[frames].mean(0)
        noise = least_noise + limb.noise * turn + suspect[parts].clip(max=LOPSIDED_NOISE).mean()
        is_real = abs(change) > noise
        ratios[parts] = ratios[parts].clip(1 / limb.limit, limb.limit) if is_real else 1
    return ratios


def height_noise(character: Joints, performer: Joints, frames: np.ndarray) -> float:
    """The share by which the heights of the two may seem to differ when they do not."""
    return LEAST_NOISE + HEIGHT_NOISE * _turn(character, performer, frames)


def stature_spread(group: Sequence[Joints], frames: np.ndarray) -> np.ndarray:
    """`[N]`: by what share each person's stature seems to vary over `frames`, which it cannot really do."""
    if not len(frames):
        return np.zeros(len(group))
    samples = frames[:: 1 + len(frames) // 32, None]
    measured = np.log([statures([Stance.of(person, frame) for person in group]) for frame in samples])
    low, high = np.quantile(measured, [0.25, 0.75], axis=0)
    return high - low


def statures(group: Sequence[Stance]) -> np.ndarray:
    """Each person's real height over the group's average.

    Someone smaller whose feet are higher in the picture is farther away: on level ground, size goes with the feet's
    distance below the horizon, which we put at neck height. Distance may explain a difference, but never adds one.
    """
    heights, necks, feet = np.array(group).T
    apparent = _centred(np.log(heights))
    if np.isnan(necks).any():
        return np.exp(apparent)
    nearness = _centred(np.log((feet - necks.mean()).clip(1)))
    explained = nearness.clip(apparent.clip(max=0), apparent.clip(min=0))
    return np.exp(_centred(apparent - explained))


def _turn(character: Joints, performer: Joints, frames: np.ndarray) -> float:
    """About how many radians the character's bones are turned from the performer's. Their lengths do not count."""
    [ours] = character.bones(k.LIMBS)
    if not ours.any():
        return 0.0
    theirs = performer.bones(k.LIMBS)[frames]
    angles = np.where(theirs != 0, abs(np.angle(theirs * ours.conj())).clip(max=1), 0.5)
    return float(np.median(angles @ abs(ours)) / abs(ours).sum())


def _at_unit_height(lengths: np.ndarray) -> np.ndarray:
    return lengths / height_of(lengths).clip(1e-6)[:, None]


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean()
