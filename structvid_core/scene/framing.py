"""`Framing`: the one crop-or-pad rule for pictures, masks, poses and intrinsics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from einops import rearrange
from PIL import Image
from torch import Tensor

from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..cast.masks import boxes, unpack
from ..size import Size, same_shape
from .fill import smooth_fill

HEADROOM = 0.06  # of the people's extent: what a crop leaves on each side of them, where the picture has it


@dataclass(frozen=True)
class Framing:
    """A `source` picture is resized to `scaled` and laid on a `target` canvas with its corner at `left`, `top`."""

    source: Size
    scaled: Size
    target: Size
    left: int = 0
    top: int = 0

    @classmethod
    def stretch(cls, source: Size, target: Size) -> "Framing":
        return cls(source, target, target)

    @classmethod
    def contain(cls, source: Size, target: Size) -> "Framing":
        """Show all of the picture, centred, and pad the rest."""
        return cls.cover(source, target, (0, 0, *source))

    @classmethod
    def cover(cls, source: Size, target: Size, keep: Sequence[float] | None = None) -> "Framing":
        """Fill the canvas by cropping, but pad where it takes that to show the box `keep`."""
        centre = (source.width / 2, source.height / 2)
        x0, y0, x1, y1 = (*centre, *centre) if keep is None else keep
        scale = max(target.width / source.width, target.height / source.height)
        scale = min(scale, target.width / max(x1 - x0, 1), target.height / max(y1 - y0, 1))
        scaled = Size(max(1, round(source.width * scale)), max(1, round(source.height * scale)))
        left = _offset(scaled.width, target.width, x0 / source.width, x1 / source.width)
        top = _offset(scaled.height, target.height, y0 / source.height, y1 / source.height)
        return cls(source, scaled, target, left, top)

    @classmethod
    def around(cls, cast: Cast, target: Size) -> "Framing":
        """Crop where that loses nobody in the cast and leaves them some headroom, and pad otherwise."""
        anywhere = np.bitwise_or.reduce(cast.masks.numpy(), axis=(0, 1))
        x0, y0, x1, y1 = boxes(unpack(torch.from_numpy(anywhere), cast.size.width)).tolist()
        if x0 == x1:
            return cls.cover(cast.size, target)
        # A picture that has the canvas's shape stays as its maker framed it.
        room = 0 if same_shape(cast.size, target) else HEADROOM
        beside = room * (x1 - x0)
        above = room * (y1 - y0)
        width, height = cast.size
        keep = (max(x0 - beside, 0), max(y0 - above, 0), min(x1 + beside, width), min(y1 + above, height))
        return cls.cover(cast.size, target, keep)

    def resized(self, target: Size) -> "Framing":
        """The same view on a canvas of another size."""
        x = target.width / self.target.width
        y = target.height / self.target.height
        scaled = Size(max(1, round(self.scaled.width * x)), max(1, round(self.scaled.height * y)))
        return Framing(self.source, scaled, target, round(self.left * x), round(self.top * y))

    def padded_to(self, step: int) -> "Framing":
        """The canvas grown at the right and bottom to a multiple of `step`."""
        return replace(self, target=self.target.rounded_up(step))

    @property
    def crops(self) -> bool:
        return self.scaled.width > self.target.width or self.scaled.height > self.target.height

    @property
    def pads(self) -> bool:
        return self.scaled.width < self.target.width or self.scaled.height < self.target.height

    def report(self, name: str, say: Callable[[str], None]) -> None:
        """Differences that come from rounding the size are not worth a word."""
        if any(abs(scaled / side - 1) > 0.02 for scaled, side in zip(self.scaled, self.target, strict=True)):
            how = "padded" if self.pads else "cropped"
            say(f"The {name} ({self.source}) is {how} to {self.target}; nobody in the cast is cut.")

    def shown(self, pixels: Tensor) -> Tensor:
        """The part of the source `[H,W,C]` that is not cropped away."""
        rows = _shown(self.source.height, self.scaled.height, self.target.height, self.top)
        columns = _shown(self.source.width, self.scaled.width, self.target.width, self.left)
        return pixels[rows, columns]

    def image(self, pixels: Tensor) -> Tensor:
        """`[H,W,C]`, uint8 (resized with Lanczos) or float (bilinear). Padding repeats the picture's edge."""
        rows = (torch.arange(self.target.height) - self.top).clamp(0, self.scaled.height - 1)
        columns = (torch.arange(self.target.width) - self.left).clamp(0, self.scaled.width - 1)
        resize = _lanczos if pixels.dtype == torch.uint8 else _bilinear
        return resize(pixels, self.scaled)[rows][:, columns]

    def picture(self, pixels: Tensor) -> Tensor:
        """`image` with smooth padding, for a model to look at: it would copy a repeated edge's stripes."""
        framed = self.image(pixels)
        if not self.pads:
            return framed
        return smooth_fill(framed, self.masks(torch.ones(self.source[::-1], dtype=torch.bool)))

    def masks(self, masks: Tensor) -> Tensor:
        """bool `[...,H,W]`. Sampling at pixel centres keeps exclusive masks exclusive. Padding is empty."""
        rows, row_inside = _sampled(self.source.height, self.scaled.height, self.target.height, self.top)
        columns, column_inside = _sampled(self.source.width, self.scaled.width, self.target.width, self.left)
        framed = masks.numpy().take(rows, axis=-2, mode="clip").take(columns, axis=-1, mode="clip")
        framed &= row_inside[:, None] & column_inside
        return torch.from_numpy(framed)

    def keypoints(self, keypoints: Tensor) -> Tensor:
        """`[...,3]`: x, y and score."""
        scale = [self.scaled.width / self.source.width, self.scaled.height / self.source.height, 1]
        return keypoints * torch.tensor(scale) + torch.tensor([self.left, self.top, 0])

    def cast(self, cast: Cast) -> Cast:
        if self == Framing.stretch(cast.size, cast.size):
            return cast
        x = self.source.width / self.scaled.width
        y = self.source.height / self.scaled.height
        right = self.target.width - self.left
        bottom = self.target.height - self.top
        return cast.cropped((-self.left * x, -self.top * y, right * x, bottom * y), self.target)

    def camera(self, path: CameraPath) -> CameraPath:
        pixels = path.intrinsics * torch.tensor([*self.scaled] * 2) + torch.tensor([0, 0, self.left, self.top])
        return replace(path, intrinsics=pixels / torch.tensor([*self.target] * 2))


def _offset(length: int, canvas: int, start: float, end: float) -> int:
    """Centre the picture if it fits, and otherwise the stretch between the fractions `start` and `end`."""
    if length <= canvas:
        return (canvas - length) // 2
    return min(0, max(canvas - length, round((canvas - (start + end) * length) / 2)))


def _shown(source: int, scaled: int, canvas: int, offset: int) -> slice:
    """Along one axis, the source's pixels that land on the canvas."""
    zoom = source / scaled
    start = round(max(-offset, 0) * zoom)
    return slice(start, start + max(1, round(canvas * zoom)))


def _sampled(source: int, scaled: int, canvas: int, offset: int) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis, the source's pixel under each of the canvas's, and whether there is one."""
    place = (np.arange(canvas) - offset + 0.5) / scaled
    return (place * source).astype(int), (place >= 0) & (place < 1)


def _lanczos(pixels: Tensor, size: Size) -> Tensor:
    picture = Image.fromarray(pixels.numpy())
    # Pillow 13 starts with the rows of a picture that is squashed this much, and earlier ones do not.
    if picture.height * size.width > 2 * picture.width * size.height:
        picture = picture.resize((picture.width, size.height), Image.Resampling.LANCZOS)
    return torch.from_numpy(np.array(picture.resize(size, Image.Resampling.LANCZOS)))


def _bilinear(pixels: Tensor, size: Size) -> Tensor:
    planes = rearrange(pixels, "H W C -> 1 C H W")
    planes = torch.nn.functional.interpolate(planes, size[::-1], mode="bilinear", antialias=True)
    return rearrange(planes, "1 C H W -> H W C")
