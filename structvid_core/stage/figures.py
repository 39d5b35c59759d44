"""The body that every figure shares: its bones, its capsules and its 134 keypoints.

All is given at rest, in metres: standing at the origin with the arms down, x to the figure's left, y up, z ahead.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

STATURE = 1.75
HEAD_CENTRE = np.array([0, 1.62, 0.01])
HEAD_RADIUS = 0.125
ANKLE_HEIGHT = 0.09

PELVIS, CHEST, HEAD = 0, 1, 2
ARM, FOREARM, THIGH, SHIN = 3, 4, 5, 6  # on the left
RIGHT = 4  # added to a left bone, gives the right one


class Paint(IntEnum):
    SKIN = 0
    TOP = 1
    SLEEVE = 2
    BOTTOM = 3
    SOCK = 4
    SHOE = 5
    HAIR = 6
    FEATURE = 7  # eyes and mouth


Point = tuple[float, float, float]


class Bone(NamedTuple):
    parent: int
    pivot: Point
    rest: Point  # radians about x, y and z
    low: Point  # how far a gesture takes it from `rest`, each way
    high: Point


class Part(NamedTuple):
    """A capsule that rides on a bone."""

    bone: int
    start: Point
    end: Point
    radius: float
    paint: Paint


_LEFT_BONES = (
    Bone(CHEST, (0.19, 1.41, 0), (0, 0, 0.2), (-1.6, -1.0, 0), (0.7, 1.2, 2.6)),
    Bone(ARM, (0.19, 1.13, 0), (-0.25, 0, 0), (-2.2, 0, 0), (0.2, 0, 0)),
    Bone(PELVIS, (0.095, 0.93, 0), (-0.05, 0, 0.05), (-1.1, -0.3, -0.15), (0.4, 0.5, 0.7)),
    Bone(THIGH, (0.095, 0.51, 0), (0.1, 0, 0), (-0.1, 0, 0), (1.5, 0, 0)),
)
_LEFT_PARTS = (
    Part(CHEST, (0.055, 1.1, 0), (0.065, 1.33, 0), 0.125, Paint.TOP),
    Part(ARM, (0.19, 1.41, 0), (0.19, 1.13, 0), 0.062, Paint.SLEEVE),
    Part(FOREARM, (0.19, 1.13, 0), (0.19, 0.9, 0), 0.052, Paint.SLEEVE),
    Part(FOREARM, (0.19, 0.84, 0), (0.19, 0.77, 0), 0.052, Paint.SKIN),
    Part(THIGH, (0.095, 0.9, 0), (0.095, 0.55, 0), 0.092, Paint.BOTTOM),
    Part(SHIN, (0.095, 0.51, 0), (0.095, 0.12, 0), 0.068, Paint.BOTTOM),
    Part(SHIN, (0.095, 0.06, -0.03), (0.095, 0.06, 0.13), 0.056, Paint.SHOE),
)


def _mirrored(point: Point) -> Point:
    return -point[0], point[1], point[2]


def _mirrored_angles(angles: Point) -> Point:
    return angles[0], -angles[1], -angles[2]


def _right(bone: int) -> int:
    return bone + RIGHT if bone >= ARM else bone


BONES = (
    Bone(-1, (0, 0.95, 0), (0, 0, 0), (-0.1, -0.5, -0.3), (0.2, 0.5, 0.3)),
    Bone(PELVIS, (0, 1.02, 0), (0, 0, 0), (-0.2, -0.6, -0.5), (0.7, 0.6, 0.5)),
    Bone(CHEST, (0, 1.47, 0), (0, 0, 0), (-0.3, -0.9, -0.3), (0.4, 0.9, 0.3)),
    *_LEFT_BONES,
    *(Bone(_right(b.parent), _mirrored(b.pivot), *map(_mirrored_angles, b[2:])) for b in _LEFT_BONES),
)
SKULL = 0  # which of the parts
PARTS = (
    Part(HEAD, (0, 1.61, 0.01), (0, 1.63, 0.01), HEAD_RADIUS, Paint.SKIN),
    Part(CHEST, (0, 1.42, 0), (0, 1.53, 0), 0.055, Paint.SKIN),
    Part(CHEST, (-0.16, 1.4, 0), (0.16, 1.4, 0), 0.07, Paint.TOP),
    Part(PELVIS, (-0.06, 0.95, 0), (0.06, 0.95, 0), 0.125, Paint.BOTTOM),
    *_LEFT_PARTS,
    *(Part(_right(p.bone), _mirrored(p.start), _mirrored(p.end), p.radius, p.paint) for p in _LEFT_PARTS),
)


def _arc(x: float, y: float, width: float, height: float, count: int, turn: float = 1.0) -> np.ndarray:
    """Points of an ellipse, clockwise on the screen from its left end: a whole turn, or a part with both ends."""
    angle = np.linspace(0, 2 * np.pi * turn, count, endpoint=turn != 1)
    return np.stack([x - width * np.cos(angle), y + height * np.sin(angle)], -1)


def _on_head(points: np.ndarray) -> np.ndarray:
    """`[K,2]` across and up from the head's centre, as points on its front."""
    ahead = np.sqrt(np.maximum(HEAD_RADIUS**2 - (points**2).sum(-1), 0))
    return HEAD_CENTRE + np.column_stack([points, ahead])


EYE = (0.045, 0.02)  # across and up from the head's centre
MOUTH = (0.0, -0.06)


def _face() -> np.ndarray:
    jaw = _arc(0, 0.01, 0.105, -0.125, 17, 0.5)
    brows = [_arc(side * EYE[0], 0.042, 0.028, 0.01, 5, 0.5) for side in (-1, 1)]
    nose = [np.linspace((0, 0.022), (0, -0.02), 4), _arc(0, -0.028, 0.018, -0.005, 5, 0.5)]
    eyes = [_arc(side * EYE[0], EYE[1], 0.02, 0.009, 6) for side in (-1, 1)]
    lips = [_arc(*MOUTH, 0.035, 0.014, 12), _arc(*MOUTH, 0.025, 0.005, 8)]
    return _on_head(np.concatenate([jaw, *brows, *nose, *eyes, *lips]))


def _left_hand() -> list[Point]:
    """The wrist, then four joints of each finger from the thumb on."""
    fingers = ((0.05, 0.1), (0.035, 0.15), (0.01, 0.16), (-0.012, 0.15), (-0.035, 0.13))
    joints = [(0.19, 0.88 - length * s, ahead * s) for ahead, length in fingers for s in (0.5, 0.7, 0.85, 1)]
    return [(0.19, 0.88, 0), *joints]


def _keypoints() -> list[tuple[int, Point]]:
    """Each keypoint's bone and place, in the order of cast/keypoints.py."""

    def right(points: list[tuple[int, Point]]) -> list[tuple[int, Point]]:
        return [(_right(bone), _mirrored(point)) for bone, point in points]

    arm = [(CHEST, BONES[ARM].pivot), (ARM, BONES[FOREARM].pivot), (FOREARM, (0.19, 0.88, 0))]
    leg = [(PELVIS, BONES[THIGH].pivot), (THIGH, BONES[SHIN].pivot), (SHIN, (0.095, ANKLE_HEIGHT, 0))]
    foot = [(SHIN, point) for point in ((0.075, 0.05, 0.16), (0.12, 0.05, 0.14), (0.095, 0.05, -0.05))]
    hand = [(FOREARM, point) for point in _left_hand()]
    head = np.array([(0, -0.02), (-EYE[0], EYE[1]), EYE, (-HEAD_RADIUS, 0), (HEAD_RADIUS, 0)])
    nose, *eyes_and_ears = [(HEAD, tuple(point)) for point in _on_head(head)]
    face = [(HEAD, tuple(point)) for point in _face()]
    body = [nose, (CHEST, (0, 1.41, 0)), *right(arm), *arm, *right(leg), *leg, *eyes_and_ears]
    return [*body, *foot, *right(foot), *face, *hand, *right(hand)]


KEYPOINT_BONES, KEYPOINTS = (np.array(column) for column in zip(*_keypoints(), strict=True))
