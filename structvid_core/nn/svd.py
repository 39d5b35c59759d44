"""Stable Video Diffusion's layers on `[B,F,h,w,C]`, with StableAnimator's ID adapter as their cross-attention.

Without `motion` they act on one frame at a time. Temporal parts start by adding nothing, so they can be added later.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..compiling import fusable
from ..diffusion.interface import Tags
from .attention import OneTokenAttention, SelfAttention
from .blocks import Resnet, Tap
from .faces import FaceKeys, Faces, IdAttention
from .layers import FeedForward, TimeEmbedding, Vector, planar, sinusoid, sliced, zeroed


class TemporalResnet(nn.Module):
    """Its norms span all frames."""

    def __init__(self, width: int, time: int, groups: int, eps: float) -> None:
        super().__init__()
        self.norm1 = nn.GroupNorm(groups, width, eps)
        self.conv1 = nn.Conv2d(width, width, (3, 1), padding=(1, 0))
        self.time_emb_proj = nn.Linear(time, width)
        self.norm2 = nn.GroupNorm(groups, width, eps)
        self.conv2 = zeroed(nn.Conv2d(width, width, (3, 1), padding=(1, 0)))

    @fusable
    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        """What to add to `x`. Frames are the rows of a picture whose columns are the cells, so nothing is copied."""
        h = planar(self.conv1, functional.silu(planar(self.norm1, x.flatten(2, 3))))
        h = h + self.time_emb_proj(time)[:, None, None]
        return planar(self.conv2, functional.silu(planar(self.norm2, h))).view_as(x)


class VideoResnet(Resnet):
    def __init__(self, inputs: int, width: int, time: int, groups: int, eps: float, motion: bool) -> None:
        super().__init__(inputs, width, time, groups, eps)
        zeroed(self.conv2)
        self.temporal = TemporalResnet(width, time, groups, eps) if motion else None
        if motion:
            self.time_mixer = Vector(1)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        x = super().forward(x, time)
        if self.temporal is None:
            return x
        return torch.addcmul(x, self.temporal(x, time), torch.sigmoid(-self.time_mixer(x)))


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

    def forward(self, x: Tensor, token: Tensor) -> Tensor:
        """From and to `[B,F,L,C]`. `token` is the result of its cross-attention."""
        position = self.time_pos_embed(sinusoid(torch.arange(x.shape[1], device=x.device), x.shape[-1]).to(x.dtype))
        moved = sliced(lambda cells: self.cells(cells.contiguous() + position, token), x.transpose(1, 2))
        return x.lerp(moved.transpose(1, 2).to(x.dtype), torch.sigmoid(-self.time_mixer(x)).to(x.dtype))

    @fusable
    def cells(self, x: Tensor, token: Tensor) -> Tensor:
        x = x + self.ff_in(self.norm_in(x))
        x = x + self.attn1(self.norm1(x)) + token
        return x + self.ff(self.norm3(x))


class Remembered(NamedTuple):
    """What one transformer keeps of the reference."""

    faces: FaceKeys
    token: Tensor | None  # for its temporal part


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

    def remember(self, embedding: Tensor, faces: Faces | None) -> Remembered:
        token = None if self.temporal is None else self.temporal.attn2(embedding)
        return Remembered(self.attn2.remember(embedding, faces), token)

    def forward(self, x: Tensor, remembered: Remembered, tags: Tags | None) -> Tensor:
        h = self.frames(x, remembered, tags)
        if self.temporal is not None:
            h = self.temporal(h, remembered.token)
        return x + self.proj_out(h).view_as(x)

    @fusable
    def frames(self, x: Tensor, remembered: Remembered, tags: Tags | None) -> Tensor:
        h = self.enter(x)
        h = h + self.attn1(self.norm1(h))  # Binding these keys, as CamAnimate does, measured no better.
        blank = remembered.faces.key is None
        h = h + self.attn2(h if blank else self.norm2(h), remembered.faces, None if tags is None else tags.query)
        return h + self.ff(self.norm3(h))
