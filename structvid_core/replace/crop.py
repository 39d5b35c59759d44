"""`Crop`: a rectangle of a frame, and the way there and back for pictures, masks and joints."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..cast.footage import cropped_picture
from ..cast.masks import cropped
from ..media.clip import Clip
from ..size import Size

_ROUNDING = 1e-6  # pixels: fractions of a frame do not multiply back to whole numbers exactly


class Crop(NamedTuple):
    """Edges in fractions of the frame, so that one crop serves a clip and a cast of another size."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of_pixels(cls, edges: tuple[int, int, int, int], frame: Size) -> "Crop":
        left, top, right, bottom = edges
        return cls(left / frame.width, top / frame.height, right / frame.width, bottom / frame.height)

    def edges(self, frame: Size) -> tuple[float, float, float, float]:
        """In pixels."""
        return self.left * frame.width, self.top * frame.height, self.right * frame.width, self.bottom * frame.height

    def moved(self, x: float, y: float) -> "Crop":
        return Crop(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def part(self, inner: "Crop") -> "Crop":
        """`inner` is in fractions of this crop."""
        width = self.right - self.left
        height = self.bottom - self.top
        left, top, right, bottom = inner
        return Crop(left * width, top * height, right * width, bottom * height).moved(self.left, self.top)

    def picture(self, picture: Tensor, canvas: Size) -> Tensor:
        """What the crop shows of a uint8 `[H,W,3]` frame."""
        return cropped_picture(picture, self.edges(size_of(picture)), canvas)

    def masks(self, packed: Tensor, frame: Size, canvas: Size) -> np.ndarray:
        """bool `[...,H,W]` from the packed masks of a frame."""
        return cropped(packed, frame, self.edges(frame), canvas).numpy()

    def keypoints(self, keypoints: Tensor, frame: Size, canvas: Size) -> Tensor:
        """`[...,3]`: x, y and score, from the frame's pixels to the canvas's."""
        left, top, right, bottom = self.edges(frame)
        zoom = torch.tensor([canvas.width / (right - left), canvas.height / (bottom - top), 1])
        return (keypoints - torch.tensor([left, top, 0])) * zoom

    def whole_pixels(self, frame: Size) -> tuple[int, int, int, int]:
        """The edges of the frame's pixels that lie wholly inside."""
        left, top, right, bottom = self.edges(frame)
        return math.ceil(left - _ROUNDING), math.ceil(top - _ROUNDING), int(right + _ROUNDING), int(bottom + _ROUNDING)

    def size_in(self, frame: Size) -> Size:
        """Of those pixels."""
        left, top, right, bottom = self.whole_pixels(frame)
        return Size(right - left, bottom - top)

    def back(self, image: Image.Image, frame: Size, resampling: Image.Resampling) -> Image.Image:
        """A picture or matte of the crop, at any size, as the frame's `whole_pixels`."""
        left, top, right, bottom = self.whole_pixels(frame)
        corners = torch.tensor([[left, top, 0], [right, bottom, 0]], dtype=torch.float64)
        x0, y0, x1, y1 = self.keypoints(corners, frame, Size(*image.size))[:, :2].flatten().tolist()
        box = max(x0, 0), max(y0, 0), min(x1, image.width), min(y1, image.height)
        return image.resize(self.size_in(frame), resampling, box)


def cropped_clip(clip: Clip, crops: Sequence[Crop], canvas: Size) -> Clip:
    """Each frame through its own crop. It has no sound, since frames may have been left out."""

    def read(rows: Sequence[int]) -> Iterator[Tensor]:
        return (crops[row].picture(picture, canvas) for row, picture in zip(rows, clip.frames(rows), strict=True))

    return Clip(canvas, clip.fps, len(clip), read)


def size_of(picture: Tensor) -> Size:
    return Size(picture.shape[1], picture.shape[0])
