"""Square patches of a grey picture, and the least squares that line them up (Lucas and Kanade).

P counts patches and S the samples of one. A warp `[2,3]` takes a patch's own x, y and 1 to the picture's pixels.
"""

from functools import cache, cached_property

import torch
from einops import einsum, rearrange
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate, pad


class Pyramid:
    """A picture at sizes that halve. Each level is `[2,H,W]`: the grey, and how much of each pixel is background."""

    def __init__(self, grey: Tensor, people: Tensor) -> None:
        edged = pad(grey[None], (1, 1, 1, 1), mode="replicate")[0]
        rows = edged[:-2] + 2 * edged[1:-1] + edged[2:]
        blurred = (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16
        self.full = torch.stack([blurred, (~people).float()])

    @cached_property
    def levels(self) -> list[Tensor]:
        levels = [self.full]
        while min(levels[-1].shape[1:]) >= 32:
            levels.append(interpolate(levels[-1][None], scale_factor=0.5, mode="bilinear", antialias=True)[0])
        return levels


@cache
def grid(radius: int, stride: int = 1) -> Tensor:
    """`[S,3]`: x, y and 1 of each sample, row by row."""
    steps = torch.arange(-radius, radius + 1.0, stride)
    return pad(torch.cartesian_prod(steps, steps).flip(-1), (0, 1), value=1)


@cache
def _warp_basis(radius: int, stride: int) -> Tensor:
    """With this `[6, 2S]`, one matrix product applies all warps to the grid."""
    basis = einsum(torch.eye(2), grid(radius, stride), "row xy, s term -> row term s xy")
    return rearrange(basis, "row term s xy -> (row term) (s xy)").contiguous()


def upright(centres: Tensor) -> Tensor:
    """Warps `[P,2,3]` that only shift."""
    return torch.cat([torch.eye(2).expand(len(centres), 2, 2), centres[..., None]], -1)


def sampled(planes: Tensor, warps: Tensor, radius: int, stride: int = 1) -> Tensor:
    """`[C,P,S]` of planes `[C,H,W]`."""
    _, height, width = planes.shape
    to_unit = torch.tensor([[2 / max(width - 1, 1)], [2 / max(height - 1, 1)]])
    unit_warps = warps * to_unit - torch.tensor([0.0, 0, 1])
    basis = _warp_basis(radius, stride)
    places = (unit_warps.flatten(1) @ basis).unflatten(1, (basis.shape[1] // 2, 2))
    return grid_sample(planes[None], places[None], padding_mode="border", align_corners=True)[0]


def with_gradients(level: Tensor, centres: Tensor, radius: int) -> tuple[Tensor, Tensor, Tensor]:
    """Values `[P,S]`, their gradients `[P,2,S]`, and how much of each is background."""
    grey, background = sampled(level, upright(centres), radius + 1).unflatten(-1, (2 * radius + 3, 2 * radius + 3))
    inner = slice(1, -1)
    across = grey[:, inner, 2:] - grey[:, inner, :-2]
    down = grey[:, 2:, inner] - grey[:, :-2, inner]
    gradients = torch.stack([across, down], 1).flatten(2) / 2
    return grey[:, inner, inner].flatten(1), gradients, background[:, inner, inner].flatten(1)


def pseudo_inverse(jacobian: Tensor, weights: Tensor, damping: Tensor) -> Tensor:
    """`[P,D,S]`: from a difference of patches to the step of D unknowns, blind to a change of brightness."""
    weights = weights[:, None] + 1e-6
    jacobian = jacobian - (jacobian * weights).sum(-1, keepdim=True) / weights.sum(-1, keepdim=True)
    weighted = jacobian * weights
    return torch.linalg.inv(weighted @ jacobian.mT + damping.diag()) @ weighted
