"""diffusers' own networks of the same shapes, as the yardstick."""

from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from ..diffusion.interface import Backbone
from .jobs import NARROW, Job


def has_diffusers() -> bool:
    return find_spec("diffusers") is not None


def stock_unet(job: Job, ours: Backbone) -> nn.Module:
    """On `meta`. CamAnimate's has no reference attention, so it does less work than the original."""
    import diffusers

    shape = {
        "block_out_channels": ours.config.widths,
        "cross_attention_dim": ours.config.embedding,
        "layers_per_block": ours.config.layers,
    }
    with torch.device("meta"):
        if job.model == "camanimate":
            return diffusers.UNetMotionModel(**shape)
        return diffusers.UNetSpatioTemporalConditionModel(**shape, num_attention_heads=ours.config.heads).to("meta")


def stock_vae(job: Job) -> nn.Module:
    """On `meta`."""
    import diffusers

    shape = {
        "block_out_channels": NARROW if job.narrow else (128, 256, 512, 512),
        "down_block_types": ["DownEncoderBlock2D"] * 4,
        "layers_per_block": 2,
    }
    with torch.device("meta"):
        if job.model == "camanimate":
            return diffusers.AutoencoderKL(**shape, up_block_types=["UpDecoderBlock2D"] * 4)
        return diffusers.AutoencoderKLTemporalDecoder(**shape)


def decode(job: Job, vae: Any, latents: Tensor) -> Tensor:
    return (vae.decode(latents) if job.model == "camanimate" else vae.decode(latents, len(latents))).sample


def stock_step(job: Job, unet: Any, frames: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """One guided step on one window, with both passes in a batch as diffusers' pipelines have them."""

    def ones(*shape: int) -> Tensor:
        return torch.ones(shape, device=device, dtype=dtype)

    cells = (job.size.height // 8, job.size.width // 8)
    width = unet.config.cross_attention_dim
    if job.model == "camanimate":
        return unet(ones(2, 4, frames, *cells), ones(1), ones(2 * frames, 1, width)).sample
    return unet(ones(2, frames, 8, *cells), ones(1), ones(2, 5, width), ones(2, 3)).sample
