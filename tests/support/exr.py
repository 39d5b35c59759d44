"""EXR files read back by the OpenEXR library."""

import OpenEXR
import torch


def channels(path):
    with OpenEXR.File(str(path), separate_channels=True) as file:
        return {name: torch.from_numpy(channel.pixels.copy()) for name, channel in file.channels().items()}


def numbers(folder):
    return [int(file.stem.split(".")[1]) for file in sorted(folder.glob("*.exr"))]
