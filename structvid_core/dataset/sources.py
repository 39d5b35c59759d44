"""The clips to work on: a folder of videos or of frame folders, HumanVid's released layout, or a list of URLs."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

from ..errors import InputError
from ..media.limits import check_bytes
from ..media.stills import frames_in
from ..media.video import VIDEO_SUFFIXES, is_video

COMPANIONS = {"cast": (".cast",), "camera": (".txt", ".tum", ".chan"), "depth": (".npy",), "normals": (".npy",)}
RENDERED = "mp4"  # HumanVid keeps real footage under videos/ and rendered footage under mp4/
_NOT_FOOTAGE = ("dwpose", "depth", "normals")  # videos in these show skeletons or maps
_BLOCK = 2**20
_LARGEST_LIST = 256 * 2**20  # bytes
_WHAT_TO_GIVE = "Give a folder of videos, or a text file with one http or https URL on each line."
_TIMEOUT = 60  # seconds of silence from a server


@dataclass(frozen=True)
class Video:
    name: str  # as it is listed: the path inside the footage folder, or the URL without its query
    place: Path | str  # the file, the folder of frames, or the URL
    companions: Mapping[str, Path]  # the files that come with it, by kind
    rendered: bool = False

    def label(self, content: bytes = b"") -> str:
        """A file name that is safe anywhere and tells this video from all others."""
        readable = re.sub(r"[^a-z0-9]+", "-", str(PurePosixPath(self.name).with_suffix("")).lower())[-40:].strip("-")
        origin = self.place if isinstance(self.place, str) else self.name
        return f"{readable or 'video'}-{hashlib.sha256(ascii(origin).encode() + content).hexdigest()[:10]}"

    def key(self) -> str:
        """The label of what the file holds now, so that other footage under an old name is not taken as done."""
        if isinstance(self.place, str):
            return self.label()
        try:
            files = frames_in(self.place) if self.place.is_dir() else [self.place]
            with files[0].open("rb") as file:
                return self.label(b"%d " % sum(each.stat().st_size for each in files) + file.read(_BLOCK))
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror}.") from error

    @contextmanager
    def file(self, scratch: Path) -> Iterator[Path]:
        """The video on disk. A download lasts only as long as the block."""
        if isinstance(self.place, Path):
            yield self.place
            return
        with TemporaryDirectory(prefix=".partial-", dir=scratch) as folder:
            path = Path(folder) / self.label()
            with path.open("wb") as file:
                file.writelines(_download(self.place))
            yield path


def list_videos(source: Path, out: Path, say: Callable[[str], None], frame_folders: bool = False) -> list[Video]:
    """In an order that every process agrees on. Datasets inside the footage folder, `out` too, are not footage.

    With `frame_folders`, each folder that holds pictures is a clip as well.
    """
    source = source.resolve()
    if not source.exists():
        raise InputError(f"{source} does not exist. Give a folder of videos, or a text file of URLs.")
    if source.is_dir():
        videos = []
        for path in _walk(source, out.resolve(), say, set()):
            if not path.is_dir() or (frame_folders and frames_in(path)):
                videos.append(_local(path, source.parent if path == source else source))
    elif is_video(source):
        videos = [_local(source, source.parent)]
    else:
        videos = _listed(source, say)
    if not videos:
        raise InputError(
            f"{source} holds no videos. We look for URLs in a file, or {', '.join(VIDEO_SUFFIXES)} in a folder. "
            "For folders of frames, give their rate with --frames-fps."
        )
    return videos


def _walk(folder: Path, out: Path, say: Callable[[str], None], seen: set[Path]) -> Iterator[Path]:
    """The folders that may hold footage, and the videos in them."""
    seen.add(folder.resolve())
    yield folder
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        if not path.is_dir():
            if is_video(path):
                yield path
        elif path.name in _NOT_FOOTAGE:
            if any(map(is_video, path.rglob("*"))):
                say(f"The videos in {path} are taken to be annotations, and are left out.")
        elif path.resolve() not in seen and path.resolve() != out and not (path / "dataset.json").exists():
            yield from _walk(path, out, say, seen)


def _local(path: Path, root: Path) -> Video:
    """Companions are in folders in `root`, beside the video, or beside `videos/` or `mp4/`. The last found wins."""
    shelf = next((parent for parent in path.parents if parent.name in ("videos", RENDERED)), None)
    homes = [(root, path.relative_to(root)), (path.parent, Path(path.name))]
    if shelf:
        homes.append((shelf.parent, path.relative_to(shelf)))
    companions = {
        kind: file
        for home, inside in homes
        for kind, suffixes in COMPANIONS.items()
        for suffix in suffixes
        if (file := home / kind / inside.with_suffix(suffix)).is_file()
    }
    return Video(path.relative_to(root).as_posix(), path, companions, shelf is not None and shelf.name == RENDERED)


def _listed(path: Path, say: Callable[[str], None]) -> list[Video]:
    """Companions are anywhere in folders beside the list, named as the video is or by the number it starts with."""
    with path.open("rb") as file:
        data = file.read(_LARGEST_LIST + 1)
    if len(data) > _LARGEST_LIST:
        raise InputError(f"{path.name} is too large for a list. {_WHAT_TO_GIVE}")
    # A spreadsheet quotes its cells, and ends a row with the separators of empty ones.
    cells = [line.strip(' \t",;') for line in data.decode(json.detect_encoding(data), "replace").splitlines()]
    lines = {number: line for number, line in enumerate(cells, 1) if line and not line.startswith("#")}
    strays = [number for number, line in lines.items() if not re.fullmatch(r"https?://[\w.:-]+/[!-~]*", line, re.ASCII)]
    if strays and 2 * len(strays) > len(lines):
        raise InputError(f"Line {strays[0]} of {path.name} is not a URL: {lines[strays[0]][:80]!r}. {_WHAT_TO_GIVE}")
    for number in strays:
        say(f"Line {number} of {path.name} is not a URL, and is left out: {lines.pop(number)[:80]!r}.")
    files = {
        kind: {file.stem: file for file in sorted((path.parent / kind).rglob("*")) if file.suffix in suffixes}
        for kind, suffixes in COMPANIONS.items()
    }
    videos = {}
    for line in lines.values():
        parts = urlsplit(line)
        stem = PurePosixPath(unquote(parts.path)).stem
        names = [re.sub(r"^(\d+)-.*", r"\1", stem), stem]
        companions = {kind: found[name] for kind, found in files.items() for name in names if name in found}
        videos[line] = Video(f"{parts.scheme}://{parts.netloc}{parts.path}", line, companions)
    return list(videos.values())


def _download(url: str) -> Iterator[bytes]:
    try:
        with urlopen(Request(url, headers={"User-Agent": "structvid"}), timeout=_TIMEOUT) as reply:
            promised = reply.length or 0
            received = 0
            while block := reply.read(_BLOCK):
                received += len(block)
                check_bytes("The download", max(promised, received))
                yield block
    except (OSError, HTTPException) as error:
        raise InputError(f"The download failed: {error}.") from error
    if received < promised:
        raise InputError(f"The download stopped after {received} of {promised} bytes.")
