"""The Fréchet distance between the features of generated and true frames: FID, C-FID and FVD."""

from typing import Any

import torch
from einops import rearrange
from torch import Tensor, nn

from ..errors import InputError
from .image import torchmetrics
from .networks import Embed, square


def check_installed() -> None:
    torchmetrics("image.fid")


class Frechet:
    """Keeps only running sums, so any number of videos takes the same memory."""

    def __init__(self, embed: Embed, frames: int = 1) -> None:
        """`frames` is how many in a row make one sample."""
        self._embed = embed
        self._frames = frames
        self._build = torchmetrics("image.fid").FrechetInceptionDistance
        self._sums: Any = None
        self._waiting: list[Tensor] = []
        self.samples = 0

    def add(self, pair: Tensor) -> None:
        """The next generated and true frame, as uint8 `[2,H,W,3]`."""
        planes = rearrange(pair, "side H W C -> side C H W")
        self._waiting.append(planes if self._frames == 1 else square(planes))
        if len(self._waiting) == self._frames:
            for side, real in enumerate((False, True)):
                features = self._embed(torch.stack([both[side] for both in self._waiting]))
                self._sums_for(features).update(features.double(), real=real)
            self.samples += 1
            self.end_video()

    def end_video(self) -> None:
        """No sample spans two videos."""
        self._waiting = []

    def compute(self) -> float:
        if self.samples < 2:
            each = "frames" if self._frames == 1 else f"stretches of {self._frames} frames"
            raise InputError(f"It needs at least two {each}, and there {'is one' if self.samples else 'are none'}.")
        return max(self._sums.compute().item(), 0.0)

    def _sums_for(self, features: Tensor) -> Any:
        if self._sums is None:
            given: Any = nn.Identity()
            given.num_features = features.shape[-1]
            self._sums = self._build(feature=given)
        return self._sums
