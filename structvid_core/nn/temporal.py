"""AnimateDiff's layers, which treat each latent cell as a sequence over frames."""

import torch
from einops import rearrange
from torch import Tensor, nn

from ..compiling import fusable
from .attention import SelfAttention
from .layers import FeedForward, planar, sinusoid, sliced, zeroed


class TemporalBlock(nn.Module):
    def __init__(self, width: int, heads: int, attentions: int, expansion: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(attentions))
        self.attention_blocks = nn.ModuleList(SelfAttention(width, heads) for _ in range(attentions))
        self.ff_norm = nn.LayerNorm(width)
        self.ff = FeedForward(width, expansion)

    def forward(self, x: Tensor) -> Tensor:
        """From and to `[B,F,h,w,C]`."""
        cells = rearrange(x, "b f h w c -> b (h w) f c")
        out = sliced(self.cells, cells)
        return rearrange(out, "b (h w) f c -> b f h w c", h=x.shape[2])

    @fusable
    def cells(self, x: Tensor) -> Tensor:
        frames, width = x.shape[-2:]
        waves = sinusoid(torch.arange(frames, device=x.device), width)
        position = torch.stack(waves.chunk(2, -1)[::-1], -1).flatten(1).to(x.dtype)  # sine and cosine in turn
        x = x.contiguous()
        for norm, attention in zip(self.norms, self.attention_blocks, strict=True):
            x = x + attention(norm(x) + position)
        return x + self.ff(self.ff_norm(x))


class MotionModule(nn.Module):
    def __init__(self, width: int, heads: int, groups: int, expansion: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(groups, width, 1e-6)
        self.proj_in = nn.Linear(width, width)
        self.block = TemporalBlock(width, heads, 2, expansion)
        self.proj_out = zeroed(nn.Linear(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.proj_out(self.block(sliced(self.frames, x)))

    @fusable
    def frames(self, x: Tensor) -> Tensor:
        # The norm sees one frame at a time. diffusers' sees all of them, and is wrong for these weights.
        return self.proj_in(planar(self.norm, x))
