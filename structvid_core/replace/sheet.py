"""The picture of a plan: for each close-up, its crop in the clip and its staged photo."""

from collections.abc import Sequence

import torch
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor
from torch.nn import functional

from ..cast.roles import people
from ..draw.preview import colour, font, overlay, resized, to_image, to_picture
from ..size import Size
from .close_up import CloseUp

CLIP = Size(640, 360)  # the room for each picture
PHOTO = Size(420, 360)
CAPTION = 40
GAP = 12
PAPER = (22, 22, 22)


def plan_sheet(close_up: CloseUp, number: int) -> Tensor:
    """uint8 `[H,W,3]`, of one size for every close-up."""
    sheet = Image.new("RGB", (CLIP.width + GAP + PHOTO.width, CAPTION + CLIP.height), PAPER)
    sheet.paste(ImageOps.pad(_crop_in_clip(close_up), CLIP, color=PAPER), (0, CAPTION))
    photo = resized(close_up.photos[0], close_up.reference.size.within(max(PHOTO)))
    sheet.paste(ImageOps.pad(to_image(photo), PHOTO, color=PAPER), (CLIP.width + GAP, CAPTION))
    frame = close_up.plate.frames[close_up.rows[0]]
    draw = ImageDraw.Draw(sheet)
    draw.text((4, CAPTION / 2), f"{number}: {people(close_up.driving.ids)}, frame {frame}", "white", font(24), "lm")
    draw.text((CLIP.width + GAP, CAPTION / 2), "Staged photo", "white", font(24), "lm")
    return to_picture(sheet)


def plan_sheets(close_ups: Sequence[CloseUp]) -> list[Tensor]:
    return [plan_sheet(close_up, number) for number, close_up in enumerate(close_ups, 1)]


def with_plans(sheet: Tensor, close_ups: Sequence[CloseUp]) -> Tensor:
    """A picture with all the plans below it."""
    sheets = [sheet, *plan_sheets(close_ups)]
    width = max(one.shape[1] for one in sheets)
    return torch.cat([functional.pad(one, (0, 0, 0, width - one.shape[1]), value=PAPER[0]) for one in sheets])


def _crop_in_clip(close_up: CloseUp) -> Image.Image:
    """The first frame, with a thick line round the crop and a thin one round all that it will visit."""
    plate = close_up.plate
    row = close_up.rows[0]
    size = plate.clip.size.within(max(CLIP))
    picture = resized(plate.clip.frame(plate.frames[row]), size)
    image = to_image(overlay(picture, plate.cast.at([row]).only(close_up.driving.ids), 0))
    lefts, tops, rights, bottoms = zip(*(crop.edges(size) for crop in close_up.crops), strict=True)
    draw = ImageDraw.Draw(image)
    draw.rectangle((min(lefts), min(tops), max(rights), max(bottoms)), outline="white")
    draw.rectangle(close_up.crops[0].edges(size), outline=colour(close_up.driving.ids[0]), width=4)
    return image
