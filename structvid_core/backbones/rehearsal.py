"""What the narrow rehearsal models do differently from the published ones, so as to learn in minutes."""

import torch
from einops import einsum, rearrange
from torch import Tensor

from ..diffusion.interface import Level

DOUBT = 0.15  # how far a clean latent is taken to lie from what a UNet paints over a plate


def velocity_over_plate(out: Tensor, plate: Tensor, z: Tensor, level: Level) -> Tensor:
    """The velocity, if the clean latent lies near the UNet's picture, laid over `plate` through the UNet's matte.

    `out` is `[B,1,F,1+C,h,w]`, with the matte's logit first. `plate` is `[B,C,h,w]`.
    """
    matte = out[:, :, :, :1].sigmoid()
    picture = rearrange(plate, "b c h w -> b 1 1 c h w").lerp(out[:, :, :, 1:], matte)
    alpha, sigma = level.weights(z)
    return sigma * (alpha * (1 - DOUBT**2) * z - picture) / ((alpha * DOUBT) ** 2 + sigma**2)


def appearance(latents: Tensor, bodies: Tensor, bands: int) -> Tensor:
    """A stand-in for ArcFace: each person's mean latent in `bands` from head to foot.

    From the reference `[B,C,h,w]` and its coverage `[B,N,h,w]` to `[B,N,bands*C]`.
    """
    rows = bodies.sum(-1)
    share_above = (rows.cumsum(-1) - rows / 2) / rows.sum(-1, keepdim=True).clamp(min=1e-6)
    centres = (torch.arange(bands, device=bodies.device) + 0.5) / bands
    offsets = bands * (rearrange(share_above, "b n h -> b n 1 h 1") - rearrange(centres, "k -> k 1 1"))
    inside = rearrange(bodies, "b n h w -> b n 1 h w") ** 4  # Cells at the outline are partly background.
    weights = torch.exp(-2 * offsets**2) * inside
    weights = weights / weights.sum((-2, -1), keepdim=True).clamp(min=1e-12)
    means = einsum(weights, latents.to(weights), "b n k h w, b c h w -> b n k c")
    return rearrange(means, "b n k c -> b n (k c)")
