"""A name for a value that changes whenever its content does, and is the same in every process."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass

import torch
from torch import Tensor


def digest(value: object) -> str:
    """Of tensors, numbers, text and containers of them. Any other object counts by its kind alone."""
    hashed = hashlib.sha256()
    for part in _parts(value):
        hashed.update(part.encode(errors="backslashreplace") if isinstance(part, str) else part)
    return hashed.hexdigest()


def _parts(value: object) -> Iterator[str | memoryview]:
    if isinstance(value, Tensor):
        yield f"{value.dtype}{tuple(value.shape)}"
        yield value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data
    elif isinstance(value, Mapping):
        yield from _parts(sorted(value.items(), key=lambda item: str(item[0])))
    elif isinstance(value, list | tuple):
        yield "["
        for item in value:
            yield from _parts(item)
        yield "]"
    elif is_dataclass(value) and not isinstance(value, type):
        yield from _parts({field.name: getattr(value, field.name) for field in fields(value)})
    elif isinstance(value, str | bytes | int | float | range | None):
        yield f"{value!r},"
    else:
        yield f"{type(value).__qualname__},"
