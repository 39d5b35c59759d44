"""`Sound`: a clip's sound, read when it is asked for."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, groupby

import av
import numpy as np
import torch
from torch import Tensor

from .filters import filtered, joined
from .source import Source, decoded, is_jump, open_container

RATES = (48000, 44100)  # what every player takes; any other becomes the first
DRIFT = 0.02  # seconds by which sound may stray from its timestamps before it is cut or padded


@dataclass(frozen=True)
class Sound:
    """Mono or stereo samples from `start` on, with silence wherever the recording has none."""

    rate: int
    channels: int
    read: Callable[[], Generator[av.AudioFrame, None, None]]  # the whole recording, as it is stored
    start: float = 0.0  # seconds on the recording's clock

    @classmethod
    def of(cls, rate: int, channels: int, read: Callable[[], Generator[av.AudioFrame, None, None]]) -> "Sound":
        """Of a recording with any rate and channels."""
        return cls(rate if rate in RATES else RATES[0], 1 if channels == 1 else 2, read)

    @classmethod
    def from_samples(cls, samples: Tensor, rate: int) -> "Sound":
        """From float `[channels, T]` in -1..1."""

        def read() -> Generator[av.AudioFrame, None, None]:
            for first in range(0, samples.shape[1], rate):
                interleaved = samples[:, first : first + rate].T.reshape(1, -1).float().cpu().contiguous()
                yield audio_frame(interleaved.numpy(), "flt", f"{len(samples)}c", rate, first)

        return cls.of(rate, len(samples), read)

    @property
    def layout(self) -> str:
        return "mono" if self.channels == 1 else "stereo"

    def later(self, seconds: float) -> "Sound":
        """Without its first seconds."""
        return replace(self, start=self.start + seconds)

    def samples(self, seconds: float) -> Tensor:
        """float32 `[channels, T]`."""
        (samples,) = self.pieces([round(seconds * self.rate)])
        return torch.from_numpy(samples)

    def pieces(self, lengths: Iterable[int]) -> Generator[np.ndarray, None, None]:
        """float32 `[channels, length]`, one after another."""
        with closing(self.read()) as frames:
            blocks = self._placed(self._converted(frames))
            held = self._silence(0)
            for length in lengths:
                parts = [held]
                missing = length - held.shape[1]
                while missing > 0:
                    parts.append(next(blocks))
                    missing -= parts[-1].shape[1]
                piece, held = np.split(np.concatenate(parts, 1), [length], 1)
                yield np.ascontiguousarray(piece)

    def _silence(self, length: int) -> np.ndarray:
        return np.zeros((self.channels, length), np.float32)

    def _placed(self, frames: Iterator[av.AudioFrame]) -> Iterator[np.ndarray]:
        """Endless blocks of samples, with each frame at the time that it is stamped with."""
        given = 0
        for frame in frames:
            late = 0 if frame.time is None else round((frame.time - self.start) * self.rate) - given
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
        for (kind, layout, rate), alike in groupby(frames, lambda f: (f.format.name, f.layout.name, f.rate)):
            first = next(alike)
            graph = av.filter.Graph()
            options = f"sample_fmt={kind}:channel_layout={layout}:sample_rate={rate}:time_base={first.time_base}"
            joined(
                graph,
                graph.add("abuffer", options),
                "aresample=rematrix_maxval=1",  # Without it, surround channels add up to more than full scale.
                f"aformat=sample_fmts=fltp:channel_layouts={self.layout}:sample_rates={self.rate}",
                "abuffersink",
            )
            yield from filtered(graph, chain([first], alike))  # noqa: B031


def audio_frame(samples: np.ndarray, kind: str, layout: str, rate: int, first: int) -> av.AudioFrame:
    """A frame that starts at the sample `first`."""
    frame = av.AudioFrame.from_ndarray(samples, kind, layout)
    frame.sample_rate = rate
    frame.time_base = Fraction(1, rate)
    frame.pts = first
    return frame


def sound_of(source: Source, shifts: Sequence[float]) -> Sound | None:
    """A file's default track. `shifts` put each of its recordings on the picture's clock, as in `Index`."""
    with open_container(source) as container:
        # A phone's spatial sound has no decoder, and comes with a plain track beside it.
        tracks = [container.streams.best("audio"), *container.streams.audio]
        track = next((track for track in tracks if isinstance(track, av.AudioStream) and track.codec_context), None)
        if track is None:
            return None
        number = container.streams.audio.index(track)
        rate = track.codec_context.sample_rate
        channels = track.codec_context.layout.nb_channels

    def read() -> Generator[av.AudioFrame, None, None]:
        with open_container(source) as container:
            stream = container.streams.audio[number]
            recording, before = 0, None
            for frame in decoded(container.demux(stream), stream.codec_context):
                frame.time_base = stream.time_base
                if frame.pts is not None:
                    if is_jump(before, frame.time):
                        recording = min(recording + 1, len(shifts) - 1)
                    before = frame.time
                    frame.pts += round(shifts[recording] / frame.time_base)
                yield frame

    return Sound.of(rate, channels, read)
