"""What stands still behind the figures: a floor, a round wall, a few posts, and the light."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .looks import colours
from .rays import Hits, Lens, cast_rays

_TILES = 128  # along each side of the floor's map; the wall's is three times as long
_GRAIN = 0.14  # metres: the fine pattern by which a camera can be tracked


class Layer(NamedTuple):
    """A picture in the making, pixel by pixel."""

    colour: np.ndarray  # [H*W, 3] in 0..1
    depth: np.ndarray  # [H*W]
    normal: np.ndarray  # [H*W, 3] in OpenCV's axes

    def draw(self, hits: Hits, colour: np.ndarray) -> None:
        self.colour[hits.pixel] = colour
        self.depth[hits.pixel] = hits.point[:, 2]
        self.normal[hits.pixel] = hits.normal


@dataclass(frozen=True, eq=False)
class Backdrop:
    radius: float  # of the wall
    tiles: np.ndarray  # [_TILES, 4 * _TILES, 3]: the floor's map, then the wall's
    grain: float
    posts: np.ndarray  # [P, 2, 3]
    post_radii: np.ndarray  # [P]
    post_colours: np.ndarray  # [P, 3]
    sun: np.ndarray  # [3] toward the light, as long as the light is strong

    @classmethod
    def draw(cls, rng: Generator, clear: float) -> "Backdrop":
        """A backdrop that leaves `clear` metres around the origin to the figures and the camera."""
        radius = clear + rng.uniform(0.8, 5)
        count = int(rng.integers(9))  # of posts
        angle, out, height, lean = rng.random((4, count))
        foot = np.stack([np.sin(angle * 4 - 2), 0 * angle, -np.cos(angle * 4 - 2)], -1)
        foot *= (clear + 0.6 + out * (radius - clear - 0.6))[:, None]
        top = foot + np.stack([4 * (lean - 0.5) ** 3, 0.1 + 4 * height**2, 0 * lean], -1)
        sun = rng.uniform((-1, 0.3, 0.3), 1)
        sun *= rng.uniform(0.12, 0.35) / np.linalg.norm(sun)
        tiles = np.concatenate([_floor(rng), _wall(rng, radius)], 1).clip(0, 1)
        muted = min(rng.uniform(0, 1.0), 0.7)  # Real places are seldom as vivid as clothes.
        tiles = tiles @ ((1 - muted) * np.eye(3) + muted / 3).astype(np.float32)
        post_radii = rng.uniform(0.12, 0.5, count)
        post_colours = colours(rng, count)
        grain = rng.uniform(0.07, 0.12)
        return cls(radius, tiles, grain, np.stack([foot, top], 1), post_radii, post_colours, sun)

    def shade(self, normal: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """Brightness `[K,1]` of surfaces whose normals `[K,3]` are in the axes of the camera `pose`."""
        return (1 - 0.8 * np.linalg.norm(self.sun) + normal @ (self.sun @ pose[:3, :3]))[:, None]

    def seen(self, lens: Lens, pose: np.ndarray) -> Layer:
        layer = self._room(lens, pose.astype(np.float32))
        hits = cast_rays(lens, (self.posts - pose[:3, 3]) @ pose[:3, :3], self.post_radii, layer.depth)
        layer.draw(hits, self.post_colours[hits.capsule] * self.shade(hits.normal, pose))
        return layer

    def _room(self, lens: Lens, pose: np.ndarray) -> Layer:
        rotation = pose[:3, :3]
        eye = pose[:3, 3]
        radius = float(self.radius)
        rays = rotation @ lens.rays
        # Seen from above, the wall is a circle, which a ray meets at the far root of a quadratic.
        level = rays[0] ** 2 + rays[2] ** 2 + 1e-9
        toward = rays[0] * eye[0] + rays[2] * eye[2]
        to_wall = (np.sqrt(toward**2 + level * (radius**2 - eye[0] ** 2 - eye[2] ** 2)) - toward) / level
        floor = (eye[1] + to_wall * rays[1] < 0) & (eye[1] > 0)
        reach = np.where(floor, eye[1] / np.maximum(-rays[1], 1e-9), to_wall)
        x, y, z = eye[:, None] + reach * rays
        # Both maps are laid out in metres from a corner; the wall's follows the floor's.
        across = np.where(floor, x + radius, radius * (5 + np.arctan2(x, -z) * (2.999 / np.pi)))
        down = np.where(floor, z + radius, abs(y))
        column, row = (np.stack([across, down]) * (_TILES / 2 / radius)).astype(np.int32)
        colour = self.tiles.reshape(-1, 3).take(np.minimum(row, _TILES - 1) * 4 * _TILES + column, 0, mode="clip")
        # Grain fades out where a pixel would span it, as it does when a photo is shrunk.
        footprint = reach / np.where(floor, np.sqrt(abs(rays[1]) + 1e-3), 1) / float(lens.focal[0])
        column, row = (np.stack([across, down]) / _GRAIN).astype(np.int32) & 255
        strength = np.clip(_GRAIN / 2.5 / footprint - 0.8, 0, 1) * float(self.grain)
        grain = _noise().take(row * 256 + column) * strength
        wall = ~floor / np.float32(-radius)
        normal = np.stack([x * wall, floor, z * wall], -1) @ rotation
        return Layer(colour + grain[:, None], reach * lens.rays[2], normal)


@cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, 256 * 256).astype(np.float32)


def _wash(rng: Generator, rows: int, columns: int) -> np.ndarray:
    """One colour that drifts gently along both axes."""
    down, across = (
        np.sin(np.arange(count)[:, None] * rng.uniform(0.03, 0.25) + rng.uniform(0, 7)) * rng.normal(0, 0.04, 3)
        for count in (rows, columns)
    )
    return (colours(rng) + down).astype(np.float32)[:, None] + across.astype(np.float32)


def _patch(rng: Generator, tiles: np.ndarray, count: int, largest: tuple[int, int]) -> None:
    """Paint boards, doors or mats over a map, some of them faint."""
    corners = rng.integers(tiles.shape[:2], size=(count, 2))
    sizes = rng.integers(1, largest, (count, 2)) + 1
    cover = np.minimum(rng.uniform(0.2, 1.6, count), 1).tolist()
    for (top, left), (rows, columns), colour, share in zip(corners, sizes, colours(rng, count), cover, strict=True):
        patch = tiles[max(top - rows // 2, 0) : top + rows // 2 + 1, left : left + columns]
        patch[:] = patch[0, 0] + share * (colour - patch[0, 0])


def _floor(rng: Generator) -> np.ndarray:
    tiles = _wash(rng, _TILES, _TILES)
    if rng.random() < 0.3:
        stripes = np.arange(_TILES) // rng.integers(4, 12) % 2
        chequered = rng.integers(2)
        pattern = stripes[:, None] ^ (stripes * chequered)
        tiles += (pattern[..., None] * rng.uniform(-0.2, 0.2)).astype(np.float32)
    _patch(rng, tiles[16:-16, 16:-16], int(22 * rng.random() ** 2), (30, 30))
    return tiles


def _wall(rng: Generator, radius: float) -> np.ndarray:
    rows = 48
    tiles = _wash(rng, rows, 3 * _TILES)
    for height in np.sort(rng.uniform(0.5, 4, rng.integers(3))):
        tiles[int(height * _TILES / 2 / radius) :] = colours(rng)
    _patch(rng, tiles[:36, 48:-48], int(rng.integers(8, 48)), (18, 28))
    return np.concatenate([tiles, tiles[-1:].repeat(_TILES - rows, 0)])
