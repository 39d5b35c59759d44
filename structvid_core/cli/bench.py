"""`structvid bench`."""

import argparse
import gc
import json
import platform
from pathlib import Path

import torch

from ..bench.count import count
from ..bench.jobs import JOBS, Job
from ..bench.timing import matmul_rate, time_ours, time_stock
from ..errors import InputError
from ..host import Host, TorchHost
from ..saving import atomic, unused
from .flags import positive


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--size", choices=list(JOBS), help="full on a GPU and small on a CPU, unless given; tiny has narrow networks")
    add("--only", default="", metavar="TEXT", help="run the jobs whose name starts or ends so, as in 512x896x24")
    add("--count", action="store_true", help="only count operations and memory, which any machine can at full size")
    add("--vram", type=positive, metavar="GIB", help="limit the GPU's memory; this leaves out diffusers' UNet")
    add("--json", type=Path, metavar="FILE", help="also write the figures to this file")


def run(args: argparse.Namespace) -> None:
    host = TorchHost(args.device, memory=args.vram and args.vram * 2**30)
    offered = JOBS[args.size or ("small" if host.device.type == "cpu" and not args.count else "full")]
    jobs = [job for job in offered if job.name.endswith(args.only) or job.name.startswith(args.only)]
    if not jobs:
        raise InputError(f"No job is called {args.only!r}. There are: {', '.join(job.name for job in offered)}.")
    cpu = f"{platform.machine()} CPU, {torch.get_num_threads()} threads"
    hardware, rate = torch.cuda.get_device_name() if host.device.type == "cuda" else cpu, matmul_rate(host)
    print(f"{hardware}, torch {torch.__version__}, {host.dtype}: {rate:.3g} TFLOP/s on a matrix product")
    results = {}
    for job in jobs:
        results[job.name] = figures = _measure(job, host, rate, args)
        print(f"\n{job.name}, {job.steps} steps")
        for name, value in figures.items():
            print(f"  {name:20} {'not measured' if value is None else f'{value:.4g}'}", flush=True)
    if args.json:
        report = {"hardware": hardware, "torch": torch.__version__, "matmul_tflops": rate, "jobs": results}
        with atomic(out := unused(args.json)) as partial:
            partial.write_text(json.dumps(report, indent=2))
        print(out)


def _measure(job: Job, host: Host, rate: float, args: argparse.Namespace) -> dict[str, float | None]:
    counted = count(job)
    figures: dict[str, float | None] = dict(counted)
    if args.count:
        return figures
    for measure in (time_ours,) if args.vram else (time_ours, time_stock):
        figures |= measure(job, host)
        gc.collect()  # The next network needs the memory.
    if best := figures.get("tuned_step_s") or figures["eager_step_s"]:
        figures["share_of_floor"] = counted["step_tflop"] / rate / best
        figures["speed_over_stock"] = (stock := figures.get("stock_step_s")) and stock / best
    return figures
