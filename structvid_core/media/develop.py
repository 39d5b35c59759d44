"""From a decoded frame to the picture that a player shows: upright, with square pixels, in 8-bit RGB."""

from dataclasses import dataclass

import av
import numpy as np
import torch
from torch import Tensor

from ..size import Size
from .clip import flatten
from .colour import UNTAGGED, Colours, Converter


@dataclass(frozen=True)
class Display:
    """How a video's frames are to be shown."""

    stored: Size  # with square pixels, before turning
    transpose: bool
    flips: tuple[int, ...]  # the axes to reverse, after transposing
    matrix: str  # by the name that FFmpeg's scaler has for it
    colours: Colours
    interlaced: bool

    @classmethod
    def of(cls, frame: av.VideoFrame, stream: av.VideoStream, from_comfyui: bool) -> "Display":
        aspect = stream.sample_aspect_ratio or 1
        stored = Size(max(1, round(frame.width * aspect)), frame.height)
        transpose, flips = _orientation(frame)
        # Players take untagged HD for BT.709. ComfyUI writes BT.601 at any size, and does not tag it.
        high_definition = min(frame.width, frame.height) > 576 or max(frame.width, frame.height) >= 1280
        untagged = frame.colorspace == UNTAGGED and not frame.format.is_rgb
        matrix = "bt709" if untagged and high_definition and not from_comfyui else "auto"
        tags = stream.codec_context
        colours = Colours(tags.color_primaries, tags.color_trc)
        return cls(stored, transpose, flips, matrix, colours, frame.interlaced_frame)

    @property
    def size(self) -> Size:
        return Size(self.stored.height, self.stored.width) if self.transpose else self.stored


def _orientation(frame: av.VideoFrame) -> tuple[bool, tuple[int, ...]]:
    """From the display matrix. Its angle alone would take a mirror for a half turn."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, ()
    # A stored point (x, y) is shown at (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    transpose = abs(b) > abs(a)
    signs = (b, c) if transpose else (d, a)
    return transpose, tuple(axis for axis, sign in enumerate(signs) if sign < 0)


class Developer:
    """Converts the frames of one pass over a video. FFmpeg's scaler follows each frame's matrix and range."""

    def __init__(self, display: Display, first: av.VideoFrame) -> None:
        self._display = display
        scale = f"w={display.stored.width}:h={display.stored.height}:in_color_matrix={display.matrix}:"
        self._convert = Converter(first, display.colours, scale)

    def __call__(self, frame: av.VideoFrame) -> Tensor:
        pixels = self._convert(frame)
        if self._display.transpose:
            pixels = pixels.swapaxes(0, 1)
        return flatten(torch.from_numpy(np.flip(pixels, self._display.flips).copy()))
