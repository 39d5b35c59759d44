"""Keeping each frame's latents on disk, so that the VAE sees it once in all epochs and runs."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...pipeline.encoders import Encoders
from ...saving import atomic


def with_cache(encoders: Encoders, folder: Path) -> Encoders:
    """Files are named for the picture, under a folder named for what the VAE makes of a test card.

    So no other size, crop or VAE can be served stale latents, and processes need not agree on anything.
    """
    card = torch.rand(1, 32, 32, 3, generator=torch.Generator().manual_seed(0))
    folder = folder / _digest(encoders.encode(card))[:12]

    def encode(pictures: Tensor) -> Tensor:
        return torch.stack([encode_one(picture) for picture in pictures]).float()

    def encode_one(picture: Tensor) -> Tensor:
        name = _digest(picture)
        path = folder / name[:3] / f"{name[3:]}.npy"
        try:
            return torch.from_numpy(np.load(path))
        except (FileNotFoundError, ValueError, EOFError):  # Not there yet, or cut short by a power loss.
            # Alone and rounded as it is stored, so that a run is the same whether or not it finds the file.
            latents = encoders.encode(picture[None])[0].half().contiguous()
        with atomic(path) as partial:
            np.save(partial, latents.numpy())
        return latents

    return replace(encoders, encode=encode)


def _digest(values: Tensor) -> str:
    digest = hashlib.sha256(str(tuple(values.shape)).encode())
    digest.update(values.contiguous().numpy().data)
    return digest.hexdigest()[:32]
