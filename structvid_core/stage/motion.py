"""How figures move: gestures, where each one walks, and the bones that result. The world's y axis is up."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from .figures import ANKLE_HEIGHT, ARM, BONES, FOREARM, RIGHT, SHIN, THIGH

_PIVOTS = np.array([bone.pivot for bone in BONES])
_REST = np.array([bone.rest for bone in BONES])
_LOW = np.array([bone.low for bone in BONES])
_HIGH = np.array([bone.high for bone in BONES])
_STRIDE = np.zeros((len(BONES), 3))
_STRIDE[[THIGH, THIGH + RIGHT, ARM, ARM + RIGHT], 0] = 0.35, -0.35, -0.3, 0.3
_HOLD = np.zeros((len(BONES), 3))  # keeps a handled object clear of the body
_HOLD[ARM + RIGHT] = (-0.1, -0.5, -0.3)
_HOLD[FOREARM + RIGHT] = (-0.3, 0, 0)


def turn(axis: int, angle: np.ndarray | float) -> np.ndarray:
    """Rotations `[...,3,3]` about x, y or z."""
    first = (axis + 1) % 3
    second = (axis + 2) % 3
    matrix = np.zeros((*np.shape(angle), 3, 3))
    matrix[..., axis, axis] = 1
    matrix[..., first, first] = matrix[..., second, second] = np.cos(angle)
    matrix[..., second, first] = np.sin(angle)
    matrix[..., first, second] = -np.sin(angle)
    return matrix


@dataclass(frozen=True, eq=False)
class Gestures:
    """Every angle of every figure as a wave of its own."""

    waves: np.ndarray  # [4, N, bones, 3]: level, swing, rate in radians a second, phase
    heading: np.ndarray  # [3, N]: level, swing, phase
    rest: np.ndarray  # [N, bones, 3]

    @classmethod
    def draw(cls, rng: Generator, people: int, holder: int | None) -> "Gestures":
        waves = rng.uniform((-0.45, 0.25, 1.2, 0), (0.45, 0.65, 4, 7), (people, len(BONES), 3, 4)).transpose(3, 0, 1, 2)
        energy = rng.uniform(0.5, 1.15, people)
        faces_anywhere = rng.random(people) < 0.3
        level = np.where(faces_anywhere, rng.uniform(-np.pi, np.pi, people), rng.normal(0, 0.4, people))
        rest = np.tile(_REST, (people, 1, 1))
        if holder is not None:
            energy[holder] = 0.95
            level[holder] = rng.normal(0, 0.25)
            rest[holder] += _HOLD
        waves[:2] *= energy[:, None, None]
        return cls(waves, np.stack([level, rng.uniform(0, 0.5, people), rng.uniform(0, 7, people)]), rest)

    def at(self, seconds: np.ndarray, pace: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bone angles `[F,N,bones,3]` and headings `[F,N]`, for figures who walk at `pace` `[F]` in 0..1."""
        level, swing, rate, phase = self.waves
        wave = level + swing * np.sin(rate * seconds[:, None, None, None] + phase)
        facing, turning, lag = self.heading
        stride = pace[:, None] * np.sin(7 * seconds[:, None] + lag)
        angles = self.rest + abs(wave) ** 1.4 * np.where(wave > 0, _HIGH, _LOW) + stride[..., None, None] * _STRIDE
        return angles, facing + turning * np.sin(1.3 * seconds[:, None] + lag)


@dataclass(frozen=True, eq=False)
class Blocking:
    """Where figures stand: across the picture from -1 to 1, and toward the camera in metres."""

    start: np.ndarray  # [N, 2]
    end: np.ndarray  # [N, 2] once they have changed places
    lanes: np.ndarray  # [N] how far each steps aside to let the others pass
    sway: np.ndarray  # [3, N]: swing, rate, phase

    @classmethod
    def draw(cls, rng: Generator, people: int, distance: float) -> "Blocking":
        rank = rng.permutation(people) - (people - 1) / 2
        start, end = (line_up(rng, people, distance) for _ in range(2))
        order = rng.permutation(people)
        end[order] = end[np.roll(order, 1)]  # One cycle through everybody leaves nobody in place.
        if people == 1:
            end[0, 0] = -np.sign(start[0, 0]) * rng.uniform(0.2, 0.5)
        sway = rng.uniform((0, 0.8, 0), (0.25 / people, 2, 7), (people, 3)).T
        return cls(start, end, rank * min(0.6, 0.5 * distance / people), sway)

    def at(self, seconds: np.ndarray, crossed: np.ndarray) -> np.ndarray:
        """`[F,N,2]` when `crossed` `[F]` of the way from `start` to `end`."""
        places = self.start + crossed[:, None, None] * (self.end - self.start)
        swing, rate, phase = self.sway
        places[..., 0] += swing * np.sin(rate * seconds[:, None] + phase)
        passing = np.sin(np.pi * crossed)[:, None]
        places[..., 1] += passing * (self.lanes - places[..., 1])
        return places


def line_up(rng: Generator, people: int, distance: float, loose: bool = False) -> np.ndarray:
    """Places `[N,2]` from left to right. A loose line-up may be huddled, off centre, or far back."""
    spread = rng.uniform(0.6 if loose else 0.82, 0.95)
    across = ((np.arange(people) + 0.5 + rng.uniform(-0.1, 0.1, people)) * 2 / people - 1) * spread
    across += rng.uniform(-1, 1) * (0.45 if people == 1 else 0.95 - spread)
    stagger = rng.uniform(0.1, 0.5) / (1 + people / 3)
    toward = rng.uniform(-1.1, 0.6, people) * stagger + (rng.uniform(-0.4, 0.12) if loose else 0)
    return np.stack([across, toward * distance], -1)


def articulate(angles: np.ndarray, heading: np.ndarray, ground: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """`[F,N,bones,3,4]` from the stretched body at rest to the world, for figures standing on `ground` `[F,N,3]`."""
    rotation = turn(2, angles[..., 2]) @ turn(0, angles[..., 0]) @ turn(1, angles[..., 1])
    rotation[:, :, 0] = turn(1, heading) @ rotation[:, :, 0]
    pivots = (_PIVOTS * stretch[:, None])[..., None]
    bones = np.concatenate([rotation, pivots - rotation @ pivots], -1)
    for index, bone in enumerate(BONES[1:], 1):
        bones[:, :, index] = bones[:, :, bone.parent, :, :3] @ bones[:, :, index]
        bones[:, :, index, :, 3] += bones[:, :, bone.parent, :, 3]
    shins = [SHIN, SHIN + RIGHT]
    ankles = _PIVOTS[shins] * (1, 0, 0) + (0, ANKLE_HEIGHT, 0)
    lowest = carry(bones[:, :, shins], ankles * stretch[:, None])[..., 1].min(-1)
    bones[..., 3] += (ground + (ANKLE_HEIGHT - lowest)[..., None] * (0, 1, 0))[:, :, None]
    return bones


def carry(transforms: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points `[...,3]`, each through its own transform `[...,3,4]`."""
    return np.einsum("...ij,...j->...i", transforms[..., :3], points) + transforms[..., 3]
