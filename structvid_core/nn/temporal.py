"""AnimateDiff's layers, which treat each latent cell as a sequence over frames."""

import torch
from einops import rearrange
from torch import Tensor, nn

from ..compiling import fusable
from .attention import SelfAttention
from .blocks import FeedForward
from .folded import group_norm
from .layers import as_tokens, sinusoid, zeroed


def frame_positions(frames: int, width: int, like: Tensor) -> Tensor:
    """`[F,1,width]`: sines and cosines in turn."""
    cosines, sines = sinusoid(torch.arange(frames, device=like.device), width).chunk(2, -1)
    return rearrange([sines, cosines], "wave f rate -> f 1 (rate wave)").to(like.dtype)


class TemporalBlock(nn.Module):
    def __init__(self, width: int, heads: int, attentions: int, expansion: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(attentions))
        self.attention_blocks = nn.ModuleList(SelfAttention(width, heads) for _ in range(attentions))
        self.ff_norm = nn.LayerNorm(width)
        self.ff = FeedForward(width, expansion)

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        """From and to tokens `[B,F,L,C]`."""
        x = self.attend(x, positions)
        return self.ff(self.ff_norm(x), x)

    def attend(self, x: Tensor, positions: Tensor) -> Tensor:
        for norm, attention in zip(self.norms, self.attention_blocks, strict=True):
            x = attention.across_frames(norm(x) + positions, x)  # type: ignore[operator]
        return x


class MotionModule(nn.Module):
    def __init__(self, width: int, heads: int, groups: int, expansion: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(groups, width, 1e-6)
        self.proj_in = nn.Linear(width, width)
        self.block = TemporalBlock(width, heads, 2, expansion)
        self.proj_out = zeroed(nn.Linear(width, width))

    @fusable
    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        """From and to `[B,F,h,w,C]`."""
        # The norm sees one frame at a time. diffusers' sees all of them, and is wrong for these weights.
        h = self.proj_in(as_tokens(group_norm(self.norm, x)))
        h = self.block.attend(h, positions)
        return self.block.ff.and_project(self.block.ff_norm(h), h, self.proj_out, x)
