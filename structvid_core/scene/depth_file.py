"""Reading a depth map from a file."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError, optional
from ..media.image import open_image
from ..media.limits import check_pixels
from ..media.source import open_file
from ..size import Size
from .maps import known_depth

EXR_CHANNELS = ("Z", "depth.Z", "Y", "R")  # in order of preference


def read_depth(path: Path) -> Tensor:
    """float `[H,W]` distance along the camera's axis, in the file's own unit, from .npy, EXR or a 16-bit grey PNG."""
    reader = {".npy": _npy, ".exr": _exr}.get(path.suffix.lower(), _picture)
    values = reader(path).squeeze()
    if values.ndim != 2 or values.dtype.kind not in "fiu":
        raise InputError(
            f"{path} holds {values.dtype} {values.shape}. We need one depth map: numbers, height by width."
        )
    check_pixels(str(path), Size(*values.shape[::-1]))
    return known_depth(torch.from_numpy(np.array(values, np.float32, order="C")))


def _npy(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, "r")  # It never unpickles, and reads nothing before the checks.
    except (ValueError, OSError) as error:
        raise InputError(f"Cannot read {path} as a NumPy array of numbers: {error}") from error


def _exr(path: Path) -> np.ndarray:
    exr = optional("OpenEXR", feature="Reading EXR depth", install="OpenEXR")
    with open_file(path) as file:
        try:
            channels = exr.File(file, separate_channels=True).channels()
        except (RuntimeError, ValueError) as error:
            raise InputError(f"{path} is no EXR file, or it is damaged. Export it again.") from error
    if not (names := [name for name in EXR_CHANNELS if name in channels]):
        raise InputError(f"{path} has the channels {', '.join(channels)}. Put the depth in one called Z.")
    return channels[names[0]].pixels


def _picture(path: Path) -> np.ndarray:
    with open_image(path) as image:
        if image.mode[0] not in "IF":
            raise InputError(
                f"{path} is a colour or 8-bit picture, and those usually show nearness. "
                "Save the distance from the camera as .npy, EXR or a 16-bit grey PNG."
            )
        return np.array(image)
