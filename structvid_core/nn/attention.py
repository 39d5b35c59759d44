"""Attention, with binding and with keys remembered from the reference."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.backends import cuda
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

SCORES = 2**27  # attention scores held at once where no fused kernel exists

# cuDNN is fastest on long sequences, and the memory-efficient kernel on the short ones across frames.
_LONG = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_SHORT = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]


class Keys(NamedTuple):
    """Projected tokens that every frame may read besides its own."""

    key: Tensor  # [B, 1, L, heads, D]
    value: Tensor
    tags: Tensor | None  # [B, 1, L, 2, N], from nn.binding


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
    if not is_fused(query, key, value) or (query.is_cpu and query.requires_grad and query.dtype == torch.bfloat16):
        rows = max(1, SCORES // key.shape[:-1].numel())
        return torch.cat([(part * scale @ key.mT).softmax(-1) @ value for part in query.split(rows, -2)], -2)
    with sdpa_kernel(_LONG if key.shape[-2] > 64 else _SHORT, set_priority=True):
        return functional.scaled_dot_product_attention(query, key, value, scale=scale)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.to_qkv = nn.Linear(width, 3 * width, bias=False)
        self.to_out = nn.Linear(width, width)

    def project(self, x: Tensor) -> tuple[Tensor, ...]:
        """Queries, keys and values `[...,L,heads,D]`."""
        return self.to_qkv(x).unflatten(-1, (3, self.heads, -1)).unbind(-3)

    def forward(self, x: Tensor, tags: Tensor | None = None, remembered: Keys | None = None) -> Tensor:
        """Attend along L of `[B,F,L,C]`."""
        query, key, value = self.project(x)
        asks, bars = (None, None) if tags is None else tags.unbind(-2)
        if remembered is not None:
            key, value = _joined(key, remembered.key), _joined(value, remembered.value)
            if bars is not None and remembered.tags is not None:
                bars = _joined(bars, remembered.tags[..., 1, :])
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
