"""Writing video files that play everywhere: H.264 in 8-bit 4:2:0, tagged BT.709, with AAC sound."""

from collections.abc import Generator, Iterable
from contextlib import closing
from fractions import Fraction
from itertools import count, pairwise
from pathlib import Path

import av
import numpy as np
from torch import Tensor

from ..errors import InputError
from ..saving import atomic
from .colour import BT709
from .sound import Sound, audio_frame

FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
LIMITED_RANGE = 1
AAC = {"b": "192k", "aac_coder": "fast"}  # In FFmpeg 9.1, the other two coders can hang on a sudden sound in silence.


def video_format(path: Path) -> str:
    """The container that a name asks for. Call it before long work, to refuse a name that cannot be written."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot save a video as {path.name}. End its name with {', '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()]


def write_video(path: Path, frames: Iterable[Tensor], fps: float, sound: Sound | None = None) -> None:
    """Save uint8 `[H,W,3]` frames, with `sound` cut or padded to their length.

    Players need even sizes, so an odd one gains a copy of its last row or column.
    """
    kind = video_format(path)
    rate = Fraction(fps).limit_denominator(10010)
    with (
        atomic(path) as partial,
        av.open(str(partial.absolute()), "w", kind, container_options={"movflags": "+faststart"}) as container,
    ):
        # With its CPU-specific rate control, x264 gives the same frames other bytes from run to run.
        video = container.add_stream("libx264", rate=rate, options={"crf": "16", "x264-params": "cpu-independent=1"})
        audio = container.add_stream("aac", sound.rate, AAC, layout=sound.layout) if sound else None
        with closing(_sound_of_each_frame(sound, rate)) as pieces:
            written = 0
            for pixels in frames:
                frame = _yuv(pixels)
                if not written:
                    _describe(video.codec_context, frame)
                container.mux(video.encode(frame))
                if audio:
                    container.mux(audio.encode(next(pieces)))
                written += 1
        if not written:
            raise InputError(f"There are no frames to save as {path.name}.")
        container.mux(video.encode())
        if audio:
            container.mux(audio.encode())


def _yuv(pixels: Tensor) -> av.VideoFrame:
    height, width, _ = pixels.shape
    even = np.pad(pixels.cpu().numpy(), ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(even), format="rgb24")
    return frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")


def _describe(encoder: av.VideoCodecContext, frame: av.VideoFrame) -> None:
    encoder.width = frame.width
    encoder.height = frame.height
    encoder.pix_fmt = "yuv420p"
    encoder.colorspace = encoder.color_primaries = encoder.color_trc = BT709
    encoder.color_range = LIMITED_RANGE


def _sound_of_each_frame(sound: Sound | None, fps: Fraction) -> Generator[av.AudioFrame, None, None]:
    if sound is None:
        return
    edges = (round(frame / fps * sound.rate) for frame in count())
    first = 0
    with closing(sound.pieces(end - start for start, end in pairwise(edges))) as pieces:
        for samples in pieces:
            yield audio_frame(samples, "fltp", sound.layout, sound.rate, first)
            first += samples.shape[1]
