"""`Framing`: the one crop-or-pad rule for pictures, masks, poses and intrinsics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..cast.masks import boxes, pack, unpack
from ..size import Size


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
        scale = max(target.width / source.width, target.height / source.height)
        if keep is None:
            keep = (source.width / 2, source.height / 2) * 2
        else:
            scale = min(scale, target.width / max(keep[2] - keep[0], 1), target.height / max(keep[3] - keep[1], 1))
        scaled = Size(max(1, round(source.width * scale)), max(1, round(source.height * scale)))
        left, top = (
            _offset(scaled[axis], target[axis], keep[axis] / source[axis], keep[axis + 2] / source[axis])
            for axis in (0, 1)
        )
        return cls(source, scaled, target, left, top)

    @classmethod
    def around(cls, cast: Cast, target: Size) -> "Framing":
        """Crop where that loses nobody in the cast, and pad otherwise."""
        anywhere = np.bitwise_or.reduce(cast.masks.numpy(), axis=(0, 1))
        box = boxes(unpack(torch.from_numpy(anywhere), cast.size.width))
        return cls.cover(cast.size, target, box.tolist() if box.any() else None)

    def resized(self, target: Size) -> "Framing":
        """The same view on a canvas of another size."""
        x, y = target.width / self.target.width, target.height / self.target.height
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
        for axis, offset in ((1, self.top), (0, self.left)):
            zoom = self.source[axis] / self.scaled[axis]
            start = round(max(-offset, 0) * zoom)
            length = min(max(1, round(self.target[axis] * zoom)), self.source[axis] - start)
            pixels = pixels.narrow(1 - axis, start, length)
        return pixels

    def image(self, pixels: Tensor) -> Tensor:
        """`[H,W,C]`, uint8 (resized with Lanczos) or float (bilinear). Padding repeats the picture's edge."""
        if pixels.dtype == torch.uint8:
            picture = Image.fromarray(pixels.numpy())
            # Pillow 13 starts with the rows of a picture that is squashed this much, and earlier ones do not.
            if picture.height * self.scaled.width > 2 * picture.width * self.scaled.height:
                picture = picture.resize((picture.width, self.scaled.height), Image.Resampling.LANCZOS)
            resized = torch.from_numpy(np.array(picture.resize(self.scaled, Image.Resampling.LANCZOS)))
        else:
            planes = pixels.movedim(-1, 0)[None]
            resized = torch.nn.functional.interpolate(planes, self.scaled[::-1], mode="bilinear", antialias=True)
            resized = resized[0].movedim(0, -1)
        rows = (torch.arange(self.target.height) - self.top).clamp(0, self.scaled.height - 1)
        columns = (torch.arange(self.target.width) - self.left).clamp(0, self.scaled.width - 1)
        return resized[rows][:, columns]

    def masks(self, masks: Tensor) -> Tensor:
        """bool `[...,H,W]`. Sampling at pixel centres keeps exclusive masks exclusive. Padding is empty."""
        out = masks.numpy()
        for axis, offset in ((1, self.top), (0, self.left)):
            place = (np.arange(self.target[axis]) - offset + 0.5) / self.scaled[axis]
            out = out.take((place * self.source[axis]).astype(int), axis=-1 - axis, mode="clip")
            out &= ((place >= 0) & (place < 1)).reshape(-1, *[1] * axis)
        return torch.from_numpy(out)

    def keypoints(self, keypoints: Tensor) -> Tensor:
        """`[...,3]`: x, y and score."""
        scale = [self.scaled.width / self.source.width, self.scaled.height / self.source.height, 1]
        return keypoints * torch.tensor(scale) + torch.tensor([self.left, self.top, 0])

    def cast(self, cast: Cast) -> Cast:
        if self == Framing.stretch(cast.size, cast.size):
            return cast
        masks = torch.stack([pack(self.masks(cast.unpacked(frame))) for frame in range(len(cast))])
        return replace(cast, masks=masks, keypoints=self.keypoints(cast.keypoints), size=self.target)

    def camera(self, path: CameraPath) -> CameraPath:
        pixels = path.intrinsics * torch.tensor([*self.scaled] * 2) + torch.tensor([0, 0, self.left, self.top])
        return replace(path, intrinsics=pixels / torch.tensor([*self.target] * 2))


def _offset(length: int, canvas: int, start: float, end: float) -> int:
    """Centre the picture if it fits, and otherwise the stretch between the fractions `start` and `end`."""
    if length <= canvas:
        return (canvas - length) // 2
    return min(0, max(canvas - length, round((canvas - (start + end) * length) / 2)))
