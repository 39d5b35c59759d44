"""Scores that compare pictures pixel by pixel."""

import math

from torch import Tensor

PERFECT = 100.0  # dB, for equal pictures: infinity has no mean and no JSON


def _unit(pixels: Tensor) -> Tensor:
    return pixels.float() if pixels.is_floating_point() else pixels / 255


def psnr(a: Tensor, b: Tensor, mask: Tensor | None = None) -> float:
    """In dB, of `[...,H,W,3]` in uint8 or float 0..1, over all pixels of bool `mask` `[...,H,W]`; NaN for none."""
    errors = (_unit(a) - _unit(b)).square_()
    error = (errors if mask is None else errors[mask]).mean().item()
    return PERFECT if error < 10 ** (-PERFECT / 10) else -10 * math.log10(error)
