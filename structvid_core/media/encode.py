"""Writing video files that play everywhere: H.264 in 8-bit 4:2:0, tagged BT.709, with AAC sound."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from torch import Tensor

from ..errors import InputError
from ..saving import atomic
from .sound import Soundtrack, open_sound

FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
BT709 = 1  # ITU-T H.273's number for its matrix, primaries and curve
LIMITED_RANGE = 1


def video_format(path: Path) -> str:
    """The container that a name asks for. Call it before long work, to refuse a name that cannot be written."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot save a video as {path.name}. End its name with {', '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()]


def write_video(path: Path, frames: Iterable[Tensor], fps: float, sound_from: Path | None = None) -> None:
    """Save uint8 `[H,W,3]` frames, with the sound of the footage `sound_from` cut or padded to their length.

    Players need even sizes, so an odd one gains a copy of its last row or column.
    """
    kind, rate = video_format(path), Fraction(fps).limit_denominator(10010)
    with (
        open_sound(sound_from) as sound,
        atomic(path) as partial,
        av.open(str(partial.absolute()), "w", kind, container_options={"movflags": "+faststart"}) as container,
    ):
        # With its CPU-specific rate control, x264 gives the same frames other bytes from run to run.
        video = container.add_stream("libx264", rate=rate, options={"crf": "16", "x264-params": "cpu-independent=1"})
        audio = container.add_stream("aac", sound.rate, layout=sound.layout, bit_rate=192_000) if sound else None
        count = 0
        for count, pixels in enumerate(frames, 1):
            frame = _yuv(pixels)
            if count == 1:
                _describe(video, frame)
            container.mux(video.encode(frame))
            if sound and audio:
                _add_sound(container, audio, sound, (count - 1) / rate, count / rate)
        if not count:
            raise InputError(f"There are no frames to save as {path.name}.")
        container.mux(video.encode())
        if audio:
            container.mux(audio.encode())


def _yuv(pixels: Tensor) -> av.VideoFrame:
    height, width, _ = pixels.shape
    even = np.pad(pixels.cpu().numpy(), ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(even), format="rgb24")
    return frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")


def _describe(stream: av.VideoStream, frame: av.VideoFrame) -> None:
    stream.width, stream.height, stream.pix_fmt = frame.width, frame.height, "yuv420p"
    stream.colorspace = stream.color_primaries = stream.color_trc = BT709
    stream.color_range = LIMITED_RANGE


def _add_sound(
    container: OutputContainer, stream: av.AudioStream, sound: Soundtrack, start: Fraction, end: Fraction
) -> None:
    first = round(start * sound.rate)
    frame = av.AudioFrame.from_ndarray(sound.take(round(end * sound.rate) - first), "fltp", sound.layout)
    frame.sample_rate, frame.time_base, frame.pts = sound.rate, Fraction(1, sound.rate), first
    container.mux(stream.encode(frame))
