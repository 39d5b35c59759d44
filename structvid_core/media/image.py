"""Still pictures, as uint8 `[H,W,3]` RGB."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ..errors import InputError
from .saving import atomic


def read_image(path: Path) -> Tensor:
    try:
        with Image.open(path) as image:
            return torch.from_numpy(np.array(ImageOps.exif_transpose(image).convert("RGB")))
    except OSError as error:
        raise InputError(f"Cannot read {path} as a picture: {error.strerror or 'its format is unknown'}.") from error


def write_image(path: Path, pixels: Tensor) -> None:
    with atomic(path) as partial:
        Image.fromarray(pixels.numpy()).save(partial)
