"""Training data from a folder made by `structvid dataset`. Each example reads only its own frames."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...camera.formats import read_camera
from ...camera.path import CameraPath
from ...cast.cast import Cast
from ...cast.files import load_cast
from ...dataset import store
from ...errors import InputError
from ...media.video import open_clip
from ...scene.framing import Framing
from .source import Order, Recording

REFERENCE_TRIES = 4


class Footage:
    def __init__(self, root: Path) -> None:
        store.read_header(root)
        self._clips: dict[bool, list[Path]] = {True: [], False: []}  # by whether they are upright
        for folder, entry in store.entries(root):
            if entry.dropped is None:
                self._clips[entry.height > entry.width].append(folder)
        if not any(self._clips.values()):
            raise InputError(f"{root} has no clips to train on. {root / store.PAGE} says why.")

    def draw(self, rng: np.random.Generator, order: Order) -> Recording:
        """From a clip that lies as the order does, if there is one."""
        upright = order.size.height > order.size.width
        clips = self._clips[upright] or self._clips[not upright]
        folder = clips[rng.integers(len(clips))]
        cast = load_cast(folder / store.CAST)
        return recording(folder, cast, _rows(cast, rng, order), order)


def _rows(cast: Cast, rng: np.random.Generator, order: Order) -> list[int]:
    """A model cannot learn the looks of somebody whom its reference does not show, so it tries a few references."""
    first, *rows = order.pick(rng, len(cast))
    tries = [first, *(row for row in rng.integers(len(cast), size=REFERENCE_TRIES).tolist() if row not in rows)]
    shown = (cast.at(tries).present() & cast.at(rows).present().any(0)).sum(1)
    return [tries[shown.argmax()], *rows]


def recording(folder: Path, cast: Cast, rows: list[int], order: Order) -> Recording:
    """Frames `rows` of a stored clip. The crop is always the centre's, so that a frame's latents can be kept."""
    framing = Framing.cover(cast.size, order.size)
    wanted = sorted(set(rows))
    frames = torch.stack([framing.image(frame) for frame in open_clip(folder / store.VIDEO).frames(wanted)])
    shown = _prominent(framing.cast(cast.at(rows)), order.slots)
    if (folder / store.CAMERA).exists():
        camera = read_camera(folder / store.CAMERA).at(rows)
    else:
        camera = CameraPath.static(len(rows), cast.size)
    found = Recording(frames[[wanted.index(row) for row in rows]], shown, framing.camera(camera))
    if "depth" in order.modalities and (folder / store.DEPTH).exists():
        found = replace(found, depth=_maps(folder / store.DEPTH, rows, framing)[..., 0], depth_scale=1.0)
    if "normal" in order.modalities and (folder / store.NORMALS).exists():
        normals = torch.nn.functional.normalize(_maps(folder / store.NORMALS, rows, framing), dim=-1)
        found = replace(found, normals=normals)
    if (folder / store.FACES).exists():
        faces = torch.from_numpy(np.load(folder / store.FACES))
        found = replace(found, faces=faces[[cast.index(person) for person in shown.ids]])
    return found


def _prominent(cast: Cast, slots: int) -> Cast:
    """Those who are seen, as far as the model has room for them. An empty picture keeps one unseen person."""
    area = cast.unpacked().sum((0, 2, 3))
    count = max(1, min(int(area.count_nonzero()), slots or len(cast.ids)))
    return cast.only([cast.ids[index] for index in area.argsort(descending=True, stable=True)[:count].sort().values])


def _maps(path: Path, rows: list[int], framing: Framing) -> Tensor:
    return torch.stack([framing.image(frame) for frame in store.read_maps(path, rows)])
