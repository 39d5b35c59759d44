"""Both papers' ablations on the stage, and binding on models that never saw an identity.

Whatever a table needs is trained into runs/, once. On one core the first table of each backbone takes most of an hour.
"""

import argparse
from dataclasses import replace

from trial import Row, Trial, print_table, scenes

from structvid_core.diffusion.interface import UNBOUND, Binding
from structvid_core.diffusion.sample import Sampling
from structvid_core.train.config import read_config
from structvid_core.train.loop import train
from structvid_core.weights.load import load_model
from structvid_core.weights.model import Model

STRUCTURAL_ARMS = {
    "baseline": "{slots=0}",
    "id": "{slots=8}",
    "depth": "{slots=0, modalities=['rgb', 'depth']}",
    "id-depth": "{slots=8, modalities=['rgb', 'depth']}",
    "id-depth-normals": "{slots=8, modalities=['rgb', 'depth', 'normal']}",
}
TOGETHER_ARMS = {
    "no-masks": "streams=['pose']",
    "no-poses": "streams=['mask']",
    "no-adapter": "spec.slots=0",
    "plain-sum": "fusion=sum",
}
SHOWN = ["looks", "frame", "people"]


def bound(binding: Binding) -> Trial:
    return Trial(Sampling(steps=2, binding=binding))


OFF = bound(UNBOUND)
ON = bound(Binding())


def trained(recipe: str, *changes: str) -> Model:
    return load_model(train(read_config(recipe, changes)))


def structural(count: int) -> None:
    """The Structural paper's Tables 2 and 3. Arms with a branch are given the photo's maps, as there."""
    rows: dict[str, Row] = {"before fine-tuning": (trained("rehearsal-baseline"), OFF)}
    for name, spec in STRUCTURAL_ARMS.items():
        model = trained("rehearsal-arm", f"out=runs/arm-{name}", f"model.network.spec={spec}")
        rows[name] = model, replace(OFF, maps=True)
    rows["baseline with binding"] = rows["baseline"][0], ON
    print_table("Two people", scenes(count, [2]), SHOWN, rows)
    print_table("Three to five", scenes(count, [3, 4, 5]), SHOWN, rows)
    print_table("An object", scenes(count, [1, 2], kind="object"), ["frame", "object"], rows)


def structural_binding(count: int) -> None:
    model = trained("rehearsal-baseline")
    trials = {f"strength {strength}": bound(Binding(strength, grow=0)) for strength in (0, 6, 12, 24)}
    trials["strength 12, masks grown (the default)"] = ON
    rows = {title: (model, trial) for title, trial in trials.items()}
    print_table("Two people", scenes(count, [2]), ["looks", "people", "background"], rows)


def single_person_model() -> Model:
    trained("together-codec")
    return trained("together-single")


def together(count: int) -> None:
    """DanceTogether's ablation, and an arm without our own addition."""
    models = {"single-person model": single_person_model()}
    models["full"] = trained("together-arm")
    models["no painted face vector"] = trained("together-arm-unpainted")
    for name, change in TOGETHER_ARMS.items():
        models[name] = trained("together-arm", f"out=runs/together-arm-{name}", f"model.network.{change}")
    rows = {name: (model, OFF) for name, model in models.items()}
    print_table("Two people", scenes(count, [2], camera="static"), SHOWN, rows)


def together_binding(count: int) -> None:
    model = single_person_model()
    trials = {"none": OFF, "face tokens": bound(Binding(moved=False)), "moved reference": bound(Binding(faces=False))}
    rows = {title: (model, trial) for title, trial in (trials | {"both": ON}).items()}
    print_table("Two people", scenes(count, [2], camera="static"), SHOWN, rows)


def main() -> None:
    tables = {table.__name__: table for table in (structural, structural_binding, together, together_binding)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--scenes", type=int, default=100)
    args = parser.parse_args()
    tables[args.table](args.scenes)


if __name__ == "__main__":
    main()
