"""The sampler, for every backbone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor

from ..compiling import pays, tuning
from ..errors import InputError
from ..host import Host
from ..scene.shot import Shot
from .denoiser import Denoiser
from .interface import Backbone, Binding, Level, Run, Spec
from .schedule import TIMESTEPS, Step, sampling_steps, steps_through
from .solvers import Foreign, ddim, foreign, mix
from .windows import Window, windows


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
    multistep: bool = False
    sigmas: tuple[float, ...] | None = None  # ratios of noise to signal, in place of the model's schedule
    sampler: Foreign | None = None  # in place of DDIM
    tuned: bool | None = None  # whether layers are compiled; None where that pays

    def __post_init__(self) -> None:
        if self.steps is not None and not 1 <= self.steps <= TIMESTEPS:
            raise InputError(f"Steps must be from 1 to {TIMESTEPS}, got {self.steps}.")
        if self.guidance is not None and not 0 <= self.guidance <= 100:
            raise InputError(f"Guidance must be from 0 to 100, got {self.guidance}.")
        if self.sigmas is not None and (len(self.sigmas) < 2 or min(self.sigmas[:-1]) <= 0):
            raise InputError("The sigmas need at least one step, and only the last may be zero.")

    def fast(self, spec: Spec) -> "Sampling":
        """An approximation at under a third of the cost: fewer steps, of second order."""
        steps = self.steps or spec.steps
        return replace(self, steps=min(steps, max(4, round(steps * 0.3))), multistep=True)

    def schedule(self, spec: Spec) -> list[Step]:
        if self.sigmas:
            return steps_through(spec.sample_levels, torch.tensor(self.sigmas))
        return sampling_steps(spec.sample_levels, self.steps or spec.steps)

    def windows(self, frames: int, spec: Spec) -> list[Window]:
        length = self.window or spec.window
        overlap = min(spec.overlap, length // 2) if self.overlap is None else self.overlap
        return windows(frames, length, overlap, spec.tiling, self.loop)


def draw_noise(shots: Sequence[Shot], spec: Spec, seed: int, window: int) -> Tensor:
    """`[B,M,F,C,h,w]`, drawn on the CPU so that a seed means the same on every device."""
    frames = len(shots[0])
    modalities, *cell = shots[0].latents.shape
    fresh = window if spec.tiling == "anchored" else frames
    noise = torch.randn(len(shots), modalities, fresh, *cell, generator=torch.Generator().manual_seed(seed % 2**64))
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
    cuts, steps = sampling.windows(len(shots[0]), spec), sampling.schedule(spec)
    length = len(cuts[0].frames)
    z = (draw_noise(shots, spec, sampling.seed, length) if noise is None else noise).to(host.device)
    if start is not None:
        steps = steps[-max(1, round(len(steps) * sampling.denoise)) :]
        z = mix(start.to(z), z, steps[0].level)

    load = partial(host.load, working_bytes=working_bytes(backbone, shots, length, host.dtype), streamable=True)
    load(*backbone.children())
    guidance = spec.guidance if sampling.guidance is None else sampling.guidance
    denoiser = Denoiser(backbone, shots, Run(host.device, host.dtype, sampling.binding), cuts, guidance)
    stepping = backbone.stepping()
    total, done = len(steps) * len(cuts), 0
    work = total * (1 + (guidance != 1)) * z[:, :, :length, 0].numel() * backbone.config.widths[0] ** 2
    tuned = load(*stepping) and (pays(host.device, work) if sampling.tuned is None else sampling.tuned)

    def tick() -> None:
        nonlocal done
        done += 1
        host.tick(min(done, total - 1), total)  # A foreign sampler may ask more than once a step.

    def predict(z: Tensor, level: Level) -> Tensor:
        load(*stepping)  # A preview may have run another network since the last step.
        with tuning(tuned, host.say):
            v = denoiser.velocity(z, level, tick)
        if preview is not None:
            middle = (0, 0, z.shape[2] // 2)
            host.tick(min(done, total - 1), total, preview(mix(z[middle], -v[middle], level)))
        return v

    if sampling.sampler:
        z = foreign(sampling.sampler, predict, z, steps, spec.sample_levels)
    else:
        z = ddim(predict, z, steps, multistep=sampling.multistep)
    host.tick(total, total)
    return z.cpu()


def working_bytes(backbone: Backbone, shots: Sequence[Shot], window: int, dtype: torch.dtype) -> int:
    """An estimate of what sampling needs beside the weights."""
    modalities, _, height, width = shots[0].latents.shape
    activation = len(shots) * window * height * width * backbone.config.widths[0] * dtype.itemsize
    return activation * (16 + 6 * modalities) + 6 * len(shots) * len(shots[0]) * shots[0].latents.nbytes
