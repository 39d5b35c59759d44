"""CamAnimate's encoders of skeletons and camera rays, and the Structural paper's ID embeddings."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import as_tokens, planar, sliced, zeroed
from .temporal import TemporalBlock, frame_positions

WAVE_RATE = 14.0  # radians per unit of a ray, at a weight of 1
WAVE_HEIGHT = 2.0


class PoseGuider(nn.Module):
    def __init__(self, widths: Sequence[int], width: int) -> None:
        super().__init__()
        self.conv_in = nn.Conv2d(3, widths[0], 3, padding=1)
        self.blocks = nn.ModuleList()
        for narrow, wide in pairwise(widths):
            self.blocks += [nn.Conv2d(narrow, narrow, 3, padding=1), nn.Conv2d(narrow, wide, 3, stride=2, padding=1)]
        self.conv_out = nn.Conv2d(widths[-1], width, 3, padding=1)

    def forward(self, skeletons: Tensor) -> Tensor:
        """`[B,F,H,W,3]` in 0..1 to `[B,F,h,w,C]`."""
        return sliced(lambda frames: planar(self._encode, frames), skeletons)

    def _encode(self, x: Tensor) -> Tensor:
        for conv in (self.conv_in, *self.blocks):
            x = functional.silu(conv(x))
        return self.conv_out(x)


class CameraEncoder(nn.Module):
    """It attends across frames, so its result belongs to one window."""

    def __init__(self, cell: int, width: int, heads: int, layers: int, expansion: int) -> None:
        super().__init__()
        self.cell = cell
        self.conv_in = nn.Conv2d(6 * cell**2, width, 3, padding=1)
        self.block1 = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(layers))
        self.block2 = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.temporal = nn.ModuleList(TemporalBlock(width, heads, 1, expansion) for _ in range(layers))
        self.proj_out = zeroed(nn.Linear(width, width, bias=False))

    def forward(self, rays: Tensor) -> Tensor:
        """`[B,F,H,W,6]` to `[B,F,h,w,C]`."""
        x = planar(lambda planes: self.conv_in(functional.pixel_unshuffle(planes, self.cell)), rays)
        positions = frame_positions(x.shape[1], x.shape[-1], x)
        for block1, block2, temporal in zip(self.block1, self.block2, self.temporal, strict=True):
            x = x + block2(functional.relu(planar(block1, x)))
            x = temporal(as_tokens(x), positions).view_as(x)
        return self.proj_out(x)


class WaveCameraEncoder(CameraEncoder):
    """A rehearsal model's. It adds sinusoids of the rays, by which a narrow net's attention tells cells apart."""

    def __init__(self, cell: int, width: int, heads: int, layers: int, expansion: int) -> None:
        super().__init__(cell, width, heads, layers, expansion)
        self.waves = nn.Linear(6, width // 2, bias=False)

    def forward(self, rays: Tensor) -> Tensor:
        cell_rays = planar(partial(functional.avg_pool2d, kernel_size=self.cell), rays)
        phases = WAVE_RATE * self.waves(cell_rays)
        return super().forward(rays) + WAVE_HEIGHT * torch.cat([phases.sin(), phases.cos()], -1)


def _zero_convolutions(inputs: int, width: int, names: Sequence[str]) -> nn.ModuleDict:
    return nn.ModuleDict({name: zeroed(nn.Conv2d(inputs, width, 3, padding=1, bias=False)) for name in names})


class IdentityEmbeddings(nn.Module):
    """A learned vector per slot, painted into that person's mask (section 3.2).

    Departure: the zero convolution leads to the UNet's width, not to the latent's 4 channels, with one for each
    modality of each UNet. `conv_in` is linear, so this includes the paper's form.
    """

    def __init__(self, slots: int, channels: int, width: int, modalities: Sequence[str]) -> None:
        super().__init__()
        self.embeddings = nn.Linear(slots, channels, bias=False)
        nn.init.normal_(self.embeddings.weight)
        self.denoiser = _zero_convolutions(channels, width, modalities)
        self.reference = _zero_convolutions(channels, width, modalities)

    def forward(self, coverage: Tensor, *, reference: bool) -> Tensor:
        """Each slot's coverage of each cell, `[B,F,h,w,slots]`, to `[B,M,F,h,w,C]`."""
        painted = self.embeddings(coverage)
        convs = self.reference if reference else self.denoiser
        return torch.stack([planar(conv, painted) for conv in convs.values()], 1)
