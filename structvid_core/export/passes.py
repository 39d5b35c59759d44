"""A shot as a compositor takes it: one EXR per frame with colour, depth, normals and mattes, and the camera."""

from collections.abc import Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat
from pathlib import Path
from typing import TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor

from ..camera.formats import write_camera
from ..camera.path import CameraPath
from ..camera.timing import for_clip
from ..cast.cast import Cast
from ..cast.masks import sampled
from ..errors import InputError
from ..host import Host
from ..saving import atomic, unused
from ..size import Size, same_shape
from .exr import exr_bytes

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
) -> Path:
    """Write `frame.0001.exr` and on into a new folder, and return it: a numbered one if `folder` holds earlier work.

    Each pass is a tensor or a stream of `count` frames, read one at a time: `frames` sRGB `[H,W,3]`, uint8 or float;
    `depth` `[H,W]`; `normals` `[H,W,3]` as `scene.maps` has them. The cast may have any size of the same shape.
    """
    if count < 1:
        raise InputError("There are no frames to save.")
    if cast is not None:
        cast = _thinned(cast, count, fps)
    streams = _counted("picture", frames, count), _counted("depth", depth, count), _counted("normals", normals, count)
    folder, workers = unused(folder), min(torch.get_num_threads(), 8)
    # zlib lets go of the interpreter, so frames compress side by side.
    with atomic(folder) as partial, ThreadPoolExecutor(workers) as pool:
        partial.mkdir()
        jobs: list[Future] = []
        for index, (picture, distance, normal) in enumerate(zip(*streams, strict=True)):
            assert picture is not None
            size = Size(picture.shape[1], picture.shape[0])
            planes = _colour(picture) | _geometry(distance, normal, size) | _mattes(cast, index, size)
            jobs.append(pool.submit(_write, partial / f"frame.{index + 1:0{max(4, len(str(count)))}}.exr", planes, fps))
            if len(jobs) > workers:
                jobs.pop(0).result()
            host.tick(index + 1, count)
        for job in jobs:
            job.result()
        if camera is not None:
            path = for_clip(camera, count, fps, size, host.say)
            for name in ("camera.chan", "camera.tum"):
                write_camera(partial / name, path.relative_to(path.to_world[0]))
    return folder


def _thinned(cast: Cast, count: int, fps: float) -> Cast:
    """The driving cast has more frames than a result that was made from every Nth."""
    cast = cast if len(cast) == count else cast.every(max(1, round(cast.fps / fps)))
    _check_count("cast", len(cast), count)
    return cast


def _write(path: Path, planes: dict[str, NDArray], fps: float) -> None:
    path.write_bytes(exr_bytes(planes, fps))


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
        raise InputError(f"There are {count} frames to save, but {found} of the {name}. Take all from one shot.")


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
            raise InputError(f"The frames are {size}, but the {found}. Take all from one shot, or resize them.")
    return planes


def _mattes(cast: Cast | None, frame: int, size: Size) -> dict[str, NDArray]:
    if cast is None:
        return {}
    if not same_shape(cast.size, size):
        raise InputError(f"The frames are {size}, but the cast is {cast.size}, another shape. Track these frames.")
    masks = sampled(cast.masks[frame], cast.size, size).half().numpy()
    return {f"person{person}.A": mask for person, mask in zip(cast.ids, masks, strict=True)}
