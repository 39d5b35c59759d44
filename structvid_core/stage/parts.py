"""Long or large scenes, rendered a few frames at a time so that their maps need not all be held."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..camera.timing import for_clip
from ..cast.cast import Cast
from ..cast.footage import made_on
from ..errors import InputError
from ..media.clip import Clip
from ..size import Size
from .render import FPS
from .scene import Scene

SIDES = (32, 2048)
MOST_FRAMES = 2000
MOST_HELD = 2**29  # pixels in a clip that is held whole: 6 GiB as ComfyUI's floats
_PART = 8


class Performance(Protocol):
    """`make_scene` with all else chosen."""

    def __call__(self, *, only: Sequence[int]) -> Scene: ...


def check_extent(size: Size, frames: int, held: bool = False) -> None:
    if not all(SIDES[0] <= side <= SIDES[1] and side % 2 == 0 for side in size) or max(size) > 3 * min(size):
        raise InputError(
            f"The stage cannot be {size}. Use even sides from {SIDES[0]} to {SIDES[1]}, neither over 3 times the other."
        )
    most = min(MOST_FRAMES, MOST_HELD // (size.width * size.height)) if held else MOST_FRAMES
    if frames > most:
        raise InputError(f"At {size} the stage makes at most {most} frames, got {frames}.")


def fitted(path: CameraPath, frames: int, size: Size, say: Callable[[str], None]) -> CameraPath:
    """Any path as `make_scene` takes it: one pose per frame, relative to the first."""
    path = for_clip(path, frames, FPS, size, say)
    return path.relative_to(path.to_world[0])


def in_parts(performance: Performance, frames: int, tick: Callable[[int, int], None]) -> Iterator[tuple[range, Scene]]:
    for start in range(0, frames, _PART):
        rows = range(frames)[start : start + _PART]
        yield rows, performance(only=rows)
        tick(rows.stop, frames)


def joined(casts: Sequence[Cast], cameras: Sequence[CameraPath]) -> tuple[Cast, CameraPath]:
    """The parts' casts and cameras, end to end."""
    masks = torch.cat([cast.masks for cast in casts])
    keypoints = torch.cat([cast.keypoints for cast in casts])
    poses = torch.cat([camera.to_world for camera in cameras])
    intrinsics = torch.cat([camera.intrinsics for camera in cameras])
    return replace(casts[0], masks=masks, keypoints=keypoints), CameraPath(poses, intrinsics).timed(FPS)


def recorded(cast: Cast, pictures: Tensor) -> Cast:
    """The cast, knowing its own frames as a tracked one does."""
    return made_on(cast, Clip.from_images(pictures, FPS))


@dataclass(frozen=True, eq=False)
class Filmed:
    """A scene without its maps."""

    photo: Tensor  # [1, H, W, 3] uint8
    frames: Tensor  # [F, H, W, 3] uint8
    characters: Cast
    performers: Cast
    camera: CameraPath


def film(performance: Performance, frames: int, tick: Callable[[int, int], None]) -> Filmed:
    parts = []
    casts = []
    cameras = []
    for _, scene in in_parts(performance, frames, tick):
        parts.append(scene.clip.pictures)
        casts.append(scene.clip.cast)
        cameras.append(scene.camera)
    photo = scene.reference.pictures
    pictures = torch.cat(parts)
    cast, camera = joined(casts, cameras)
    return Filmed(photo, pictures, recorded(scene.reference.cast, photo), recorded(cast, pictures), camera)
