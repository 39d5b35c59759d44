"""The sampler, for every backbone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import psutil
import torch
from torch import Tensor

from ..compiling import compiled_layers, worth_compiling
from ..errors import InputError
from ..host import Host
from ..scene.shot import Shot
from .denoiser import Denoiser, passes_at_once
from .interface import Backbone, Binding, Level, Run, Spec
from .schedule import TIMESTEPS, Step, sampling_steps, steps_through
from .solvers import Foreign, clean_from, ddim, foreign, noised, velocity_to
from .windows import Window, windows

Preview = Callable[[Tensor], Tensor]  # from one clean latent `[C,h,w]` to a uint8 picture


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
    compiled: bool | None = None  # whether layers run under `torch.compile`; None where that pays

    def __post_init__(self) -> None:
        if self.steps is not None and not 1 <= self.steps <= TIMESTEPS:
            raise InputError(f"Steps must be from 1 to {TIMESTEPS}, got {self.steps}.")
        if self.guidance is not None and not 0 <= self.guidance <= 100:
            raise InputError(f"The cfg must be from 0 to 100, got {self.guidance}.")
        if self.sigmas is not None and (len(self.sigmas) < 2 or min(self.sigmas[:-1]) <= 0):
            raise InputError("The sigmas need at least one step, and only the last may be zero.")

    def fast(self, spec: Spec) -> "Sampling":
        """An approximation at under a third of the cost: fewer steps, of second order."""
        steps = self.steps or spec.steps
        return replace(self, steps=min(steps, max(4, round(steps * 0.3))), multistep=True)

    def guidance_for(self, spec: Spec) -> float:
        return spec.guidance if self.guidance is None else self.guidance

    def window_for(self, spec: Spec) -> int:
        return self.window or spec.window

    def overlap_for(self, spec: Spec) -> int:
        return min(spec.overlap, self.window_for(spec) // 2) if self.overlap is None else self.overlap

    def schedule(self, spec: Spec, *, from_start: bool = False) -> list[Step]:
        """With `from_start`, only the last part, which `denoise` gives."""
        if self.sigmas:
            steps = steps_through(spec.sample_levels, torch.tensor(self.sigmas))
        else:
            steps = sampling_steps(spec.sample_levels, self.steps or spec.steps)
        count = max(1, round(len(steps) * self.denoise)) if from_start else len(steps)
        return steps[-count:]

    def windows(self, frames: int, spec: Spec) -> list[Window]:
        return windows(frames, self.window_for(spec), self.overlap_for(spec), spec.tiling, self.loop)

    def check(self, frames: int, spec: Spec) -> None:
        """Refuse a window and an overlap that cannot cover this many frames."""
        self.windows(frames, spec)


@dataclass(frozen=True, eq=False)
class Start:
    """Clean latents to vary, in place of starting from pure noise."""

    latents: Tensor  # [B, M, F, C, h, w]
    mask: Tensor | None = None  # [B, M, F, 1, h, w]: 1 where they are made anew, and 0 where they are kept

    def to(self, device: torch.device) -> "Start":
        mask = None if self.mask is None else self.mask.to(device, torch.float32)
        return Start(self.latents.to(device, torch.float32), mask)

    def changes(self, window: Window) -> bool:
        return self.mask is None or bool(self.mask[:, :, list(window.frames)].any())

    def held(self, v: Tensor, z: Tensor, level: Level) -> Tensor:
        """`v`, but aimed at our latents where they are kept. The model then sees them at each step's own noise."""
        return v if self.mask is None else velocity_to(self.latents, z, level).lerp(v, self.mask)

    def restored(self, result: Tensor) -> Tensor:
        """`result` without the trace of noise that a solver leaves on what is kept."""
        return result if self.mask is None else torch.where(self.mask > 0, result, self.latents)


def draw_noise(shots: Sequence[Shot], spec: Spec, seed: int, window: int) -> Tensor:
    """`[B,M,F,C,h,w]`, drawn on the CPU so that a seed means the same on every device."""
    frames = len(shots[0])
    modalities, *cell = shots[0].latents.shape
    fresh = window if spec.tiling == "anchored" else frames  # StableAnimator repeats one window's noise.
    generator = torch.Generator().manual_seed(seed % 2**64)
    noise = torch.randn(len(shots), modalities, fresh, *cell, generator=generator)
    return noise[:, :, torch.arange(frames) % fresh]


@torch.no_grad()
def sample(
    backbone: Backbone,
    shots: Sequence[Shot],
    host: Host,
    sampling: Sampling,
    *,
    noise: Tensor | None = None,
    start: Start | None = None,
    preview: Preview | None = None,
) -> Tensor:
    """Float32 latents `[B,M,F,C,h,w]` on the CPU."""
    spec = backbone.spec
    steps = sampling.schedule(spec, from_start=start is not None)
    cuts = sampling.windows(len(shots[0]), spec)
    length = len(cuts[0].frames)
    _check_memory(shots)
    z = (draw_noise(shots, spec, sampling.seed, length) if noise is None else noise).to(host.device)
    if start is not None:
        cuts = [window for window in cuts if start.changes(window)]
        if not cuts:
            return start.latents.float().cpu()
        start = start.to(host.device)
        z = noised(start.latents, z, steps[0].level)

    def load(networks: Sequence[torch.nn.Module]) -> bool:
        return host.load(*networks, working_bytes=working_bytes(backbone, shots, length, host.dtype), streamable=True)

    load(list(backbone.children()))
    run = Run(host.device, host.dtype, sampling.binding, window=length)
    denoiser = Denoiser(backbone, shots, run, sampling.guidance_for(spec))
    progress = _Progress(host, len(steps), len(cuts))
    passes = progress.total * (1 if denoiser.blank is None else 2)
    work = passes * _activations(backbone, shots, length) * shots[0].latents.shape[0] * backbone.config.widths[0]
    compiled = _compiles(sampling, host, work, fully_loaded=load(backbone.stepping()))

    def predict(z: Tensor, level: Level) -> Tensor:
        load(backbone.stepping())  # A preview may have run another network since the last step.
        with compiled_layers(compiled, host.say):
            v = denoiser.velocity(z, level, cuts, progress.count_window)
        _check_finite(v, progress.step, host.dtype)
        if start is not None:
            v = start.held(v, z, level)
        if preview is not None:
            middle = (0, 0, z.shape[2] // 2)
            progress.show(preview(clean_from(z[middle], v[middle], level)))
        return v

    if sampling.sampler:
        z = foreign(sampling.sampler, predict, z, steps, spec.sample_levels)
    else:
        z = ddim(predict, z, steps, multistep=sampling.multistep)
    _check_finite(z, len(steps), host.dtype)
    progress.finish()
    return (z if start is None else start.restored(z)).cpu()


class _Progress:
    """Counts windows. A foreign sampler may predict more than once a step, so only `finish` fills the bar."""

    def __init__(self, host: Host, steps: int, windows: int) -> None:
        self.host = host
        self.windows = windows
        self.total = steps * windows
        self.done = 0

    @property
    def step(self) -> int:
        return self.done // self.windows

    def count_window(self) -> None:
        self.done = min(self.done + 1, self.total)
        self.show(None)

    def show(self, picture: Tensor | None) -> None:
        self.host.tick(min(self.done, self.total - 1), self.total, picture)

    def finish(self) -> None:
        self.host.tick(self.total, self.total)


def _compiles(sampling: Sampling, host: Host, work: int, *, fully_loaded: bool) -> bool:
    if sampling.compiled is None:
        return fully_loaded and worth_compiling(host.device, work)
    if sampling.compiled and not fully_loaded:
        host.say("The model does not fit in the GPU's memory, so it runs uncompiled.")
    return sampling.compiled and fully_loaded


def _check_finite(latents: Tensor, step: int, dtype: torch.dtype) -> None:
    if latents.isfinite().all():
        return
    remedy = "Lower the cfg, and disconnect any sampler or sigmas."
    if dtype == torch.float16:
        remedy = "Lower the cfg, or use full precision: start ComfyUI with --fp32-unet, or give the command --fp32."
    raise InputError(
        f"The model's numbers overflowed at step {step}, so the video would be black. {remedy} "
        "If it happens again, the model, its adapter or its VAE is damaged: download or train it again."
    )


def _activations(backbone: Backbone, shots: Sequence[Shot], window: int) -> int:
    """How many numbers one modality of one window is, at the UNet's first level."""
    height, width = shots[0].latents.shape[-2:]
    return len(shots) * window * height * width * backbone.config.widths[0]


def working_bytes(backbone: Backbone, shots: Sequence[Shot], window: int, dtype: torch.dtype) -> int:
    """An estimate of what sampling needs beside the weights: the UNet's activations, and the solver's latents."""
    modalities = shots[0].latents.shape[0]
    one_pass = (16 + 6 * modalities) * _activations(backbone, shots, window) * dtype.itemsize
    return passes_at_once(backbone.spec, shots, window) * one_pass + _solver_bytes(shots)


def _solver_bytes(shots: Sequence[Shot]) -> int:
    """A step holds several copies of the whole clip's latents. Nothing else grows with the clip."""
    return 6 * len(shots) * len(shots[0]) * shots[0].latents.nbytes


def _check_memory(shots: Sequence[Shot]) -> None:
    needed = _solver_bytes(shots)
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    if needed > free:
        raise InputError(
            f"Sampling {len(shots[0])} frames at once needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
            "Trim the clip, or use every Nth frame."
        )
