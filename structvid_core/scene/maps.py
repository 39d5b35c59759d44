"""Depth and normals as the pictures that a model generates.

Depth is distance along the camera's axis, in any unit. Normals are unit vectors in the camera's OpenGL axes
(x right, y up, z toward the viewer), and zero where unknown.
"""

import torch
from torch import Tensor

FARTHEST = 255.0  # in units of `scale`: what a black pixel stands for


def depth_picture(depth: Tensor, scale: float | Tensor) -> Tensor:
    """`[...,H,W]` to grey `[...,H,W,3]` in 0..1: white at the lens, mid grey at `scale`, black far away.

    A whole clip shares one `scale`, the median depth of its reference.
    """
    return (scale / (scale + depth))[..., None].expand(*depth.shape, 3)


def picture_depth(picture: Tensor) -> Tensor:
    """The inverse of `depth_picture`, in units of its scale."""
    return 1 / picture.mean(-1).clamp(1 / (1 + FARTHEST), 1) - 1


def normal_picture(normals: Tensor) -> Tensor:
    """`[...,H,W,3]` to 0..1."""
    return normals * 0.5 + 0.5


def picture_normals(picture: Tensor) -> Tensor:
    return torch.nn.functional.normalize(picture * 2 - 1, dim=-1)
