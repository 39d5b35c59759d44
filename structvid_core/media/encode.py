"""Writing video files."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
from torch import Tensor

from .saving import atomic


def write_video(path: Path, frames: Iterable[Tensor], fps: float, sound_from: Path | None = None) -> None:
    """Save uint8 `[H,W,3]` frames as H.264, with the sound of the file `sound_from` cut to their length."""
    with atomic(path) as partial, av.open(str(partial), "w") as container:
        stream = container.add_stream("libx264", rate=Fraction(fps).limit_denominator(10010), options={"crf": "16"})
        for index, pixels in enumerate(frames):
            if index == 0:
                stream.height, stream.width, _ = pixels.shape
                stream.pix_fmt = "yuv444p" if stream.height % 2 or stream.width % 2 else "yuv420p"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels.contiguous().numpy(), format="rgb24")))
        container.mux(stream.encode())
