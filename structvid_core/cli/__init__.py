"""The `structvid` command. Each subcommand is the module of its name, with `arguments(parser)` and `run(args)`."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import InputError

COMMANDS = {
    "demo": "rehearse a generated scene, with and without identity control",
    "animate": "turn a photo and a clip into a video",
    "track": "find and follow the people in a clip or photo",
    "camera": "convert a camera file, or estimate a clip's camera",
    "passes": "write depth, normals and mattes for any model's video",
    "stage": "generate a scene with exact masks, poses, depth, normals and camera",
    "dataset": "turn a folder of videos into training data",
    "train": "train a model or an adapter",
    "evaluate": "score generated videos against the truth",
    "convert": "pack published checkpoints into one safetensors file",
    "bench": "time the networks at full size, with random weights",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="structvid", description="Multi-person animation with no identity swaps.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:  # Importing only the chosen command keeps start-up short.
            module = import_module(f".{name}", __name__)
            module.arguments(command)
            import_module(".flags", __name__).device_argument(command)
    args = parser.parse_args(argv)
    try:
        module.run(args)
    except (InputError, OSError) as error:
        print(f"structvid {args.command}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
