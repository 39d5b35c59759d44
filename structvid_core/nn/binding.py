"""Identity binding: a person may not read other people, and nothing else changes.

With shares `q` and `k` per person, the logit gains `-strength * (sum(q) * sum(k) - dot(q, k))`. That is the dot product
of `q` with `-strength * (sum(k) - k)`, so it rides along as N extra head channels and needs no mask.
"""

from collections.abc import Sequence

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional

from ..diffusion.interface import Binding


def tags(coverage: Tensor, people: int, size: Sequence[int], binding: Binding) -> Tensor:
    """What each cell of an `h, w` grid adds to its query and to its key: `[B,F,h*w,2,people]`.

    `coverage` is `[B,F,N,...]`, the part of each latent cell that each person covers. Those past the first `people` are
    bystanders: nobody may read them.
    """
    planes = coverage.flatten(0, 1)
    if binding.grow:
        grown = functional.max_pool2d(planes, 2 * binding.grow + 1, 1, binding.grow)
        planes = torch.where(planes.sum(1, keepdim=True) > 0, planes, grown)
    planes = functional.adaptive_avg_pool2d(planes, (size[0], size[1]))
    shares = rearrange(planes, "(b f) n h w -> b f (h w) n", b=len(coverage))
    shares = shares / shares.sum(-1, keepdim=True).clamp(min=1e-6)
    others = shares.sum(-1, keepdim=True) - shares
    return torch.stack([shares, -binding.strength * others], -2)[..., :people]
