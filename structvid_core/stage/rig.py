"""Where the stage's camera stands, how it frames the figures, and how it moves."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ..camera.path import CameraPath
from ..size import Size
from .figures import STATURE
from .motion import turn

_FACING_STAGE = np.diag([1.0, -1.0, -1.0])  # OpenCV's axes in the world's
# How far a move may go: orbit, crane, pan, tilt and roll in radians, then truck and dolly as shares of the distance.
_EXTENT = np.array([0.6, 0.25, 0.3, 0.12, 0.15, 0.3, 0.25])
_ODDS = np.array([0.3, 0.08, 0.2, 0.06, 0.04, 0.16, 0.16])


@dataclass(frozen=True, eq=False)
class Rig:
    """The reference's camera, which looks at a point above the world's origin."""

    size: Size
    focal: float  # pixels
    distance: float
    aim: float  # the height of that point
    pitch: float  # radians down
    roll: float

    @classmethod
    def draw(cls, rng: Generator, people: int, size: Size, path: CameraPath | None) -> "Rig":
        """A rig that fits everybody in. Under a given path it is nearly level, and stands where an orbit needs it."""
        lens, aim, steep, roll = rng.random(4)
        fill = rng.triangular(0.4, 0.9, 1.35)  # a figure's share of the height
        fill = min(fill, STATURE * size.width / size.height / (0.54 * people + 0.2))  # so that a line-up fits
        focal = max(size) * (0.85 + 0.55 * lens) if path is None else float(path.intrinsics[0, 0]) * size.width
        distance = focal * STATURE / (fill * size.height)
        if path is not None:
            distance = _pivot(path) or distance
            steep *= 0.5
            roll = 0.5
        spare = distance * size.height / focal / 2 - 1.0  # metres of picture beyond a figure, above and below
        height = 0.92 + (spare * (aim - 0.5) if spare > 0 else -spare)
        pitch = 0.55 * steep**2.5
        return cls(size, focal, distance, height + 0.4 * pitch, pitch, 1.2 * (roll - 0.5) ** 3)

    def pose(self, moves: np.ndarray) -> np.ndarray:
        """Camera-to-world `[F,4,4]` after moves `[F,7]`, in the order of `_EXTENT`."""
        orbit, crane, pan, tilt, roll, truck, dolly = moves.T
        boom = turn(1, orbit) @ turn(0, -self.pitch - crane)
        offset = np.stack([truck, np.zeros_like(truck), 1 + dolly], -1) * self.distance
        pose = np.tile(np.eye(4), (len(moves), 1, 1))
        pose[:, :3, :3] = boom @ turn(1, pan) @ turn(0, tilt) @ turn(2, self.roll + roll) @ _FACING_STAGE
        pose[:, :3, 3] = (boom @ offset[..., None])[..., 0] + (0, self.aim, 0)
        return pose

    def home(self) -> np.ndarray:
        return self.pose(np.zeros((1, len(_EXTENT))))

    def ground(self, places: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """The world's points `[F,N,3]` for `Blocking`'s places. Figures play to the camera, so they stay in view."""
        eye = poses[:, :3, 3]
        axis = poses[:, :3, 2]
        reach = (((0, self.aim, 0) - eye) * axis).sum(-1, keepdims=True)
        centre = (eye + reach * axis) * (1, 0, 1)
        across, toward = np.moveaxis(places, -1, 0)
        half_width = (np.maximum(reach, self.distance / 2) - toward) * self.size.width / self.focal / 2
        local = np.stack([across * half_width, np.zeros_like(across), toward], -1)
        return centre[:, None] + local @ turn(1, -np.arctan2(-axis[:, 0], -axis[:, 2]))


def draw_move(rng: Generator) -> np.ndarray:
    """Where a move ends, as `Rig.pose` takes it: one kind of move, and in half of the scenes some of another."""
    move = np.zeros(len(_EXTENT))
    kinds = rng.choice(len(_EXTENT), 2, replace=False, p=_ODDS)
    move[kinds] = rng.uniform(0.4, 1, 2) * rng.choice((-1, 1), 2) * (1, rng.choice((0, 0.6)))
    move[1] = abs(move[1])  # A crane that sank would go through the floor.
    return move * _EXTENT


def _pivot(path: CameraPath) -> float | None:
    """How far ahead of the reference's camera the path's lines of sight meet, if figures can stand there."""
    poses = path.to_world.double().numpy()
    eye = poses[:, :3, 3]
    axis = poses[:, :3, 2]
    off_axis = (0, 0, 1) - axis * axis[:, 2:]
    weight = off_axis[:, 2].sum()
    distance = float((off_axis * eye).sum() / weight) if weight > 1e-4 else 0.0
    return distance if 1.8 < distance < 12 else None
