"""Opening any footage as a `Clip`, and reading a video's frames without holding them."""

from bisect import bisect_right
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from torch import Tensor

from ..errors import InputError
from .clip import Clip
from .develop import Developer, Look
from .image import is_picture
from .index import Index, index_video, picture_stream
from .limits import check_pixels
from .source import Source, decoded, name_of, open_container
from .stills import open_folder, open_picture

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".mpg", ".mxf", ".wmv")


def open_clip(path: Source) -> Clip:
    """A video, an animated picture, a photo (one frame) or a folder of frames."""
    if isinstance(path, Path) and path.is_dir():
        return open_folder(path)
    if is_picture(path):
        return open_picture(path)
    index, name = index_video(path), name_of(path)
    with open_container(path) as container:
        stream = picture_stream(container, name)
        first = next(decoded(container, stream), None)
        if first is None:
            raise InputError(f"{name} is damaged: none of its frames can be decoded. Export it again.")
        look = Look.of(first, stream)
    check_pixels(name, look.size)
    return Clip(look.size, index.fps, len(index.stamps), lambda rows: _read(path, index, look, rows))


def _read(source: Source, index: Index, look: Look, rows: Sequence[int]) -> Iterator[Tensor]:
    develop = None
    for key, stamps in _runs(index, rows):
        with closing(_frames_at(source, index, key, stamps)) as frames:
            for frame in frames:
                develop = develop or Developer(look, frame)
                yield develop(frame)


def _runs(index: Index, rows: Sequence[int]) -> list[tuple[int | None, list[int]]]:
    """The wanted stamps in runs that one sweep can serve, each with the keyframe to start at, or None for the start."""
    runs: list[tuple[int | None, list[int]]] = []
    before = 0
    for stamp in (index.stamps[row] for row in rows):
        group = bisect_right(index.keys, stamp)
        if not runs or stamp < runs[-1][1][-1] or group > before + 1:
            runs.append((index.keys[group - 1] if group else None, []))
        runs[-1][1].append(stamp)
        before = group
    return runs


def _frames_at(source: Source, index: Index, key: int | None, stamps: list[int]) -> Generator:
    """The frame for each of the rising `stamps`. The next whole one stands in for a damaged one, or else the last."""
    with open_container(source) as container:
        stream = picture_stream(container, name_of(source))
        stream.thread_type = "AUTO"
        if key is not None:
            container.seek(key, stream=stream)
        done, frame = 0, None
        for number, frame in enumerate(decoded(container, stream)):
            while stamps[done] <= (number if index.counted else frame.pts or 0):
                yield frame
                done += 1
                if done == len(stamps):
                    return
        if frame is None:
            raise InputError(f"{name_of(source)} is damaged near its end, or has changed. Export it again.")
        yield from [frame] * (len(stamps) - done)
