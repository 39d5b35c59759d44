"""Writing a camera file that other programs can read, and that gives us the same path back."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...errors import InputError
from ...saving import atomic
from ...size import Size
from ..path import CameraPath
from .chan import write_chan
from .colmap import write_colmap
from .frames import STAND_IN_FPS, on_whole_frames
from .nerf import write_nerf
from .notes import Notes, lens_changes, notes_file
from .realestate import write_realestate
from .tum import write_humanvid, write_tum

Say = Callable[[str], None]

STAND_IN_SIZE = Size(1920, 1080)  # the picture of a lens that has met none

_WRITERS: dict[str, Callable[[CameraPath], str]] = {
    "humanvid": write_humanvid,
    "humanvid-rendered": partial(write_humanvid, rendered=True),
    "realestate10k": write_realestate,
    "chan": write_chan,
    "chan-xyz": partial(write_chan, order="xyz"),
}
_BY_SUFFIX = {".tum": "tum", ".txt": "realestate10k", ".json": "nerf", ".chan": "chan", "": "colmap"}


def format_of(path: Path) -> str:
    """The format that a name asks for."""
    if path.suffix.lower() not in _BY_SUFFIX:
        raise InputError(f"No camera format ends in {path.suffix}. Use .tum, .chan, .json or .txt, or name the format.")
    return _BY_SUFFIX[path.suffix.lower()]


def write_camera(
    path: Path, camera: CameraPath, format: str = "auto", size: Size | None = None, say: Say = lambda _: None
) -> None:
    """`size` is the picture's, if that is known."""
    format = format_of(path) if format == "auto" else format
    notes = Notes(format, distance=camera.distance)
    if format == "tum":
        text = write_tum(camera)
        _write(path, f"{text}{notes}\n" if camera.distance else text)
        return
    if camera.is_shapeless:
        if size is None:
            say(f"The picture's shape is unknown, so the lens is saved for {STAND_IN_SIZE}.")
        notes = replace(notes, side=camera.side)
        camera = camera.fitted(size or STAND_IN_SIZE)
    if (format, camera.clock) != ("realestate10k", "seconds") or camera.shake is not None:
        camera, notes = _framed(camera, notes, say)
    if format.startswith(("chan", "humanvid")):
        notes = replace(notes, lenses=lens_changes(camera))
        if (camera.intrinsics[:, 2:] - 0.5).abs().max() > 0.002:
            say(f"The lens is off centre, which other programs cannot read from {format}. For them, save as colmap.")

    if format == "colmap":
        files = write_colmap(camera, size or _nominal_size(camera))
        files["images.txt"] = f"{notes}\n{files['images.txt']}"
        with atomic(path) as folder:
            folder.mkdir()
            for name, text in files.items():
                (folder / name).write_text(text, "utf-8")
    elif format == "nerf":
        _write(path, write_nerf(camera, size or _nominal_size(camera), str(notes)))
    elif format.startswith("humanvid"):
        _write(notes_file(path), f"{notes}\n")
        _write(path, _WRITERS[format](camera))
    else:
        _write(path, f"{notes}\n{_WRITERS[format](camera)}")


def _framed(camera: CameraPath, notes: Notes, say: Say) -> tuple[CameraPath, Notes]:
    framed = on_whole_frames(camera)
    if not framed.times:
        return framed.path, notes
    if len(framed.path) != len(camera):
        fps = (len(framed.path) - 1) / camera.span if camera.clock == "seconds" else STAND_IN_FPS
        say(f"With no clip to follow, the path is saved as {len(framed.path)} frames, to play at {fps:.0f} fps.")
    return framed.path, replace(notes, clock=camera.clock, times=framed.times)


def _nominal_size(camera: CameraPath) -> Size:
    """A picture on which this lens has square pixels."""
    fx, fy = camera.intrinsics[0, :2].tolist()
    side = max(STAND_IN_SIZE)
    return Size(max(1, round(side * min(fy / fx, 1))), max(1, round(side * min(fx / fy, 1))))


def _write(path: Path, text: str) -> None:
    with atomic(path) as target:
        target.write_text(text, "utf-8")
