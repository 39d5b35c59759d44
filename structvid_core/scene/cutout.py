"""People cut out of a picture, and pasted onto another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..cast.cast import Cast
from ..cast.keypoints import JOINTS
from ..cast.masks import boxes
from ..size import Size
from .framing import Framing


@dataclass(frozen=True, eq=False)
class Cutout:
    """One person's box, with its corner at `left`, `top` of a picture. It may reach past that picture's edges."""

    person: int
    pixels: Tensor  # uint8 [H,W,3]
    alpha: Tensor  # float [H,W]: how much of each pixel is theirs
    keypoints: Tensor  # [134,3], in pixels of the box
    left: int
    top: int

    @classmethod
    def of(cls, person: int, picture: Tensor, mask: Tensor, keypoints: Tensor) -> "Cutout":
        """From a uint8 picture, with a bool `[H,W]` mask that is not empty and keypoints in its pixels."""
        left, top, right, bottom = boxes(mask).int().tolist()
        box = (slice(top, bottom), slice(left, right))
        return cls(person, picture[box], mask[box].float(), keypoints - torch.tensor([left, top, 0]), left, top)

    @property
    def size(self) -> Size:
        return Size(self.pixels.shape[1], self.pixels.shape[0])

    def scaled(self, scale: float) -> "Cutout":
        size = Size(max(1, round(scale * self.size.width)), max(1, round(scale * self.size.height)))
        framing = Framing.stretch(self.size, size)
        alpha = framing.image(self.alpha[..., None])[..., 0]
        return replace(
            self, pixels=framing.image(self.pixels), alpha=alpha, keypoints=framing.keypoints(self.keypoints)
        )

    def at(self, left: float, top: float) -> "Cutout":
        return replace(self, left=round(left), top=round(top))


def pasted(background: Tensor, cutouts: Sequence[Cutout], fps: float) -> tuple[Tensor, Cast]:
    """A uint8 picture and its cast, in the order of `cutouts`. Whoever's feet are lowest is in front."""
    height, width, _ = background.shape
    canvas = background.float()
    masks = torch.zeros(len(cutouts), height, width, dtype=torch.bool)
    keypoints = torch.zeros(len(cutouts), JOINTS, 3)
    for index, cutout in sorted(enumerate(cutouts), key=lambda pair: pair[1].top + pair[1].size.height):
        rows, own_rows = _overlap(cutout.top, cutout.size.height, height)
        columns, own_columns = _overlap(cutout.left, cutout.size.width, width)
        alpha = cutout.alpha[own_rows, own_columns]
        canvas[rows, columns].lerp_(cutout.pixels[own_rows, own_columns].float(), alpha[..., None])
        masks[:, rows, columns] &= alpha < 0.5
        masks[index, rows, columns] = alpha >= 0.5
        seen = cutout.keypoints[:, 2:] > 0
        keypoints[index] = (cutout.keypoints + torch.tensor([cutout.left, cutout.top, 0])) * seen
    people = [cutout.person for cutout in cutouts]
    return canvas.round().byte(), Cast.from_masks(masks[None], fps, keypoints[None], people)


def _overlap(start: int, length: int, side: int) -> tuple[slice, slice]:
    """The part of a box that lies on a picture, along one axis: in the picture's pixels, and in the box's."""
    first = min(max(start, 0), side)
    last = max(first, min(start + length, side))
    skipped = max(first - start, 0)
    return slice(first, last), slice(skipped, skipped + last - first)
