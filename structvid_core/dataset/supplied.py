"""Annotations that come with a video, made by other tools. Each covers every frame of the whole video."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..camera.formats import read_camera
from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..cast.files import load_cast
from ..cast.footage import match_footage
from ..errors import InputError
from ..media.clip import Clip
from ..scene.framing import Framing
from ..scene.maps import known_depth
from ..size import Size, same_shape
from .sources import COMPANIONS, Video


@dataclass(frozen=True)
class Supplied:
    video: Video
    footage: Clip

    def has(self, kind: str) -> bool:
        return kind in self.video.companions

    def check(self, kind: str) -> None:
        """Refuse a file that is missing, or that belongs to another video."""
        if kind == "cast":
            self._check_fit(kind, len(self.cast), self.cast.size)
            if self.cast.origin.prints is not None:
                match_footage(self.cast, self.footage)
        elif kind == "camera":
            self._check_fit(kind, len(self.camera), self.footage.size)
        else:
            frames, height, width = self._array(kind).shape[:3]
            self._check_fit(kind, frames, Size(width, height))

    @cached_property
    def cast(self) -> Cast:
        return load_cast(self._path("cast"))

    @cached_property
    def camera(self) -> CameraPath:
        path = self._path("camera")
        camera = read_camera(path, "humanvid-rendered" if self.video.rendered and path.suffix == ".txt" else "auto")
        return camera.fitted(self.footage.size)

    def maps(self, kind: str, rows: range, size: Size) -> Iterator[Tensor]:
        """Depth `[H,W,1]` or normals `[H,W,3]` at `size`, read a frame at a time."""
        values = self._array(kind)
        framing = Framing.stretch(Size(values.shape[2], values.shape[1]), size)
        for row in rows:
            frame = torch.from_numpy(np.atleast_3d(values[row]).astype(np.float32))
            yield framing.image(frame.nan_to_num(0, 0, 0) if kind == "normals" else known_depth(frame))

    def _array(self, kind: str) -> np.ndarray:
        path = self._path(kind)
        try:
            values = np.lib.format.open_memmap(path, "r")
        except ValueError as error:
            raise InputError(f"Cannot read {path} as a NumPy array: {error}") from error
        if kind == "normals":
            fits = values.shape[3:] == (3,) and values.dtype.kind == "f"
            shape = "frames, height, width, 3"
        else:
            fits = values.ndim == 3 and values.dtype.kind in "fu"
            shape = "frames, height, width"
        if not fits:
            raise InputError(f"{path} holds {values.dtype} {values.shape}. We need floats: ({shape}).")
        return values

    def _path(self, kind: str) -> Path:
        if not self.has(kind):
            name = Path(self.video.name).stem + COMPANIONS[kind][0]
            raise InputError(f"Its {kind} is to be supplied, but there is no {kind}/{name}.")
        return self.video.companions[kind]

    def _check_fit(self, kind: str, frames: int, size: Size) -> None:
        own = self.footage.size
        if frames != len(self.footage) or not all(size) or not same_shape(size, own):
            raise InputError(
                f"{self._path(kind)} has {frames} frames of {size}, but {self.video.name} has {len(self.footage)} "
                f"of {own}. They need the same length and shape."
            )
