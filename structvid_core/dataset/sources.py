"""The videos to work on: a folder, HumanVid's released layout, or a list of URLs."""

import hashlib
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

SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts", ".mxf", ".wmv")
COMPANIONS = {"cast": (".cast",), "camera": (".txt", ".tum", ".chan"), "depth": (".npy",), "normals": (".npy",)}
RENDERED = "mp4"  # HumanVid keeps real footage under videos/ and rendered footage under mp4/
_NOT_FOOTAGE = ("dwpose", "depth", "normals")  # videos in these show skeletons or maps
_BLOCK = 2**20
_TIMEOUT = 60  # seconds of silence from a server


@dataclass(frozen=True)
class Video:
    name: str  # as it is listed: the path inside the footage folder, or the URL without its query
    place: Path | str  # the file, or the URL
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
            with self.place.open("rb") as file:
                return self.label(b"%d " % self.place.stat().st_size + file.read(_BLOCK))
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


def list_videos(source: Path, out: Path, say: Callable[[str], None]) -> list[Video]:
    """In an order that every process agrees on. Datasets inside the footage folder, `out` too, are not footage."""
    source = source.resolve()
    if not source.exists():
        raise InputError(f"{source} does not exist. Give a folder of videos, or a text file of URLs.")
    if source.is_dir():
        videos = [_local(path, source) for path in _walk(source, out.resolve(), say, set())]
    else:
        videos = [_local(source, source.parent)] if source.suffix.lower() in SUFFIXES else _listed(source)
    if not videos:
        raise InputError(f"{source} holds no videos. We look for URLs in a file, or {', '.join(SUFFIXES)} in a folder.")
    return videos


def _walk(folder: Path, out: Path, say: Callable[[str], None], seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        if not path.is_dir():
            yield from [path] * (path.suffix.lower() in SUFFIXES)
        elif path.name in _NOT_FOOTAGE:
            if any(file.suffix.lower() in SUFFIXES for file in path.rglob("*")):
                say(f"The videos in {path} are taken to be annotations, and are left out.")
        elif path.resolve() not in seen and path.resolve() != out and not (path / "dataset.json").exists():
            yield from _walk(path, out, say, seen)


def _local(path: Path, root: Path) -> Video:
    """Companions are in folders beside `videos/` or `mp4/` where there is one, and else beside the video."""
    shelf = next((parent for parent in path.parents if parent.name in ("videos", RENDERED)), None)
    homes = [(path.parent, Path(path.name)), *([(shelf.parent, path.relative_to(shelf))] if shelf else [])]
    companions = {
        kind: file
        for home, inside in homes
        for kind, suffixes in COMPANIONS.items()
        for suffix in suffixes
        if (file := home / kind / inside.with_suffix(suffix)).is_file()
    }
    return Video(path.relative_to(root).as_posix(), path, companions, shelf is not None and shelf.name == RENDERED)


def _listed(path: Path) -> list[Video]:
    """Companions are anywhere in folders beside the list, named as the video is or by the number it starts with."""
    check_list = "Give a folder of videos, or a UTF-8 text file with one http or https URL on each line."
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = [line.strip() for line in file]
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text. {check_list}") from error
    files = {
        kind: {file.stem: file for file in sorted((path.parent / kind).rglob("*")) if file.suffix in suffixes}
        for kind, suffixes in COMPANIONS.items()
    }
    videos = {}
    for number, line in enumerate(lines, 1):
        if not line or line.startswith("#"):
            continue
        if not re.fullmatch(r"https?://[\w.:-]+/[!-~]*", line, re.ASCII):
            raise InputError(f"Line {number} of {path.name} is not a URL: {line[:80]!r}. {check_list}")
        parts = urlsplit(line)
        stem = PurePosixPath(unquote(parts.path)).stem
        names = [re.sub(r"^(\d+)-.*", r"\1", stem), stem]
        companions = {kind: found[name] for kind, found in files.items() for name in names if name in found}
        videos[line] = Video(f"{parts.scheme}://{parts.netloc}{parts.path}", line, companions)
    return list(videos.values())


def _download(url: str) -> Iterator[bytes]:
    try:
        with urlopen(Request(url, headers={"User-Agent": "structvid"}), timeout=_TIMEOUT) as reply:
            promised, received = reply.length or 0, 0
            while block := reply.read(_BLOCK):
                received += len(block)
                check_bytes("The download", max(promised, received))
                yield block
    except (OSError, HTTPException) as error:
        raise InputError(f"The download failed: {error}.") from error
    if received < promised:
        raise InputError(f"The download stopped after {received} of {promised} bytes.")
