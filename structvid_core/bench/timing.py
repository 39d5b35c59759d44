"""Timing a job from casts to decoded frames, beside diffusers' UNet on the same device."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch

from ..compiling import has_compiler, tuning
from ..diffusion.denoiser import Denoiser
from ..diffusion.interface import Run
from ..diffusion.sample import Sampling, sample
from ..host import Host
from ..pipeline.take import frames_per_call
from .count import GIB
from .jobs import Job, randomised
from .stock import decode, stock_step, stock_unet, stock_vae


def seconds(work: Callable[[], object], device: torch.device) -> float:
    """On a single CPU thread this is processor time, which other programs disturb less."""
    clock = time.process_time if device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter
    wait = getattr(torch, device.type).synchronize
    wait()
    start = clock()
    work()
    wait()
    return clock() - start


def matmul_rate(host: Host) -> float:
    """TFLOP/s on a large matrix product: what the floor is reckoned from."""
    side = 1024 if host.device.type == "cpu" else 8192
    matrix = torch.randn(side, side, device=host.device, dtype=host.dtype)
    return 2e-12 * side**3 / min(seconds(lambda: matrix @ matrix, host.device) for _ in range(5))


def _peak(work: Callable[[], object], host: Host) -> tuple[float, float | None]:
    """Seconds and, on a GPU, the most GiB allocated."""
    if host.device.type != "cuda":
        return seconds(work, host.device), None
    torch.cuda.reset_peak_memory_stats()
    return seconds(work, host.device), torch.cuda.max_memory_allocated() / GIB


@torch.no_grad()
def time_ours(job: Job, host: Host) -> dict[str, float | None]:
    backbone = randomised(job.backbone(), host.dtype)
    for layer in backbone.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    vae, shots, spec = randomised(stock_vae(job), host.dtype), [job.shot(backbone)], backbone.spec
    cuts, level = job.sampling.windows(job.frames, spec), job.sampling.schedule(spec)[0].level

    def whole(sampling: Sampling) -> None:
        latents = sample(backbone, shots, host, sampling)[0, 0]
        host.load(vae)
        for chunk in latents.split(frames_per_call(spec, job.size)):
            decode(job, vae, chunk.to(host.device, host.dtype)).cpu()

    def step(tuned: bool) -> float:
        host.load(*backbone.children(), working_bytes=2 * GIB, streamable=True)
        denoiser = Denoiser(
            backbone, shots, Run(host.device, host.dtype, job.sampling.binding), cuts[:1], spec.guidance
        )
        z = torch.randn(1, 1, job.frames, *shots[0].latents.shape[1:], device=host.device)
        denoiser.control(cuts[0])
        with tuning(tuned, host.say):
            return seconds(lambda: denoiser.velocity(z, level, lambda: None), host.device)

    figures: dict[str, float | None] = {}
    for path in ("eager", "tuned") if has_compiler(host.device) else ("eager",):
        run = partial(whole, replace(job.sampling, tuned=path == "tuned"))
        figures[f"{path}_cold_s"] = seconds(run, host.device)
        figures[f"{path}_warm_s"], figures[f"{path}_peak_gib"] = _peak(run, host)
        figures[f"{path}_step_s"] = step(path == "tuned")
    if job.sampling.fast(spec).steps != job.steps:
        figures["fast_s"] = seconds(
            partial(whole, replace(job.sampling.fast(spec), tuned=path == "tuned")), host.device
        )
    return figures


@torch.no_grad()
def time_stock(job: Job, host: Host) -> dict[str, float | None]:
    ours = job.backbone()
    unet = randomised(stock_unet(job, ours), host.dtype)
    step = partial(stock_step, job, unet, min(job.frames, ours.spec.window), host.device, host.dtype)
    host.load(unet)
    step()
    return dict(zip(("stock_step_s", "stock_peak_gib"), _peak(step, host), strict=True))
