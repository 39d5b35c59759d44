"""Frames that are made once and read several times, kept on disk so that a long clip takes no memory."""

import weakref
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile, gettempdir

import numpy as np
import torch
from torch import Tensor

from .errors import InputError


class Spool:
    """`count` tensors of one shape, drawn from `frames` when they are first asked for. The file goes when this does."""

    def __init__(self, frames: Iterable[Tensor], count: int) -> None:
        self._source = iter(frames)
        self._count = count
        self._written = 0
        self._file = TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Tensor]:
        return (self[index] for index in range(self._count))

    def __getitem__(self, index: int) -> Tensor:
        while self._written <= index:
            self._write(next(self._source).contiguous().numpy())
        frame = np.empty_like(self._last)
        self._file.seek(index * frame.nbytes)
        self._file.readinto(frame.data)
        return torch.from_numpy(frame)

    def _write(self, frame: np.ndarray) -> None:
        self._file.seek(self._written * frame.nbytes)
        try:
            frame.tofile(self._file)
        except OSError as error:
            raise InputError(
                f"There is no room for {self._count * frame.nbytes / 1e9:.1f} GB of working frames in {gettempdir()}. "
                "Free some space there, or set TMPDIR to a folder on a larger disk."
            ) from error
        self._last = frame
        self._written += 1


def stacked(frames: Iterable[Tensor], count: int) -> Tensor:
    """As `torch.stack`, without holding the clip twice."""
    for index, frame in enumerate(frames):
        if index == 0:
            result = torch.empty(count, *frame.shape, dtype=frame.dtype)
        result[index] = frame
    return result
