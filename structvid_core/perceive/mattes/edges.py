"""From SAM's coarse logits to a soft edge that lies where the picture's own does.

Near the edge, a pixel is taken to be a mix of the colours just inside and just outside, each a local Gaussian, as in
Bayesian matting (Chuang et al. 2001). SAM's answer is the prior, so it decides wherever the two colours are alike.
"""

import torch
from einops import einsum, rearrange
from torch import Tensor
from torch.nn import functional as F

ROUNDS = 2  # the second learns its colours from the first one's edge
NOISE = 0.02  # of a colour in 0..1: grain and compression
PRIOR_SPREAD = 0.6  # of alpha on SAM's outline; it falls to nothing away from it
PURITY = 4  # the power of alpha that weighs a pixel as a sample of one side's colour
FLOOR = 0.06  # alpha this near to 0 or 1 is texture, and not transparency


def edge_reach(cell: float) -> int:
    """How many pixels an edge may move, where one of SAM's logits covers `cell` pixels."""
    return max(2, round(1.5 * cell))


def soft_edge(picture: Tensor, logits: Tensor, reach: int) -> Tensor:
    """Alpha `[H,W]` from a float picture `[H,W,3]` and logits `[H,W]`, on the CPU."""
    inside = (logits > 0).float()
    coverage = _box_mean(inside[None], reach)[0]
    on_outline = 4 * coverage * (1 - coverage)
    band = on_outline > 1e-3
    prior = (2 * logits[band]).sigmoid()
    prior_variance = (PRIOR_SPREAD * on_outline[band]).square()
    alpha = inside.masked_scatter(band, prior)
    for _ in range(ROUNDS):
        front, front_covariance = _local_colours(picture, alpha**PURITY, band, reach + 1)
        back, back_covariance = _local_colours(picture, (1 - alpha) ** PURITY, band, reach + 1)
        covariance = (front_covariance + back_covariance) / 2 + NOISE**2 * torch.eye(3)
        contrast = front - back
        telling = torch.linalg.solve(covariance, contrast)  # the direction that best parts the two colours
        evidence = einsum(telling, picture[band] - back, "p c, p c -> p")
        precision = einsum(telling, contrast, "p c, p c -> p")
        estimate = (evidence * prior_variance + prior) / (precision * prior_variance + 1)
        alpha[band] = ((estimate - FLOOR) / (1 - 2 * FLOOR)).clamp(0, 1)
    return alpha


def _local_colours(picture: Tensor, weights: Tensor, band: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """The weighted mean `[P,3]` and covariance `[P,3,3]` of the colours round each pixel of `band`."""
    colour = rearrange(picture, "h w c -> c h w")
    products = rearrange(colour[:, None] * colour, "c d h w -> (c d) h w")
    moments = torch.cat([torch.ones_like(weights)[None], colour, products]) * (weights + 1e-6)
    stride = max(1, reach // 4)  # A wide filter is as smooth on a coarser grid.
    moments = _box_mean(F.avg_pool2d(moments, stride, ceil_mode=True), reach // stride)
    rows, columns = band.nonzero().T // stride
    total, first, second = moments[:, rows, columns].T.split([1, 3, 9], dim=-1)
    mean = first / total
    return mean, rearrange(second / total, "p (c d) -> p c d", c=3) - einsum(mean, mean, "p c, p d -> p c d")


def _box_mean(planes: Tensor, reach: int) -> Tensor:
    """`[C,H,W]` under a square filter."""
    side = 2 * reach + 1
    columns = F.avg_pool2d(planes, (side, 1), 1, (reach, 0), count_include_pad=False)
    return F.avg_pool2d(columns, (1, side), 1, (0, reach), count_include_pad=False)
