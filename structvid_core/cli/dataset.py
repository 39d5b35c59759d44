"""`structvid dataset`."""

import argparse
import os
from dataclasses import fields, replace
from pathlib import Path

import torch

from ..dataset.build import build
from ..dataset.settings import ESTIMATORS, PRESETS, DatasetSettings
from ..dataset.sources import list_videos
from ..dataset.store import PAGE
from ..errors import InputError
from ..host import TorchHost

_HELP = {
    "fps": "thin faster footage toward this rate",
    "frames_fps": "take each folder of pictures for a video at this rate",
    "long_side": "shrink larger footage to this many pixels",
    "shortest": "drop clips of fewer frames",
    "longest": "divide longer runs of frames",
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
    for field in fields(DatasetSettings):
        parser.add_argument(
            f"--{field.name.replace('_', '-')}",
            type=type(field.default),
            choices=ESTIMATORS.get(field.name),
            help=f"{_HELP.get(field.name, 'the estimator')} (default: {field.default!r})",
        )


def run(args: argparse.Namespace) -> None:
    given = {field.name: value for field in fields(DatasetSettings) if (value := getattr(args, field.name)) is not None}
    settings = replace(PRESETS[args.preset], **given)
    # `accelerate launch` sets these. The processes share no tensors, so none joins a group or waits for another.
    rank = int(os.environ.get("RANK", 0))
    processes = int(os.environ.get("WORLD_SIZE", 1))
    host = TorchHost(_own_device(args.device))
    videos = list_videos(args.footage, args.out, host.say, frame_folders=settings.frames_fps > 0)
    counts = build(videos[rank::processes], args.out, settings, host)
    summary = f"Clips kept: {counts.kept}; dropped: {counts.dropped}. Broken videos: {counts.broken}."
    if not counts.kept and processes == 1:
        raise InputError(f"There is nothing to train on. {summary} {args.out / PAGE} gives the reasons.")
    print(f"{summary} See {args.out / PAGE}")


def _own_device(chosen: torch.device | None) -> torch.device | None:
    """Unless one device is named, each process of a machine takes its own GPU."""
    if chosen in (None, torch.device("cuda")) and torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    return chosen
