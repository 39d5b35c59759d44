"""Stable Diffusion's spatial layers, on `[B,F,h,w,C]`. Each acts on one frame at a time."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from ..compiling import fusable
from ..diffusion.interface import Tags
from .attention import Keys, OneTokenAttention, SelfAttention
from .layers import FeedForward, planar, sliced


class Resnet(nn.Module):
    def __init__(self, inputs: int, width: int, time: int, groups: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.norm1 = nn.GroupNorm(groups, inputs, eps)
        self.conv1 = nn.Conv2d(inputs, width, 3, padding=1)
        self.time_emb_proj = nn.Linear(time, width)
        self.norm2 = nn.GroupNorm(groups, width, eps)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1)
        self.conv_shortcut = nn.Linear(inputs, width) if inputs != width else nn.Identity()

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        """`time` is `[B,T]`, already through its activation."""
        shift = self.time_emb_proj(time)[:, None, None, None]
        return sliced(lambda frames: self.frames(frames, shift), x)

    @fusable
    def frames(self, x: Tensor, shift: Tensor) -> Tensor:
        h = planar(self.conv1, functional.silu(planar(self.norm1, x))) + shift
        return planar(self.conv2, functional.silu(planar(self.norm2, h))) + self.conv_shortcut(x)


class Remembered(NamedTuple):
    """What one spatial transformer keeps of the reference."""

    token: Tensor  # [B, 1, 1, C] the result of its cross-attention
    keys: Keys | None = None


class Tap(nn.Module):
    """The start of a spatial transformer, up to the tokens that the reference UNet hands over."""

    def __init__(self, width: int, groups: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(groups, width, 1e-6)
        self.proj_in = nn.Linear(width, width)
        self.norm1 = nn.LayerNorm(width)

    def enter(self, x: Tensor) -> Tensor:
        """`[B,F,h,w,C]` to tokens `[B,F,h*w,C]`."""
        return self.proj_in(planar(self.norm, x).flatten(2, 3))

    def bank(self, x: Tensor) -> Tensor:
        return self.norm1(self.enter(x))


class Transformer(Tap):
    def __init__(self, width: int, heads: int, embedding: int, groups: int, expansion: int = 4) -> None:
        super().__init__(width, groups)
        self.attn1 = SelfAttention(width, heads)
        self.attn2 = OneTokenAttention(width, embedding)
        self.norm3 = nn.LayerNorm(width)
        self.ff = FeedForward(width, expansion)
        self.proj_out = nn.Linear(width, width)

    def remember(self, embedding: Tensor, bank: Tensor | None = None, tags: Tags | None = None) -> Remembered:
        if bank is None:
            return Remembered(self.attn2(embedding))
        _, key, value = self.attn1.project(bank)
        return Remembered(self.attn2(embedding), Keys(key.contiguous(), value.contiguous(), tags and tags.key))

    @fusable
    def forward(self, x: Tensor, remembered: Remembered, tags: Tags | None) -> Tensor:
        h = self.enter(x)
        h = h + self.attn1(self.norm1(h), tags, remembered.keys) + remembered.token
        h = h + self.ff(self.norm3(h))
        return x + self.proj_out(h).view_as(x)
