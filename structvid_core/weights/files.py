"""Tensor files. They are read safely, and lazily: their data is mapped."""

import re
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from ..errors import InputError
from ..saving import atomic

SAFETENSORS = (".safetensors", ".sft")
SUFFIXES = (*SAFETENSORS, ".pth", ".pt", ".ckpt", ".bin")


def training_step(name: str) -> int:
    """The last number in a name such as `denoising_unet-30000.pth`."""
    numbers = re.findall(r"\d+", Path(name).stem)
    return int(numbers[-1]) if numbers else 0


def damaged(path: Path) -> InputError:
    return InputError(f"{path.name} is cut short, or is not a file of plain weights. Delete it, and download it again.")


def read_metadata(path: Path) -> dict[str, str]:
    if path.suffix.lower() not in SAFETENSORS:
        return {}
    try:
        with safe_open(path, "pt") as file:
            return file.metadata() or {}
    except SafetensorError as error:
        raise damaged(path) from error


def read_tensors(path: Path, device: str = "cpu") -> dict[str, Tensor]:
    """On the device `meta`, they have only their shapes."""
    try:
        if path.suffix.lower() in SAFETENSORS:
            tensors = load_file(path)
        else:
            tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except FileNotFoundError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise damaged(path) from error
    if not isinstance(tensors, dict) or not all(isinstance(value, Tensor) for value in tensors.values()):
        raise damaged(path)
    return {key: tensor.to(device) for key, tensor in tensors.items()}


def write_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    """With the permissions of any new file. safetensors would let only its owner read it."""
    with atomic(path) as partial:
        partial.touch()
        usual = partial.stat().st_mode
        save_file(tensors, partial, metadata)
        with suppress(OSError):  # Some disks have no permissions.
            partial.chmod(usual)
