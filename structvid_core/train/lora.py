"""Choosing the weights that learn: whole ones by name, and low-rank changes to the other attention layers."""

from collections.abc import Container, Sequence
from fnmatch import fnmatchcase

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from ..errors import InputError
from ..weights.adapter import DOWN, UP


class LowRank(nn.Module):
    def __init__(self, weight: Tensor, rank: int) -> None:
        super().__init__()
        outputs, inputs = weight.shape
        self.down = nn.Parameter(torch.randn(rank, inputs) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, weight: Tensor) -> Tensor:
        return weight + (self.up @ self.down).to(weight.dtype)


def choose_weights(backbone: nn.Module, patterns: Sequence[str], rank: int) -> dict[str, Tensor]:
    """Freeze all but the weights that match `patterns`, add LoRA of `rank`, and return what learns."""
    everything = dict(backbone.requires_grad_(False).named_parameters())
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in everything):
            parts = ", ".join(f"{name}.*" for name, _ in backbone.named_children())
            raise InputError(f"model.train has {pattern!r}, which matches no weight. This model has {parts}.")
    chosen: dict[str, Tensor] = {
        name: weight.requires_grad_()
        for name, weight in everything.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    }
    if rank:
        chosen |= _add_lora(backbone, rank, skipped=chosen)
    if not chosen:
        raise InputError("Nothing would learn: model.train is empty and model.lora is 0. Set one of them.")
    return chosen


def _add_lora(backbone: nn.Module, rank: int, skipped: Container[str]) -> dict[str, Tensor]:
    factors: dict[str, Tensor] = {}
    for name, layer in list(backbone.named_modules()):
        if isinstance(layer, nn.Linear) and ".attn1." in name and f"{name}.weight" not in skipped:
            change = LowRank(layer.weight, rank)
            parametrize.register_parametrization(layer, "weight", change)
            factors[f"{name}.weight{UP}"] = change.up
            factors[f"{name}.weight{DOWN}"] = change.down
    return factors
