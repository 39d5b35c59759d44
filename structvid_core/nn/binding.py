"""Identity binding: a person may not read other people, and nothing else changes.

With shares `q` and `k` per person, the logit gains `-strength * (sum(q) * sum(k) - dot(q, k))`. That is the dot product
of `q` with `-strength * (sum(k) - k)`, so it rides along as N extra head channels and needs no mask.
"""

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional

from ..diffusion.interface import Binding, Tags
from .layers import pooled


def tags(coverage: Tensor, people: int, height: int, width: int, binding: Binding) -> Tags:
    """For the cells of a grid of `height` by `width`, each `[B,F,height*width,people]`.

    `coverage` is `[B,F,N,h,w]`, the part of each latent cell that each person covers. Those past the first `people` are
    bystanders: nobody may read them.
    """
    planes = _grown(rearrange(coverage, "b f n h w -> (b f) n h w"), binding.grow)
    shares = rearrange(pooled(planes, height, width), "(b f) n h w -> b f (h w) n", b=len(coverage))
    shares = shares / shares.sum(-1, keepdim=True).clamp(min=1e-6)
    others = shares.sum(-1, keepdim=True) - shares
    return Tags(shares[..., :people], -binding.strength * others[..., :people])


def _grown(planes: Tensor, cells: int) -> Tensor:
    """Each person's mask, spread into cells that are nobody's."""
    spread = functional.max_pool2d(planes, 2 * cells + 1, stride=1, padding=cells)
    return torch.where(planes.sum(1, keepdim=True) > 0, planes, spread)
