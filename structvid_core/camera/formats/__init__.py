"""Camera files. Each format has a module that turns text into a path and back; this one tells them apart."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...errors import InputError
from ...saving import atomic
from ...size import Size
from ..path import CameraPath
from .chan import read_chan, write_chan
from .colmap import read_colmap, write_colmap
from .nerf import read_nerf, write_nerf
from .realestate import read_realestate, write_realestate
from .table import are_unit, nominal_size, table
from .tum import read_humanvid, read_tum, write_humanvid, write_tum

# Each format's suffix. COLMAP's model is a folder.
FORMATS = {
    "tum": ".tum",
    "humanvid": ".txt",
    "humanvid-rendered": ".txt",
    "realestate10k": ".txt",
    "colmap": "",
    "nerf": ".json",
    "chan": ".chan",
    "chan-xyz": ".chan",
}
SUFFIXES = (".tum", ".txt", ".json", ".chan", ".csv")
LARGEST_BYTES = 256 * 2**20

_READERS: dict[str, Callable[[str], CameraPath]] = {
    "tum": read_tum,
    "humanvid": read_humanvid,
    "humanvid-rendered": partial(read_humanvid, rendered=True),
    "realestate10k": read_realestate,
    "nerf": read_nerf,
    "chan": read_chan,
    "chan-xyz": partial(read_chan, order="xyz"),
}
_WRITERS: dict[str, Callable[[CameraPath], str]] = {
    "tum": write_tum,
    "humanvid": write_humanvid,
    "humanvid-rendered": partial(write_humanvid, rendered=True),
    "realestate10k": write_realestate,
    "chan": write_chan,
    "chan-xyz": partial(write_chan, order="xyz"),
}
_ASSUMED = {
    "humanvid": "as HumanVid's real footage. For its rendered footage, choose the format humanvid-rendered",
    "chan": "with Nuke's rotation order, ZXY. For Blender's XYZ, choose the format chan-xyz",
    "colmap": "as COLMAP, without lens distortion. Its scale is arbitrary",
}
_COLMAP_FILES = ("cameras.txt", "images.txt")
_BY_SUFFIX = {".tum": "tum", ".txt": "realestate10k", ".json": "nerf", ".chan": "chan", "": "colmap"}


def camera_sources(path: Path, format: str = "auto") -> list[Path]:
    """The files that `read_camera` opens. A COLMAP model is named by its folder or by either of its files."""
    if path.is_dir():
        return [path / name for name in _COLMAP_FILES]
    pair = [path.with_name(name) for name in _COLMAP_FILES]
    return pair if format == "colmap" or (format == "auto" and path in pair and all(map(Path.exists, pair))) else [path]


def read_camera(path: Path, format: str = "auto", say: Callable[[str], None] = lambda _: None) -> CameraPath:
    """The poses of a file, one for one, in its own world and on its own clock."""
    try:
        texts = [_text(source) for source in camera_sources(path, format)]
        found = "colmap" if len(texts) == 2 else _detect(path, texts[0]) if format == "auto" else format
        camera = read_colmap(*texts) if found == "colmap" else _READERS[found](texts[0])
    except InputError as error:
        raise InputError(f"Cannot read {path.name} as a camera: {error}") from error
    if format == "auto" and found in _ASSUMED:
        say(f"Read {path.name} {_ASSUMED[found]}.")
    return camera


def format_of(path: Path) -> str:
    """The format that a name asks for."""
    if path.suffix.lower() not in _BY_SUFFIX:
        raise InputError(f"No camera format ends in {path.suffix}. Use .tum, .chan, .json or .txt, or name the format.")
    return _BY_SUFFIX[path.suffix.lower()]


def write_camera(path: Path, camera: CameraPath, format: str = "auto", size: Size | None = None) -> None:
    """`size` is the picture's, for formats that count pixels. Only "tum" holds everything that a path knows."""
    format, size = format_of(path) if format == "auto" else format, size or nominal_size(camera)
    with atomic(path) as target:
        if format == "colmap":
            target.mkdir()
            for name, text in write_colmap(camera, size).items():
                (target / name).write_text(text, encoding="utf-8")
        else:
            target.write_text(write_nerf(camera, size) if format == "nerf" else _WRITERS[format](camera), "utf-8")


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise InputError(f"{path.name} is over {LARGEST_BYTES // 2**20} MB. Export the poses without points.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text. Export it as text, or save it again as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path.name}: {error.strerror}.") from error


def _detect(path: Path, text: str) -> str:
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        return "nerf"
    rows, named_chan = table(text), path.suffix.lower() == ".chan"
    columns = rows.shape[1]
    if columns in (10, 11, 19):
        return "realestate10k" if columns == 19 else "humanvid"
    unit = columns == 8 and are_unit(rows[:, 4:])
    if columns in (7, 8) and named_chan != unit:
        return "chan" if named_chan else "tum"
    if columns in (7, 8):
        clue = "is named .chan but holds quaternions" if unit else "holds no quaternions but is not named .chan"
        raise InputError(f"it is ambiguous. It has {columns} columns, and {clue}. Choose its format: tum or chan.")
    raise InputError(
        f"it is ambiguous. Its rows have {columns} numbers, and nothing says what they are or in which order. We read "
        "TUM (8 numbers), .chan (7 or 8), HumanVid (10 or 11) and RealEstate10K (19). From Nuke, export a .chan file."
    )
