"""Training data from a folder made by `structvid dataset`. Each example reads only its own frames."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...camera.formats import read_camera
from ...camera.path import CameraPath
from ...cast.cast import Cast
from ...cast.files import load_cast
from ...dataset import store
from ...dataset.settings import NONE
from ...diffusion.interface import Spec
from ...errors import InputError
from ...media.video import open_clip
from ...scene.framing import Framing
from .source import Recording, Request

REFERENCE_TRIES = 4


@dataclass(frozen=True)
class Footage:
    root: Path
    wide: tuple[Path, ...]  # the clips' folders
    upright: tuple[Path, ...]

    @classmethod
    def open(cls, root: Path) -> "Footage":
        store.read_header(root)
        kept = [(folder, entry) for folder, entry in store.entries(root) if entry.dropped is None]
        if not kept:
            raise InputError(f"{root} has no clips to train on. {root / store.PAGE} says why.")
        wide = tuple(folder for folder, entry in kept if entry.height <= entry.width)
        upright = tuple(folder for folder, entry in kept if entry.height > entry.width)
        return cls(root, wide, upright)

    @property
    def clips(self) -> tuple[Path, ...]:
        return self.wide + self.upright

    def suited_to(self, spec: Spec, say: Callable[[str], None]) -> "Footage":
        if spec.faces and not any(map(_has_a_face, self.clips)):
            raise InputError(
                f"No clip in {self.root} has a face vector, and this model tells people apart by them. "
                "Build the dataset with --faces arcface."
            )
        # With `--camera none`, whoever built the dataset has said that its cameras stand still.
        if spec.camera and store.read_settings(self.root).get("camera") != NONE:
            return self._with_known_cameras(say)
        return self

    def _with_known_cameras(self, say: Callable[[str], None]) -> "Footage":
        """A moving picture under a camera that is called static would teach a model to ignore the camera."""
        wide = tuple(folder for folder in self.wide if (folder / store.CAMERA).exists())
        upright = tuple(folder for folder in self.upright if (folder / store.CAMERA).exists())
        if not wide and not upright:
            raise InputError(
                f"No clip in {self.root} has a camera that its estimate was sure of. Supply camera files, or, "
                "if the cameras stand still, build the dataset with --camera none."
            )
        if unsure := len(self.clips) - len(wide) - len(upright):
            say(f"Clips whose camera is unsure are left out: {unsure} of {len(self.clips)}.")
        return replace(self, wide=wide, upright=upright)

    def draw(self, rng: np.random.Generator, request: Request) -> Recording:
        """From a clip that is upright or wide as the request is, if there is one."""
        alike = self.upright if request.size.height > request.size.width else self.wide
        clips = alike or self.clips
        folder = clips[rng.integers(len(clips))]
        cast = load_cast(folder / store.CAST)
        return read_recording(folder, cast, _rows(cast.only(cast.people), rng, request), request)


def _has_a_face(folder: Path) -> bool:
    return (folder / store.FACES).exists() and bool(np.load(folder / store.FACES).any())


def _rows(cast: Cast, rng: np.random.Generator, request: Request) -> list[int]:
    """A model cannot learn the looks of somebody whom its reference does not show, so it tries a few references."""
    reference, *targets = request.pick(rng, len(cast))
    others = rng.integers(len(cast), size=REFERENCE_TRIES).tolist()
    candidates = [reference, *(row for row in others if row not in targets)]
    needed = cast.at(targets).present().any(0)
    shown = (cast.at(candidates).present() & needed).sum(1)
    return [candidates[shown.argmax()], *targets]


def read_recording(folder: Path, cast: Cast, rows: list[int], request: Request) -> Recording:
    """Frames `rows` of a stored clip. The crop is always the centre's, so that a frame's latents can be kept."""
    framing = Framing.cover(cast.size, request.size)
    in_order = sorted(set(rows))
    pictures = dict(zip(in_order, map(framing.image, open_clip(folder / store.VIDEO).frames(in_order)), strict=True))
    frames = torch.stack([pictures[row] for row in rows])
    people = _prominent(framing.cast(cast.at(rows).only(cast.people)), request.slots)
    camera = CameraPath.static(len(rows), cast.size)
    depth = normals = faces = None
    if (folder / store.CAMERA).exists():
        camera = read_camera(folder / store.CAMERA).at(rows)
    if "depth" in request.modalities and (folder / store.DEPTH).exists():
        depth = _maps(folder / store.DEPTH, rows, framing)[..., 0]
    if "normal" in request.modalities and (folder / store.NORMALS).exists():
        normals = torch.nn.functional.normalize(_maps(folder / store.NORMALS, rows, framing), dim=-1)
    if (folder / store.FACES).exists():
        faces = torch.from_numpy(np.load(folder / store.FACES))[[cast.index(person) for person in people.ids]]
    return Recording(frames, people, framing.camera(camera), depth, normals, faces)


def _prominent(cast: Cast, slots: int) -> Cast:
    """Those who are seen, as far as the model has room for them. An empty picture keeps one unseen person."""
    area = cast.unpacked().sum((0, 2, 3))
    count = min(int(area.count_nonzero()), slots or len(cast.ids))
    largest = area.argsort(descending=True, stable=True)[: max(1, count)]
    return cast.only([cast.ids[index] for index in sorted(largest.tolist())])


def _maps(path: Path, rows: list[int], framing: Framing) -> Tensor:
    return torch.stack([framing.image(frame) for frame in store.read_maps(path, rows)])
