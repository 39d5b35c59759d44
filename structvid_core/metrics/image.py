"""Scores that compare pictures pixel by pixel."""

import math
from types import ModuleType

from einops import rearrange
from torch import Tensor

from ..errors import optional

PERFECT = 100.0  # dB, for equal pictures: infinity has no mean and no JSON


def torchmetrics(module: str) -> ModuleType:
    return optional(f"torchmetrics.{module}", feature="This score", install="torchmetrics")


def _unit(pixels: Tensor) -> Tensor:
    return pixels.float() if pixels.is_floating_point() else pixels / 255


def psnr(a: Tensor, b: Tensor, mask: Tensor | None = None) -> float:
    """In dB, of `[...,H,W,3]` in uint8 or float 0..1, over all pixels of bool `mask` `[...,H,W]`; NaN for none."""
    errors = (_unit(a) - _unit(b)).square_()
    error = (errors if mask is None else errors[mask]).mean().item()
    return PERFECT if error < 10 ** (-PERFECT / 10) else -10 * math.log10(error)


def ssim_map(a: Tensor, b: Tensor) -> Tensor:
    """`[H,W]` for two pictures `[H,W,3]`, with an 11-pixel Gaussian window. Its mean is their SSIM."""
    planes = (rearrange(_unit(pixels), "H W C -> 1 C H W") for pixels in (a, b))
    measure = torchmetrics("functional.image").structural_similarity_index_measure
    _, by_channel = measure(*planes, data_range=1.0, return_full_image=True)
    return by_channel[0].mean(0)
