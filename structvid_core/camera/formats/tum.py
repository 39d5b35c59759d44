"""TUM trajectories: `time tx ty tz qx qy qz qw`. HumanVid adds `fx fy` and a scale; we add comments."""

from dataclasses import dataclass, replace
from typing import cast, get_args

import torch

from ...errors import InputError
from ..path import CameraPath, Clock, Side
from .poses import checked_path, frame_numbers, from_quaternions, inverted, quaternions, written
from .table import Table
from .text import Line, are_numbers, numbers_of

VERSION = 1


@dataclass(frozen=True)
class _Settings:
    """What our comments have said so far."""

    clock: Clock | None = None
    side: Side = "long"
    intrinsics: tuple[float, ...] = (1.0, 1.0, 0.5, 0.5)
    shake: float | None = None
    seed: int = 0

    def after(self, line: Line) -> "_Settings":
        """Any comment other than ours is only a comment."""
        match line.comment:
            case ["StructVid", "camera", version] if version.isdecimal() and version != str(VERSION):
                raise InputError(f"it has version {version} of the format, and this is {VERSION}. Update StructVid.")
            case ["clock", clock] if clock in get_args(Clock):
                return replace(self, clock=cast(Clock, clock))
            case ["side", side] if side in get_args(Side):
                return replace(self, side=cast(Side, side))
            case ["intrinsics", *values] if len(values) == 4 and are_numbers(values):
                return replace(self, intrinsics=tuple(numbers_of(values)))
            case ["shake", *values] if len(values) == 2 and are_numbers(values):
                degrees, seed = numbers_of(values)
                return replace(self, shake=degrees, seed=int(seed) % 2**32)
        return self


def read_tum(table: Table) -> CameraPath:
    rows = table.of_width(8)
    now = _Settings()
    on_line = {}
    for line in table.lines:
        now = on_line[line.number] = now.after(line)
    settings = [on_line[number] for number in table.line_numbers]
    first = settings[0]

    times = rows[:, 0]
    # SLAM tools that read a folder of pictures put the frame's number where the time belongs.
    clock = first.clock or ("frames" if (times == times.round()).all() else "seconds")
    poses = from_quaternions(rows[:, 4:], rows[:, 1:4])
    path = checked_path(poses, torch.tensor([row.intrinsics for row in settings]), times, clock, first.side)
    if first.shake is None:
        return path
    return replace(path, shake=torch.tensor([row.shake for row in settings]), seed=first.seed)


def write_tum(camera: CameraPath) -> str:
    text = [
        f"# StructVid camera {VERSION}",
        "# time tx ty tz qx qy qz qw: camera-to-world; x right, y down, z forward",
        "# Intrinsics are fx fy cx cy, as fractions of the picture's size, and hold until the next ones.",
        f"# clock {camera.clock}",
        f"# side {camera.side}",
    ]
    said: list[str] = []
    for index, (time, pose) in enumerate(zip(camera.stamps.tolist(), _poses(camera.to_world), strict=True)):
        settings = [f"# intrinsics {written(camera.intrinsics[index].tolist())}"]
        if camera.shake is not None:
            settings.append(f"# shake {camera.shake[index]:.9g} {camera.seed}")
        text += [*(line for line in settings if line not in said), f"{time!r} {pose}"]
        said = settings
    return "\n".join(text) + "\n"


def read_humanvid(table: Table, rendered: bool = False) -> CameraPath:
    """Real footage is camera-to-world with a scale to metres. Rendered footage is world-to-camera, in metres."""
    rows = table.of_width(10, 11)
    scale = rows[:, 10:] if table.width == 11 and not rendered else 1
    poses = from_quaternions(rows[:, 4:8], rows[:, 1:4] * scale)
    lenses = torch.cat([rows[:, 8:10], torch.full((len(rows), 2), 0.5)], -1)
    return checked_path(inverted(poses) if rendered else poses, lenses, rows[:, 0])


def write_humanvid(camera: CameraPath, rendered: bool = False) -> str:
    """HumanVid's loader ignores the scale of rendered footage, so a 0 there can mark the file as such."""
    poses = _poses(inverted(camera.to_world) if rendered else camera.to_world)
    rows = zip(frame_numbers(camera), poses, camera.intrinsics[:, :2].tolist(), strict=True)
    return "".join(f"{frame} {pose} {written(lens)} {0 if rendered else 1}\n" for frame, pose, lens in rows)


def _poses(poses: torch.Tensor) -> list[str]:
    return [written(row) for row in torch.cat([poses[:, :3, 3], quaternions(poses)], -1).tolist()]
