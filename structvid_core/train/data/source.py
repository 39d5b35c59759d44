"""The seam between the trainer and where its pictures come from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor

from ...camera.path import CameraPath
from ...cast.cast import Cast
from ...diffusion.interface import Spec
from ...size import Size


@dataclass(frozen=True, eq=False)
class Recording:
    """A few frames of one clip, at the training size. Frame 0 is the reference; the rest are to be generated."""

    frames: Tensor  # [1+F, H, W, 3] uint8
    cast: Cast  # on those frames
    camera: CameraPath  # on those frames, in any world axes
    depth: Tensor | None = None  # [1+F, H, W] float32, in one unit; see scene/maps.py
    normals: Tensor | None = None  # [1+F, H, W, 3] float32, zero where unknown
    faces: Tensor | None = None  # [N, 512] in the order of `cast.ids`; zeros for a face that was not found


@dataclass(frozen=True)
class Request:
    """What the trainer asks a source for."""

    size: Size
    frames: int  # F, besides the reference
    stride: int  # clip frames between them; 0 asks for unrelated moments, as training on frame pairs does
    modalities: tuple[str, ...] = ("rgb",)  # a source may leave out the maps that are not named
    slots: int = 0  # the most people that the model takes; 0 for any number

    def pick(self, rng: np.random.Generator, available: int) -> list[int]:
        """The reference's index, then the F others', in a clip of `available` frames. A short clip plays slower."""
        if not self.stride:
            return rng.choice(available, 1 + self.frames, replace=available <= self.frames).tolist()
        span = min((self.frames - 1) * self.stride, available - 1)
        start = rng.integers(available - span)
        run = start + np.linspace(0, span, self.frames).round().astype(int)
        return [int(rng.integers(available)), *run.tolist()]


class Source(Protocol):
    def suited_to(self, spec: Spec, say: Callable[[str], None]) -> "Source":
        """The part that such a model can learn from. It refuses where the model would learn something untrue."""

    def draw(self, rng: np.random.Generator, request: Request) -> Recording:
        """A recording that depends on nothing but its arguments.

        Exact resume and agreement between processes rest on that: there is no loader state to save.
        """
