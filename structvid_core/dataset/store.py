"""A dataset on disk. A clip's folder appears whole or not at all, and never changes afterwards."""

import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..saving import atomic

VERSION = 1
# In the dataset's folder:
HEADER = "dataset.json"
PAGE = "index.html"
CLIPS = "clips"
BROKEN = "broken"
LATENTS = "latents"
# In a clip's folder:
ENTRY = "clip.json"
THUMBNAIL = "thumbnail.jpg"
VIDEO = "video.mp4"
CAST = "people.cast"
CAMERA = "camera.tum"
FACES = "faces.npy"
DEPTH = "depth.npz"
NORMALS = "normals.npz"
_NORMAL_STEPS = 127


@dataclass(frozen=True)
class Entry:
    """What became of one clip."""

    video: str
    first: int  # the video's frame that it starts on, from 0
    step: int
    frames: int
    fps: float
    width: int
    height: int
    dropped: str | None = None  # the reason
    measures: dict[str, float] = field(default_factory=dict)
    made_by: dict[str, str | None] = field(default_factory=dict)  # None for a modality that is absent
    notes: list[str] = field(default_factory=list)


def write_json(path: Path, value: Mapping[str, Any]) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(value, indent=1) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8-sig")))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged. Restore it, or delete its folder and build that again.") from error


def write_header(root: Path, settings: Mapping[str, Any]) -> None:
    write_json(root / HEADER, {"version": VERSION, "recipe": settings})


def read_header(root: Path) -> dict[str, Any]:
    if not (root / HEADER).is_file():
        raise InputError(f"{root} is not a dataset: it has no {HEADER}. Make one with `structvid dataset`.")
    header = read_json(root / HEADER)
    if header.get("version") != VERSION:
        raise InputError(f"{root} is a dataset of version {header.get('version')}, and this StructVid reads {VERSION}.")
    return header


def read_settings(root: Path) -> dict[str, Any]:
    """Those that the dataset was begun with."""
    return read_header(root).get("recipe", {})


def entries(root: Path) -> Iterator[tuple[Path, Entry]]:
    """Each clip's folder and entry, kept or dropped, in a fixed order."""
    for path in sorted((root / CLIPS).glob(f"*/[0-9]*/{ENTRY}")):
        try:
            yield path.parent, Entry(**read_json(path))
        except TypeError as error:
            raise InputError(f"{path} is not a clip's entry. Delete its folder.") from error


def write_depth(path: Path, depth: Iterable[Tensor]) -> None:
    _write_frames(path, (frame.clamp(1e-4, 6e4).half() for frame in depth))


def write_normals(path: Path, normals: Iterable[Tensor]) -> None:
    _write_frames(path, ((frame * _NORMAL_STEPS).round().to(torch.int8) for frame in normals))


def _write_frames(path: Path, frames: Iterable[Tensor]) -> None:
    """One member for each frame, so that a reader inflates only those it wants."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for index, frame in enumerate(frames):
            with archive.open(f"{index}.npy", "w") as member:
                np.save(member, frame.numpy())


def read_maps(path: Path, rows: Sequence[int]) -> Iterator[Tensor]:
    """float depth `[H,W,1]` or normals `[H,W,3]` for each of `rows`."""
    with np.load(path) as archive:
        for row in rows:
            frame = torch.from_numpy(np.atleast_3d(archive[str(row)]))
            yield frame.float() if frame.is_floating_point() else frame / _NORMAL_STEPS
