"""A shot as a compositor takes it: one EXR per frame with colour, depth, normals and mattes, and the camera."""

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sized
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from typing import TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor

from ..camera.formats import write_camera
from ..camera.path import CameraPath
from ..camera.timing import for_clip
from ..cast.cast import Cast
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip
from ..perceive.mattes.follow import SIZES, cast_mattes, result_mattes
from ..saving import atomic, check_output, unused
from ..scene.cast_camera import for_cast
from ..scene.result import laid_on
from ..size import Size
from .exr import exr_sequence

T = TypeVar("T")


def save_passes(
    folder: Path,
    frames: Iterable[Tensor],
    count: int,
    fps: float,
    host: Host,
    *,
    depth: Iterable[Tensor] | None = None,
    normals: Iterable[Tensor] | None = None,
    cast: Cast | None = None,
    camera: CameraPath | None = None,
    matte_size: int | None = SIZES[-1],
) -> Path:
    """Write an EXR file for each frame into a new folder, and return it: a numbered one if `folder` holds earlier work.

    Each pass is a tensor or a stream of `count` frames, read one at a time: `frames` sRGB `[H,W,3]`, uint8 or float;
    `depth` `[H,W]`; `normals` `[H,W,3]` as `scene.maps` has them. `cast` is the driving cast, which gives the files
    their numbers and says where to look for mattes, with SAM at up to `matte_size`. With None they are its own masks.
    """
    if count < 1:
        raise InputError("There are no frames to save.")
    folder = unused(folder)
    check_output(folder, folder=True)
    depths = _counted("depth", depth, count)
    directions = _counted("normals", normals, count)
    pictures = _exactly("picture", iter(frames), count)
    first = next(pictures)
    pictures = chain([first], pictures)
    size = Size(first.shape[1], first.shape[0])

    numbers = list(range(1, count + 1))
    names: list[str] = []
    mattes: Iterable[Iterable[Tensor]] = repeat((), count)
    if cast is not None:
        cast = _on_the_frames(cast, count, fps, first, host)
        numbers = frame_numbers(cast)
        names = matte_names(cast)
        pictures, for_mattes = _twice(pictures)
        mattes = result_mattes(for_mattes, cast, host, matte_size) if matte_size else cast_mattes(cast)

    with atomic(folder) as partial, exr_sequence(partial, fps, numbers[-1]) as write:
        for index, (picture, distance, normal, alphas) in enumerate(
            zip(pictures, depths, directions, mattes, strict=True)
        ):
            if index < len(numbers):  # The rest is a Wan model's padding.
                planes = _colour(picture) | _geometry(distance, normal, size)
                planes |= {name: alpha.half().numpy() for name, alpha in zip(names, alphas, strict=True)}
                write(numbers[index], planes)
            host.tick(index + 1, count)
        if camera is not None:
            if cast is not None and not _is_the_results(camera, count, size):
                camera = for_cast(camera, cast, host.say).at(range(len(numbers))).timed(fps)
            _write_cameras(partial, for_clip(camera, len(numbers), fps, size, host.say), numbers, size)
    return folder


def frame_numbers(cast: Cast) -> list[int]:
    """The source's number for each frame, counted from 1 as compositors do. Repeats at the end get none."""
    frames = list(cast.origin.frames)
    numbers = frames[: frames.index(frames[-1]) + 1]
    if len(set(numbers)) < len(numbers):  # The result has frames between the cast's, as after interpolation.
        step = max(1, cast.origin.fps / cast.fps)
        numbers = [frames[0] + round(index * step) for index in range(len(frames))]
    return [number + 1 for number in numbers]


def matte_names(cast: Cast) -> list[str]:
    """A channel for each of `cast.ids`, such as `person1.A` or `ball3.A`."""
    return [f"{_plain(cast.props[member]) if member in cast.props else 'person'}{member}.A" for member in cast.ids]


def _plain(prop: str) -> str:
    """A prop's name as a layer's, for which compositors take only ASCII letters, digits and underscores."""
    return re.sub(r"[^a-z]+", "_", prop.lower())[:16].strip("_") or "prop"


def _on_the_frames(cast: Cast, count: int, fps: float, picture: Tensor, host: Host) -> Cast:
    if (len(cast), cast.size) == (count, (picture.shape[1], picture.shape[0])):
        return cast
    return laid_on(cast, Clip.from_images(picture.expand(count, -1, -1, -1), fps), host.say)


def _twice(pictures: Iterator[Tensor]) -> tuple[Iterator[Tensor], Iterator[Tensor]]:
    """The pictures, and the latest of them whenever it is asked for. `itertools.tee` would hold dozens at a time."""
    latest: deque[Tensor] = deque(maxlen=1)

    def noted() -> Iterator[Tensor]:
        for picture in pictures:
            latest.append(picture)
            yield picture

    def again() -> Iterator[Tensor]:
        while latest:
            yield latest.pop()

    return noted(), again()


def _is_the_results(camera: CameraPath, count: int, size: Size) -> bool:
    """A conditioner's camera has the result's frames and shape. Any other is the clip's, and follows the cast."""
    fx, fy = camera.intrinsics[0, :2].tolist()
    return len(camera) == count and math.isclose(fx * size.width, fy * size.height, rel_tol=0.03)


def _write_cameras(folder: Path, path: CameraPath, numbers: list[int], size: Size) -> None:
    path = path.relative_to(path.to_world[0])
    write_camera(folder / "camera.tum", path, size=size)
    numbered = replace(path, times=torch.tensor(numbers).double(), clock="frames")
    write_camera(folder / "camera.chan", numbered, size=size)


def _counted(name: str, items: Iterable[T] | None, count: int) -> Iterator[T | None]:
    if isinstance(items, Sized):
        _check_count(name, len(items), count)
    return repeat(None, count) if items is None else _exactly(name, iter(items), count)


def _exactly(name: str, items: Iterator[T], count: int) -> Iterator[T]:
    found = 0
    for found, item in enumerate(items, 1):
        if found <= count:
            yield item
    _check_count(name, found, count)


def _check_count(name: str, found: int, count: int) -> None:
    if found != count:
        raise InputError(
            f"The frames to save number {count}, but there are {found} of the {name}. Take all from one result."
        )


def _linear(encoded: Tensor) -> Tensor:
    return torch.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4).half()


def _colour(picture: Tensor) -> dict[str, NDArray]:
    """Linear light, which is what compositors take an EXR to hold."""
    planes = picture[..., :3].cpu().movedim(-1, 0)
    if planes.dtype == torch.uint8:
        return dict(zip("RGB", _linear(torch.arange(256) / 255).numpy()[planes.numpy()], strict=True))
    return dict(zip("RGB", _linear(planes.float()).numpy(), strict=True))


def _geometry(depth: Tensor | None, normals: Tensor | None, size: Size) -> dict[str, NDArray]:
    planes = {}
    if depth is not None:
        planes["Z"] = depth.float().cpu().numpy()
    if normals is not None:
        planes |= dict(zip(("N.X", "N.Y", "N.Z"), normals.half().cpu().movedim(-1, 0).numpy(), strict=True))
    for name, plane in planes.items():
        if plane.shape != size[::-1]:
            found = f"{'depth is' if name == 'Z' else 'normals are'} {Size(plane.shape[1], plane.shape[0])}"
            raise InputError(f"The frames are {size}, but the {found}. Take all from one result, or resize them.")
    return planes
