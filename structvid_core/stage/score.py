"""Scoring generated frames against the stage's truth. Pictures are `[F,H,W,3]`, uint8 or float in 0..1."""

import torch
from torch import Tensor

from ..media.clip import to_bytes
from ..metrics.image import psnr
from .render import View


def own_looks(pictures: Tensor, truth: View) -> Tensor:
    """bool, one for each person who is seen: is their mean colour nearer their own true one than anybody else's?"""
    masks = truth.cast.unpacked().transpose(0, 1).flatten(1).float()
    masks = masks[masks.any(1)]
    made, true = (
        masks @ to_bytes(frames).reshape(-1, 3).float() / masks.sum(1, keepdim=True)
        for frames in (pictures, truth.pictures)
    )
    return (made[:, None] - true).norm(dim=-1).argmin(1) == torch.arange(len(masks))


def identity_score(pictures: Tensor, truth: View) -> float:
    """The share of people who wear their own looks. To pool scenes, join their `own_looks`."""
    return own_looks(pictures, truth).float().mean().item()


def region_psnr(pictures: Tensor, truth: View) -> dict[str, float]:
    """PSNR of the whole frame and inside the true masks; NaN for a region that the scene lacks."""
    people = truth.cast.unpacked().any(1)
    regions = {"frame": None, "people": people, "object": truth.object, "background": ~(people | truth.object)}
    return {name: psnr(pictures, truth.pictures, mask) for name, mask in regions.items()}
