"""Thumbnails of people, and the sheet that shows who plays whom."""

from collections.abc import Callable

from PIL import Image, ImageDraw, ImageOps
from torch import Tensor

from ..cast.cast import Cast
from ..size import Size
from .preview import backdrop, font, overlay, resized, to_image, to_picture

Frames = Callable[[int], Tensor]  # the picture behind a cast's frame, at any size

THUMBNAIL = Size(96, 128)
_PANEL, _CAPTION, _GAP = 448, 48, 12  # pixels: height of the two big pictures and of a caption; space between things
_PAPER = (22, 22, 22)


def clearest(cast: Cast) -> list[int]:
    """For each person, the frame on which they are tall and least covered by the others."""
    edges = cast.boxes()
    sides = edges[..., 2:] - edges[..., :2]
    shared = edges[:, :, None, 2:].minimum(edges[:, None, :, 2:]) - edges[:, :, None, :2].maximum(edges[:, None, :, :2])
    crowding = shared.clamp(min=0).prod(-1).sum(-1) / sides.prod(-1).clamp(min=1)  # 1 for someone who stands alone
    return (sides[..., 1] / crowding.clamp(min=1) ** 2).argmax(0).tolist()


def thumbnails(cast: Cast, frames: Frames | None) -> dict[int, Tensor]:
    """Each person at their clearest, with all else dimmed; a silhouette where there is no footage."""
    ever = cast.present().any(0)
    order = sorted((at, person) for at, person, there in zip(clearest(cast), cast.ids, ever, strict=True) if there)
    return {person: _thumbnail(cast.at([at]).only([person]), frames(at) if frames else None) for at, person in order}


def _thumbnail(one: Cast, picture: Tensor | None) -> Tensor:
    left, top, right, bottom = one.boxes()[0, 0].tolist()
    margin = max(1, 0.06 * (bottom - top))
    box = (left - margin, top - margin, right + margin, bottom + margin)
    mask = to_image(one.unpacked(0)[0]).crop(box)
    if picture is None:
        cut = Image.composite(Image.new("RGB", mask.size, "silver"), Image.new("RGB", mask.size, _PAPER), mask)
    else:
        cut = to_image(resized(picture, one.size)).crop(box)
        cut = Image.composite(cut, cut.point(lambda level: level // 3), mask)
    return to_picture(ImageOps.pad(cut, THUMBNAIL, color=_PAPER))


def role_sheet(reference: Cast, driving: Cast, photo: Frames | None, clip: Frames | None) -> Tensor:
    """The photo beside a frame of the clip, for casts that share ids: one colour and number is one character."""
    together = int(driving.present().sum(1).argmax())
    panels = {
        "Photo": _panel(reference.only(driving.ids), 0, photo),
        f"Clip, frame {together}": _panel(driving, together, clip),
    }
    sheet = Image.new("RGB", (sum(panel.width for panel in panels.values()) + _GAP, _PANEL + _CAPTION), _PAPER)
    left = 0
    for caption, panel in panels.items():
        sheet.paste(panel, (left, _CAPTION))
        ImageDraw.Draw(sheet).text((left + 4, _CAPTION / 2), caption, "white", font(28), anchor="lm")
        left += panel.width + _GAP
    return to_picture(sheet)


def _panel(cast: Cast, frame: int, frames: Frames | None) -> Image.Image:
    size = Size(max(1, round(_PANEL * cast.size.width / cast.size.height)), _PANEL).within(3 * _PANEL)
    return to_image(overlay(resized(frames(frame), size) if frames else backdrop(size), cast, frame))
