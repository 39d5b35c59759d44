"""Stable Diffusion's spatial layers, on `[B,F,h,w,C]`. Each acts on one frame at a time."""

from typing import NamedTuple

from einops import rearrange
from torch import Tensor, nn

from ..compiling import fusable
from ..diffusion.interface import Tags
from .attention import Keys, OneTokenAttention, SelfAttention
from .folded import add_linear, add_two_linears, bias_of, geglu, group_norm, norm_silu, shifted_conv, unbiased_conv
from .layers import as_tokens, planar


class FeedForward(nn.Module):
    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, 2 * expansion * width)
        self.down = nn.Linear(expansion * width, width)

    def forward(self, x: Tensor, residual: Tensor) -> Tensor:
        return add_linear(residual, self.down, geglu(self.up, x))

    def and_project(self, x: Tensor, residual: Tensor, proj_out: nn.Linear, pictures: Tensor) -> Tensor:
        """The end of a transformer: `pictures + proj_out(self(x, residual))`. It overwrites `residual`."""
        out = add_two_linears(as_tokens(pictures), proj_out, residual, self.down, geglu(self.up, x))
        return out.view_as(pictures)


class Resnet(nn.Module):
    def __init__(self, inputs: int, width: int, time: int, groups: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.norm1 = nn.GroupNorm(groups, inputs, eps)
        self.conv1 = nn.Conv2d(inputs, width, 3, padding=1)
        self.time_emb_proj = nn.Linear(time, width)
        self.norm2 = nn.GroupNorm(groups, width, eps)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1)
        self.conv_shortcut = nn.Linear(inputs, width) if inputs != width else None

    @fusable
    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        """`time` is `[B,T]`, already through its activation."""
        shift = rearrange(self.time_emb_proj(time), "b c -> b 1 1 1 c")
        h = shifted_conv(self.conv1, norm_silu(self.norm1, x), shift)
        h = norm_silu(self.norm2, h)
        if self.conv_shortcut is None:
            return planar(self.conv2, h).add_(x)
        both_biases = bias_of(self.conv_shortcut, x, bias_of(self.conv2, x))
        return add_linear(unbiased_conv(self.conv2, h), self.conv_shortcut, x, both_biases)


class Remembered(NamedTuple):
    """What one spatial transformer keeps of the reference."""

    bias: Tensor  # [B, 1, 1, C] its self-attention's, with the result of its cross-attention
    keys: Keys | None = None


class Tap(nn.Module):
    """The start of a spatial transformer, up to the tokens that the reference UNet hands over."""

    def __init__(self, width: int, groups: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(groups, width, 1e-6)
        self.proj_in = nn.Linear(width, width)
        self.norm1 = nn.LayerNorm(width)

    def enter(self, x: Tensor) -> Tensor:
        return self.proj_in(as_tokens(group_norm(self.norm, x)))

    def bank(self, x: Tensor) -> Tensor:
        return self.norm1(self.enter(x))


class Transformer(Tap):
    def __init__(self, width: int, heads: int, embedding: int, groups: int, expansion: int) -> None:
        super().__init__(width, groups)
        self.attn1 = SelfAttention(width, heads)
        self.attn2 = OneTokenAttention(width, embedding)
        self.norm3 = nn.LayerNorm(width)
        self.ff = FeedForward(width, expansion)
        self.proj_out = nn.Linear(width, width)

    def remember(self, embedding: Tensor, bank: Tensor | None = None, tags: Tags | None = None) -> Remembered:
        keys = None if bank is None else self.attn1.remember(bank, tags)
        return Remembered(self.attn1.bias_with(self.attn2(embedding)), keys)

    @fusable
    def forward(self, x: Tensor, remembered: Remembered, tags: Tags | None) -> Tensor:
        h = self.enter(x)
        h = self.attn1.within_frames(self.norm1(h), h, remembered.bias, tags, remembered.keys)
        return self.ff.and_project(self.norm3(h), h, self.proj_out, x)
