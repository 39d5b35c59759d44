"""The errors that an artist is meant to read."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Something the artist can put right. The message says what we found, what we need and what to do."""


class NobodyFoundError(InputError):
    """The tracker saw nobody. For a dataset or a score, that is a result and no fault."""


class DiskFullError(InputError):
    """Nothing more can be saved, so work that would go on past one bad input stops at this."""


def optional(module: str, *, feature: str, install: str) -> ModuleType:
    """Import a package that only `feature` needs; `install` is what follows `pip install`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f"{feature} needs {module}, which is missing. Install it: pip install {install}") from error
