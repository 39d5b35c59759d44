"""What the tracker's transformers networks have in common: loading, input and precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..errors import InputError, optional
from ..size import Size

FILES = ("config.json", "model.safetensors")
_IMAGENET = torch.tensor([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])  # mean and spread of red, green, blue


def transformers_class(name: str) -> Any:
    transformers = optional("transformers", feature="Tracking", install="transformers")
    if not hasattr(transformers, name):
        raise InputError(
            f"transformers {transformers.__version__} has no {name}. Update it: pip install --upgrade transformers"
        )
    return getattr(transformers, name)


def pretrained(name: str, folder: Path, **options: Any) -> Any:
    """The transformers model of class `name` from `folder`, with every weight accounted for."""
    from safetensors import SafetensorError

    damaged = f"The model in {folder} is damaged or is another one. Delete that folder, and it is downloaded again."
    try:
        with quietly():
            model, report = transformers_class(name).from_pretrained(
                folder, use_safetensors=True, output_loading_info=True, **options
            )
    except (OSError, RuntimeError, SafetensorError) as error:
        raise InputError(damaged) from error
    if report["missing_keys"]:
        raise InputError(damaged)
    return model.eval().requires_grad_(False)


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back transformers' notes on the age of a published file, which no artist can act on."""
    from transformers.utils import logging

    level = logging.get_verbosity()
    bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def uploaded(tensor: Tensor, device: torch.device) -> Tensor:
    """On `device`, without waiting for the work that is queued there. Only CUDA can do that safely."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def network_input(picture: Tensor, size: Size, device: torch.device) -> Tensor:
    """uint8 `[H,W,3]` stretched to `[1,3,h,w]`, with ImageNet's mean and spread taken out."""
    pixels = uploaded(picture, device)[None].permute(0, 3, 1, 2).float()  # It stays channels last.
    pixels = F.interpolate(pixels, (size.height, size.width), mode="bilinear", antialias=True)
    mean, spread = uploaded(_IMAGENET, device)[..., None, None]
    return (pixels - mean) / spread


def quick_dtype(device: torch.device) -> torch.dtype:
    """16 bits where the hardware computes in them. Emulated, they are slower than 32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    has_bfloat16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_bfloat16 else torch.float32


def computing_in(dtype: torch.dtype, device: torch.device) -> torch.autocast:
    return torch.autocast("cpu", enabled=False) if dtype == torch.float32 else torch.autocast(device.type, dtype)
