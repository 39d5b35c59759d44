"""Stock layers, run so that they pass over their activations fewer times. Each gives its plain form's result.

Outside its matrix products, a step on a GPU is bound by memory: every addition or copy reads and writes a whole
activation. These functions merge such passes. They read weights through `fetched`, since a host may stream them.
"""

import math

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from ..placement import fetched
from .layers import planar


def bias_of(layer: nn.Linear | nn.Conv2d, like: Tensor, shift: Tensor | None = None) -> Tensor:
    """The layer's bias plus `shift`, which is much smaller than an activation."""
    assert layer.bias is not None
    bias = fetched(layer.bias, like)
    return bias if shift is None else bias + shift


def add_linear(residual: Tensor, layer: nn.Linear, x: Tensor, bias: Tensor | None = None) -> Tensor:
    """`residual + layer(x)`. A `bias` from `bias_of` takes the place of the layer's own."""
    total = residual + (bias_of(layer, x) if bias is None else bias)
    return _add_product(total, layer, x)


def add_two_linears(residual: Tensor, second: nn.Linear, inner: Tensor, first: nn.Linear, x: Tensor) -> Tensor:
    """`residual + second(inner + first(x))`, overwriting `inner`. The first bias passes the second layer by itself."""
    if torch.is_grad_enabled():
        inner = inner.clone()
    bias = functional.linear(bias_of(first, x)[None], fetched(second.weight, x), bias_of(second, x))
    return add_linear(residual, second, _add_product(inner, first, x), bias)


def _add_product(total: Tensor, layer: nn.Linear, x: Tensor) -> Tensor:
    """Adds `layer(x)`, but for its bias, to `total`. The matrix product does so as it writes its result."""
    total = total.to(x.dtype).contiguous()
    weight = fetched(layer.weight, x).T
    if x.is_contiguous():
        total.flatten(0, -2).addmm_(x.flatten(0, -2), weight)
    else:  # A batch of products reads transposed tokens where they lie.
        matrices = x.flatten(0, -3)
        total.flatten(0, -3).baddbmm_(matrices, weight.expand(len(matrices), -1, -1))
    return total


def geglu(layer: nn.Linear, x: Tensor) -> Tensor:
    """The first half of `layer(x)` times the GELU of the second. Made apart, they take two thirds of the memory."""
    value_weight, gate_weight = fetched(layer.weight, x).chunk(2)
    value_bias, gate_bias = bias_of(layer, x).chunk(2)
    return _linear_gelu(x, gate_weight, gate_bias).mul_(functional.linear(x, value_weight, value_bias))


def _linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """CUDA's product can apply GELU as it writes. That GELU is the tanh form, equal only within half precision."""
    is_half = x.dtype != torch.float32
    if not (_is_cuda(x) and is_half) or torch.is_grad_enabled() or torch.compiler.is_compiling():
        return functional.gelu(functional.linear(x, weight, bias))
    return torch._addmm_activation(bias, x.flatten(0, -2), weight.T, use_gelu=True).unflatten(0, x.shape[:-1])


def unbiased_conv(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """`planar(conv, x)` without the bias, which on CUDA is a pass of its own, and can join a neighbouring addition."""
    weight = fetched(conv.weight, x)
    return planar(lambda planes: functional.conv2d(planes, weight, None, conv.stride, conv.padding), x)


def shifted_conv(conv: nn.Conv2d, x: Tensor, shift: Tensor) -> Tensor:
    """`planar(conv, x) + shift`."""
    return unbiased_conv(conv, x).add_(bias_of(conv, x, shift))


def enlarged_conv(conv: nn.Conv2d, x: Tensor, height: int, width: int) -> Tensor:
    """A 3x3 `conv` on `[...,h,w,C]` after its cells are repeated to fill `height` and `width`."""
    doubles = (height, width) == (2 * x.shape[-3], 2 * x.shape[-2])
    if doubles and _is_cuda(x):  # On a CPU, summing the taps costs more than it saves.
        return _doubled_conv(conv, x)
    return planar(lambda planes: conv(functional.interpolate(planes, (height, width))), x)


def _doubled_conv(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """Each cell reaches 4x4 results, through sums of the taps that fall on its four copies.

    That is a transposed convolution, with four ninths of the operations.
    """
    # Along one axis: which of the 3 taps each of the 4 results reads a cell through.
    reads = torch.tensor([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]])
    taps = rearrange(fetched(conv.weight, x), "o i y x -> i (y x) o")
    sums = fetched(torch.kron(reads, reads), x).expand(len(taps), -1, -1).bmm(taps.contiguous())
    weight = rearrange(sums, "i (y x) o -> i o y x", y=4)
    bias = bias_of(conv, x)
    return planar(lambda planes: functional.conv_transpose2d(planes, weight, bias, stride=2, padding=1), x)


def group_norm(norm: nn.GroupNorm, x: Tensor) -> Tensor:
    """`planar(norm, x)`. CUDA's own kernel works channels first, and would cost a copy on the way in and out."""
    trains = torch.is_grad_enabled() or x.dtype != norm.weight.dtype
    if not _is_cuda(x) or trains or torch.compiler.is_compiling():  # Autograd and the compiler prefer the stock one.
        return planar(norm, x)
    groups = x.unflatten(-1, (norm.num_groups, -1))
    weight = fetched(norm.weight, x).view(groups.shape[-2:])
    bias = fetched(norm.bias, x).view(groups.shape[-2:])
    # The variance could overflow half precision, where its root does not.
    deviation, mean = torch.std_mean(groups, (-4, -3, -1), correction=0, keepdim=True)
    scale = weight / deviation.hypot(torch.tensor(math.sqrt(norm.eps), device="cpu"))
    shift = torch.addcmul(bias, mean, scale, value=-1)
    return torch.addcmul(shift, groups, scale).flatten(-2)


def norm_silu(norm: nn.GroupNorm, x: Tensor) -> Tensor:
    return functional.silu(group_norm(norm, x), inplace=not torch.is_grad_enabled())


def _is_cuda(x: Tensor) -> bool:
    return x.is_cuda or x.is_meta  # The benchmark counts CUDA's work on `meta`.
