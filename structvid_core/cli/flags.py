"""Argument types that several commands share."""

import argparse

import torch


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a whole number from 1 up, got {text!r}")
    return int(text)


def device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=_device, help="cpu, cuda, cuda:1 or mps; by default the best there is")


def _device(name: str) -> torch.device:
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present += [kind for kind in ("cuda", "mps") if getattr(torch, kind).is_available()]
    if name not in present:
        raise argparse.ArgumentTypeError(f"there is no device {name!r} here; choose from {', '.join(present)}")
    return torch.device(name)
