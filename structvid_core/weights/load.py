"""From a name, a file or a folder to a `Model`."""

from dataclasses import replace
from pathlib import Path

import torch

from ..errors import InputError
from .adapter import is_adapter
from .checkpoint import is_checkpoint, read_checkpoint
from .files import SUFFIXES, damaged
from .hub import download_folders
from .model import Model
from .published import FAMILIES, Family, Published, contents_of, weight_files

SHIPPED = {path.stem: path for path in sorted((Path(__file__).parent / "shipped").glob("*.safetensors"))}


def load_model(choice: str | Path, dtype: torch.dtype = torch.float32, device: str = "cpu") -> Model:
    """A shipped model, a published one (downloaded if need be), or a file or folder.

    On the device `meta` it is checked as always, but no weight is read.
    """
    if choice in FAMILIES:
        return _downloaded(FAMILIES[str(choice)]).load(dtype, device)
    path = SHIPPED.get(str(choice), Path(choice))
    if not path.exists():
        names = ", ".join([*FAMILIES, *SHIPPED])
        raise InputError(f"There is no model {str(choice)!r}. Name a file or a folder, or one of: {names}.")
    if path.is_dir():
        return _in_folder(path).load(dtype, device)
    if is_checkpoint(path):
        return read_checkpoint(path, dtype, device)
    if is_adapter(path):
        raise InputError(f"{path.name} is an adapter. Give it as the adapter, and its base as the model.")
    return _with_neighbours(path).load(dtype, device)


def _downloaded(family: Family) -> Published:
    """Once all its files are here, this needs no network."""
    folders = download_folders(family.REPO)
    if missing := Published.among(family, weight_files(folders)).missing:
        family.download(missing, folders[0])
    published = Published.among(family, weight_files(folders))
    published.check_whole(folders[0])
    return published


def _in_folder(folder: Path) -> Published:
    files = weight_files([folder])
    published = Published.among(_family_of(files, folder), files)
    published.check_whole(folder)
    return published


def _with_neighbours(file: Path) -> Published:
    """The model that a file is part of."""
    neighbours = [path for path in file.parent.iterdir() if path.suffix.lower() in SUFFIXES and path.is_file()]
    published = Published.among(_family_of([file], file), neighbours)
    published = replace(published, paths={**published.paths, contents_of(file).role: file})
    published.check_whole(file.parent)
    return published


def _family_of(files: list[Path], choice: Path) -> Family:
    for file in files:
        if family := contents_of(file).family:
            return family
    for file in files:
        if contents_of(file).is_damaged:
            raise damaged(file)
    known = " or ".join(family.NAME for family in FAMILIES.values())
    raise InputError(f"{choice.name} is not a StructVid model, and holds no file of {known}. Choose another.")
