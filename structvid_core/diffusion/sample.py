"""The sampler, for every backbone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ..backbone import Backbone, Binding, Level, Run, Spec
from ..errors import InputError
from ..host import Host
from ..scene.shot import Shot
from .denoiser import Denoiser
from .schedule import TIMESTEPS, Step, sampling_steps
from .windows import windows


@dataclass(frozen=True)
class Sampling:
    """What is left as None follows the model's own recipe."""

    seed: int = 0
    steps: int | None = None
    guidance: float | None = None
    window: int | None = None
    overlap: int | None = None
    loop: bool = False
    binding: Binding = field(default_factory=Binding)
    denoise: float = 1.0  # how much of the schedule runs when there is a start latent

    def __post_init__(self) -> None:
        if self.steps is not None and not 1 <= self.steps <= TIMESTEPS:
            raise InputError(f"Steps must be from 1 to {TIMESTEPS}, got {self.steps}.")


def draw_noise(shots: Sequence[Shot], spec: Spec, seed: int, window: int) -> Tensor:
    """`[B,M,F,C,h,w]`, drawn on the CPU so that a seed means the same on every device."""
    frames = len(shots[0])
    modalities, *cell = shots[0].latents.shape
    fresh = min(frames, window) if spec.tiling == "anchored" else frames
    noise = torch.randn(len(shots), modalities, fresh, *cell, generator=torch.Generator().manual_seed(seed))
    return noise[:, :, torch.arange(frames) % fresh]


@torch.no_grad()
def sample(
    backbone: Backbone,
    shots: Sequence[Shot],
    host: Host,
    sampling: Sampling,
    *,
    noise: Tensor | None = None,
    start: Tensor | None = None,
    preview: Callable[[Tensor], Tensor] | None = None,
) -> Tensor:
    """Float32 latents `[B,M,F,C,h,w]` on the CPU. `preview` turns one clean latent `[C,h,w]` into a picture."""
    spec = backbone.spec
    length = sampling.window or spec.window
    overlap = min(spec.overlap, length // 2) if sampling.overlap is None else sampling.overlap
    cuts = windows(len(shots[0]), length, overlap, spec.tiling, sampling.loop)
    steps = sampling_steps(spec.sample_levels, sampling.steps or spec.steps)
    z = (draw_noise(shots, spec, sampling.seed, length) if noise is None else noise).to(host.device)
    if start is not None:
        steps = steps[-max(1, round(len(steps) * sampling.denoise)) :]
        z = _mix(start.to(z), z, steps[0].level)

    host.load(backbone, working_bytes=working_bytes(backbone, shots, len(cuts[0].frames), host.dtype))
    guidance = spec.guidance if sampling.guidance is None else sampling.guidance
    denoiser = Denoiser(backbone, shots, Run(host.device, host.dtype, sampling.binding), cuts, guidance)
    progress = _Progress(host, len(steps) * len(cuts), preview)
    return _ddim(denoiser, z, steps, progress).cpu()


def working_bytes(backbone: Backbone, shots: Sequence[Shot], window: int, dtype: torch.dtype) -> int:
    """An estimate of what sampling needs beside the weights."""
    modalities, _, height, width = shots[0].latents.shape
    activation = len(shots) * window * height * width * backbone.config.widths[0] * dtype.itemsize
    return activation * (16 + 6 * modalities) + 6 * len(shots) * len(shots[0]) * shots[0].latents.nbytes


class _Progress:
    def __init__(self, host: Host, total: int, preview: Callable[[Tensor], Tensor] | None) -> None:
        self.host, self.total, self.preview, self.done = host, total, preview, 0

    def window(self) -> None:
        self.done += 1
        self.host.tick(min(self.done, self.total), self.total)

    def show(self, clean: Tensor) -> None:
        if self.preview is not None and self.done < self.total:
            self.host.tick(self.done, self.total, self.preview(clean[0, 0, clean.shape[2] // 2]))


def _mix(clean: Tensor, noise: Tensor, level: Level) -> Tensor:
    return level.alpha.item() * clean + level.sigma.item() * noise


def _ddim(denoiser: Denoiser, z: Tensor, steps: Sequence[Step], progress: _Progress) -> Tensor:
    """Deterministic DDIM, which is also SVD's Euler step."""
    for level, landing in steps:
        v = denoiser.velocity(z, level, progress.window)
        clean, noise = _mix(z, -v, level), _mix(v, z, level)
        z = _mix(clean, noise, landing)
        progress.show(clean)
    return z
