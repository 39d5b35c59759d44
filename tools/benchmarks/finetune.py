"""Fine-tune a rehearsal model on a dataset, and score it and its start on clips that it has not seen.

    python tools/benchmarks/finetune.py DATASET [--start rehearsal] [--steps N]

Of each video with several kept clips, the last is held out. `structvid animate` is given that clip's first frame, cast
and camera, and its other frames are scored.
"""

import argparse
import contextlib
import io
import json
import shutil
import tempfile
import time
from itertools import groupby
from pathlib import Path
from statistics import mean

import torch

from structvid_core.cast.files import load_cast, save_cast
from structvid_core.cli import main
from structvid_core.dataset import store
from structvid_core.media.image import write_image
from structvid_core.media.video import open_clip
from structvid_core.metrics.image import psnr
from structvid_core.scene.framing import Framing

RECIPE = Path(__file__).with_suffix(".toml")


def split(dataset: Path, seen: Path) -> list[Path]:
    """Copy the clips to train on to `seen`, and return the others."""
    kept = [folder for folder, entry in store.entries(dataset) if entry.dropped is None]
    videos = [list(folders) for _, folders in groupby(kept, lambda folder: folder.parent)]
    unseen = [folders[-1] for folders in videos if len(folders) > 1]
    for folder in set(kept) - set(unseen):
        shutil.copytree(folder, seen / folder.relative_to(dataset))
    shutil.copy(dataset / store.HEADER, seen)
    print(f"Training on {len(kept) - len(unseen)} clips, scoring {len(unseen)}.")
    return unseen


def animated(model: str, folder: Path, work: Path) -> torch.Tensor:
    cast = load_cast(folder / store.CAST)
    first = cast.at([0]).only([person for person, seen in zip(cast.ids, cast.present()[0], strict=True) if seen])
    write_image(work / "reference.png", open_clip(folder / store.VIDEO).frame(0))
    save_cast(work / "reference.cast", first)
    flags = {
        "reference": work / "reference.png",
        "reference-cast": work / "reference.cast",
        "driving": folder / store.VIDEO,
        "driving-cast": folder / store.CAST,
        "roles": ",".join(f"{person}={person}" for person in first.ids),
        "camera": folder / store.CAMERA if (folder / store.CAMERA).exists() else "static",
        "model": model,
        "out": work / "video.mp4",
    }
    with contextlib.redirect_stderr(io.StringIO()) as said, contextlib.redirect_stdout(io.StringIO()):
        failed = main(["animate", *(f"--{name}={value}" for name, value in flags.items())])
    if failed:
        raise SystemExit(said.getvalue())
    return torch.stack(list(open_clip(work / "video.mp4").frames()))


def scores(folder: Path, models: dict[str, str], out: Path) -> dict[str, tuple[float, float]]:
    """PSNR of the frame and inside people. It also saves the truth above each result as a picture."""
    made = {name: animated(model, folder, out / name / folder.parent.name) for name, model in models.items()}
    clip = open_clip(folder / store.VIDEO)
    size = open_clip(out / "start" / folder.parent.name / "video.mp4").size
    framing = Framing.stretch(clip.size, size)
    truth = torch.stack([framing.image(frame) for frame in clip.frames()])
    people = framing.cast(load_cast(folder / store.CAST)).unpacked().any(1)
    sheet = torch.cat([torch.cat(list(frames), 1) for frames in (truth, *made.values())])
    write_image(out / f"{folder.parent.name}.png", sheet)
    made["copy of the photo"] = truth[:1].expand_as(truth)
    return {name: (psnr(one[1:], truth[1:]), psnr(one[1:], truth[1:], people[1:])) for name, one in made.items()}


def run(dataset: Path, start: str, steps: int | None, out: Path) -> None:
    unseen = split(dataset, out / "seen")
    paths = {"out": out / "run", "data.footage": out / "seen", "model.start": start}
    changes = [f"{key}={json.dumps(str(value))}" for key, value in paths.items()]
    if steps:
        changes.append(f"steps={steps}")
    began = time.process_time()
    if main(["train", str(RECIPE), *changes]):
        raise SystemExit(2)
    print(f"Training took {time.process_time() - began:.0f} core-seconds. PSNR of the frame / inside people:")
    models = {"start": start, "fine-tuned": str(out / "run/model.safetensors")}
    table = {folder.parent.name: scores(folder, models, out) for folder in unseen}
    names = list(next(iter(table.values())))
    table["mean"] = {name: tuple(map(mean, zip(*(row[name] for row in table.values()), strict=True))) for name in names}
    print("| clip |", " | ".join(names), "|")
    for clip, row in table.items():
        print(f"| {clip} |", " | ".join(f"{frame:.2f} / {people:.2f}" for frame, people in row.values()), "|")
    print(f"The videos and pictures are in {out}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--start", default="rehearsal", help="a rehearsal model's name or file")
    parser.add_argument("--steps", type=int)
    args = parser.parse_args()
    run(args.dataset, args.start, args.steps, Path(tempfile.mkdtemp(prefix="finetune-")))
