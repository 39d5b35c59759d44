"""The small codec and image encoder that the rehearsal models carry in place of a VAE and CLIP."""

from dataclasses import dataclass

from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from .layers import pooled

GRID = 4  # the image encoder sees the picture's mean colours on a square of this many cells a side


@dataclass(frozen=True)
class CodecConfig:
    cell: int = 4  # pixels along a latent cell
    channels: int = 12
    width: int = 64  # of the decoder's hidden layers
    embedding: int = 32


class Codec(nn.Module):
    """A linear patch encoder, so colours survive whatever the picture shows, and a decoder that redraws edges."""

    def __init__(self, config: CodecConfig) -> None:
        super().__init__()
        self.config = config
        patch = 3 * config.cell**2
        self.encoder = nn.Conv2d(3, config.channels, config.cell, stride=config.cell)
        self.decoder = nn.Conv2d(config.channels, patch, 1)
        self.detail = nn.Sequential(
            nn.Conv2d(config.channels, config.width, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(config.width, config.width, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(config.width, patch, 1),
        )
        self.summary = nn.Linear(3 * GRID**2, config.embedding)

    def encode(self, pictures: Tensor) -> Tensor:
        """Float `[B,3,H,W]` in -1..1 to `[B,C,h,w]` of about unit variance."""
        return self.encoder(pictures)

    def decode(self, latents: Tensor) -> Tensor:
        """The inverse of `encode`. The result may stray a little outside -1..1."""
        return functional.pixel_shuffle(self.decoder(latents) + self.detail(latents), self.config.cell)

    def embed(self, pictures: Tensor) -> Tensor:
        """Float `[B,3,H,W]` in -1..1, of any size, to `[B,D]`."""
        return self.summary(rearrange(pooled(pictures, GRID, GRID), "b c h w -> b (c h w)"))
