"""Attention, with binding and with keys remembered from the reference."""

from inspect import signature
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.backends import cuda
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..diffusion.interface import Tags
from .folded import add_linear, bias_of

SCORES = 2**26  # attention scores held at once where no fused kernel exists
SEQUENCES = 65535  # the most that CUDA's kernels take in one call
ALIGNMENT = 8  # fused kernels want heads of a multiple of this many channels

# cuDNN is fastest on long sequences, and the memory-efficient kernel on the short ones across frames.
_LONG = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_SHORT = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]
# Before 2.6, torch cannot be told an order, and picks among the kernels by itself.
_IN_ORDER = {"set_priority": True} if "set_priority" in signature(sdpa_kernel).parameters else {}


class Keys(NamedTuple):
    """Projected tokens that every frame may read besides its own."""

    key: Tensor  # [B, 1, L, heads, D], already `tagged` if people are bound
    value: Tensor


def query_tag(tag: Tensor, head_width: int) -> Tensor:
    """`[...,N]` with as many zeros after it as `tagged` heads of this width need."""
    return functional.pad(tag, (0, -(head_width + tag.shape[-1]) % ALIGNMENT))


def key_tag(tag: Tensor, head_width: int) -> Tensor:
    """Likewise, and scaled so that its dot product with a query's tag joins the logit as it is."""
    return query_tag(tag * head_width**0.5, head_width)


def tagged(heads: Tensor, tag: Tensor, more: Tensor | None = None) -> Tensor:
    """`[...,L,heads,D]` with `tag`, `[...,L,N]`, as extra channels of each head. Tagged tokens `more` follow in L."""
    *batch, length, count, width = heads.shape
    total = length if more is None else length + more.shape[-3]
    out = heads.new_empty(*batch, total, count, width + tag.shape[-1])
    out[..., :length, :, :width] = heads
    out[..., :length, :, width:] = tag[..., None, :]
    if more is not None:
        out[..., length:, :, :] = more
    return out


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """`[...,L,heads,D]` to `[...,L,heads*D]`. Queries and keys may be `tagged`."""
    width = value.shape[-1]
    if key.shape[-1] > width and (query.is_cpu or torch.version.hip):  # Their kernels want values as wide as keys.
        value = functional.pad(value, (0, key.shape[-1] - width))
    q, k, v = (rearrange(part, "... l h d -> (...) h l d") for part in (query, key, value))
    out = _scaled_dot_product(q, k, v, width**-0.5)
    return rearrange(out[..., :width], "n h l d -> n l (h d)").unflatten(0, query.shape[:-3])


def is_fused(query: Tensor, key: Tensor, value: Tensor) -> bool:
    """Whether torch has a kernel for these that never holds all the scores."""
    if not query.is_cuda or torch.compiler.is_compiling():
        return query.is_cuda or query.is_cpu or query.is_meta
    shapes = cuda.SDPAParams(query, key, value, None, 0.0, False, False)
    return cuda.can_use_efficient_attention(shapes) or cuda.can_use_flash_attention(shapes)


def _scaled_dot_product(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    # On a CPU, plain products train three times faster in bfloat16 than the fused kernel does.
    trains_on_cpu = query.is_cpu and query.requires_grad and query.dtype == torch.bfloat16
    if trains_on_cpu or len(query) > SEQUENCES or not is_fused(query, key, value):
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
    """On tokens `[B,F,L,C]`. Its methods give `residual` plus what is read. Tags are from `query_tag` and `key_tag`."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.to_qkv = nn.Linear(width, 3 * width, bias=False)
        self.to_out = nn.Linear(width, width)

    def project(self, x: Tensor) -> tuple[Tensor, ...]:
        """Queries, keys and values `[B,F,L,heads,D]`."""
        return rearrange(self.to_qkv(x), "b f l (qkv h d) -> qkv b f l h d", qkv=3, h=self.heads).unbind()

    def remember(self, bank: Tensor, tags: Tags | None) -> Keys:
        _, key, value = self.project(bank)
        return Keys(key.contiguous() if tags is None else tagged(key, tags.key), value.contiguous())

    def bias_with(self, token: Tensor) -> Tensor:
        """A `bias` that also adds `token`, `[B,1,1,C]`, to every result."""
        return bias_of(self.to_out, token, token)

    def within_frames(
        self,
        x: Tensor,
        residual: Tensor,
        bias: Tensor | None = None,
        tags: Tags | None = None,
        remembered: Keys | None = None,
    ) -> Tensor:
        query, key, value = self.project(x)
        if tags is not None:
            query = tagged(query, tags.query)
            key = tagged(key, tags.key, None if remembered is None else remembered.key)
        elif remembered is not None:
            key = _joined(key, remembered.key)
        if remembered is not None:
            value = _joined(value, remembered.value)
        return add_linear(residual, self.to_out, attend(query, key, value), bias)

    def across_frames(self, x: Tensor, residual: Tensor, bias: Tensor | None = None) -> Tensor:
        """Each cell reads itself on the other frames. Only views are transposed."""
        query, key, value = (rearrange(part, "b f l h d -> b l f h d") for part in self.project(x))
        read = rearrange(attend(query, key, value), "b l f c -> b f l c")
        return add_linear(residual, self.to_out, read, bias)


def _joined(own: Tensor, remembered: Tensor) -> Tensor:
    return torch.cat([own, remembered.to(own.dtype).expand(*own.shape[:2], -1, -1, -1)], 2)


class OneTokenAttention(nn.Module):
    """Cross-attention to a single token is the same for every query, so it needs no query or key."""

    def __init__(self, width: int, embedding: int) -> None:
        super().__init__()
        self.to_v = nn.Linear(embedding, width, bias=False)
        self.to_out = nn.Linear(width, width)

    def forward(self, token: Tensor) -> Tensor:
        return rearrange(self.to_out(self.to_v(token)), "b c -> b 1 1 c")
