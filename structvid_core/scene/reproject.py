"""What another camera would see of a flat card that stands where the people are."""

from collections.abc import Callable

import numpy as np
import torch
from einops import reduce
from PIL import Image
from torch import Tensor

from ..camera.path import CameraPath, turn
from ..cast.cast import Cast
from ..cast.masks import boxes, pack
from ..size import Size

_NEAREST = 0.05  # metres; anything closer has passed the lens


def card_maps(old: CameraPath, new: CameraPath, size: Size, distance: float, pivots: Tensor | None = None) -> Tensor:
    """`[F,3,3]`: from the old camera's pixels to the new one's, times depth, for a card `distance` ahead of the old.

    With `pivots` `[F,2]` in pixels, the card turns about that point to keep facing the camera.
    """
    # The point of the card behind the old pixel p is `origin + card @ p`.
    card = distance * old.rotations.double() @ old.lenses(size).inverse()
    origin = old.positions.double()
    eye = new.positions.double()
    if pivots is not None:
        old_sight = (card @ _homogeneous(pivots)[..., None])[..., 0]
        pivot = origin + old_sight
        swing = _turn_between(old_sight, pivot - eye)
        card = swing @ card
        origin = pivot - (swing @ old_sight[..., None])[..., 0]
    card[..., 2] += origin - eye
    return new.lenses(size) @ new.rotations.double().mT @ card


def _turn_between(start: Tensor, end: Tensor) -> Tensor:
    """The shortest rotations `[F,3,3]` from the directions `start` to `end`."""
    axis = torch.linalg.cross(start, end)
    angle = axis.norm(dim=-1).atan2((start * end).sum(-1))
    return turn(torch.nn.functional.normalize(axis, dim=-1) * angle[:, None])


def warped(image: Image.Image, mapping: Tensor, resample: Image.Resampling = Image.Resampling.NEAREST) -> Image.Image:
    """The image through one of `card_maps`, and black where there is none of it."""
    across, down, offset = mapping[2].tolist()
    if min(0, across * image.width) + min(0, down * image.height) + offset < _NEAREST:
        behind = across * np.arange(image.width) + down * np.arange(image.height)[:, None] + offset < _NEAREST
        image = Image.composite(Image.new(image.mode, image.size), image, Image.fromarray(behind))
    back = torch.linalg.pinv(mapping).flatten()
    terms = (back[:8] / back[8]).nan_to_num(0, 0, 0).tolist()
    return image.transform(image.size, Image.Transform.PERSPECTIVE, terms, resample)


def moved_cast(
    cast: Cast, old: CameraPath, new: CameraPath, distance: float, tick: Callable[[int, int], None] = lambda *_: None
) -> Cast:
    """The cast as `new` would have filmed it. Both paths have a pose for each frame.

    Turns and zooms are exact. Under a slide or an orbit each person is a card that keeps facing the camera.
    """
    masks = torch.zeros_like(cast.masks)
    keypoints = cast.keypoints.clone()
    for frame in range(len(cast) if cast.ids else 0):
        people = cast.unpacked(frame)
        centres = reduce(boxes(people), "n (corner xy) -> n xy", "mean", xy=2)
        for_each = [frame] * len(cast.ids)
        maps = card_maps(old.at(for_each), new.at(for_each), cast.size, distance, centres)
        for index, (mask, mapping) in enumerate(zip(people, maps, strict=True)):
            moved = warped(Image.fromarray(mask.numpy().view(np.uint8)), mapping)
            masks[frame, index] = pack(torch.from_numpy(np.array(moved)).bool())
        points = (_homogeneous(keypoints[frame, ..., :2]) @ maps.mT).float()
        seen = (points[..., 2:] > _NEAREST) & (keypoints[frame, ..., 2:] > 0)
        keypoints[frame] = torch.cat([points[..., :2] / points[..., 2:], keypoints[frame, ..., 2:]], -1).where(seen, 0)
        tick(frame + 1, len(cast))
    return cast.moved(masks, keypoints)


def _homogeneous(pixels: Tensor) -> Tensor:
    return torch.nn.functional.pad(pixels.double(), (0, 1), value=1)
