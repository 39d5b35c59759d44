"""Casting a camera's rays at capsules. Camera axes are OpenCV's; pixels are counted row by row."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..size import Size

NEAR = 0.1  # metres; a capsule that comes closer to the lens is not drawn


@dataclass(frozen=True, eq=False)
class Lens:
    size: Size
    focal: np.ndarray  # [2] pixels
    centre: np.ndarray  # [2] pixels
    rays: np.ndarray  # [3, H*W] float32 unit vectors through pixel centres

    def project(self, points: np.ndarray) -> np.ndarray:
        """Camera points `[...,3]` to pixels `[...,2]`."""
        return points[..., :2] / np.maximum(points[..., 2:], NEAR) * self.focal + self.centre


@lru_cache(maxsize=1)
def lens_for(size: Size, intrinsics: tuple[float, ...]) -> Lens:
    focal, centre = np.reshape(intrinsics, (2, 2)) * size
    rays = np.ones((3, size.height, size.width), np.float32)
    rays[0] = (np.arange(size.width) + 0.5 - centre[0]) / focal[0]
    rays[1] = (np.arange(size.height)[:, None] + 0.5 - centre[1]) / focal[1]
    return Lens(size, focal, centre, (rays / np.sqrt((rays * rays).sum(0))).reshape(3, -1))


class Hits(NamedTuple):
    pixel: np.ndarray  # [K]
    capsule: np.ndarray  # [K]
    point: np.ndarray  # [K, 3]
    normal: np.ndarray  # [K, 3]


def cast_rays(lens: Lens, ends: np.ndarray, radii: np.ndarray, behind: np.ndarray) -> Hits:
    """The nearest of the capsules `[C,2,3]`, `[C]` at each pixel where one is nearer than the depth `behind`."""
    start = ends[:, 0]
    axis = ends[:, 1] - start
    length = np.linalg.norm(axis, axis=-1)
    axis = axis / length[:, None]
    pixel, counts = _candidates(lens, ends, radii)

    def per_ray(values: np.ndarray) -> np.ndarray:
        """From `[C,...]` for each capsule to `[...,K]` for each pair of a capsule and a pixel."""
        return values.T.astype(np.float32).repeat(counts, -1)

    start_axis = per_ray((start * axis).sum(-1))
    outside = per_ray((start * start).sum(-1) - radii**2)
    start, axis, length = map(per_ray, (start, axis, length))
    rays = lens.rays.take(pixel, 1)
    ray_start = (rays * start).sum(0)
    ray_axis = (rays * axis).sum(0)
    with np.errstate(invalid="ignore", divide="ignore"):  # A ray that misses gives NaN, which is never the nearest.
        # Where the ray meets the endless cylinder tells which of the spheres along the axis it meets.
        slant = 1 - ray_axis**2
        middle = ray_start - start_axis * ray_axis
        reach = (middle - np.sqrt(middle**2 - slant * (outside - start_axis**2))) / slant
        along = np.minimum(np.maximum(reach * ray_axis - start_axis, 0), length)
        middle = ray_start + along * ray_axis
        reach = middle - np.sqrt(middle**2 - outside - along * (2 * start_axis + along))
    depth = reach * rays[2]
    hit = np.flatnonzero(depth < behind.take(pixel))
    nearest = behind.copy()
    np.minimum.at(nearest, pixel[hit], depth[hit])
    hit = hit[depth[hit] == nearest[pixel[hit]]]
    point = rays.take(hit, 1) * reach[hit]
    normal = point - start.take(hit, 1) - axis.take(hit, 1) * along[hit]
    normal /= np.sqrt((normal * normal).sum(0))
    return Hits(pixel[hit], np.arange(len(radii)).repeat(counts)[hit], point.T, normal.T)


def _candidates(lens: Lens, ends: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of each capsule's bounding box, one box after another, and how many each has."""
    corners = ends[:, :, None] + radii[:, None, None, None] * [(-1, -1, -1), (-1, -1, 1), (1, 1, -1), (1, 1, 1)]
    corners = corners.reshape(-1, 8, 3)
    seen = lens.project(corners)
    low, high = (np.clip(edge + 0.5, 0, lens.size).astype(int) for edge in (seen.min(1), seen.max(1)))
    in_front = corners[..., 2].min(1, keepdims=True) > NEAR
    width, height = ((high - low) * in_front).T
    rows = _runs(low[:, 1], height) * lens.size.width + low[:, 0].repeat(height)
    return _runs(rows, width.repeat(height)), width * height


def _runs(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`range(start, start + count)` for each pair, joined."""
    return np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)
