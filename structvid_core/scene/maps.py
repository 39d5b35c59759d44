"""Depth and normals as the pictures that a model generates.

Depth is distance along the camera's axis, in any unit. Normals are unit vectors in the camera's OpenGL axes
(x right, y up, z toward the viewer), and zero where unknown.
"""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from ..errors import InputError
from ..spool import Spool

CONVENTIONS = {"OpenGL": (1, 1, 1), "DirectX": (1, -1, 1)}  # DirectX's green points down
DEPTH_KINDS = ("auto", "near is white", "distance")
DEPTH_RANGE = 10.0  # farthest over nearest, for maps that tell only the order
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


def in_convention(normals: Tensor, convention: str) -> Tensor:
    """Between our axes and those of a key of `CONVENTIONS`, in either direction."""
    return normals * normals.new_tensor(CONVENTIONS[convention])


def known_depth(depth: Tensor) -> Tensor:
    """Renderers and sensors mark sky and holes with zero, infinity or NaN. They get the farthest known distance."""
    known = depth.isfinite() & (depth > 0)
    if not known.any():
        raise InputError("The depth has no value above zero. It must be the distance from the camera, in any unit.")
    return depth if known.all() else depth.where(known, depth.where(known, 0).max())


def depth_from_inverse(inverse: Tensor, nearest: float) -> Tensor:
    """From inverse depth that runs from 0 for the farthest to `nearest`, in units of the farthest distance.

    Such maps do not say how far the farthest is, so we take it to be `DEPTH_RANGE` times the nearest.
    """
    return inverse.clamp(min=0).mul_((DEPTH_RANGE - 1) / max(nearest, 1e-12)).add_(1).reciprocal_()


def supplied_depth(pictures: Tensor, kind: str, say: Callable[[str], None]) -> Tensor:
    """Depth `[F,H,W]` from another node's grey `[F,H,W,C]`, which hold one of `DEPTH_KINDS`."""
    values = pictures[..., 0].float().cpu()
    if (pictures[0, ..., :3] - pictures[0, ..., :1]).abs().mean() > 0.02:
        raise InputError("The depth is in colour, as previews are. Connect a grey depth map.")
    if kind == "auto":
        kind = "distance" if (values > 1.001).any() else "near is white"
        say(f"The depth was read as '{kind}'. If that is wrong, set depth_kind.")
    if kind == "distance":
        return known_depth(values)
    inverse = values.nan_to_num(0, 1, 0)
    depth = depth_from_inverse(inverse, inverse.max().item())
    return depth.div_(depth[0].median())


def supplied_normals(pictures: Tensor, convention: str) -> Tensor:
    """Normals from another node's `[F,H,W,C]` in 0..1. Its mid grey and black stand for unknown."""
    pictures = pictures[..., :3].float().cpu()
    known = ((pictures - 0.5).norm(dim=-1, keepdim=True) > 0.1) & (pictures.amax(-1, keepdim=True) > 0.02)
    return in_convention(picture_normals(pictures), convention).where(known, 0)


def depth_previews(depth: Tensor | Spool) -> Iterator[Tensor]:
    """Grey `[H,W,3]` in 0..1 for each frame of `[F,H,W]`, near in white. The whole clip shares one range."""
    step = math.ceil(math.sqrt(len(depth) * depth[0].numel() / 1e6))
    samples = torch.stack([1 / frame[::step, ::step] for frame in depth])
    far, near = samples.quantile(torch.tensor([0.001, 0.999]))
    for frame in depth:
        brightness = ((1 / frame - far) / (near - far).clamp(min=1e-12)).clamp_(0, 1)
        yield brightness[..., None].expand(-1, -1, 3)
