"""From a decoded frame to the picture that a player shows: upright, with square pixels, in 8-bit RGB."""

from dataclasses import dataclass

import av
import numpy as np
import torch
from torch import Tensor

from ..size import Size
from .clip import flatten
from .hdr import HLG, PQ, standard_range


@dataclass(frozen=True)
class Look:
    """How a video's frames are to be shown."""

    stored: Size  # with square pixels, before turning
    transpose: bool
    flips: tuple[int, ...]  # the axes to reverse, after transposing
    alpha: bool
    curve: int

    @classmethod
    def of(cls, frame: av.VideoFrame, stream: av.VideoStream) -> "Look":
        aspect = stream.sample_aspect_ratio or 1
        matrix = frame.side_data.get("DISPLAYMATRIX")
        # A stored point (x, y) is shown at (ax + cy, bx + dy). The angle alone would take a mirror for a half turn.
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        transpose = abs(b) > abs(a)
        flips = tuple(axis for axis, sign in enumerate((b, c) if transpose else (d, a)) if sign < 0)
        alpha = any(component.is_alpha for component in frame.format.components)
        stored = Size(max(1, round(frame.width * aspect)), frame.height)
        return cls(stored, transpose, flips, alpha, stream.codec_context.color_trc)

    @property
    def size(self) -> Size:
        return Size(self.stored.height, self.stored.width) if self.transpose else self.stored


class Developer:
    """Converts the frames of one pass over a video. FFmpeg's scaler follows each frame's matrix and range."""

    def __init__(self, look: Look, first: av.VideoFrame) -> None:
        self.look, self.hdr, self.graph = look, look.curve in (PQ, HLG), av.filter.Graph()
        scale = f"{look.stored.width}:{look.stored.height}:flags=bicubic+accurate_rnd+full_chroma_int"
        self.graph.link_nodes(
            self.graph.add(
                "buffer",
                f"video_size={first.width}x{first.height}:pix_fmt={first.format.name}:time_base=1/1000"
                f":colorspace={first.colorspace}:range={first.color_range}",
            ),
            self.graph.add("scale", scale),
            self.graph.add("format", "rgb48le" if self.hdr else "rgba" if look.alpha else "rgb24"),
            self.graph.add("buffersink"),
        ).configure()

    def __call__(self, frame: av.VideoFrame) -> Tensor:
        self.graph.vpush(frame)
        pixels = self.graph.vpull().to_ndarray()
        pixels = np.flip(pixels.swapaxes(0, 1) if self.look.transpose else pixels, self.look.flips)
        if self.hdr:
            return standard_range(torch.from_numpy(pixels.astype(np.float32, order="C")).div_(65535), self.look.curve)
        return flatten(torch.from_numpy(pixels.copy()))
