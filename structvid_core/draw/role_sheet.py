"""Thumbnails of people, and the sheet that shows who plays whom."""

from collections.abc import Callable, Mapping, Sequence

from PIL import Image, ImageDraw, ImageOps
from torch import Tensor

from ..cast.cast import Cast
from ..cast.roles import clearest, format_roles
from ..size import Size
from .preview import Badge, backdrop, badges_of, colour, font, overlay, resized, to_image, to_picture

Frames = Callable[[int], Tensor]  # the picture behind a cast's frame, at any size

THUMBNAIL = Size(96, 128)
CLIP_PANELS = 3  # the most frames of the clip that are shown, where no single one has everyone
_PANEL = 448  # pixels: the height of each big picture
_CAPTION = 48
_GAP = 12
_PAPER = (22, 22, 22)
_NO_ROLE = (190, 190, 190)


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


def role_sheet(
    reference: Cast, played: Cast, photo: Frames | None, clip: Frames | None, tracked: Cast | None = None
) -> Tensor:
    """The photo beside the clip, after roles. One colour is one character, and "2 as 1" is performer 2 as character 1.

    With `tracked`, the clip's cast before roles, those who have none are shown too, in grey.
    """
    unplayed = [] if tracked is None else [person for person in tracked.ids if person not in played.roles.values()]
    casts = [(played, _performer_badges(played))]
    if tracked is not None and unplayed:
        casts.insert(0, (tracked.only(unplayed), {person: Badge(str(person), _NO_ROLE) for person in unplayed}))
    characters = {
        person: badge if person in played.ids else badge._replace(ink=_NO_ROLE)
        for person, badge in badges_of(reference).items()
    }
    panels = {"Photo": _panel([(reference, characters)], 0, photo)}
    for frame in _frames_with_everyone(played if tracked is None else tracked):
        panels[f"Clip, frame {frame}"] = _panel(casts, frame, clip)
    roles = {person: played.roles.get(person, person) for person in played.people}
    return _sheet(panels, f"Roles (character=performer): {format_roles(roles) or 'none'}")


def _performer_badges(played: Cast) -> dict[int, Badge]:
    names = {person: played.props.get(person, f"as {person}") for person in played.ids}
    return {p: Badge(f"{played.roles.get(p, p)} {name}", colour(p)) for p, name in names.items()}


def _frames_with_everyone(cast: Cast) -> list[int]:
    unseen = cast.present()
    frames: list[int] = []
    while not frames or (unseen.any() and len(frames) < CLIP_PANELS):
        frames.append(int(unseen.sum(1).argmax()))
        unseen = unseen & ~unseen[frames[-1]]
    return sorted(frames)


def _panel(casts: Sequence[tuple[Cast, Mapping[int, Badge]]], frame: int, frames: Frames | None) -> Image.Image:
    shape = casts[0][0].size
    size = Size(max(1, round(_PANEL * shape.width / shape.height)), _PANEL).within(3 * _PANEL)
    picture = resized(frames(frame), size) if frames else backdrop(size)
    for cast, badges in casts:
        picture = overlay(picture, cast, frame, badges)
    return to_image(picture)


def _sheet(panels: Mapping[str, Image.Image], footer: str) -> Tensor:
    width = sum(panel.width + _GAP for panel in panels.values()) - _GAP
    sheet = Image.new("RGB", (width, _PANEL + 2 * _CAPTION), _PAPER)
    draw = ImageDraw.Draw(sheet)
    left = 0
    for caption, panel in panels.items():
        sheet.paste(panel, (left, _CAPTION))
        draw.text((left + 4, _CAPTION / 2), caption, "white", font(28), anchor="lm")
        left += panel.width + _GAP
    height = max(8, min(28, int(28 * (width - 8) / draw.textlength(footer, font(28)))))
    draw.text((4, _PANEL + 1.5 * _CAPTION), footer, "white", font(height), anchor="lm")
    return to_picture(sheet)
