"""TUM trajectories: `time tx ty tz qx qy qz qw`. HumanVid adds `fx fy` and a scale; we add comments."""

from dataclasses import replace
from typing import Any, get_args

import torch

from ...errors import InputError
from ..path import CameraPath, Clock, Side
from .table import (
    Line,
    checked_path,
    data_lines,
    frame_numbers,
    from_quaternions,
    inverted,
    lines,
    quaternions,
    table,
    written,
)

VERSION = 1
_TITLE = ["StructVid", "camera"]
_CHOICES = {"clock": get_args(Clock), "side": get_args(Side)}
_COUNTS = {"intrinsics": 4, "shake": 2}


def read_tum(text: str) -> CameraPath:
    rows = table(text, [8])
    settings = _settings(text)
    times = rows[:, 0]
    # SLAM tools that read a folder of pictures put the frame's number where the time belongs.
    clock = settings[0].get("clock", "frames" if (times == times.round()).all() else "seconds")
    lenses = torch.tensor([row.get("intrinsics", [1.0, 1.0, 0.5, 0.5]) for row in settings])
    path = checked_path(
        from_quaternions(rows[:, 4:], rows[:, 1:4]), lenses, times, clock, settings[0].get("side", "long")
    )
    if "shake" not in settings[0]:
        return path
    shake = torch.tensor([row["shake"][0] for row in settings])
    return replace(path, shake=shake, seed=int(settings[0]["shake"][1]) % 2**32)


def _settings(text: str) -> list[dict[str, Any]]:
    """What our comments have said by the time of each pose. Any other comment is only a comment."""
    poses, now, settings = {line.number for line in data_lines(text)}, dict[str, Any](), []
    for line in lines(text):
        name, *rest = line.comment or [""]
        values = Line(line.number, rest, [])
        if line.comment[:2] == _TITLE and len(rest) == 2 and rest[1].isdecimal() and rest[1] != str(VERSION):
            raise InputError(
                f"it has version {rest[1]} of the format, and this is version {VERSION}. Update StructVid."
            )
        if len(rest) == 1 and rest[0] in _CHOICES.get(name, ()):
            now = {**now, name: rest[0]}
        elif len(rest) == _COUNTS.get(name) and values.is_numeric():
            now = {**now, name: values.values()}
        if line.number in poses:
            settings.append(now)
    return settings


def write_tum(camera: CameraPath) -> str:
    text = [
        f"# {' '.join(_TITLE)} {VERSION}",
        "# time tx ty tz qx qy qz qw: camera-to-world; x right, y down, z forward",
        "# Intrinsics are fx fy cx cy, as fractions of the picture's size, and hold until the next ones.",
        f"# clock {camera.clock}",
        f"# side {camera.side}",
    ]
    said: list[str] = []
    for index, (time, pose) in enumerate(zip(camera.stamps.tolist(), _poses(camera.to_world), strict=True)):
        notes = [f"# intrinsics {written(camera.intrinsics[index].tolist())}"]
        if camera.shake is not None:
            notes.append(f"# shake {camera.shake[index]:.9g} {camera.seed}")
        text += [*(note for note in notes if note not in said), f"{time!r} {pose}"]
        said = notes
    return "\n".join(text) + "\n"


def read_humanvid(text: str, rendered: bool = False) -> CameraPath:
    """Real footage is camera-to-world with a scale to metres. Rendered footage is world-to-camera, in metres."""
    rows = table(text, [10, 11])
    scale = rows[:, 10:] if rows.shape[1] == 11 and not rendered else 1
    poses = from_quaternions(rows[:, 4:8], rows[:, 1:4] * scale)
    lenses = torch.cat([rows[:, 8:10], torch.full((len(rows), 2), 0.5)], -1)
    return checked_path(inverted(poses) if rendered else poses, lenses, rows[:, 0])


def write_humanvid(camera: CameraPath, rendered: bool = False) -> str:
    poses = _poses(inverted(camera.to_world) if rendered else camera.to_world)
    rows = zip(frame_numbers(camera), poses, camera.intrinsics[:, :2].tolist(), strict=True)
    return "".join(f"{frame - 1} {pose} {written(lens)}{'' if rendered else ' 1'}\n" for frame, pose, lens in rows)


def _poses(poses: torch.Tensor) -> list[str]:
    return [written(row) for row in torch.cat([poses[:, :3, 3], quaternions(poses)], -1).tolist()]
