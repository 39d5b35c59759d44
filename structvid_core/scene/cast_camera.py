"""A camera path follows what was done to a cast: its trims, thinning, padding and crops."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import torch

from ..camera.path import CameraPath
from ..camera.timing import Excerpt, for_excerpt
from ..cast.cast import Cast


def for_cast(path: CameraPath, cast: Cast, say: Callable[[str], None] = lambda _: None) -> CameraPath:
    """One pose and lens for each frame of the cast, from a path that was made for its footage or for none."""
    origin = cast.origin
    path = for_excerpt(path, _excerpt(cast), cast.fps, say)
    return path.fitted(origin.size).cropped(origin.views) if origin.is_cropped else path.fitted(cast.size)


def for_footage(path: CameraPath, cast: Cast) -> CameraPath:
    """The way back: a path with a pose for each frame of the cast, on its footage's clock and uncropped."""
    excerpt = _excerpt(cast)
    if cast.origin.is_cropped:
        corner, far_corner = cast.origin.views.chunk(2, -1)
        extent = far_corner - corner
        path = path.cropped(torch.cat([-corner / extent, (1 - corner) / extent], -1))
    frames = sorted(set(excerpt.frames))
    times = torch.tensor(frames, dtype=torch.float64) / excerpt.fps
    return replace(path.at(range(len(frames))), times=times, clock="seconds")


def _excerpt(cast: Cast) -> Excerpt:
    """A cast that does not play its footage forwards, such as a held photo, is a clip of its own."""
    origin = cast.origin
    played = origin.frames[: origin.frames.index(origin.frames[-1]) + 1]
    padding = set(origin.frames[len(played) - 1 :])
    if len(played) > 1 and len(padding) == 1 and all(earlier < later for earlier, later in pairwise(played)):
        return Excerpt(origin.frames, origin.count, origin.fps)
    return Excerpt(range(len(cast)), len(cast), cast.fps)
