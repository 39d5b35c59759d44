"""Stable Video Diffusion's layers on `[B,F,h,w,C]`, with StableAnimator's ID adapter as their cross-attention.

Without `motion` they act on one frame at a time. Temporal parts start by adding nothing, so they can be added later.
"""

from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn

from ..compiling import fusable
from ..diffusion.interface import Tags
from .attention import OneTokenAttention, SelfAttention
from .blocks import FeedForward, Resnet, Tap
from .faces import FaceKeys, Faces, IdAttention
from .folded import add_linear, norm_silu, shifted_conv
from .layers import TimeEmbedding, Vector, as_tokens, planar, sinusoid, zeroed


class TemporalResnet(nn.Module):
    """Its norms span all frames."""

    def __init__(self, width: int, time: int, groups: int, eps: float) -> None:
        super().__init__()
        self.norm1 = nn.GroupNorm(groups, width, eps)
        self.conv1 = nn.Conv2d(width, width, (3, 1), padding=(1, 0))
        self.time_emb_proj = nn.Linear(time, width)
        self.norm2 = nn.GroupNorm(groups, width, eps)
        self.conv2 = zeroed(nn.Conv2d(width, width, (3, 1), padding=(1, 0)))

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        """What to add to `x`. The clip is taken as one picture, whose rows are frames and whose columns are cells."""
        shift = rearrange(self.time_emb_proj(time), "b c -> b 1 1 c")
        h = shifted_conv(self.conv1, norm_silu(self.norm1, as_tokens(x)), shift)
        return planar(self.conv2, norm_silu(self.norm2, h)).view_as(x)


class VideoResnet(Resnet):
    def __init__(self, inputs: int, width: int, time: int, groups: int, eps: float, motion: bool) -> None:
        super().__init__(inputs, width, time, groups, eps)
        zeroed(self.conv2)
        self.temporal = TemporalResnet(width, time, groups, eps) if motion else None
        if motion:
            self.time_mixer = Vector(1)

    @fusable
    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        x = super().forward(x, time)
        if self.temporal is None:
            return x
        return torch.addcmul(x, self.temporal(x, time), torch.sigmoid(-self.time_mixer(x)))


class TemporalMemory(NamedTuple):
    bias: Tensor  # [B, 1, 1, C] its self-attention's, with the result of its cross-attention
    positions: Tensor  # [F, 1, C] for the longest window


class TemporalTransformer(nn.Module):
    def __init__(self, width: int, heads: int, embedding: int, expansion: int) -> None:
        super().__init__()
        self.time_pos_embed = TimeEmbedding(width, expansion * width, width)
        self.norm_in = nn.LayerNorm(width)
        self.ff_in = FeedForward(width, expansion)
        self.norm1 = nn.LayerNorm(width)
        self.attn1 = SelfAttention(width, heads)
        self.attn2 = OneTokenAttention(width, embedding)
        self.norm3 = nn.LayerNorm(width)
        self.ff = FeedForward(width, expansion)
        self.time_mixer = Vector(1)
        for last in (self.time_pos_embed.linear_2, self.ff_in.down, self.attn1.to_out, self.attn2.to_out, self.ff.down):
            zeroed(last)

    def remember(self, embedding: Tensor, frames: int) -> TemporalMemory:
        token = self.attn2(embedding)
        waves = sinusoid(torch.arange(frames, device=token.device), token.shape[-1]).to(token.dtype)
        return TemporalMemory(self.attn1.bias_with(token), rearrange(self.time_pos_embed(waves), "f c -> f 1 c"))

    def forward(self, x: Tensor, memory: TemporalMemory) -> Tensor:
        """From and to tokens `[B,F,L,C]`."""
        h = x + memory.positions[: x.shape[1]]
        h = self.ff_in(self.norm_in(h), h)
        h = self.attn1.across_frames(self.norm1(h), h, memory.bias)
        h = self.ff(self.norm3(h), h)
        return h.lerp(x.to(h.dtype), torch.sigmoid(self.time_mixer(h)))


class Remembered(NamedTuple):
    """What one transformer keeps of the reference."""

    faces: FaceKeys | None  # None in the unconditional pass
    bias: Tensor | None  # in that pass, its self-attention's with what its cross-attention gives every cell
    temporal: TemporalMemory | None


class VideoTransformer(Tap):
    def __init__(self, width: int, heads: int, embedding: int, groups: int, expansion: int, motion: bool) -> None:
        super().__init__(width, groups)
        self.attn1 = SelfAttention(width, heads)
        self.norm2 = nn.LayerNorm(width)
        self.attn2 = IdAttention(width, heads, embedding)
        self.norm3 = nn.LayerNorm(width)
        self.ff = FeedForward(width, expansion)
        self.temporal = TemporalTransformer(width, heads, embedding, expansion) if motion else None
        self.proj_out = nn.Linear(width, width)

    def remember(self, embedding: Tensor, faces: Faces | None, frames: int) -> Remembered:
        """For windows of up to `frames`."""
        temporal = None if self.temporal is None else self.temporal.remember(embedding, frames)
        if faces is None:
            return Remembered(None, self.attn1.bias_with(self.attn2.without_faces(embedding)), temporal)
        return Remembered(self.attn2.remember(embedding, faces), None, temporal)

    @fusable
    def forward(self, x: Tensor, remembered: Remembered, tags: Tags | None) -> Tensor:
        h = self.enter(x)
        # Binding these keys, as CamAnimate does, measured no better.
        h = self.attn1.within_frames(self.norm1(h), h, remembered.bias)
        if remembered.faces is not None:
            h = self.attn2(self.norm2(h), h, remembered.faces, None if tags is None else tags.query)
        h = self.ff(self.norm3(h), h)
        if self.temporal is not None:
            h = self.temporal(h, remembered.temporal)
        return add_linear(x, self.proj_out, h.view_as(x))
