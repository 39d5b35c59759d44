"""Normals from a depth map."""

import numpy as np
import torch
from scipy.ndimage import maximum_filter, uniform_filter
from torch import Tensor
from torch.nn import functional as F

from ..scene.fill import smooth_fill

STEP = 0.03  # of a pixel's inverse depth: its surroundings are this much nearer only beside an outline


def normals_from_depth(depth: Tensor, intrinsics: Tensor) -> Tensor:
    """Unit normals `[...,H,W,3]` in OpenGL axes, from depth `[...,H,W]` and a `CameraPath`'s intrinsics `[...,4]`."""
    height, width = depth.shape[-2:]
    fx, fy, cx, cy = intrinsics.to(depth).movedim(-1, 0)[..., None, None]
    x = ((torch.arange(width).to(depth) + 0.5) / width - cx) / fx
    y = ((torch.arange(height).to(depth)[:, None] + 0.5) / height - cy) / fy
    # On a plane, 1/z is linear in x and y, and its three coefficients are the normal.
    inverse = 1 / depth
    across = _slope(inverse, -1) * width * fx
    down = _slope(inverse, -2) * height * fy
    return F.normalize(torch.stack([-across, down, inverse - across * x - down * y], -1), dim=-1, eps=1e-30)


def _slope(values: Tensor, axis: int) -> Tensor:
    """Change per pixel: central where the surface is smooth, and from the gentler side at an outline."""
    steps = values.diff(dim=axis)
    count = steps.shape[axis]
    before = torch.cat([steps.narrow(axis, 0, 1), steps], axis)
    after = torch.cat([steps, steps.narrow(axis, count - 1, 1)], axis)
    outline = (before - after).abs() > 0.02 * values
    return torch.where(outline, before.where(before.abs() < after.abs(), after), (before + after) / 2)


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
