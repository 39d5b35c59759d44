"""Reading a camera file, whichever format it has."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...errors import InputError
from ..path import CameraPath
from .chan import read_chan
from .colmap import read_colmap
from .nerf import read_nerf
from .notes import Notes, notes_file, notes_in
from .poses import are_unit
from .realestate import read_realestate
from .table import Table, read_table
from .tum import read_humanvid, read_tum

Say = Callable[[str], None]

LARGEST_BYTES = 256 * 2**20

_READERS: dict[str, Callable[[Table], CameraPath]] = {
    "tum": read_tum,
    "humanvid": read_humanvid,
    "humanvid-rendered": partial(read_humanvid, rendered=True),
    "realestate10k": read_realestate,
    "chan": read_chan,
    "chan-xyz": partial(read_chan, order="xyz"),
}
_ASSUMED = {
    "humanvid": "as HumanVid's real footage. For its rendered footage, choose the format humanvid-rendered",
    "chan": "with Nuke's rotation order, ZXY. For Blender's XYZ, choose the format chan-xyz",
    "colmap": "as COLMAP, without lens distortion. Its scale is arbitrary",
}
_COLMAP_NAME = re.compile(r"(.*)(cameras|images)(.*\.txt)", re.IGNORECASE)


def camera_sources(path: Path) -> list[Path]:
    """The files that `read_camera` may open: also a COLMAP model's other file, and notes beside a file."""
    return [file for file in dict.fromkeys([path, *_colmap_files(path), notes_file(path)]) if file.is_file()]


def _colmap_files(path: Path) -> list[Path]:
    """A model is named by its folder, or by either of its files. `images (1).txt` goes with `cameras (1).txt`."""
    if path.is_dir():
        return [path / "cameras.txt", path / "images.txt"]
    named = _COLMAP_NAME.fullmatch(path.name)
    if not named:
        return []
    before, own, after = named.groups()
    return [path if own.lower() == kind else path.with_name(before + kind + after) for kind in ("cameras", "images")]


def read_camera(path: Path, format: str = "auto", say: Say = lambda _: None, fps: float = 0) -> CameraPath:
    """The poses of a file, in its own world and on its own clock. `fps` is the rate of a file that counts frames."""
    try:
        camera, notes, found = _read(path, format, lambda message: say(f"{path.name}: {message}"))
        if fps and camera.clock == "frames":
            camera = replace(replace(notes, times=()).applied(camera), times=camera.stamps / fps, clock="seconds")
        else:
            camera = notes.applied(camera)
    except InputError as error:
        raise InputError(f"Cannot read {path.name} as a camera: {error}") from error
    if format == "auto" and found in _ASSUMED and notes.format is None:
        say(f"Read {path.name} {_ASSUMED[found]}.")
    return camera


def _read(path: Path, format: str, say: Say) -> tuple[CameraPath, Notes, str]:
    """What the format itself holds, our notes, and the format's name."""
    model = _colmap_files(path)
    missing = [file.name for file in model if not file.is_file()]
    if format in ("auto", "colmap") and model and not missing:
        cameras, images = map(_text, model)
        return read_colmap(cameras, images, say), notes_in(images), "colmap"
    text = "" if path.is_dir() else _text(path)
    if format == "colmap" or path.is_dir() or (format == "auto" and _is_colmap(text)):
        lacking = f"{' and '.join(missing)} must lie beside it" if missing else "they must keep those names"
        raise InputError(f"a COLMAP model is two files, cameras.txt and images.txt, and {lacking}. Upload both.")

    beside = _text(notes_file(path)) if notes_file(path).is_file() else ""
    notes = notes_in(f"{text}\n{beside}")  # The file's own come first.
    if format == "nerf" or (format == "auto" and (path.suffix.lower() == ".json" or text.lstrip().startswith("{"))):
        return read_nerf(text), notes, "nerf"
    table = read_table(text, say)
    if format == "auto":
        format = notes.format if notes.format in _READERS else _detect(path, table)
    return _READERS[format](table), notes, format


def _is_colmap(text: str) -> bool:
    """Whether a line is a camera's, which names its model, or a picture's, which ends in its name."""
    camera = r"\d+ [A-Z_]{6,} \d+ \d+ "
    picture = r"\d+ (?:[-\d.e+]+ ){7}\d+ .*\.[A-Za-z]{3,4}\s*$"
    return bool(re.search(rf"^(?:{camera}|{picture})", text[: 2**16], re.MULTILINE))


def _text(path: Path) -> str:
    """Only the numbers matter, so a comment may be in any code page."""
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise InputError(f"{path.name} is over {LARGEST_BYTES // 2**20} MB. Export the poses without points.")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path.name}: {error.strerror}.") from error
    return data.decode(json.detect_encoding(data), "replace")


def _detect(path: Path, table: Table) -> str:
    if table.width == 19:
        return "realestate10k"
    if table.width in (10, 11):
        return "humanvid-rendered" if table.width == 11 and not table.rows[:, 10].any() else "humanvid"
    if table.width not in (7, 8):
        raise InputError(
            f"it is ambiguous. Its rows have {table.width} numbers, and nothing says what they are or in which order. "
            "We read TUM (8 numbers), .chan (7 or 8), HumanVid (10 or 11) and RealEstate10K (19). "
            "From Nuke, export a .chan file."
        )
    named_chan = path.suffix.lower() == ".chan"
    quaternions = table.width == 8 and are_unit(table.rows[:, 4:])
    if table.names_angles or (named_chan and not quaternions):
        return "chan"
    if quaternions and not named_chan:
        return "tum"
    clue = "is named .chan but holds quaternions" if quaternions else "holds no quaternions but is not named .chan"
    raise InputError(f"it is ambiguous. It has {table.width} columns, and {clue}. Choose its format: tum or chan.")
