"""What a format cannot hold of a path, kept in a line that other programs pass over.

The line is one word that begins with #, since Blender skips comments and Nuke skips lines of under four words:

    #StructVid:format=chan|clock=seconds|times=1:0/448:18.6|distance=10
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast, get_args

import numpy as np
import torch

from ...errors import InputError
from ..path import SQUARE, CameraPath, Clock, Side
from .poses import checked_path

Rows = tuple[tuple[float, ...], ...]  # each begins with a frame's number


@dataclass(frozen=True)
class Notes:
    format: str | None = None
    clock: Clock | None = None
    times: Rows = ()  # frame and time, with the frames in between evenly spaced
    lenses: Rows = ()  # frame, fx / fy, cx and cy, which hold until the next
    side: Side | None = None  # of a lens that had no picture of its own
    distance: float | None = None

    def __str__(self) -> str:
        def text(value: object) -> str:
            if not isinstance(value, tuple):
                return str(value)
            return "/".join(":".join(repr(float(number)).removesuffix(".0") for number in row) for row in value)

        return "#StructVid:" + "|".join(f"{name}={text(value)}" for name, value in vars(self).items() if value)

    def applied(self, path: CameraPath) -> CameraPath:
        """The path that was saved, from what its format's own reader makes of the file."""
        frames = path.stamps.numpy()
        if self.lenses:
            lenses = np.array(self.lenses)
            in_force = (np.searchsorted(lenses[:, 0], frames, side="right") - 1).clip(min=0)
            aspect, cx, cy = torch.from_numpy(lenses[in_force, 1:]).T
            fy = path.intrinsics[:, 1]
            path = checked_path(path.to_world.double(), torch.stack([fy * aspect, fy, cx, cy], -1), path.times)
        if self.side:
            path = replace(replace(path, side=self.side).fitted(SQUARE), side=self.side)
        if self.clock and self.times:
            times = torch.from_numpy(np.interp(frames, *np.array(self.times).T))
            if (times.diff() > 0).all():  # Otherwise frames were added to the file, and it only counts them.
                path = replace(path, times=times, clock=self.clock)
        return replace(path, distance=self.distance)


def notes_in(text: str) -> Notes:
    """Empty for a file that is not ours."""
    found = re.search(r"#StructVid:([\w=|:/.+-]*)", text)
    fields = dict(re.findall(r"(\w+)=([^|]*)", found[1])) if found else {}
    try:
        notes = Notes(
            fields.get("format"),
            cast(Clock | None, fields.get("clock")),
            _rows(fields.get("times", ""), 2),
            _rows(fields.get("lenses", ""), 4),
            cast(Side | None, fields.get("side")),
            float(fields["distance"]) if "distance" in fields else None,
        )
        if notes.clock not in (None, *get_args(Clock)) or notes.side not in (None, *get_args(Side)):
            raise ValueError("no such clock or side")
        if notes.distance is not None and not 0 < notes.distance < 1e9:
            raise ValueError("no such distance")
    except ValueError as error:
        raise InputError("its #StructVid line is damaged. Delete that line, or save the camera again.") from error
    return notes


def _rows(text: str, width: int) -> Rows:
    rows = tuple(tuple(map(float, row.split(":"))) for row in text.split("/") if row)
    if any(len(row) != width or not np.isfinite(row).all() for row in rows):
        raise ValueError("not rows of finite numbers")
    return rows


def lens_changes(path: CameraPath) -> Rows:
    """For `Notes.lenses`, of a path that is on whole frames."""
    rows: list[tuple[float, ...]] = []
    for frame, (fx, fy, cx, cy) in zip(path.stamps.tolist(), path.intrinsics.tolist(), strict=True):
        lens = tuple(round(value, 7) for value in (fx / fy, cx, cy))
        if not rows or max(abs(new - old) for new, old in zip(lens, rows[-1][1:], strict=True)) > 2e-6:
            rows.append((frame, *lens))
    return tuple(rows)


def notes_file(path: Path) -> Path:
    """HumanVid's loader takes nothing but numbers, so its notes lie beside it."""
    return Path(f"{path}.notes")
