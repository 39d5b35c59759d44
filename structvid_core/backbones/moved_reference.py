"""Binding for a model that reads the reference cell by cell: its people are moved to where they now stand."""

import math
from typing import NamedTuple

import torch
from einops import rearrange, repeat
from torch import Tensor
from torch.nn import functional

from ..nn.layers import pooled

MOST_ZOOM = 4


class _Place(NamedTuple):
    """Where masks are, in a picture that spans -1..1."""

    centre: Tensor  # [..., 2] x and y
    spread: Tensor  # [..., 1] in height


def without_people(latents: Tensor, origins: Tensor) -> Tensor:
    """The reference `[B,C,h,w]` without the people whose coverage is `origins`, `[B,1,N,h,w]`."""
    background = origins.sum(2) == 0
    return _filled(latents, background.to(latents))


def moved_reference(latents: Tensor, origins: Tensor, bodies: Tensor) -> Tensor:
    """`[B,F,C,h,w]` from the reference `[B,C,h,w]`, its coverage `[B,1,N,h,w]` and the frames' `[B,F,N,h,w]`."""
    frames, people = bodies.shape[1:3]
    maps = _maps_back(_place(origins), _place(bodies))
    most_covered = bodies.amax(2, keepdim=True)
    out = repeat(without_people(latents, origins), "b c h w -> b f c h w", f=frames)
    for person in range(people):
        moved = _warped(latents, maps[:, :, person])
        outline = _warped(origins[:, :, person], maps[:, :, person]) > 0
        body = bodies[:, :, person, None]
        present = body.amax((-2, -1), keepdim=True) > 0
        out = torch.where(present & outline & (body >= most_covered), moved, out)
    return out


def _place(covered: Tensor) -> _Place:
    """Of masks `[...,h,w]`."""
    weights = covered / covered.sum((-2, -1), keepdim=True).clamp(min=1e-6)
    rows = weights.sum(-1)
    columns = weights.sum(-2)
    y, x = ((2 * torch.arange(side).to(covered) + 1) / side - 1 for side in covered.shape[-2:])
    centre_x = (columns * x).sum(-1, keepdim=True)
    centre_y = (rows * y).sum(-1, keepdim=True)
    spread = (rows * (y - centre_y) ** 2).sum(-1, keepdim=True).sqrt()
    return _Place(torch.cat([centre_x, centre_y], -1), spread)


def _maps_back(before: _Place, now: _Place) -> Tensor:
    """Affine maps `[...,2,3]` from a point of a person `now` to the same point `before`."""
    zoom = (before.spread / now.spread.clamp(min=1e-3)).clamp(1 / MOST_ZOOM, MOST_ZOOM)
    shift = before.centre - zoom * now.centre
    return torch.cat([zoom[..., None] * torch.eye(2).to(zoom), shift[..., None]], -1)


def _warped(planes: Tensor, maps: Tensor) -> Tensor:
    """`[B,C,h,w]` read through each of `maps`, `[B,F,2,3]`: `[B,F,C,h,w]`."""
    copies = repeat(planes, "b c h w -> (b f) c h w", f=maps.shape[1])
    grid = functional.affine_grid(rearrange(maps, "b f i j -> (b f) i j"), list(copies.shape), align_corners=False)
    warped = functional.grid_sample(copies, grid, "nearest", align_corners=False)
    return rearrange(warped, "(b f) c h w -> b f c h w", b=len(planes))


def _filled(planes: Tensor, known: Tensor) -> Tensor:
    """`[B,C,h,w]` in which cells that are not `known`, `[B,1,h,w]`, take the mean of ever wider surroundings."""
    height, width = planes.shape[-2:]
    if height == width == 1:
        return planes
    half = (math.ceil(height / 2), math.ceil(width / 2))
    weight = pooled(known, *half)
    means = pooled(planes * known, *half) / weight.clamp(min=1e-6)
    coarse = _filled(means, (weight > 0).to(planes))
    return functional.interpolate(coarse, (height, width), mode="bilinear").lerp(planes, known)
