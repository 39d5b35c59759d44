"""The one training loss: the weighted squared error of v."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from einops import reduce
from torch import Tensor, nn

from ..scene.shot import Shot
from .interface import Backbone, Level, Run


@dataclass(frozen=True, eq=False)
class Batch:
    """Shots of one size and length, their truth, and every random draw of a training step."""

    shots: Sequence[Shot]
    latents: Tensor  # [B, M, F, C, h, w]
    weights: Tensor  # [B, M, F, 1, h, w] on the squared error
    noise: Tensor  # like `latents`: each modality has its own
    level: Level  # one for all modalities
    blank: bool = False  # train the unconditional pass


def region_weights(bodies: Tensor, faces: Tensor, body: float = 1.0, face: float = 2.0) -> Tensor:
    """DanceTogether's weight on the squared error, `[F,h,w]` from each person's coverage of a cell `[F,N,h,w]`.

    The paper sums over people, which makes the loss grow with the head count; this is the mean.
    """
    if not bodies.shape[1]:
        return torch.ones_like(bodies.sum(1))
    return (1 + body * bodies + face * faces).square().mean(1)


class Loss(nn.Module):
    """A module, so that all of a backbone's calls run inside one distributed forward pass."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, batch: Batch, run: Run) -> Tensor:
        """`[M]`: the loss of each modality. Their sum is equation 2 of Structural Video Diffusion."""
        clean = batch.latents.to(run.device)
        noise = batch.noise.to(run.device)
        alpha, sigma = batch.level.weights(clean)
        memory = self.backbone.remember(batch.shots, run, blank=batch.blank)
        control = self.backbone.control(batch.shots, range(clean.shape[2]), run)
        velocity = self.backbone.velocity(alpha * clean + sigma * noise, batch.level, memory, control)
        error = (velocity.float() - (alpha * noise - sigma * clean)).square()
        return reduce(batch.weights.to(run.device) * error, "b m f c h w -> m", "mean")
