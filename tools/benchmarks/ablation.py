"""The stage's version of the Structural paper's Tables 2 and 3, binding's options, and the rehearsal model's scores.

Run `structvid train rehearsal-baseline` first. Whatever else a table needs is trained into runs/, once.
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from trial import Trial, copies, scenes, scores

from structvid_core.diffusion.interface import UNBOUND, Binding
from structvid_core.diffusion.sample import Sampling
from structvid_core.stage.scene import Scene, make_scene
from structvid_core.train.config import read_config
from structvid_core.train.loop import train
from structvid_core.weights.load import load_model
from structvid_core.weights.model import Model

BASELINE = "runs/rehearsal-baseline/model.safetensors"
ARMS = {
    "baseline": (0, ["rgb"]),
    "id": (8, ["rgb"]),
    "depth": (0, ["rgb", "depth"]),
    "id-depth": (8, ["rgb", "depth"]),
    "id-depth-normals": (8, ["rgb", "depth", "normal"]),
}
STEPS = 2  # of sampling, as the shipped model has
OFF, ON = Trial(Sampling(steps=STEPS, binding=UNBOUND)), Trial(Sampling(steps=STEPS))
PLAIN = Binding(strength=12.0, frame=True, temporal=False, reference=False, grow=0)  # what the options depart from

Sets = Mapping[str, Sequence[Scene]]
Columns = Mapping[str, Sequence[str]]  # the scores to show for each set of scenes


def trained(recipe: str, *changes: str) -> Model:
    return load_model(train(read_config(recipe, changes)))


def table(sets: Sets, columns: Columns, rows: Mapping[str, tuple[Model, Trial] | None]) -> None:
    """In Markdown. A row of None is the reference, copied."""
    heads = [f"{name}: {score}" for name, shown in columns.items() for score in shown]
    print(f"\n| | {' | '.join(heads)} |\n|---|{'--:|' * len(heads)}")
    for title, row in rows.items():
        cells = []
        for name, shown in columns.items():
            found = scores(row[1].run(row[0], sets[name]) if row else copies(sets[name]), sets[name])
            cells += [f"{found[score]:.{3 if score == 'ssim' else 1}f}" if score in found else "" for score in shown]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


def crossings(count: int, last: int = 1) -> dict[str, list[Scene]]:
    return {"two": scenes(count, [2], last), "three to five": scenes(count, [3, 4, 5], last)}


def bound(**options: float) -> Trial:
    return Trial(Sampling(steps=STEPS, binding=replace(PLAIN, **options)))


def arms(args: argparse.Namespace) -> None:
    rows: dict[str, tuple[Model, Trial] | None] = {"copy": None, "before fine-tuning": (load_model(BASELINE), OFF)}
    for name, (slots, modalities) in ARMS.items():
        spec = f"model.network.spec={{slots={slots}, modalities={modalities}}}"
        model = trained("rehearsal-arm", f"out=runs/arm-{name}", spec)
        rows[name] = model, replace(OFF, maps=True)
        if name == "baseline":
            rows["baseline with binding"] = model, ON
    sets = crossings(args.scenes) | {"object": scenes(args.scenes, [1, 2], kind="object")}
    shown = ("looks", "frame", "ssim", "people")
    table(sets, {"two": shown, "three to five": shown, "object": ("frame", "object")}, rows)


def binding(args: argparse.Namespace) -> None:
    model, shown = load_model(BASELINE), ("looks", "people", "background")
    trials = {
        "off": OFF,
        "reference keys only": bound(frame=False),
        "reference and frame keys": bound(),
        "also inside the reference UNet": bound(reference=True),
        "strength 6": bound(strength=6),
        "strength 24": bound(strength=24),
        "strength 48": bound(strength=48),
        "masks grown by a cell": bound(grow=1),
        "rough masks": replace(bound(), rough=True),
        "rough masks, grown": replace(bound(grow=1), rough=True),
    }
    sets = crossings(args.scenes)
    table(sets, dict.fromkeys(sets, shown), {title: (model, trial) for title, trial in trials.items()})


def temporal(args: argparse.Namespace) -> None:
    """Whole crossings, so that each cell holds several people in turn."""
    model = trained("rehearsal-baseline-motion")
    clips = [make_scene(seed, people=2 + seed % 4, frames=model.spec.window) for seed in range(args.scenes)]
    rows = {
        "off": (model, OFF),
        "within frames": (model, ON),
        "across frames too": (model, bound(grow=1, temporal=True)),
    }
    table({"clips": clips}, {"clips": ("looks", "people", "background")}, rows)


def rehearsal(args: argparse.Namespace) -> None:
    model, sets, count, last = load_model(args.model), crossings(args.scenes, args.frames), args.scenes, args.frames
    rows = {"copy": None, "binding off": (model, OFF), "binding on": (model, ON)}
    others = {"masks not grown": (model, bound()), "rough masks and poses": (model, replace(ON, rough=True))}
    table(sets, dict.fromkeys(sets, ("looks", "frame", "people")), rows | others)

    exchanged = {"two": scenes(count, [2], last, looks=(2, 1))}
    rows = {name: (model, replace(trial, exchanged=True)) for name, trial in (("off", OFF), ("on", ON))}
    table(exchanged, {"two": ("looks",)}, {f"roles exchanged, binding {name}": row for name, row in rows.items()})

    moving = {"moving": scenes(count, [1, 2, 3], last, kind="object", camera="moving")}
    trials = {
        "default": ON,
        "reference's maps given": replace(ON, maps=True),
        "static camera": replace(ON, static=True),
    }
    shown = ("frame", "background", "object", "depth", "people's depth", "normals")
    table(moving, {"moving": shown}, {"copy": None} | {title: (model, trial) for title, trial in trials.items()})


def objects(args: argparse.Namespace) -> None:
    sets = {"object": scenes(args.scenes, [1, 2], args.frames, kind="object")}
    table(sets, {"object": ("frame", "object")}, {"copy": None, args.model: (load_model(args.model), ON)})


def main() -> None:
    tables: dict[str, Callable[[argparse.Namespace], None]] = {
        f.__name__: f for f in (arms, binding, temporal, rehearsal, objects)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--scenes", type=int, default=100)
    parser.add_argument("--model", default="rehearsal", help="for `rehearsal` and `objects`")
    parser.add_argument("--frames", type=int, default=2, help="the last frames of a scene that those two generate")
    args = parser.parse_args()
    tables[args.table](args)


if __name__ == "__main__":
    main()
