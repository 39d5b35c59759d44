"""Saving that is checked before the work, and never leaves half a file."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from .errors import DiskFullError, InputError

SCRATCH = ".partial-"  # begins the name of a folder in which something is being saved
_LOCK = "lock"  # in a scratch folder: held for as long as its process lives
_WRITING = "writing"  # in a scratch folder: made once the lock is held
_FULL = 2**20  # free bytes below which a disk counts as full


def check_output(path: Path, *, folder: bool = False, size: int = 0) -> None:
    """Refuse a place where a file, or a `folder`, of `size` bytes could not be saved. It leaves nothing behind."""
    try:
        if path.is_dir() and not folder:
            raise InputError(f"{path} is a folder, and this saves a file. Add a name for the file.")
        if folder and path.is_file():
            raise InputError(f"{path} is a file, and this saves a folder. Choose another name.")
        place = _nearest_existing(path)
        if not place.is_dir():
            raise InputError(f"{path} cannot be saved, because {place} is a file. Choose another folder.")
        with _scratch(place):
            pass
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise disk_full(path) from error
        raise InputError(f"{path} cannot be saved: {error.strerror}. Choose another place.") from error
    free = shutil.disk_usage(place).free
    if free < _FULL:
        raise disk_full(path)
    if free < size:
        raise DiskFullError(
            f"{path} needs {in_units(size)}, and its disk has {in_units(free)} free. Make room, or choose another disk."
        )


def in_units(size: int) -> str:
    """A number of bytes, as an artist reads it."""
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(1, round(size / 1e6))} MB"


def disk_full(path: Path) -> DiskFullError:
    return DiskFullError(f"{path} cannot be saved, because the disk is full. Make room, or choose another disk.")


def _nearest_existing(path: Path) -> Path:
    """What saving `path` would first write into."""
    inside = [path] if path.is_dir() else []
    return next(place for place in [*inside, *path.absolute().parents] if place.exists())


def unused(path: Path) -> Path:
    """`path`, or the first of `name-2`, `name-3`, ... that would overwrite no earlier work."""
    if not _holds_work(path):
        return path
    if path.name in ("", ".."):
        raise InputError(f"The folder {path} is not empty. Name a new folder, such as {path / 'results'}.")
    number = 2
    while _holds_work(numbered := path.with_name(f"{path.stem}-{number}{path.suffix}")):
        number += 1
    return numbered


def _holds_work(path: Path) -> bool:
    if path.is_dir():
        return any(not child.name.startswith(SCRATCH) for child in path.iterdir())
    return path.exists()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A place to write a file or a new folder, which becomes `path` only if the block ends well."""
    # An empty folder is filled, not replaced: Windows replaces none, and no system a mounted one.
    fills = path.is_dir()
    with ExitStack() as cleanup:
        try:
            scratch = cleanup.enter_context(_scratch(path if fills else path.parent))
            partial = scratch / path.resolve().name if fills else scratch / path.name
            yield partial
            if fills:
                _move_contents(partial, path)
            else:
                partial.replace(path)
        except InputError:
            raise
        except Exception as error:
            if ran_out_of_room(error, path):
                raise disk_full(path) from error
            raise


def ran_out_of_room(error: Exception, path: Path) -> bool:
    """torch, PyAV and safetensors each have their own error for a full disk."""
    if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
        return True
    return shutil.disk_usage(_nearest_existing(path)).free < _FULL


def _move_contents(partial: Path, folder: Path) -> None:
    if not partial.is_dir():
        raise InputError(f"{folder} is a folder, and this saves a file. Add a name for the file.")
    if _holds_work(folder):
        raise InputError(f"The folder {folder} is not empty. Choose another.")
    for child in partial.iterdir():
        child.replace(folder / child.name)


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """A new folder in `parent`, which no other process sweeps while this one lives."""
    parent.mkdir(parents=True, exist_ok=True)
    _sweep(parent.resolve())
    scratch = parent / f"{SCRATCH}{uuid4().hex[:8]}"
    scratch.mkdir()  # Where Windows forbids writing, `tempfile` tries name after name for hours.
    with ExitStack() as held:
        held.callback(shutil.rmtree, scratch, ignore_errors=True)
        with suppress(OSError, NotImplementedError):  # A disk that has no locks is saved to, and never swept.
            held.enter_context(FileLock(scratch / _LOCK))
        (scratch / _WRITING).mkdir()
        yield scratch / _WRITING


@cache  # A dataset saves thousands of files in one folder.
def _sweep(folder: Path) -> None:
    """Remove the scratch folders of processes that were killed."""
    for writing in list(folder.glob(f"{SCRATCH}*/{_WRITING}")):
        with suppress(OSError, NotImplementedError):  # among them the timeout, where its process lives
            with FileLock(writing.with_name(_LOCK), timeout=0):
                shutil.rmtree(writing)
            shutil.rmtree(writing.parent)
