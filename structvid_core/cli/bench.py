"""`structvid bench`."""

import argparse
import gc
import json
import platform
from pathlib import Path

import torch

from ..bench.count import GIB, count_ours, count_stock
from ..bench.jobs import JOBS, Job
from ..bench.stock import has_diffusers
from ..bench.timing import Figures, matmul_rate, time_ours, time_stock
from ..errors import InputError
from ..host import Host, TorchHost
from ..saving import atomic, check_output, unused
from .flags import positive


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--size", choices=list(JOBS), help="full on a GPU and small on a CPU, unless given; tiny has narrow networks")
    add("--only", default="", metavar="TEXT", help="run the jobs whose name starts or ends so, as in 512x896x24")
    add("--count", action="store_true", help="only count operations, traffic and memory, which any machine can")
    add("--vram", type=positive, metavar="GIB", help="limit the GPU's memory; diffusers' UNet is then not timed")
    add("--json", type=Path, metavar="FILE", help="also write the figures to this file")


def run(args: argparse.Namespace) -> None:
    if args.json:
        check_output(args.json)
    host = TorchHost(args.device, memory=args.vram and args.vram * GIB)
    size = args.size or ("small" if host.device.type == "cpu" and not args.count else "full")
    jobs = _chosen(JOBS[size], args.only)
    hardware = _hardware(host.device)
    rate = matmul_rate(host, side=1024 if host.device.type == "cpu" or size == "tiny" else 8192)
    print(f"{hardware}, torch {torch.__version__}, {host.dtype}: {rate:.3g} TFLOP/s on a matrix product")
    left_out = _left_out(args)
    for line in left_out:
        print(f"Left out: {line}")

    results = {}
    for job in jobs:
        figures: Figures = {**count_ours(job), **(count_stock(job) if has_diffusers() else {})}
        if not args.count:
            figures |= _timed(job, host, beside_stock=has_diffusers() and not args.vram)
            figures |= _ratios(figures, rate)
        results[job.name] = figures
        print(f"\n{job.name}, steps: {job.steps}")
        for name, value in figures.items():
            print(f"  {name:20} {'not measured' if value is None else f'{value:.4g}'}", flush=True)

    if args.json:
        machine = {"hardware": hardware, "torch": torch.__version__, "matmul_tflops": rate}
        out = unused(args.json)
        with atomic(out) as partial:
            partial.write_text(json.dumps({**machine, "left_out": left_out, "jobs": results}, indent=2))
        print(out)


def _chosen(offered: tuple[Job, ...], only: str) -> list[Job]:
    jobs = [job for job in offered if job.name.startswith(only) or job.name.endswith(only)]
    if not jobs:
        raise InputError(f"No job is called {only!r}. There are: {', '.join(job.name for job in offered)}.")
    return jobs


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return f"{platform.machine()} GPU through MPS"
    return f"{platform.machine()} CPU, threads: {torch.get_num_threads()}"


def _left_out(args: argparse.Namespace) -> list[str]:
    if has_diffusers():
        return ["the time of diffusers' UNets, which cannot be streamed."] if args.vram and not args.count else []
    lines = ["diffusers' UNets. To compare with them: pip install diffusers"]
    if not args.count:
        lines.append("decoding, whose VAE is diffusers'. Cold and warm times end with the latents.")
    return lines


def _timed(job: Job, host: Host, *, beside_stock: bool) -> Figures:
    figures = time_ours(job, host)
    gc.collect()  # The next network needs the memory.
    if beside_stock:
        figures |= time_stock(job, host)
        gc.collect()
    return figures


def _ratios(figures: Figures, rate: float) -> Figures:
    """Our best step, beside the time of its operations at `rate`, and beside diffusers' step."""
    best = figures.get("compiled_step_s") or figures["eager_step_s"]
    tflop = figures["step_tflop"]
    assert best is not None and tflop is not None
    stock = figures.get("stock_step_s")
    return {"share_of_floor": tflop / rate / best, "speed_over_stock": None if stock is None else stock / best}
