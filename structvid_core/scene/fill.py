"""Filling the unknown part of a picture smoothly, with no network."""

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional

RELAXATIONS = 6  # blurs of the fill at each level of the pyramid, which hide the coarser level's grid


def smooth_fill(picture: Tensor, known: Tensor) -> Tensor:
    """`[H,W,C]`, uint8 or float, with colours from nearby wherever the bool `known` `[H,W]` is false.

    Known pixels are kept exactly, and what the others held is never read. With nothing known, the result is zero.
    """
    if known.all():
        return picture
    planes = rearrange(picture.where(known[..., None], 0), "H W C -> 1 C H W").float()
    filled = _push_pull(planes, rearrange(known, "H W -> 1 1 H W").float())
    filled = rearrange(filled, "1 C H W -> H W C")
    if not picture.is_floating_point():
        filled = filled.round()
    return torch.where(known[..., None], picture, filled.to(picture.dtype))


def _push_pull(planes: Tensor, known: Tensor) -> Tensor:
    """Average what is known down a pyramid until no hole is left, then fill each level from the coarser one."""
    if known.all() or known.numel() == 1:
        return planes
    share = functional.avg_pool2d(known, 2, ceil_mode=True)
    means = functional.avg_pool2d(planes * known, 2, ceil_mode=True) / share.clamp(min=1e-6)
    coarse = _push_pull(means, (share > 0).float())
    guess = functional.interpolate(coarse, planes.shape[-2:], mode="bilinear")
    for _ in range(RELAXATIONS):
        guess = _blurred(guess.lerp(planes, known))
    return guess.lerp(planes, known)


def _blurred(planes: Tensor) -> Tensor:
    padded = functional.pad(planes, (1, 1, 1, 1), mode="replicate")
    across = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
    return (across[..., :-2, :] + across[..., 1:-1, :] + across[..., 2:, :]) / 9
