"""Normals from a depth map whose outlines are soft, as generated and estimated ones are."""

import numpy as np
import torch
from scipy.ndimage import maximum_filter, uniform_filter
from torch import Tensor
from torch.nn import functional as F

from ..scene.fill import smooth_fill
from .depth import normals_from_depth

STEP = 0.03  # of a pixel's inverse depth: its surroundings are this much nearer only beside an outline


def normals_without_halo(depth: Tensor, intrinsics: Tensor, blur: int) -> Tensor:
    """Unit normals `[H,W,3]` from depth `[H,W]` whose outlines are smeared over `blur` pixels to each side.

    The smear is a steep ramp, which would show as a halo round everyone. It is found as the place where inverse depth
    is lower than its surroundings, which it never is on a plane, and the surface behind is continued over it.
    """
    inverse = 1 / depth
    dip = box_mean(inverse, 2 * blur) / inverse - 1
    beside_an_outline = torch.from_numpy(maximum_filter((dip > STEP).numpy(), 2 * blur + 1))
    halo = beside_an_outline & (dip > -STEP / 2)
    stands_out = box_mean(inverse, 8 * blur) / inverse - 1 < -STEP
    normals = normals_from_depth(depth, intrinsics)
    behind = smooth_fill(normals, ~beside_an_outline & ~stands_out)
    return F.normalize(behind.where(halo[..., None], normals), dim=-1)


def box_mean(plane: Tensor, reach: int) -> Tensor:
    """`[H,W]` under a square filter. Mirroring the values about each edge keeps a plane a plane."""
    padded = np.pad(plane.numpy(), reach, mode="reflect", reflect_type="odd")
    means = uniform_filter(padded, 2 * reach + 1)
    return torch.from_numpy(means[reach : reach + plane.shape[0], reach : reach + plane.shape[1]])
