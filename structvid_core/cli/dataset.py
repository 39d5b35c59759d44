"""`structvid dataset`."""

import argparse
import os
from dataclasses import fields, replace
from pathlib import Path

import torch

from ..dataset.build import build
from ..dataset.recipe import ESTIMATORS, PRESETS, Recipe
from ..dataset.sources import list_videos
from ..dataset.store import PAGE
from ..errors import InputError
from ..host import TorchHost

_HELP = {
    "fps": "thin faster footage toward this rate",
    "long_side": "shrink larger footage to this many pixels",
    "shortest": "drop clips of fewer frames",
    "longest": "divide shots of more frames",
    "confidence": "keep clips whose largest person's upper body scores above this",
    "area": "keep clips whose largest person's box takes more than this share of the frame",
    "fewest": "keep clips with at least this many people on average",
    "most": "keep clips with at most this many people on average",
    "find": "what to track, such as 'person, robot'; people if empty",
    "track_size": "SAM's input; 512 is quicker",
}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("footage", type=Path, help="a folder of videos, or a text file of URLs")
    parser.add_argument("--out", type=Path, required=True, help="the dataset to make, go on with, or add to")
    parser.add_argument("--preset", choices=PRESETS, default="multi-humanvid", help="defaults for the flags below")
    for field in fields(Recipe):
        parser.add_argument(
            f"--{field.name.replace('_', '-')}",
            type=type(field.default),
            choices=ESTIMATORS.get(field.name),
            help=f"{_HELP.get(field.name, 'the estimator')} (default: {field.default!r})",
        )


def run(args: argparse.Namespace) -> None:
    given = {field.name: value for field in fields(Recipe) if (value := getattr(args, field.name)) is not None}
    recipe = replace(PRESETS[args.preset], **given)
    # `accelerate launch` sets these. The processes share no tensors, so none joins a group or waits for another.
    rank, local, world = (int(os.environ.get(name, 0)) for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE"))
    host = TorchHost(f"cuda:{local % torch.cuda.device_count()}" if torch.cuda.is_available() else None)
    videos = list_videos(args.footage, args.out, host.say)
    counts = build(videos[rank :: world or 1], args.out, recipe, host)
    summary = f"{counts['kept']} clips kept, {counts['dropped']} dropped, {counts['broken']} videos broken"
    if not counts["kept"] and world < 2:
        raise InputError(f"There is nothing to train on: {summary}. {args.out / PAGE} gives the reasons.")
    print(f"{summary}: {args.out / PAGE}")
