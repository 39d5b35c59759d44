"""What an eager step on CUDA reads and writes outside its matrix products, convolutions and attention.

It is counted on `meta` tensors by CUDA's rules: GroupNorm works channels first, convolutions work channels last and add
their bias in a second kernel, and attention is one kernel that never holds its scores.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_CONVOLUTIONS = (functional.conv2d, functional.conv3d, functional.conv_transpose2d)
_UNCOUNTED = ("mm", "conv", "empty", "_unsafe_view")  # parts of the names of products, and of what runs no kernel


@dataclass
class Traffic:
    """By the name of the operation."""

    bytes: Counter[str] = field(default_factory=Counter)
    kernels: Counter[str] = field(default_factory=Counter)
    attention_flops: int = 0

    def add(self, name: str, moved: int) -> None:
        self.bytes[name] += moved
        self.kernels[name] += 1


@contextmanager
def counting_traffic() -> Iterator[Traffic]:
    traffic = Traffic()
    with _LibraryKernels(traffic), _OtherKernels(traffic):
        yield traffic


def _size(tensor: Tensor) -> int:
    """Bytes, with a broadcast axis counted once."""
    total = tensor.element_size()
    for length, stride in zip(tensor.shape, tensor.stride(), strict=True):
        total *= length if stride else 1
    return total


def _fresh(like: Tensor, layout: torch.memory_format = torch.contiguous_format) -> Tensor:
    return torch.empty(like.shape, dtype=like.dtype, device="meta", memory_format=layout)


class _LibraryKernels(TorchFunctionMode):
    """The functions that `meta` would take apart, or lay out otherwise than CUDA does."""

    def __init__(self, traffic: Traffic) -> None:
        super().__init__()
        self.traffic = traffic

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.scaled_dot_product_attention:
            return self._attention(*args[:3])
        if func is functional.group_norm:
            return self._norm("group_norm", args[0], passes=3)
        if func is functional.layer_norm:
            return self._norm("layer_norm", args[0], passes=2)
        out = func(*args, **kwargs or {})
        return self._convolution(out, *args[:3]) if func in _CONVOLUTIONS else out

    def _attention(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        batch, heads, length, _ = query.shape
        scores = batch * heads * length * key.shape[-2]
        self.traffic.attention_flops += 2 * scores * (key.shape[-1] + value.shape[-1])
        return query.new_empty(batch, length, heads, value.shape[-1]).transpose(1, 2)

    def _norm(self, name: str, x: Tensor, passes: int) -> Tensor:
        if not x.is_contiguous():
            self.traffic.add("layout copy", 2 * _size(x))
        self.traffic.add(name, passes * _size(x))
        return _fresh(x)

    def _convolution(self, out: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        last = torch.channels_last if x.ndim == 4 else torch.channels_last_3d
        if not x.is_contiguous(memory_format=last):
            self.traffic.add("layout copy", 2 * _size(x))
        if bias is not None:
            self.traffic.add("conv bias", 2 * _size(out))
        if x.is_contiguous(memory_format=last) or weight.is_contiguous(memory_format=last):
            return _fresh(out, last)
        self.traffic.add("layout copy", 2 * _size(out))
        return out


class _OtherKernels(TorchDispatchMode):
    def __init__(self, traffic: Traffic) -> None:
        super().__init__()
        self.traffic = traffic

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        out = func(*args, **kwargs or {})
        name = func.overloadpacket.__name__
        if not func.is_view and not any(part in name for part in _UNCOUNTED):
            tensors = [leaf for leaf in tree_leaves((args, kwargs, out)) if isinstance(leaf, Tensor)]
            self.traffic.add(name, sum(map(_size, tensors)))
        return out
