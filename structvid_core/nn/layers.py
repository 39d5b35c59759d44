"""Small pieces that every network here uses."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from ..placement import fetched

SLICE = 2**24  # activations per slice: enough to fill a large card, and a few hundred megabytes of working memory

Layer = TypeVar("Layer", bound=nn.Module)


def planar(layer: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Run a channels-first layer on each picture of `[...,h,w,C]`. It is given a view whose memory is channels last."""
    pictures = x.flatten(0, -4)
    planes = layer(rearrange(pictures, "n h w c -> n c h w"))
    return rearrange(planes, "n c h w -> n h w c").unflatten(0, x.shape[:-3])


def as_tokens(x: Tensor) -> Tensor:
    return rearrange(x, "b f h w c -> b f (h w) c")


def in_one_batch(passes: Sequence[Tensor]) -> Tensor:
    """Each pass's `[B,...]`, one after the other. A single one is not copied."""
    return passes[0] if len(passes) == 1 else torch.cat(list(passes))


def pooled(planes: Tensor, height: int, width: int) -> Tensor:
    """The means of `[B,C,H,W]` on a coarser grid. MPS can only pool to sizes that divide, so there the CPU does it."""
    place = torch.device("cpu") if planes.is_mps else planes.device
    return functional.adaptive_avg_pool2d(planes.to(place), (height, width)).to(planes.device)


def sliced(layer: Callable[..., Tensor], x: Tensor, *others: Tensor) -> Tensor:
    """`layer(x, *others)`, a slice of the frames at a time. It is for layers that work on whole pictures."""
    step = math.ceil(x.shape[1] / math.ceil(x.numel() / SLICE))
    if step >= x.shape[1]:
        return layer(x, *others)
    parts = [slice(start, start + step) for start in range(0, x.shape[1], step)]
    return torch.cat([layer(x[:, part], *(other[:, part] for other in others)) for part in parts], 1)


def zeroed(layer: Layer) -> Layer:
    """A layer that starts by adding nothing."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def sinusoid(values: Tensor, width: int) -> Tensor:
    """`[...]` to float32 `[...,width]`, cosines first."""
    rates = torch.exp(torch.arange(width // 2, device=values.device) * (-math.log(10000) / (width // 2)))
    angles = values.float()[..., None] * rates
    return torch.cat([angles.cos(), angles.sin()], -1)


class Vector(nn.Module):
    """A learned vector, kept in a stock layer so that a host can stream it."""

    def __init__(self, width: int, start: float = 0.0) -> None:
        super().__init__()
        self.values = nn.Linear(1, width, bias=False)
        nn.init.constant_(self.values.weight, start)

    def forward(self, like: Tensor) -> Tensor:
        return fetched(self.values.weight, like)[:, 0]


class TimeEmbedding(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.linear_1 = nn.Linear(inputs, hidden)
        self.linear_2 = nn.Linear(hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear_2(functional.silu(self.linear_1(x)))
