"""Fitting a rehearsal model's codec: principal components of patches, then a decoder that restores the rest."""

from collections.abc import Sequence

import numpy as np
import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional

from ...nn.codec import Codec, CodecConfig
from ...pipeline.reference import depth_scale
from ...scene.maps import depth_picture, normal_picture
from ..data.source import Recording, Request, Source
from .muon import Muon

RECORDINGS = 8  # in a batch
JITTER = 0.03  # generated latents are never exact, so the decoder must not amplify small errors


def fit_codec(config: CodecConfig, source: Source, request: Request, steps: int, seed: int) -> Codec:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    codec = Codec(config)
    pool = [_pictures(source.draw(rng, request), rng) for _ in range(RECORDINGS * (1 + steps // 16))]
    _take_components(codec, pool)
    optimizer = Muon(codec.detail.parameters(), lr=0.0, weight_decay=0.0)
    for step in range(steps):
        pictures = torch.cat([pool[index] for index in rng.integers(len(pool), size=RECORDINGS)])
        latents = codec.encode(pictures)
        restored = codec.decode(latents + JITTER * torch.randn_like(latents))
        error = functional.smooth_l1_loss(restored, pictures, beta=0.1)
        optimizer.zero_grad()
        error.backward()
        optimizer.param_groups[0]["lr"] = 0.01 * (1 - step / steps)
        optimizer.step()
    return codec.requires_grad_(False)


def _pictures(recording: Recording, rng: np.random.Generator) -> Tensor:
    """`[1,3,H,W]` in -1..1: mostly a frame, and sometimes its depth or normals."""
    picture = recording.frames[-1] / 255
    draw = rng.random()
    if draw < 0.1 and recording.depth is not None:
        picture = depth_picture(recording.depth[-1], depth_scale(recording.depth[0]))
    elif draw > 0.9 and recording.normals is not None:
        picture = normal_picture(recording.normals[-1])
    return rearrange(picture, "H W C -> 1 C H W") * 2 - 1


@torch.no_grad()
def _take_components(codec: Codec, pool: Sequence[Tensor]) -> None:
    """All components share one scale, so a squared error of latents is in proportion to that of pixels."""
    cell = codec.config.cell
    channels = codec.config.channels
    patches = rearrange(torch.cat(list(pool)), "B C (h y) (w x) -> (B h w) (C y x)", y=cell, x=cell).double()
    energies, components = torch.linalg.eigh(patches.T @ patches / len(patches))
    scale = energies[-channels:].mean().sqrt()
    basis = components[:, -channels:].flip(1)
    codec.encoder.weight.copy_((basis.T / scale).reshape(codec.encoder.weight.shape))
    codec.decoder.weight.copy_((basis * scale)[..., None, None])
    for part in (codec.encoder, codec.decoder):
        part.requires_grad_(False).bias.zero_()  # type: ignore[union-attr]
    for parameter in codec.detail[-1].parameters():
        parameter.zero_()
