"""What the `fast` setting costs in quality, on the rehearsal models, and whether windows leave seams."""

import argparse
from dataclasses import replace

import torch
from torch import Tensor
from trial import Trial, scenes, scores

from structvid_core.diffusion.sample import Sampling
from structvid_core.stage.scene import make_scene
from structvid_core.weights.load import load_model


def unevenness(frames: Tensor) -> tuple[float, float]:
    """For a pose held still, in levels of 255: the largest change between neighbours, and the drift of mean colour."""
    change = frames.diff(dim=0).abs().mean((1, 2, 3))
    colour = frames.mean((1, 2))
    return 255 * change.max().item(), 255 * (colour[:8].mean(0) - colour[-8:].mean(0)).abs().max().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="rehearsal")
    parser.add_argument("--scenes", type=int, default=100)
    parser.add_argument("--steps", type=int, default=30, help="of the exact recipe; the published models take 25 or 30")
    parser.add_argument("--guidance", type=float, default=1.5)
    args = parser.parse_args()
    model, exact = load_model(args.model), Sampling(steps=args.steps, guidance=args.guidance)
    crossing = scenes(args.scenes, [2])
    still = [make_scene(0, people=2, frames=16, only=[8] * 24, camera="static")]
    print("| | own looks, % | PSNR | PSNR of people | largest step | drift |\n|---|--:|--:|--:|--:|--:|")
    for name, sampling in (("exact", exact), ("fast", exact.fast(model.spec))):
        found = scores(Trial(sampling).run(model, crossing), crossing)
        step, drift = unevenness(Trial(replace(sampling, seed=1)).run(model, still)[0]["rgb"])
        cells = [found["looks"], found["frame"], found["people"], step, drift]
        print(f"| {name} | {' | '.join(f'{cell:.2f}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    with torch.no_grad():
        main()
