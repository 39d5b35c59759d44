"""The `.cast` file: a NumPy archive of plain arrays, with no pickle. docs/casting.md lists them."""

import zipfile
import zlib
from pathlib import Path

import numpy as np
import torch

from ..errors import InputError
from ..saving import atomic
from ..size import Size
from .cast import Cast, Doubt
from .keypoints import JOINTS

VERSION = 1
SUFFIX = ".cast"
MAX_BYTES = 8 * 2**30  # once inflated: three minutes of five people at 1080p and 30 fps
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, MemoryError, RuntimeError, TypeError, ValueError)


def save_cast(path: Path, cast: Cast) -> None:
    _check_size("This cast", cast.masks.nbytes + cast.keypoints.nbytes)
    arrays = {
        "version": np.array(VERSION),
        "ids": np.array(cast.ids, np.int64),
        "size": np.array(cast.size, np.int64),
        "fps": np.array(cast.fps, np.float64),
        "masks": cast.masks.numpy(),
        "keypoints": cast.keypoints.float().numpy(),
        "doubts": np.array([doubt[:2] for doubt in cast.doubts], np.int64).reshape(-1, 2),
        "reasons": np.array([doubt.reason for doubt in cast.doubts], str),
    }
    with atomic(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_cast(path: Path) -> Cast:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path.name, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            if (version := int(arrays["version"])) > VERSION:
                raise InputError(
                    f"{path.name} is a cast file of version {version}, and this StructVid reads up to version "
                    f"{VERSION}. Update StructVid."
                )
            return _cast(arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path.name} is damaged or is not a cast file. Save it again with Save Cast or `structvid track`."
        ) from error


def _cast(arrays: np.lib.npyio.NpzFile) -> Cast:
    marks = zip(arrays["doubts"].tolist(), arrays["reasons"].tolist(), strict=True)
    cast = Cast(
        tuple(map(int, arrays["ids"])),
        torch.from_numpy(arrays["masks"]),
        torch.from_numpy(arrays["keypoints"]).float(),
        Size(*map(int, arrays["size"])),
        float(arrays["fps"]),
        tuple(Doubt(int(frame), int(person), str(reason)) for (frame, person), reason in marks),
    )
    # A cast of nobody takes no room, whatever length and size it claims.
    _check_size("This cast", len(cast) * (cast.size.height * cast.size.width // 8 + JOINTS * 12))
    astray = any(doubt.person not in cast.ids or not 0 <= doubt.frame < len(cast) for doubt in cast.doubts)
    if astray or min(len(cast), *cast.size) < 1 or not cast.keypoints.isfinite().all() or not np.isfinite(cast.fps):
        raise ValueError("The arrays do not describe a cast.")
    return cast


def _check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} takes {size / 2**30:.1f} GiB in memory, and a cast file may hold {MAX_BYTES / 2**30:.0f} GiB. "
            "Track a shorter or smaller clip, or keep fewer people."
        )
