"""A take's frames, depth and normals, each made only when it is asked for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import torch
from torch import Tensor

from ..cast.masks import unpack
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip, to_bytes
from ..perceive.depth import estimate_depth, normals_from_depth
from ..scene.framing import Framing
from ..scene.maps import picture_depth, picture_normals
from ..size import Size, same_shape
from .take import Take


def stacked(frames: Iterable[Tensor], count: int) -> Tensor:
    """As `torch.stack`, without holding the clip twice."""
    for index, frame in enumerate(frames):
        if index == 0:
            result = torch.empty(count, *frame.shape, dtype=frame.dtype)
        result[index] = frame
    return result


@dataclass(frozen=True, eq=False)
class Passes:
    """What the artist supplied comes first, then what the model generated, and last an estimate."""

    take: Take
    host: Host
    given_depth: Tensor | None
    given_normals: Tensor | None
    given_frames: Tensor | None

    def __len__(self) -> int:
        return len(self.take.setup.shot)

    @cached_property
    def clip(self) -> Clip:
        """The generated frames, decoded once."""
        frames = self.given_frames
        if frames is None:
            frames = stacked(map(to_bytes, self.take.pictures("rgb", self.host)), len(self))
        return Clip.from_images(frames, self.take.setup.fps)

    @cached_property
    def depth(self) -> Tensor:
        """float `[F,H,W]` along the camera's axis, with one scale for the clip."""
        if self.given_depth is not None:
            return stacked((self._fitted(frame[..., None])[..., 0] for frame in self.given_depth), len(self))
        if "depth" in self.take.setup.spec.modalities:
            return stacked(map(picture_depth, self.take.pictures("depth", self.host)), len(self)).clamp_(min=1e-3)
        self.host.say("This model generates no depth, so it was estimated from the frames with Depth Anything V2.")
        return estimate_depth(self.clip, self.host)

    @property
    def normals(self) -> Iterator[Tensor]:
        """Unit vectors `[H,W,3]` in OpenGL axes, made a frame at a time."""
        said, intrinsics = False, self.take.setup.camera.intrinsics
        for frame, normals in enumerate(self._known_normals()):
            unknown = normals.norm(dim=-1, keepdim=True) < 0.5
            if unknown.any():
                normals = normals_from_depth(self._surface(frame), intrinsics[frame]).where(unknown, normals)
                if not said:
                    self.host.say(f"Normals were derived from depth{'' if unknown.all() else ' where none are known'}.")
                    said = True
            yield torch.nn.functional.normalize(normals, dim=-1)

    def _surface(self, frame: int) -> Tensor:
        """A rehearsal's enlarged depth ripples from cell to cell, which would show as a grid in its slopes."""
        setup, depth = self.take.setup, self.depth[frame]
        if self.given_depth is not None or setup.generated == setup.size:
            return depth
        reach = round(setup.spec.cell * setup.size.width / setup.generated.width) // 2
        for box, margin in (((2 * reach + 1, 1), (reach, 0)), ((1, 2 * reach + 1), (0, reach))):
            depth = torch.nn.functional.avg_pool2d(depth[None], box, 1, margin, count_include_pad=False)[0]
        return depth

    def _known_normals(self) -> Iterator[Tensor]:
        """Zero where unknown. A model learns normals only inside people."""
        setup = self.take.setup
        if self.given_normals is not None:
            yield from map(self._fitted, self.given_normals)
        elif "normal" in setup.spec.modalities:
            for masks, picture in zip(setup.cast.masks, self.take.pictures("normal", self.host), strict=True):
                yield picture_normals(picture) * unpack(masks, setup.size.width).any(0)[..., None]
        else:
            yield from repeat(torch.zeros(setup.size.height, setup.size.width, 3), len(self))

    def _fitted(self, frame: Tensor) -> Tensor:
        source, target = Size(frame.shape[1], frame.shape[0]), self.take.setup.size
        return frame if source == target else Framing.stretch(source, target).image(frame)


def passes_for(
    take: Take, host: Host, depth: Tensor | None = None, normals: Tensor | None = None, frames: Tensor | None = None
) -> Passes:
    """`depth` `[F,H,W]` and `normals` `[F,H,W,3]` replace our own. `frames` are the take's, if already decoded."""
    count, size = len(take.setup.shot), take.setup.size
    for name, given in (("depth", depth), ("normals", normals)):
        if given is not None:
            found = Size(given.shape[2], given.shape[1])
            if len(given) != count or not same_shape(found, size):
                raise InputError(
                    f"The {name} input has {len(given)} frames of {found}, but the video has {count} of {size}. "
                    "Make it from the generated frames, or disconnect it."
                )
    return Passes(take, host, depth, normals, frames)
