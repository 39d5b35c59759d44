"""A result's colour, depth and normals, each made only when it is asked for and kept on disk."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..errors import InputError
from ..export.passes import save_passes
from ..host import Host
from ..media.clip import Clip, to_bytes
from ..perceive.depth import estimated_depths
from ..perceive.mattes.follow import SIZES
from ..perceive.normals import box_mean, normals_without_halo
from ..scene.framing import Framing
from ..scene.maps import picture_depth, picture_normals
from ..size import Size, same_shape
from ..spool import Spool
from .take import Take

LEVELS = 2**16 - 1  # of the colour that is kept between decoding and writing
ESTIMATE_BLUR = 1 / 170  # of the picture's short side: how far an estimator smears an outline


@dataclass(frozen=True, eq=False)
class Passes:
    """What the artist supplied comes first, then what the model generated, and last an estimate."""

    clip: Clip
    host: Host
    cast: Cast | None = None  # at the clip's size and frames
    camera: CameraPath | None = None
    fine_colour: Spool | None = None  # the clip in `LEVELS` steps, where more than 8 bits are known
    known_depth: Spool | None = None
    known_normals: Spool | None = None  # zero where unknown
    ripple: int = 0  # pixels over which `known_depth` wavers, as a rehearsal's does once enlarged

    def __len__(self) -> int:
        return len(self.clip)

    @property
    def colour(self) -> Iterator[Tensor]:
        """Float sRGB `[H,W,3]` in 0..1, as finely as it is known."""
        if self.fine_colour is None:
            return (frame / 255 for frame in self.clip.frames())
        return map(_from_levels, self.fine_colour)

    @cached_property
    def depth(self) -> Spool:
        """float `[H,W]` along the camera's axis, with one scale for the clip."""
        if self.known_depth is not None:
            return self.known_depth
        self.host.say("The model gave no depth, so it was estimated from the frames with Depth Anything V2.")
        return Spool(estimated_depths(self.clip, self.host), len(self))

    @property
    def normals(self) -> Iterator[Tensor]:
        """Unit vectors `[H,W,3]` in OpenGL axes."""
        size = self.clip.size
        camera = self.camera or CameraPath.static(len(self), size)
        blur = max(1, self.ripple, round(min(size) * ESTIMATE_BLUR))
        said = False
        for frame, normals in enumerate(self.known_normals or repeat(torch.zeros(*size[::-1], 3), len(self))):
            unknown = normals.norm(dim=-1, keepdim=True) < 0.5
            if unknown.any():
                if not said:
                    self.host.say(f"Normals were derived from depth{'' if unknown.all() else ' where none are known'}.")
                    said = True
                surface = box_mean(self.depth[frame], self.ripple)
                normals = normals_without_halo(surface, camera.intrinsics[frame], blur).where(unknown, normals)
            yield F.normalize(normals, dim=-1)

    def supplied(self, depth: Tensor | None, normals: Tensor | None) -> "Passes":
        """With `depth` `[F,H,W]` and `normals` `[F,H,W,3]`, where given, in place of our own."""
        passes = self
        if depth is not None:
            frames = (frame[..., 0] for frame in self._fitted("depth", depth[..., None]))
            passes = replace(passes, known_depth=Spool(frames, len(self)), ripple=0)
        if normals is not None:
            passes = replace(passes, known_normals=Spool(self._fitted("normals", normals), len(self)))
        return passes

    def save(self, folder: Path, matte_size: int = SIZES[-1], geometry: bool = True) -> Path:
        """Write the EXR files into a new folder, and return it. Without `geometry` they have no depth or normals."""
        return save_passes(
            folder,
            self.colour,
            len(self),
            self.clip.fps,
            self.host,
            depth=self.depth if geometry else None,
            normals=self.normals if geometry else None,
            cast=self.cast,
            camera=self.camera,
            matte_size=matte_size,
        )

    def _fitted(self, name: str, maps: Tensor) -> Iterable[Tensor]:
        found = Size(maps.shape[2], maps.shape[1])
        size = self.clip.size
        if len(maps) != len(self) or not same_shape(found, size):
            raise InputError(
                f"The {name} input is {found} and {len(maps)} long, but the video is {size} and {len(self)} long. "
                "Make it from the generated frames, or disconnect it."
            )
        return maps if found == size else map(Framing.stretch(found, size).image, maps)


def passes_for(take: Take, host: Host) -> Passes:
    setup = take.setup
    count = len(setup.shot)
    colour = Spool(map(_to_levels, take.pictures("rgb", host)), count)
    clip = Clip(setup.size, setup.fps, count, lambda rows: (to_bytes(_from_levels(colour[row])) for row in rows))
    passes = Passes(clip, host, setup.cast, setup.camera, colour)
    if "depth" in setup.spec.modalities:
        depth = (picture_depth(picture).clamp_(min=1e-3) for picture in take.pictures("depth", host))
        enlarged_cell = round(setup.spec.cell * setup.size.width / setup.generated.width)
        ripple = 0 if setup.generated == setup.size else enlarged_cell // 2
        passes = replace(passes, known_depth=Spool(depth, count), ripple=ripple)
    if "normal" in setup.spec.modalities:
        passes = replace(passes, known_normals=Spool(_generated_normals(take, host), count))
    return passes


def _generated_normals(take: Take, host: Host) -> Iterator[Tensor]:
    """A model learns normals only inside people."""
    people = take.setup.cast.only(take.setup.cast.people)
    for frame, picture in enumerate(take.pictures("normal", host)):
        yield picture_normals(picture) * people.unpacked(frame).any(0)[..., None]


def _to_levels(picture: Tensor) -> Tensor:
    return (picture * LEVELS).round().to(torch.uint16)


def _from_levels(picture: Tensor) -> Tensor:
    return picture.float() / LEVELS
