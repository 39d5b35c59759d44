"""Finished segments on disk, so that a crash or a retake costs one segment and a long result needs no memory."""

import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..saving import atomic, check_output
from ..size import Size

LIMIT = 20 * 10**9  # bytes
_LEVELS = 2**16 - 1
_SAMPLE = np.dtype("<u2")
_OURS = re.compile(r"[0-9a-f]{64}\.segment")
_DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, BadZipFile, zlib.error)


def stored_bytes(frames: int, size: Size) -> int:
    return frames * size.width * size.height * 3 * _SAMPLE.itemsize


@dataclass(frozen=True)
class StoredFrame:
    """A segment's file is a ZIP of 16-bit RGB frames, each of which has a checksum."""

    path: Path
    index: int


def read_frames(frames: Iterable[StoredFrame], size: Size) -> Iterator[Tensor]:
    """float32 `[H,W,3]` in 0..1. A damaged segment is removed, so that the next run renders it."""
    for path, run in groupby(frames, lambda frame: frame.path):
        try:
            with ZipFile(path) as archive:
                for frame in run:
                    levels = np.frombuffer(archive.read(str(frame.index)), _SAMPLE).reshape(size.height, size.width, 3)
                    yield torch.from_numpy(levels.astype(np.float32)).div_(_LEVELS)
        except _DAMAGE as error:
            with suppress(OSError):
                path.unlink()
            raise InputError(
                f"A finished segment in {path.parent} is missing or damaged. Press Run, and it is rendered again."
            ) from error


class SegmentStore:
    """A folder of segments, as one job uses it. That job's segments are never removed, even to keep the limit."""

    def __init__(self, folder: Path, limit: int = LIMIT) -> None:
        self.folder = folder
        self.limit = limit
        self._in_use: set[Path] = set()

    def find(self, key: str, count: int, size: Size) -> list[StoredFrame] | None:
        """The segment's frames, if all of them are there and sound."""
        frames = self._frames(key, count)
        try:
            for _ in read_frames(frames, size):
                pass
        except InputError:
            return None
        with suppress(OSError):
            frames[0].path.touch()  # Its date says when it was last used.
        return frames

    def add(self, key: str, pictures: Tensor) -> list[StoredFrame]:
        """Keeps float `[T,H,W,3]` pictures in 0..1."""
        frames = self._frames(key, len(pictures))
        with atomic(frames[0].path) as partial, ZipFile(partial, "w") as archive:
            for frame, picture in zip(frames, pictures, strict=True):
                levels = picture.float().clamp(0, 1).mul_(_LEVELS).round_().cpu().numpy()
                archive.writestr(str(frame.index), levels.astype(_SAMPLE).tobytes())
        return frames

    def make_room(self, needed: int) -> None:
        """Removes the segments that were used longest ago, and refuses a disk that cannot take `needed` bytes."""
        segments = {path: path.stat() for path in self.folder.glob("*.segment") if _is_ours(path)}
        total = needed + sum(status.st_size for status in segments.values())
        for path in sorted(segments.keys() - self._in_use, key=lambda path: segments[path].st_mtime_ns):
            if total > self.limit:
                with suppress(OSError):  # Windows removes no file that is open.
                    path.unlink()
                    total -= segments[path].st_size
        check_output(self.folder, folder=True, size=needed)

    def _frames(self, key: str, count: int) -> list[StoredFrame]:
        path = self.folder / f"{key}.segment"
        self._in_use.add(path)
        return [StoredFrame(path, index) for index in range(count)]


def _is_ours(path: Path) -> bool:
    return bool(_OURS.fullmatch(path.name)) and path.is_file() and not path.is_symlink()
