"""Timing a job from casts to decoded frames, beside diffusers' UNet on the same device."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch

from ..compiling import compiled_layers, has_compiler
from ..diffusion.sample import Sampling, sample, working_bytes
from ..host import Host
from .count import GIB
from .jobs import Job, randomised
from .stock import decode, has_diffusers, stock_step, stock_unet, stock_vae

Figures = dict[str, float | None]  # None for what this device cannot measure


def seconds(work: Callable[[], object], device: torch.device) -> float:
    """On a single CPU thread this is processor time, which other programs disturb less."""
    clock = time.process_time if device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter
    wait = getattr(torch, device.type).synchronize
    wait()
    start = clock()
    work()
    wait()
    return clock() - start


def matmul_rate(host: Host, side: int) -> float:
    """TFLOP/s on a product of square matrices: what the floor is reckoned from."""
    matrix = torch.randn(side, side, device=host.device, dtype=host.dtype)
    return 2e-12 * side**3 / min(seconds(lambda: matrix @ matrix, host.device) for _ in range(5))


def _seconds_and_peak(work: Callable[[], object], host: Host) -> tuple[float, float | None]:
    """The peak is the most GiB allocated, which only CUDA tells."""
    if host.device.type != "cuda":
        return seconds(work, host.device), None
    torch.cuda.reset_peak_memory_stats()
    taken = seconds(work, host.device)
    return taken, torch.cuda.max_memory_allocated() / GIB


@torch.no_grad()
def time_ours(job: Job, host: Host) -> Figures:
    """Without diffusers there is no VAE, so whole runs end with the latents."""
    backbone = randomised(job.backbone(), host.dtype)
    backbone.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    vae = randomised(stock_vae(job), host.dtype) if has_diffusers() else None
    shot = job.shot(backbone)

    def whole(sampling: Sampling) -> None:
        latents = sample(backbone, [shot], host, sampling)[0, 0]
        if vae is not None:
            host.load(vae)
            for chunk in latents.split(backbone.spec.frames_per_decode(job.size)):
                decode(job, vae, chunk.to(host.device, host.dtype)).cpu()

    def step_seconds(compiled: bool) -> float:
        working = working_bytes(backbone, [shot], job.window(backbone), host.dtype)
        host.load(*backbone.children(), working_bytes=working, streamable=True)
        step = job.prepared_step(backbone, shot, host.device, host.dtype)
        fully_loaded = host.load(*backbone.stepping(), working_bytes=working, streamable=True)
        with compiled_layers(compiled and fully_loaded, host.say):
            return seconds(step, host.device)

    figures: Figures = {}
    can_compile = has_compiler(host.device)
    for path in ("eager", "compiled") if can_compile else ("eager",):
        sampling = replace(job.sampling, compiled=path == "compiled")
        figures[f"{path}_cold_s"] = seconds(partial(whole, sampling), host.device)
        figures[f"{path}_warm_s"], figures[f"{path}_peak_gib"] = _seconds_and_peak(partial(whole, sampling), host)
        figures[f"{path}_step_s"] = step_seconds(path == "compiled")
    fast = replace(job.sampling.fast(backbone.spec), compiled=can_compile)
    if fast.steps != job.steps:
        figures["fast_s"] = seconds(partial(whole, fast), host.device)
    return figures


@torch.no_grad()
def time_stock(job: Job, host: Host) -> Figures:
    ours = job.backbone()
    unet = randomised(stock_unet(job, ours), host.dtype)
    step = partial(stock_step, job, unet, job.window(ours), host.device, host.dtype)
    host.load(unet)
    step()  # to warm up
    taken, peak = _seconds_and_peak(step, host)
    return {"stock_step_s": taken, "stock_peak_gib": peak}
