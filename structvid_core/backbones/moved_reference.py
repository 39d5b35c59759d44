"""Binding for a model that reads the reference cell by cell: its people are moved to where they now stand."""

import torch
from torch import Tensor
from torch.nn import functional


def emptied(latents: Tensor, origins: Tensor) -> Tensor:
    """The reference `[B,C,h,w]` without the people whose coverage is `origins`, `[B,1,N,h,w]`."""
    return _filled(latents, (origins.sum(2) == 0).to(latents))


def moved_reference(latents: Tensor, origins: Tensor, bodies: Tensor) -> Tensor:
    """`[B,F,C,h,w]` from the reference `[B,C,h,w]`, its coverage `[B,1,N,h,w]` and the frames' `[B,F,N,h,w]`."""
    batch, frames, people = bodies.shape[:3]
    out = emptied(latents, origins)[:, None].repeat(1, frames, 1, 1, 1)
    (was, had), (now, has) = _place(origins), _place(bodies)
    zoom = (had / has.clamp(min=1e-3)).clamp(1 / 4, 4)
    maps = torch.cat([zoom[..., None] * torch.eye(2).to(zoom), (was - zoom * now)[..., None]], -1)
    for person in range(people):
        source = torch.cat([latents, origins[:, :, person]], 1).repeat_interleave(frames, 0)
        grid = functional.affine_grid(maps[:, :, person].flatten(0, 1), list(source.shape), align_corners=False)
        warped = functional.grid_sample(source, grid, "nearest", align_corners=False).unflatten(0, (batch, frames))
        own = bodies[:, :, person, None]
        shown = (own.amax((-2, -1), keepdim=True) > 0) & (own >= bodies.amax(2, keepdim=True))
        out = torch.where(shown & (warped[:, :, -1:] > 0), warped[:, :, :-1], out)
    return out


def _place(covered: Tensor) -> tuple[Tensor, Tensor]:
    """The centres `[...,2]` of masks `[...,h,w]` in -1..1, and their spread in height `[...,1]`."""
    weights = covered / covered.sum((-2, -1), keepdim=True).clamp(min=1e-6)
    rows, columns = weights.sum(-1), weights.sum(-2)
    y, x = ((2 * torch.arange(side).to(covered) + 1) / side - 1 for side in covered.shape[-2:])
    centre = torch.stack([(columns * x).sum(-1), (rows * y).sum(-1)], -1)
    return centre, (rows * (y - centre[..., 1:]) ** 2).sum(-1, keepdim=True).sqrt()


def _filled(planes: Tensor, known: Tensor) -> Tensor:
    """`[B,C,h,w]` in which cells that are not `known`, `[B,1,h,w]`, take the mean of ever wider surroundings."""
    if max(planes.shape[-2:]) == 1:
        return planes
    half = ((planes.shape[-2] + 1) // 2, (planes.shape[-1] + 1) // 2)
    total, weight = (functional.adaptive_avg_pool2d(part, half) for part in (planes * known, known))
    coarse = _filled(total / weight.clamp(min=1e-6), (weight > 0).to(planes))
    return functional.interpolate(coarse, planes.shape[-2:], mode="bilinear").lerp(planes, known)
