"""A shot laid out for ComfyUI's Wan nodes: their sizes, their 4n+1 frames, and their camera tensor."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from einops import rearrange
from torch import Tensor

from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..cast.masks import exclusive
from ..cast.roles import Say, paired
from ..errors import InputError
from ..media.clip import Clip
from ..scene.framing import Framing
from ..size import Size

STEP = 32  # SCAIL-2 needs sides in these steps; the other models take them too
GROUP = 4  # frames in each latent but the first
_SHORT_SIDE = 512  # that SCAIL-2 was trained at
_PIXELS = 896 * 512  # the area of the stock templates


def wan_length(frames: int) -> int:
    """The first 4n+1 that holds them all. The stock nodes round down, and drop frames."""
    return frames + (1 - frames) % GROUP


def padded(frames: Sequence[int]) -> list[int]:
    """The last frame repeated up to a Wan length."""
    return [*frames, *[frames[-1]] * (wan_length(len(frames)) - len(frames))]


@dataclass(frozen=True, eq=False)
class Still:
    """A uint8 `[H,W,3]` picture, and the people in it."""

    picture: Tensor
    cast: Cast  # one frame, at the picture's size

    @classmethod
    def of(cls, picture: Tensor, cast: Cast) -> "Still":
        """The cast may have been tracked at another size. Its props stay part of the picture."""
        size = Size(picture.shape[1], picture.shape[0])
        return cls(picture, Framing.stretch(cast.size, size).cast(cast.only(cast.people)))

    def framing(self, people: Sequence[int], size: Size) -> Framing:
        """The crop or pad to `size` that cuts none of these people."""
        return Framing.around(self.cast.only([person for person in people if person in self.cast.ids]), size)

    def framed(self, framing: Framing) -> "Still":
        return Still(framing.picture(self.picture), framing.cast(self.cast))


@dataclass(frozen=True, eq=False)
class WanShot:
    """Everything is framed to one size here, since the stock nodes would crop each input at its centre."""

    photo: Still  # at its own size
    photo_framing: Framing
    driving: Cast  # at the clip's size, with its props
    clip: Clip  # a frame for each of `driving`
    framing: Framing
    replace: bool  # put the characters into the clip's scene, in place of animating the photo's

    @property
    def size(self) -> Size:
        return self.framing.target

    @cached_property
    def framed_photo(self) -> Still:
        return self.photo.framed(self.photo_framing)

    def at(self, frames: Sequence[int]) -> "WanShot":
        """These frames, framed as in the whole clip."""
        return replace(self, driving=self.driving.at(frames), clip=self.clip.at(frames))

    def where_filmed(self) -> "WanShot":
        """With the performers where the clip shows them, even if they have been fitted or moved since."""
        return replace(self, driving=self.driving.where_filmed())

    def span(self, start: int, count: int, say: Say) -> list[int]:
        """The frames to hand to a stock node. A `count` of 0 means all the rest."""
        frames = range(len(self.driving))[start : start + count if count else None]
        if not frames:
            raise InputError(f"The start is frame {start}, but the last is {len(self.driving) - 1}, counted from 0.")
        rows = padded(frames)
        if len(rows) > len(frames):
            say(f"Wan needs 4n+1 frames, so the last is repeated to make {len(rows)}. Keep the first {len(frames)}.")
        return rows

    def pictures(self, frames: Sequence[int]) -> Iterator[Tensor]:
        return map(self.framing.image, self.clip.frames(frames))

    def masks(self, frame: int, people: Sequence[int] | None = None) -> Tensor:
        """bool `[N,H,W]` of these people or of all, with each pixel given to whoever is in front."""
        everyone = self.driving.people
        masks = exclusive(self.driving.unpacked(frame)[[self.driving.index(person) for person in everyone]])
        return self.framing.masks(masks if people is None else masks[[everyone.index(person) for person in people]])


def wan_shot(photo: Tensor, reference: Cast, driving: Cast, clip: Clip, size: Size, replace: bool, say: Say) -> WanShot:
    """A side of `size` that is 0 follows the clip's shape."""
    reference, driving = paired(reference, driving, say)
    size = _sized(driving.size, size)
    still = Still.of(photo, reference)
    photo_framing = still.framing(driving.people, size)
    framing = Framing.around(driving, size)
    photo_framing.report("photo", say)
    framing.report("clip", say)
    return WanShot(still, photo_framing, driving, clip, framing, replace)


def _sized(clip: Size, asked: Size) -> Size:
    """A clip that has one of the model's sizes already, as a close-up does, keeps it."""
    suits = min(clip) == _SHORT_SIDE and clip == clip.rounded_up(STEP) and math.prod(clip) <= _PIXELS
    if suits and not any(asked):
        return clip
    aspect = clip.width / clip.height
    width = asked.width or asked.height * aspect or math.sqrt(_PIXELS * aspect)
    height = asked.height or width / aspect
    return Size(*(STEP * max(1, round(side / STEP)) for side in (width, height)))


def wan_camera(path: CameraPath, size: Size, tick: Callable[[int, int], None] = lambda *_: None) -> Tensor:
    """`[1,24,(T+3)/4,H,W]` for the Fun-Camera models, from a pose per frame: the rays of each latent frame's four."""
    path = path.relative_to(path.to_world[0])
    rows = [0] * (GROUP - 1) + padded(range(len(path)))
    count = len(rows) // GROUP
    latents = torch.empty(1, 6 * GROUP, count, size.height, size.width)
    for index in range(count):
        rays = path.at(rows[GROUP * index : GROUP * (index + 1)]).rays(size)
        latents[0, :, index] = rearrange(rays, "F H W C -> (C F) H W")
        tick(index + 1, count)
    return latents
