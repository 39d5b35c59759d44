"""The published models, whose files are recognised by their keys and not their names."""

import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor

from ..diffusion.interface import Spec
from ..errors import InputError
from . import camanimate, stableanimator
from .files import SUFFIXES, damaged, read_tensors, training_step
from .hub import HUB, Progress
from .model import Model


class Family(Protocol):
    """A module that knows one published model. Each of its files has a role, such as `pose_guider`."""

    NAME: str
    REPO: str
    SPEC: Spec
    SIZES: dict[str, int]  # in bytes, by role

    def role_of(self, tensors: Mapping[str, Tensor]) -> str | None: ...
    def build(self, files: Mapping[str, Mapping[str, Tensor]], dtype: torch.dtype, source: str) -> Model: ...
    def download(self, roles: Sequence[str], folder: Path, progress: Progress | None = None) -> None: ...


FAMILIES: dict[str, Family] = {"camanimate": camanimate, "stableanimator": stableanimator}


@dataclass(frozen=True)
class Contents:
    """What a weight file turned out to hold."""

    family: Family | None = None
    role: str = ""
    is_damaged: bool = False


def contents_of(path: Path) -> Contents:
    status = path.stat()
    return _contents_of(path, (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=1024)
def _contents_of(path: Path, version: tuple[int, int]) -> Contents:
    try:
        tensors = read_tensors(path)
    except InputError:
        # An archive ends in its index, so one that opens is whole, and just not plain weights. DWPose is such a one.
        return Contents(is_damaged=not zipfile.is_zipfile(path))
    for family in FAMILIES.values():
        if role := family.role_of(tensors):
            return Contents(family, role)
    return Contents()


def weight_files(folders: Iterable[Path]) -> list[Path]:
    paths = (path for folder in folders for path in sorted(folder.rglob("*")))
    return [path for path in paths if path.suffix.lower() in SUFFIXES and path.is_file()]


@dataclass(frozen=True)
class Published:
    """Those of a published model's files that were found."""

    family: Family
    paths: Mapping[str, Path]  # by role
    damaged: Sequence[Path] = ()  # files that may be the missing ones

    @classmethod
    def among(cls, family: Family, files: Iterable[Path]) -> "Published":
        """Each role's latest training step."""
        paths = {}
        unreadable = []
        for path in sorted(files, key=lambda path: training_step(path.name)):
            contents = contents_of(path)
            if contents.family is family:
                paths[contents.role] = path
            elif contents.is_damaged:
                if any(re.match(rf"{role}\b", path.name) for role in family.SIZES):
                    raise damaged(path)  # An earlier step must not stand in for it unnoticed.
                unreadable.append(path)
        return cls(family, paths, unreadable)

    @property
    def missing(self) -> list[str]:
        return [role for role in self.family.SIZES if role not in self.paths]

    def check_whole(self, folder: Path) -> None:
        """`folder` is where the artist should put what is missing."""
        if self.missing:
            family = self.family
            lack = f"{family.NAME} is missing its {', '.join(self.missing)}."
            remedy = f"Download from {HUB}/{family.REPO} into {folder}."
            raise InputError(" ".join([lack, remedy, *(str(damaged(path)) for path in self.damaged[:6])]))

    def load(self, dtype: torch.dtype, device: str = "cpu") -> Model:
        files = {role: read_tensors(path, device) for role, path in self.paths.items()}
        return self.family.build(files, dtype, ", ".join(path.name for path in self.paths.values()))
