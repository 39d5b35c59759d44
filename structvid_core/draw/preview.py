"""Pictures that show an artist who is who. Pictures are uint8 `[H,W,3]`."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from ..cast.cast import Cast
from ..cast.keypoints import BODY, FEET, LIMBS, SEEN
from ..cast.masks import boxes, sampled
from ..size import Size

# The first six have the hues of SCAIL-2's palette, in its order.
PALETTE = (
    (64, 132, 255), (255, 77, 77), (52, 199, 89), (232, 84, 232), (38, 212, 222), (250, 214, 40),
    (255, 146, 43), (156, 112, 255), (176, 226, 70), (255, 160, 190), (0, 160, 140), (190, 140, 90),
)  # fmt: skip
TINT = 0.45  # how much of a person's colour covers their pixels


class Badge(NamedTuple):
    """What is written above someone, and the colour that they are drawn in."""

    text: str
    ink: tuple[int, int, int]


def colour(person: int) -> tuple[int, int, int]:
    return PALETTE[(person - 1) % len(PALETTE)]


def to_image(picture: Tensor) -> Image.Image:
    return Image.fromarray(picture.numpy())


def to_picture(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(image))


def resized(picture: Tensor, size: Size) -> Tensor:
    return to_picture(to_image(picture).resize(size, Image.Resampling.BILINEAR, reducing_gap=2))


def backdrop(size: Size) -> Tensor:
    """What to draw a cast on when its footage is not at hand."""
    return torch.full((size.height, size.width, 3), 32, dtype=torch.uint8)


@lru_cache(maxsize=32)
def font(height: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(height)


def badges_of(cast: Cast) -> dict[int, Badge]:
    """Everyone's number and colour, and each prop's name."""
    return {person: Badge(f"{person} {cast.props.get(person, '')}".strip(), colour(person)) for person in cast.ids}


def overlay(picture: Tensor, cast: Cast, frame: int, badges: Mapping[int, Badge] | None = None) -> Tensor:
    """The picture with each person's mask, pose and number. It may be the cast's frame at any size."""
    badges = badges_of(cast) if badges is None else badges
    image = to_image(picture).copy()
    size = Size(*image.size)
    masks = sampled(cast.masks[frame], cast.size, size)
    edges = boxes(masks).int().tolist()
    for person, mask, box in zip(cast.ids, masks.numpy(), edges, strict=True):
        _tint(image, mask, box, badges[person].ink)
    draw = ImageDraw.Draw(image)
    zoom = torch.tensor([size.width / cast.size.width, size.height / cast.size.height, 1])
    for person, joints in zip(cast.ids, cast.keypoints[frame] * zoom, strict=True):
        _pose(draw, joints.tolist(), badges[person].ink, max(1, max(size) // 400))
    for person, mask, (_, top, right, _) in zip(cast.ids, masks.numpy(), edges, strict=True):
        if right:
            _badge(draw, badges[person], float(mask[top].nonzero()[0].mean()), top, size)
    return to_picture(image)


def _tint(image: Image.Image, mask: np.ndarray, box: list[int], ink: tuple[int, int, int]) -> None:
    left, top, right, bottom = box
    if right:
        padded = np.pad(mask[top:bottom, left:right], 1)
        inside = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
        alpha = np.where(inside, round(255 * TINT), 255).astype(np.uint8) * padded[1:-1, 1:-1]
        image.paste(ink, (left, top, right, bottom), Image.fromarray(alpha))


def _pose(draw: ImageDraw.ImageDraw, joints: list[list[float]], ink: tuple[int, int, int], width: int) -> None:
    pale = tuple((channel + 2 * 255) // 3 for channel in ink)
    for start, end in LIMBS:
        if min(joints[start][2], joints[end][2]) > SEEN:
            draw.line([*joints[start][:2], *joints[end][:2]], pale, width + 1)
    for index, (x, y, score) in enumerate(joints):
        if score > SEEN:
            radius = _joint_radius(index, width)
            draw.ellipse([x - radius, y - radius, x + radius, y + radius], ink if index < BODY.stop else pale)


def _joint_radius(joint: int, width: int) -> float:
    if joint < BODY.stop:
        return width + 1
    return width if joint < FEET.stop else width / 2


def _badge(draw: ImageDraw.ImageDraw, badge: Badge, x: float, top: int, size: Size) -> None:
    """The number goes above the head, or on it at the picture's edge."""
    radius = max(6, max(size) // 36)
    letters = font(round(radius * 1.5))
    reach = max(radius, (draw.textlength(badge.text, letters) + radius) / 2)
    x = min(max(x, reach), size.width - reach)
    y = max(top - radius - 1, radius)
    draw.rounded_rectangle([x - reach, y - radius, x + reach, y + radius], radius, badge.ink, "black")
    draw.text((x, y), badge.text, "black", letters, anchor="mm")
