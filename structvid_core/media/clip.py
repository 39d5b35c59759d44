"""`Clip`: frames at a steady rate and their sound, read when they are asked for."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..errors import InputError
from ..size import Size
from .sound import Sound

STILL_FPS = 24.0  # for pictures that come with no rate


def first_frame(seconds: float, fps: float) -> int:
    """The first frame that begins at or after a moment, allowing for its rounding."""
    return math.ceil(seconds * fps - 0.01)


def to_bytes(pixels: Tensor) -> Tensor:
    """Float pixels in 0..1 as uint8; uint8 stays as it is."""
    return pixels if pixels.dtype == torch.uint8 else pixels.mul(255).round_().clamp_(0, 255).to(torch.uint8)


def flatten(pixels: Tensor) -> Tensor:
    """uint8 grey, RGB or RGBA `[...,C]` as RGB, over white where it is transparent."""
    if pixels.shape[-1] == 1:
        return pixels.repeat_interleave(3, -1)
    if pixels.shape[-1] == 3:
        return pixels
    darkness = 255 - pixels[..., :3]
    opacity = pixels[..., 3:] / 255
    return (255 - darkness * opacity).round_().to(torch.uint8)


def _as_rgb(pixels: Tensor) -> Tensor:
    return pixels if pixels.shape[-1] == 3 else flatten(to_bytes(pixels))


@dataclass(frozen=True)
class Clip:
    size: Size
    fps: float
    count: int
    read: Callable[[Sequence[int]], Iterator[Tensor]]  # RGB `[H,W,3]` on the CPU: uint8, or float in 0..1
    sound: Sound | None = None  # from the first frame on

    @classmethod
    def from_images(cls, images: Tensor, fps: float = STILL_FPS, sound: Sound | None = None) -> "Clip":
        """From grey, RGB or RGBA `[F,H,W,C]`, uint8 or float in 0..1. Nothing is copied."""
        if images.ndim != 4 or images.shape[-1] not in (1, 3, 4) or not images.numel():
            raise InputError(f"The images have the shape {tuple(images.shape)}. We need at least one RGB frame.")
        count, height, width, _ = images.shape

        def read(rows: Sequence[int]) -> Iterator[Tensor]:
            return (_as_rgb(images[row].cpu()) for row in rows)

        return cls(Size(width, height), fps, count, read, sound)

    def __len__(self) -> int:
        return self.count

    @property
    def seconds(self) -> float:
        return self.count / self.fps

    def frames(self, indices: Sequence[int] | None = None) -> Iterator[Tensor]:
        """uint8 `[H,W,3]` RGB frames. Any order works, and rising order is fastest. Never change one in place."""
        return map(to_bytes, self.read(range(self.count) if indices is None else indices))

    def floats(self, indices: Sequence[int] | None = None) -> Iterator[Tensor]:
        """The frames as float32 in 0..1, not rounded to 8 bits if the clip has more."""
        for frame in self.read(range(self.count) if indices is None else indices):
            yield frame.float() if frame.is_floating_point() else frame / 255

    def frame(self, index: int) -> Tensor:
        return next(self.frames([index]))

    def at(self, frames: Sequence[int], fps: float | None = None) -> "Clip":
        """These frames, played at `fps`. The sound starts with the first of them."""

        def read(rows: Sequence[int]) -> Iterator[Tensor]:
            return self.read([frames[row] for row in rows])

        sound = self.sound.later(frames[0] / self.fps) if self.sound and len(frames) else None
        return Clip(self.size, fps or self.fps, len(frames), read, sound)

    def mapped(self, change: Callable[[Tensor], Tensor], size: Size) -> "Clip":
        """With `change` made to each uint8 frame as it is read. `size` is that of the changed frames."""
        return replace(self, size=size, read=lambda rows: map(change, self.frames(rows)))

    def cropped(self, left: int, top: int, size: Size) -> "Clip":
        return self.mapped(lambda frame: frame[top : top + size.height, left : left + size.width].contiguous(), size)

    def between(self, start: float, duration: float | None = None) -> "Clip":
        """The frames that begin in this stretch of seconds."""
        rows = range(self.count)[first_frame(start, self.fps) :]
        if duration is not None:
            rows = range(rows.start, min(rows.stop, first_frame(start + duration, self.fps)))
        if not rows:
            raise InputError(f"The trim from {start:g} s leaves no frame of a {self.seconds:.2f} s clip.")
        return self.at(rows)

    def every(self, step: int) -> "Clip":
        """Every `step`th frame, with the duration kept."""
        if step < 1:
            raise InputError(f"'every' is {step}, but it counts frames. Use 1 for all of them, 2 for every second one.")
        return self.at(range(0, self.count, step), self.fps / step)
