"""COLMAP's text model: world-to-camera poses in images.txt, and lenses in pixels in cameras.txt."""

from collections.abc import Callable

import torch

from ...errors import InputError
from ...size import Size
from ..path import CameraPath
from .poses import by_name, checked_path, frame_numbers, from_quaternions, inverted, quaternions, written
from .text import are_numbers, lines_of, numbers_of, say_left_out

_ONE_FOCAL = {"SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL"}
_TWO_FOCALS = {"PINHOLE", "OPENCV", "FULL_OPENCV"}


def read_colmap(cameras: str, images: str, say: Callable[[str], None]) -> CameraPath:
    lenses = _lenses(cameras)
    # Each picture's line is followed by one of point triples, which may be empty, so lines cannot be counted off.
    lines = [line for line in lines_of(images) if len(line.words) % 3 or not are_numbers(line.words)]
    rows = [line for line in lines if len(line.words) >= 10 and are_numbers(line.words[:9])]
    if not rows:
        raise InputError("its images.txt holds no poses.")
    for row in rows:
        if row.words[8] not in lenses:
            raise InputError(f"line {row.number} of images.txt is not a picture taken by a camera of cameras.txt.")
    say_left_out(sorted({*lines} - {*rows}), "no pose", say)
    order, times = by_name([" ".join(row.words[9:]) for row in rows])
    rows = [rows[index] for index in order]
    values = torch.tensor([numbers_of(row.words[1:8]) for row in rows], dtype=torch.float64)
    poses = inverted(from_quaternions(values[:, [1, 2, 3, 0]], values[:, 4:]))
    return checked_path(poses, torch.stack([lenses[row.words[8]] for row in rows]), times)


def _lenses(cameras: str) -> dict[str, torch.Tensor]:
    """By camera id. Distortion is dropped, since rays are those of a pinhole."""
    lenses = {}
    for line in lines_of(cameras):
        if len(line.words) < 2 or not line.words[0].isdecimal():
            continue
        number, model, *values = line.words
        needed = 6 if model in _TWO_FOCALS else 5
        if model not in _ONE_FOCAL | _TWO_FOCALS or len(values) < needed or not are_numbers(values):
            raise InputError(f"line {line.number} of cameras.txt is not a pinhole camera. Undistort the model first.")
        width, height, *rest = numbers_of(values)
        pixels = [rest[0], *rest[:3]] if model in _ONE_FOCAL else rest[:4]
        lenses[number] = torch.tensor(pixels, dtype=torch.float64) / torch.tensor([width, height] * 2)
    return lenses


def write_colmap(camera: CameraPath, size: Size) -> dict[str, str]:
    """The text of each file of the model."""
    pixels = camera.intrinsics.double() * torch.tensor([*size, *size])
    lenses, used = pixels.unique(dim=0, return_inverse=True)
    poses = inverted(camera.to_world)
    values = torch.cat([quaternions(poses)[:, [3, 0, 1, 2]], poses[:, :3, 3]], -1).tolist()
    rows = zip(frame_numbers(camera), values, used.tolist(), strict=True)
    return {
        "cameras.txt": "".join(
            f"{number} PINHOLE {size.width} {size.height} {written(lens)}\n" for number, lens in enumerate(lenses, 1)
        ),
        "images.txt": "".join(f"{frame} {written(pose)} {lens + 1} {frame:05d}.png\n\n" for frame, pose, lens in rows),
        "points3D.txt": "",
    }
