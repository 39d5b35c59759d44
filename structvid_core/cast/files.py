"""The `.cast` file: a NumPy archive of plain arrays, with no pickle. docs/casting.md lists them."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.lib.npyio import NpzFile

from ..errors import InputError
from ..saving import atomic
from ..size import Size
from .cast import Cast, Doubt
from .keypoints import JOINTS
from .origin import Origin

VERSION = 2
SUFFIX = ".cast"
MAX_BYTES = 8 * 2**30  # once inflated: three minutes of five people at 1080p and 30 fps
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, MemoryError, RuntimeError, TypeError, ValueError)


def save_cast(path: Path, cast: Cast) -> None:
    arrays = _arrays(cast)
    _check_size("This cast", sum(array.nbytes for array in arrays.values()))
    with atomic(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_cast(path: Path) -> Cast:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path.name, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
            if (version := int(arrays["version"])) > VERSION:
                raise InputError(
                    f"{path.name} is a cast file of version {version}, and this StructVid reads up to version "
                    f"{VERSION}. Update StructVid."
                )
            return _first_version(arrays) if version < 2 else _second_version(arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path.name} is damaged or is not a cast file. Save it again with Save Cast or `structvid track`."
        ) from error


def _arrays(cast: Cast) -> dict[str, np.ndarray]:
    origin = cast.origin
    arrays = {
        "version": np.array(VERSION),
        "ids": np.array(cast.ids, np.int64),
        "size": np.array(cast.size, np.int64),
        "fps": np.array(cast.fps, np.float64),
        "masks": cast.masks.numpy(),
        "keypoints": cast.keypoints.float().numpy(),
        "doubts": np.array([doubt[:2] for doubt in cast.doubts], np.int64).reshape(-1, 2),
        "reasons": np.array([doubt.reason for doubt in cast.doubts], str),
        "props": np.array(list(cast.props), np.int64),
        "prop_names": np.array(list(cast.props.values()), str),
        "roles": np.array(list(cast.roles.items()), np.int64).reshape(-1, 2),
        "source_frames": np.array(origin.frames, np.int64),
        "source_count": np.array(origin.count, np.int64),
        "source_fps": np.array(origin.fps, np.float64),
        "source_size": np.array(origin.size, np.int64),
        "views": origin.views.numpy(),
    }
    if origin.prints is not None:
        arrays["prints"] = origin.prints.numpy()
    for name, others in (("unmoved", cast.unmoved), ("bystander", cast.bystanders)):
        if others is not None:
            arrays[f"{name}_masks"] = others.masks.numpy()
            arrays[f"{name}_keypoints"] = others.keypoints.float().numpy()
    return arrays


def _first_version(arrays: NpzFile) -> Cast:
    marks = zip(arrays["doubts"].tolist(), arrays["reasons"].tolist(), strict=True)
    cast = Cast(
        tuple(map(int, arrays["ids"])),
        torch.from_numpy(arrays["masks"]),
        _finite(arrays["keypoints"]).float(),
        Size(*map(int, arrays["size"])),
        float(_finite(arrays["fps"])),
        tuple(Doubt(int(frame), int(person), str(reason)) for (frame, person), reason in marks),
    )
    # A cast of nobody takes no room, whatever length and size it claims.
    _check_size("This cast", len(cast) * (cast.size.height * cast.size.width // 8 + JOINTS * 12))
    astray = any(doubt.person not in cast.ids or not 0 <= doubt.frame < len(cast) for doubt in cast.doubts)
    if astray or min(len(cast), *cast.size) < 1:
        raise ValueError("The arrays do not describe a cast.")
    return cast


def _second_version(arrays: NpzFile) -> Cast:
    cast = _first_version(arrays)
    unmoved = _others(arrays, "unmoved", cast)
    return replace(
        cast,
        props=dict(zip(map(int, arrays["props"]), map(str, arrays["prop_names"]), strict=True)),
        roles={int(person): int(number) for person, number in arrays["roles"]},
        record=_origin(arrays),
        unmoved=None if unmoved is None else unmoved.renumbered(cast.ids),
        bystanders=_others(arrays, "bystander", cast),
    )


def _origin(arrays: NpzFile) -> Origin:
    origin = Origin(
        tuple(map(int, arrays["source_frames"])),
        int(arrays["source_count"]),
        float(_finite(arrays["source_fps"])),
        Size(*map(int, arrays["source_size"])),
        _finite(arrays["views"]).double(),
        torch.from_numpy(arrays["prints"]).byte() if "prints" in arrays else None,
    )
    empty = (origin.views[:, 2:] <= origin.views[:, :2]).any()
    if empty or origin.fps <= 0 or min(origin.size) < 1:
        raise ValueError("The arrays do not describe footage.")
    return origin


def _others(arrays: NpzFile, name: str, cast: Cast) -> Cast | None:
    if f"{name}_masks" not in arrays:
        return None
    masks = torch.from_numpy(arrays[f"{name}_masks"])
    if masks.ndim != 4 or len(masks) != len(cast):
        raise ValueError(f"The {name} masks do not fit the cast.")
    ids = tuple(range(1, masks.shape[1] + 1))
    return Cast(ids, masks, _finite(arrays[f"{name}_keypoints"]).float(), cast.size, cast.fps)


def _finite(array: np.ndarray) -> torch.Tensor:
    if not np.isfinite(array).all():
        raise ValueError("A number is not finite.")
    return torch.from_numpy(array)


def _check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} takes {size / 2**30:.1f} GiB in memory, and a cast file may hold {MAX_BYTES / 2**30:.0f} GiB. "
            "Track a shorter or smaller clip, or keep fewer people."
        )
