"""Scoring generated frames against the stage's truth. Pictures are `[F,H,W,3]`, uint8 or float in 0..1."""

import torch
from einops import rearrange
from torch import Tensor

from ..media.clip import to_bytes
from ..metrics.image import psnr
from .looks import TOP, TROUSERS
from .render import View


def own_looks(pictures: Tensor, truth: View) -> Tensor:
    """bool, one for each person who is seen: is their mean colour nearer their own true one than anybody else's?"""
    return _nearest_own(pictures, truth, truth.cast.unpacked())


def own_garments(pictures: Tensor, truth: View) -> Tensor:
    """`own_looks` for each top that is seen, among the tops, and then for each pair of trousers."""
    people = truth.cast.unpacked()
    garments = (torch.isin(truth.paints, torch.tensor(paints, dtype=torch.int8)) for paints in (TOP, TROUSERS))
    return torch.cat([_nearest_own(pictures, truth, people & garment[:, None]) for garment in garments])


def _nearest_own(pictures: Tensor, truth: View, regions: Tensor) -> Tensor:
    regions = rearrange(regions, "F N H W -> N (F H W)")
    regions = regions[regions.any(1)].float()
    if not len(regions):
        return torch.zeros(0, dtype=torch.bool)

    def mean_colours(frames: Tensor) -> Tensor:
        return regions @ rearrange(to_bytes(frames), "F H W C -> (F H W) C").float() / regions.sum(1, keepdim=True)

    distances = (mean_colours(pictures)[:, None] - mean_colours(truth.pictures)).norm(dim=-1)
    return distances.argmin(1) == torch.arange(len(regions))


def identity_score(pictures: Tensor, truth: View) -> float:
    """The share of people who wear their own looks. To pool scenes, join their `own_looks`."""
    return own_looks(pictures, truth).float().mean().item()


def region_psnr(pictures: Tensor, truth: View) -> dict[str, float]:
    """PSNR of the whole frame and inside the true masks; NaN for a region that the scene lacks."""
    people = truth.cast.unpacked().any(1)
    regions = {"frame": None, "people": people, "object": truth.object, "background": ~(people | truth.object)}
    return {name: psnr(pictures, truth.pictures, mask) for name, mask in regions.items()}
