"""What `fast` costs on a rehearsal model, beside two shortcuts that it could also take. Seams show on a held pose."""

import argparse
import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from trial import FIRST_SEED, Trial

from structvid_core.diffusion.denoiser import Denoiser
from structvid_core.diffusion.interface import Level
from structvid_core.diffusion.sample import Sampling
from structvid_core.diffusion.windows import Window
from structvid_core.nn.unet import Context, UNet
from structvid_core.stage.scene import make_scene
from structvid_core.weights.load import load_model


def without_overlap(shifts: bool) -> AbstractContextManager[object]:
    """Windows end to end. With `shifts`, every other step moves them by half their length."""
    velocity = Denoiser.velocity
    steps = itertools.count()

    def run(denoiser: Denoiser, z: Tensor, level: Level, windows: list[Window], *_: object) -> Tensor:
        length = len(windows[0].frames)
        count = z.shape[2]
        first = -length // 2 if shifts and next(steps) % 2 else 0
        starts = {min(max(start, 0), count - length) for start in range(first, count, length)}
        cuts = [Window(tuple(range(start, start + length)), windows[0].weights) for start in sorted(starts)]
        return velocity(denoiser, z, level, cuts)

    return mock.patch.object(Denoiser, "velocity", run)


@contextmanager
def reusing_features() -> Iterator[None]:
    """Every other step runs only the UNet's first level, on what the deeper ones gave a step before (DeepCache)."""
    velocity = Denoiser.velocity
    trunk = UNet.trunk
    kept: list[Tensor] = []

    def keep(net: UNet, *inputs: Any) -> tuple[Tensor, list[list[Tensor]]]:
        deep, skips = trunk(net, *inputs)
        kept.append(deep)
        return deep, skips

    def reuse(net: UNet, z: Tensor, control: Tensor | None, context: Context) -> tuple[Tensor, list[list[Tensor]]]:
        skips: list[list[Tensor]] = [[] for _ in net.pathways]
        net._enter(z, control, context, skips)
        return kept.pop(0), skips

    def run(denoiser: Denoiser, *inputs: Any) -> Tensor:
        with mock.patch.object(UNet, "trunk", reuse if kept else keep):
            return velocity(denoiser, *inputs)

    with mock.patch.object(Denoiser, "velocity", run):
        yield


def psnr(made: Tensor, truth: Tensor) -> float:
    return -10 * (made - truth).square().mean().log10().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="rehearsal")
    parser.add_argument("--frames", type=int, default=16)
    parser.add_argument("--steps", type=int, default=30, help="of the exact recipe; the published models take 25 or 30")
    args = parser.parse_args()
    model = load_model(args.model)
    exact = Sampling(steps=args.steps)
    fast = exact.fast(model.spec)
    crossing = make_scene(FIRST_SEED, people=2, frames=args.frames)
    held = make_scene(FIRST_SEED, people=2, frames=16, only=[8] * args.frames, camera="static")
    settings = {
        "exact": (exact, nullcontext),
        "`fast`": (fast, nullcontext),
        "and no overlap": (fast, lambda: without_overlap(shifts=False)),
        "and shifted windows": (fast, lambda: without_overlap(shifts=True)),
        "and feature reuse": (fast, reusing_features),
    }
    print("| | PSNR to the truth | PSNR to exact | Held pose: mean change | largest | from window to window |")
    print("| --- | --: | --: | --: | --: | --: |")
    results = {}
    for name, (sampling, shortcut) in settings.items():
        with shortcut():
            results[name] = Trial(sampling).run(model, [crossing])[0]["rgb"]
        with shortcut():
            still = Trial(sampling).run(model, [held])[0]["rgb"]
        changes = 255 * still.diff(dim=0).abs().mean((1, 2, 3))
        likeness = [psnr(results[name], truth) for truth in (crossing.clip.pictures / 255, results["exact"])]
        cells = [*likeness, changes.mean(), changes.max(), changes[model.spec.window - 1]]
        print(f"| {name} | {' | '.join(f'{cell:.2f}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    with torch.no_grad():
        main()
