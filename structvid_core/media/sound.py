"""Reading a video's sound, in step with its picture."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from .clip import first_frame
from .image import is_picture
from .index import index_video
from .source import Source, decoded, open_container

RATES = (48000, 44100)  # what every player takes; any other becomes the first
DRIFT = 0.02  # seconds by which sound may stray from its timestamps before it is cut or padded


class Soundtrack:
    """Mono or stereo samples from a given moment on, with silence wherever the file has none."""

    def __init__(self, container: InputContainer, stream: av.AudioStream, start: float) -> None:
        self.rate = stream.rate if stream.rate in RATES else RATES[0]
        self.layout, self.channels = ("mono", 1) if stream.channels == 1 else ("stereo", 2)
        self._blocks = self._placed(decoded(container, stream), start)
        self._held = self._silence(0)

    def take(self, count: int) -> np.ndarray:
        """The next float32 `[channels, count]` samples."""
        parts, missing = [self._held], count - self._held.shape[1]
        while missing > 0:
            parts.append(next(self._blocks))
            missing -= parts[-1].shape[1]
        taken, self._held = np.split(np.concatenate(parts, 1), [count], 1)
        return np.ascontiguousarray(taken)

    def _silence(self, count: int) -> np.ndarray:
        return np.zeros((self.channels, count), np.float32)

    def _placed(self, frames: Iterator[av.AudioFrame], start: float) -> Iterator[np.ndarray]:
        given = 0
        for frame in self._converted(frames):
            late = 0 if frame.time is None else round((frame.time - start) * self.rate) - given
            if given and abs(late) < DRIFT * self.rate:
                late = 0
            for done in range(0, late, self.rate):
                yield self._silence(min(self.rate, late - done))
            block = frame.to_ndarray()[:, max(-late, 0) :]
            given += max(late, 0) + block.shape[1]
            yield block
        while True:
            yield self._silence(self.rate)

    def _converted(self, frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
        # Joined recordings change rate or channels midway, and a resampler serves only one kind.
        for _, alike in groupby(frames, lambda frame: (frame.format.name, frame.layout.name, frame.rate)):
            resampler = av.AudioResampler("fltp", self.layout, self.rate)
            for frame in chain(alike, [None]):
                yield from resampler.resample(frame)


@contextmanager
def open_sound(source: Source | None, start: float = 0.0) -> Iterator[Soundtrack | None]:
    """The sound from the first frame of `clip.between(start)` on, or None where the footage has none."""
    if source is None or (isinstance(source, Path) and source.is_dir()) or is_picture(source):
        yield None
        return
    with open_container(source) as container:
        # A phone's spatial sound has no decoder, and comes with a plain track beside it.
        stream = next((stream for stream in container.streams.audio if stream.codec_context is not None), None)
        if stream is not None and container.streams.video:
            index = index_video(source)
            start = index.start + first_frame(start, index.fps) / index.fps
        yield None if stream is None else Soundtrack(container, stream, start)
