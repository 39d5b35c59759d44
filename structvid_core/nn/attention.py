"""Attention, with binding and with keys remembered from the reference."""

from inspect import signature
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.backends import cuda
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..diffusion.interface import Tags

SCORES = 2**26  # attention scores held at once where no fused kernel exists

# cuDNN is fastest on long sequences, and the memory-efficient kernel on the short ones across frames.
_LONG = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_SHORT = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]
# Before 2.6, torch cannot be told an order, and picks among the kernels by itself.
_IN_ORDER = {"set_priority": True} if "set_priority" in signature(sdpa_kernel).parameters else {}


class Keys(NamedTuple):
    """Projected tokens that every frame may read besides its own."""

    key: Tensor  # [B, 1, L, heads, D]
    value: Tensor
    tag: Tensor | None  # [B, 1, L, N], binding's extra channels of the key


def attend(query: Tensor, key: Tensor, value: Tensor, asks: Tensor | None = None, bars: Tensor | None = None) -> Tensor:
    """`[...,L,heads,D]` to `[...,L,heads*D]`. The dot product of `asks` and `bars`, `[...,L,N]`, joins each logit."""
    width = query.shape[-1]
    scale = width**-0.5
    if asks is not None and bars is not None:
        spare = -(width + asks.shape[-1]) % 8  # fused kernels want a multiple of 8
        query, key = _widened(query, asks, spare), _widened(key, bars / scale, spare)
        value = functional.pad(value, (0, query.shape[-1] - width))
    q, k, v = (part.flatten(0, -4).transpose(1, 2) for part in (query, key, value))
    out = _scaled_dot_product(q, k, v, scale)
    return out.transpose(1, 2)[..., :width].reshape(*query.shape[:-2], -1)


def _widened(heads: Tensor, extra: Tensor, spare: int) -> Tensor:
    extra = functional.pad(extra.to(heads.dtype), (0, spare))
    return torch.cat([heads, extra[..., None, :].expand(*heads.shape[:-1], -1)], -1)


def is_fused(query: Tensor, key: Tensor, value: Tensor) -> bool:
    """Whether torch has a kernel for these that never holds all the scores."""
    if not query.is_cuda or torch.compiler.is_compiling():
        return query.is_cuda or query.is_cpu or query.is_meta
    shapes = cuda.SDPAParams(query, key, value, None, 0.0, False, False)
    return cuda.can_use_efficient_attention(shapes) or cuda.can_use_flash_attention(shapes)


def _scaled_dot_product(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    # On a CPU, plain products train three times faster in bfloat16 than the fused kernel does.
    trains_on_cpu = query.is_cpu and query.requires_grad and query.dtype == torch.bfloat16
    if trains_on_cpu or not is_fused(query, key, value):
        return _by_plain_products(query, key, value, scale)
    with sdpa_kernel(_LONG if key.shape[-2] > 64 else _SHORT, **_IN_ORDER):
        return functional.scaled_dot_product_attention(query, key, value, scale=scale)


def _by_plain_products(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    """A slice of the queries at a time. Scores are never in float16, which gives black pictures on macOS 14.5 on."""
    if query.dtype == torch.float16:
        query = query.float()
        key = key.float()
    rows = max(1, SCORES // key.shape[:-1].numel())
    parts = [(part * scale @ key.mT).softmax(-1).to(value.dtype) @ value for part in query.split(rows, -2)]
    return torch.cat(parts, -2)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.to_qkv = nn.Linear(width, 3 * width, bias=False)
        self.to_out = nn.Linear(width, width)

    def project(self, x: Tensor) -> tuple[Tensor, ...]:
        """Queries, keys and values `[...,L,heads,D]`."""
        return self.to_qkv(x).unflatten(-1, (3, self.heads, -1)).unbind(-3)

    def forward(self, x: Tensor, tags: Tags | None = None, remembered: Keys | None = None) -> Tensor:
        """Attend along L of `[B,F,L,C]`."""
        query, key, value = self.project(x)
        asks, bars = (None, None) if tags is None else tags
        if remembered is not None:
            key, value = _joined(key, remembered.key), _joined(value, remembered.value)
            if bars is not None and remembered.tag is not None:
                bars = _joined(bars, remembered.tag)
        return self.to_out(attend(query, key, value, asks, bars))


def _joined(own: Tensor, remembered: Tensor) -> Tensor:
    return torch.cat([own, remembered.to(own.dtype).expand(*own.shape[:2], *remembered.shape[2:])], 2)


class OneTokenAttention(nn.Module):
    """Cross-attention to a single token is the same for every query, so it needs no query or key."""

    def __init__(self, width: int, embedding: int) -> None:
        super().__init__()
        self.to_v = nn.Linear(embedding, width, bias=False)
        self.to_out = nn.Linear(width, width)

    def forward(self, token: Tensor) -> Tensor:
        """`[B,D]` to `[B,1,1,C]`."""
        return self.to_out(self.to_v(token))[:, None, None]
