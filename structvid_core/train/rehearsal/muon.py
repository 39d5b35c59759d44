"""Muon, which trains a small network from scratch in far fewer steps than AdamW alone.

PyTorch's own takes neither convolutions nor biases, and works on one matrix at a time.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.9
NARROWEST = 16  # a matrix with fewer rows or columns is an entry, an exit or a table, which AdamW suits better
QUINTIC = (3.4445, -4.7750, 2.0315)  # Keller Jordan's Newton-Schulz coefficients


def orthogonalised(matrices: Tensor) -> Tensor:
    """`[B,rows,columns]` with every singular value moved close to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)).bfloat16()
    a, b, c = QUINTIC
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for weight matrices and AdamW for the rest, scaled to share one learning rate."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, lr, betas=(0.9, 0.99), weight_decay=weight_decay, fused=True)
        self._step_supports_amp_scaling = False  # Unlike fused AdamW, this needs its gradients unscaled.

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim > 1 and min(weight.shape[:2]) >= NARROWEST:
                    alike[weight.shape].append(weight)
            for weights in alike.values():
                directions = orthogonalised(torch.stack([self._take_gradient(weight) for weight in weights]))
                size = 0.2 * max(directions.shape[1:]) ** 0.5  # gives the root mean square of an AdamW step
                for weight, direction in zip(weights, directions, strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(direction.reshape(weight.shape), alpha=group["lr"] * size)
        super().step()

    def _take_gradient(self, weight: Tensor) -> Tensor:
        """Nesterov momentum as a matrix. The gradient is cleared, so that AdamW passes this weight by."""
        gradient = weight.grad
        assert gradient is not None
        weight.grad = None
        state = self.state[weight]
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))  # AdamW's loader needs `step`.
        momentum = state["momentum"].lerp_(gradient, 1 - MOMENTUM)
        return gradient.lerp_(momentum, MOMENTUM).flatten(1)
