"""`structvid convert`."""

import argparse
from pathlib import Path

import torch

from ..errors import InputError
from ..saving import check_output, unused
from ..weights.checkpoint import save_model
from ..weights.load import load_model


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a trained model's file, a folder of published files, or a published name")
    parser.add_argument("--out", type=Path, required=True, help="the .safetensors file to write")


def run(args: argparse.Namespace) -> None:
    if args.out.suffix != ".safetensors":
        raise InputError(f"--out is {args.out.name}, but a model file's name must end in .safetensors.")
    check_output(args.out)
    model = load_model(args.model, torch.float16)
    out = unused(args.out)
    save_model(out, model)
    print(model.describe(), out, sep="\n")
