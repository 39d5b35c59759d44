"""DanceTogether's ablation on the stage, binding on a model without identities, and the shipped model's scores.

python tools/benchmarks/together_ablation.py train      # the codec, the single-person model, then each arm
python tools/benchmarks/together_ablation.py ablation
python tools/benchmarks/together_ablation.py binding
python tools/benchmarks/together_ablation.py shipped [MODEL]
"""

import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
import trial

from structvid_core.diffusion.interface import UNBOUND, Binding
from structvid_core.diffusion.sample import Sampling
from structvid_core.stage.scene import Scene
from structvid_core.train.config import read_config
from structvid_core.train.loop import train
from structvid_core.weights.load import load_model
from structvid_core.weights.model import Model

SINGLE = "runs/together-single/model.safetensors"
ARMS = {
    "full": [],
    "no-masks": ['model.network.streams=["pose"]'],
    "no-poses": ['model.network.streams=["mask"]'],
    "no-adapter": ["model.network.spec.slots=0"],
    "plain-sum": ["model.network.fusion=sum"],
}
BINDINGS = {
    "none": UNBOUND,
    "face tokens": Binding(moved=False),
    "moved reference": Binding(faces=False),
    "both": Binding(),
}
UNLIKE = 0.15  # the distance in RGB at which a pixel no longer shows the backdrop


@cache
def scenes(people: int, count: int = 100, **options: Any) -> list[Scene]:
    return trial.scenes(count, [people], **{"camera": "static"} | options)


def outline_error(results: Sequence[trial.Pictures], played: Sequence[Scene]) -> float:
    """Per cent: 1 - IoU of where the result and the truth differ from the backdrop, whatever colour they have there.

    No pose estimator reads figures this small. The reference shows the backdrop, so its own people are left out.
    """
    both = either = 0
    for made, scene in zip(results, played, strict=True):
        backdrop, known = scene.reference.pictures / 255, ~scene.reference.cast.unpacked().any(1)
        ours, true = (((p - backdrop).norm(dim=-1) > UNLIKE) & known for p in (made["rgb"], scene.clip.pictures / 255))
        both, either = both + (ours & true).sum(), either + (ours | true).sum()
    return float(100 * (1 - both / either))


def row(name: str, results: Sequence[trial.Pictures], played: Sequence[Scene]) -> None:
    scores = trial.scores(results, played)
    cells = scores["looks"], outline_error(results, played), scores["people"], scores["frame"]
    print(f"| {name} | " + " | ".join(f"{cell:.1f}" for cell in cells) + " |", flush=True)


def tried(name: str, model: Model, played: Sequence[Scene], binding: Binding = UNBOUND, **options: bool) -> None:
    row(name, trial.Trial(Sampling(binding=binding), **options).run(model, played), played)


def train_all() -> None:
    train(read_config("together-codec"))
    train(read_config("together-single"))
    for name, changes in ARMS.items():
        train(read_config("together-arm", [f"out=runs/together-arm-{name}", *changes]))


def ablation() -> None:
    alone, pairs, single = scenes(1, kind="dance"), scenes(2), load_model(SINGLE)
    row("one person: copy", trial.copies(alone), alone)
    tried("one person: single-person model", single, alone)
    row("copy", trial.copies(pairs), pairs)
    tried("single-person model", single, pairs)
    for name in ARMS:
        tried(name, load_model(f"runs/together-arm-{name}/model.safetensors"), pairs)


def binding() -> None:
    single = load_model(SINGLE)
    for people in (2, 3):
        for name, chosen in BINDINGS.items():
            tried(f"{people} people: {name}", single, scenes(people), chosen)


def shipped(choice: str = "rehearsal-together") -> None:
    model = load_model(choice)
    row("copy", trial.copies(scenes(2)), scenes(2))
    for name, chosen in (("off", UNBOUND), ("on", Binding())):
        tried(f"2 people, binding {name}", model, scenes(2), chosen)
        tried(f"roles exchanged, binding {name}", model, scenes(2, looks=(2, 1)), chosen, exchanged=True)
        tried(f"moving camera, binding {name}", model, scenes(2, camera="moving"), chosen)
    tried("rough casts, binding on", model, scenes(2), Binding(), rough=True)
    for people in (3, 5):
        tried(f"{people} people, binding on", model, scenes(people), Binding())


if __name__ == "__main__":
    torch.set_num_threads(1)
    command, *arguments = sys.argv[1:] or ["shipped"]
    if command != "train":
        print("| | Own looks, % | Outline error, % | People's PSNR | Frame PSNR |")
    {"train": train_all, "ablation": ablation, "binding": binding, "shipped": shipped}[command](*arguments)
