"""A shot laid out for ComfyUI's Wan nodes: their sizes, their 4n+1 frames, and their camera tensor."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from einops import rearrange
from torch import Tensor

from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..cast.masks import exclusive
from ..cast.roles import paired
from ..errors import InputError
from ..media.clip import Clip
from ..scene.framing import Framing
from ..size import Size

STEP = 32  # SCAIL-2 needs sides in these steps; the other models take them too
PIXELS = 896 * 512  # the area of the stock templates


def wan_length(frames: int) -> int:
    """The first 4n+1 that holds them all. The stock nodes round down, and drop frames."""
    return frames + (1 - frames) % 4


def padded(frames: Sequence[int]) -> list[int]:
    """The last frame repeated up to a Wan length."""
    return [*frames, *[frames[-1]] * (wan_length(len(frames)) - len(frames))]


@dataclass(frozen=True, eq=False)
class WanShot:
    """Everything is framed to one size here, since the stock nodes would crop each input at its centre."""

    picture: Tensor  # the reference, uint8 and framed
    reference: Cast  # framed; the people of `driving`, in its order
    driving: Cast  # as tracked
    clip: Clip  # a frame for each of `driving`
    framing: Framing
    replace: bool  # put the characters into the clip's scene, in place of animating the photo's

    @property
    def size(self) -> Size:
        return self.framing.target

    def span(self, start: int, count: int, say: Callable[[str], None]) -> list[int]:
        """The frames to hand to a stock node. A `count` of 0 means all the rest."""
        frames = range(len(self.driving))[start : start + count if count else None]
        if not frames:
            raise InputError(f"The start is frame {start}, but the clip has only {len(self.driving)}, counted from 0.")
        rows = padded(frames)
        if len(rows) > len(frames):
            say(f"Wan needs 4n+1 frames, so the last is repeated to make {len(rows)}. Keep the first {len(frames)}.")
        return rows

    def pictures(self, frames: Sequence[int]) -> Iterator[Tensor]:
        return map(self.framing.image, self.clip.frames(frames))

    def people(self, frame: int) -> Tensor:
        """bool `[N,H,W]`, with each pixel given to whoever is in front."""
        return self.framing.masks(exclusive(self.driving.unpacked(frame)))


def wan_shot(
    photo: Tensor, reference: Cast, driving: Cast, clip: Clip, size: Size, replace: bool, say: Callable[[str], None]
) -> WanShot:
    """A side of `size` that is 0 follows the clip's shape."""
    reference, driving = paired(reference, driving, say)
    size = _sized(driving.size, size)
    actors = Framing.stretch(reference.size, Size(*photo.shape[1::-1])).cast(reference.only(driving.ids))
    on_photo, on_clip = Framing.around(actors, size), Framing.around(driving, size)
    on_photo.report("photo", say)
    on_clip.report("clip", say)
    return WanShot(on_photo.image(photo), on_photo.cast(actors), driving, clip, on_clip, replace)


def _sized(clip: Size, asked: Size) -> Size:
    aspect = clip.width / clip.height
    width = asked.width or asked.height * aspect or math.sqrt(PIXELS * aspect)
    return Size(*(STEP * max(1, round(side / STEP)) for side in (width, asked.height or width / aspect)))


def wan_camera(path: CameraPath, size: Size, tick: Callable[[int, int], None] = lambda *_: None) -> Tensor:
    """`[1,24,(T+3)/4,H,W]` for the Fun-Camera models, from a pose per frame: the rays of each latent frame's four."""
    path, rows = path.relative_to(path.to_world[0]), [0, 0, 0, *padded(range(len(path)))]
    groups = torch.empty(1, 24, len(rows) // 4, size.height, size.width)
    for group in range(len(rows) // 4):
        groups[0, :, group] = rearrange(path.at(rows[4 * group : 4 * group + 4]).rays(size), "f h w c -> (c f) h w")
        tick(group + 1, len(rows) // 4)
    return groups
