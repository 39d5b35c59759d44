"""From a name, a file or a folder to a `Model`. Published files are recognised by their keys, not their names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor

from ..errors import InputError
from . import camanimate, stableanimator
from .adapter import is_adapter
from .checkpoint import is_checkpoint, read_checkpoint
from .files import SUFFIXES, read_tensors, training_step
from .model import Model


class Family(Protocol):
    """A module that knows one published model."""

    NAME: str
    LINK: str
    ROLES: tuple[str, ...]

    def role_of(self, tensors: Mapping[str, Tensor]) -> str | None: ...
    def build(self, files: Mapping[str, Mapping[str, Tensor]], dtype: torch.dtype, source: str) -> Model: ...
    def download(self) -> dict[str, Path]: ...


FAMILIES: dict[str, Family] = {"camanimate": camanimate, "stableanimator": stableanimator}
SHIPPED = {path.stem: path for path in sorted((Path(__file__).parent / "shipped").glob("*.safetensors"))}


def load_model(choice: str | Path, dtype: torch.dtype = torch.float32, device: str = "cpu") -> Model:
    """A shipped model, a published one (downloaded if need be), or a file or folder."""
    if choice in FAMILIES:
        family = FAMILIES[str(choice)]
        return build(family, family.download(), dtype, device)
    path = SHIPPED.get(str(choice), Path(choice))
    if not path.exists():
        names = ", ".join([*FAMILIES, *SHIPPED])
        raise InputError(f"There is no model {str(choice)!r}. Name a file or a folder, or one of: {names}.")
    if path.is_file() and is_checkpoint(path):
        return read_checkpoint(path, dtype, device)
    if path.is_file() and is_adapter(path):
        raise InputError(f"{path.name} is an adapter. Give it as the adapter, and its base as the model.")
    return build(*_published_at(path), dtype, device)


def build(family: Family, paths: Mapping[str, Path], dtype: torch.dtype, device: str = "cpu") -> Model:
    source = ", ".join(path.name for path in paths.values())
    return family.build({role: read_tensors(path, device) for role, path in paths.items()}, dtype, source)


def weight_files(folders: Iterable[Path]) -> list[Path]:
    return [path for folder in folders for path in sorted(folder.rglob("*")) if path.suffix.lower() in SUFFIXES]


def locate(family: Family, files: Sequence[Path], folder: Path) -> dict[str, Path]:
    """Each role's latest step among `files`. `folder` is where the artist should put what is missing."""
    found: dict[str, Path] = {}
    strangers = []
    for path in sorted(files, key=lambda path: training_step(path.name)):
        try:
            role = family.role_of(read_tensors(path))
        except InputError as error:
            if any(re.match(rf"{role}\b", path.name) for role in family.ROLES):
                raise  # An earlier step must not stand in for it unnoticed.
            role = None
            strangers.append(str(error))
        else:
            strangers += [] if role else [f"{path.name} is not a file of {family.NAME}."]
        if role:
            found[role] = path
    if missing := [role for role in family.ROLES if role not in found]:
        raise InputError(
            f"{family.NAME} is missing its {', '.join(missing)}. Download from {family.LINK} into {folder}. "
            + " ".join(strangers[:6])
        )
    return found


def _published_at(path: Path) -> tuple[Family, dict[str, Path]]:
    """The model in a folder, or the one that a file is part of."""
    files = weight_files([path]) if path.is_dir() else [path]
    faults = []
    for file in files:
        try:
            tensors = read_tensors(file)
        except InputError as error:
            faults.append(str(error))
            continue
        for family in FAMILIES.values():
            if role := family.role_of(tensors):
                if path.is_dir():
                    return family, locate(family, files, path)
                beside = [other for other in path.parent.iterdir() if other.suffix.lower() in SUFFIXES]
                return family, locate(family, beside, path.parent) | {role: path}
    known = " or ".join(family.NAME for family in FAMILIES.values())
    raise InputError(
        faults[0] if faults else f"{path.name} is not a StructVid model, and holds no file of {known}. Choose another."
    )
