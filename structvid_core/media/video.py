"""Opening any footage as a `Clip`, and reading a video's frames without holding them."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import av
import psutil
from torch import Tensor

from ..errors import InputError
from .clip import STILL_FPS, Clip
from .decode import frames_from
from .develop import Developer, Display
from .image import is_picture
from .index import Entry, Index, index_video, picture_stream
from .limits import check_pixels
from .sound import sound_of
from .source import Source, decoded, name_of, open_container
from .stills import open_folder, open_picture

# For telling videos from other files by name. `open_clip` itself goes by a file's content.
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv", ".mxf", ".dv"),
    *(".mts", ".m2ts", ".m2t", ".ts", ".mpg", ".mpeg", ".vob"),
)
_HELD_FRAMES = 64  # at most, while a video is read backwards
_WORTH_SEEKING = 16  # frames: fewer are decoded sooner than the file is opened again


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def open_clip(path: Source, fps: float = STILL_FPS) -> Clip:
    """A video, an animated picture, a photo (one frame), or a folder of frames that plays at `fps`."""
    if isinstance(path, Path) and path.is_dir():
        return open_folder(path, fps)
    if is_picture(path):
        return open_picture(path)
    index = index_video(path)
    display = _display_of(path)
    video = _Video(path, index, display)
    return Clip(display.size, index.fps, len(index.shown), video.read, sound_of(path, index.shifts))


def _display_of(source: Source) -> Display:
    name = name_of(source)
    with open_container(source) as container:
        stream = picture_stream(container, name)
        first = next(decoded(container.demux(stream), stream.codec_context), None)
        if first is None:
            raise InputError(f"{name} is damaged: none of its frames can be decoded. Export it again.")
        # ComfyUI puts its prompt in what it saves, and is the only one to hand us a video in memory.
        display = Display.of(first, stream, from_comfyui="prompt" in container.metadata or isinstance(source, bytes))
    check_pixels(name, display.size)
    return display


@dataclass(frozen=True)
class _Video:
    source: Source
    index: Index
    display: Display

    def read(self, rows: Sequence[int]) -> Iterator[Tensor]:
        """Frames asked for in falling order are decoded forwards, a block at a time."""
        numbers = [self.index.shown[row] for row in rows]
        width, height = self.display.size
        room = psutil.virtual_memory().available // 8 // (width * height * 3)
        for run in _runs(numbers, longest_falling=max(1, min(room, _HELD_FRAMES))):
            if run[0] <= run[-1]:
                yield from self._pictures(run)
            else:
                yield from reversed(list(self._pictures(run[::-1])))

    def _pictures(self, rising: list[int]) -> Iterator[Tensor]:
        develop = None
        for entry, numbers in self._sweeps(rising):
            with closing(self._frames(entry, numbers)) as frames:
                for frame in frames:
                    develop = develop or Developer(self.display, frame)
                    yield develop(frame)

    def _sweeps(self, rising: list[int]) -> list[tuple[Entry | None, list[int]]]:
        """The frames in stretches, each with where to start. A new one begins wherever seeking skips some decoding."""
        sweeps: list[tuple[Entry | None, list[int]]] = []
        reached = None
        for number in rising:
            # Deinterlacing looks at the frame before.
            entry = self.index.entry_for(number - 1 if self.display.interlaced else number)
            if reached is None or (entry and entry.packet > reached + _WORTH_SEEKING):
                sweeps.append((entry, []))
            sweeps[-1][1].append(number)
            reached = number
        return sweeps

    def _frames(self, entry: Entry | None, rising: list[int]) -> Generator[av.VideoFrame, None, None]:
        """The next whole frame stands in for a damaged one, or else the last."""
        done = 0
        frame = None
        with closing(frames_from(self.source, self.index, entry)) as frames:
            for frame in frames:
                while rising[done] <= (frame.pts or 0):
                    yield frame
                    done += 1
                    if done == len(rising):
                        return
        if frame is None:
            raise InputError(f"{name_of(self.source)} is damaged near its end, or has changed. Export it again.")
        yield from [frame] * (len(rising) - done)


def _runs(numbers: list[int], longest_falling: int) -> list[list[int]]:
    """The numbers in stretches that only rise or only fall."""
    runs: list[list[int]] = []
    for number in numbers:
        run = runs[-1] if runs else []
        rises = bool(run) and run[0] <= run[-1] <= number
        falls = bool(run) and run[0] >= run[-1] >= number and len(run) < longest_falling
        if rises or falls:
            run.append(number)
        else:
            runs.append([number])
    return runs
