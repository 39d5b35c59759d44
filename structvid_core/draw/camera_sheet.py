"""A camera path in words, and as a picture: from above, from the side, and through the lens."""

import math

import torch
from einops import einsum
from PIL import Image, ImageDraw
from torch import Tensor

from ..camera.path import SENSOR_MM, CameraPath
from ..camera.timing import for_clip
from ..scene.reproject import card_maps, warped
from ..size import Size
from .preview import font, resized, to_image, to_picture

# Pixels. A node shows the sheet at about a third of its width, so the letters are large.
_WIDTH, _PLOT, _CAPTION, _GAP, _LETTERS = 960, 420, 48, 8, 34
_MARGIN, _FRUSTUM = 90, 56
_VIEWS = ("start", "middle", "end")
_STEPS = 121
_PAPER, _PANEL, _GRID, _PEOPLE = (22, 22, 22), (36, 36, 40), (58, 58, 64), (240, 240, 240)
_START, _END = torch.tensor([84, 152, 255]), torch.tensor([255, 146, 43])
# The world's directions that run across and down each plot.
_PLOTS = {"Above": torch.tensor([[1.0, 0, 0], [0, 0, -1]]), "Side": torch.tensor([[0.0, 0, 1], [0, 1, 0]])}
_CARD = Size(384, 216)


def described(path: CameraPath) -> str:
    path = path.relative_to(path.to_world[0])
    metres = path.positions.diff(dim=0).norm(dim=-1).sum()
    cosines = (einsum(path.rotations.double(), "f i i -> f") - 1) / 2
    degrees = cosines.clamp(-1, 1).acos().rad2deg().max()
    focal = path.intrinsics[:, :2].amin(-1) * SENSOR_MM
    lens = " to ".join(dict.fromkeys(f"{value:.0f}" for value in focal.aminmax()))
    shake = "" if path.shake is None else f", handheld by {path.shake.abs().max():.1f} degrees"
    if metres < 0.005 and degrees < 0.05:
        return f"The camera stands still, at {lens} mm{shake}."
    length = {
        "seconds": f"in {path.span:.2f} s",
        "frames": f"over {path.span + 1:.0f} frames",
        "clip": "over the whole clip",
    }[path.clock]
    return f"The camera travels {metres:.2f} m and turns up to {degrees:.1f} degrees {length}, at {lens} mm{shake}."


def loses_people(path: CameraPath) -> bool:
    """Whether the spot where the people stand ever leaves a picture's long side."""
    path = path.relative_to(path.to_world[0])
    to_people = torch.tensor([0, 0, path.people_distance]) - path.positions
    spot = einsum(path.rotations, to_people, "f world own, f world -> f own")
    off_centre = spot[:, :2].abs().amax(-1) * path.intrinsics[:, :2].amin(-1)
    return bool((off_centre >= spot[:, 2] / 2).any())


def camera_sheet(path: CameraPath, picture: Tensor | None = None) -> Tensor:
    """uint8 `[H,W,3]`. The views treat `picture`, or a test card, as a flat card where the people stand."""
    card = _test_card() if picture is None else picture
    height, width, _ = card.shape
    view_side = (_WIDTH - (len(_VIEWS) - 1) * _GAP) // len(_VIEWS)
    size = Size(width * _WIDTH, height * _WIDTH).within(view_side)
    seconds = path.span if path.clock == "seconds" and path.span else 5
    path = for_clip(path, _STEPS, (_STEPS - 1) / seconds, size)
    path = path.relative_to(path.to_world[0])
    shown = torch.linspace(0, _STEPS - 1, len(_VIEWS)).long().tolist()

    sheet = Image.new("RGB", (_WIDTH, _PLOT + _CAPTION + size.height), _PAPER)
    for column, (title, axes) in enumerate(_PLOTS.items()):
        sheet.paste(_plot(path, shown, title, axes), (column * (_WIDTH + _GAP) // 2, 0))
    card_image = to_image(resized(card, size))
    maps = card_maps(path.at([0] * len(shown)), path.at(shown), size, path.people_distance)
    for column, (caption, step, mapping) in enumerate(zip(_VIEWS, shown, maps, strict=True)):
        middle = column * (view_side + _GAP) + view_side // 2
        view = warped(card_image, mapping, Image.Resampling.BILINEAR)
        sheet.paste(view, (middle - size.width // 2, _PLOT + _CAPTION))
        ImageDraw.Draw(sheet).text((middle, _PLOT + _CAPTION / 2), caption, _ink(step), font(_LETTERS), anchor="mm")
    return to_picture(sheet)


def _plot(path: CameraPath, shown: list[int], title: str, axes: Tensor) -> Image.Image:
    image = Image.new("RGB", ((_WIDTH - _GAP) // 2, _PLOT), _PANEL)
    draw = ImageDraw.Draw(image)
    places = torch.cat([path.positions, torch.tensor([[0, 0, path.people_distance]])]) @ axes.T
    low, high = places.aminmax(dim=0)
    room = torch.tensor(image.size) - 2 * _MARGIN
    pixels_per_metre = float((room / (high - low).clamp(min=1e-6)).min())
    centre = torch.tensor(image.size) / 2 + torch.tensor([0, _LETTERS / 2])
    *track, people = (places - (low + high) / 2) * pixels_per_metre + centre

    square_metres = 10 ** math.ceil(math.log10(20 / pixels_per_metre))
    square = square_metres * pixels_per_metre
    for x, y in (track[0] % square + square * torch.arange(24)[:, None]).tolist():
        draw.line([x, 0, x, image.height], _GRID, 2)
        draw.line([0, y, image.width, y], _GRID, 2)
    draw.ellipse([*(people - 10).tolist(), *(people + 10).tolist()], _PEOPLE)
    draw.text((float(people[0]), float(people[1]) - 14), "people", _PEOPLE, font(_LETTERS - 4), anchor="mb")
    for step in range(1, len(track)):
        draw.line([*track[step - 1].tolist(), *track[step].tolist()], _ink(step), 6)
    for step in reversed(shown):
        corners = (track[step] + _FRUSTUM * _corner_rays(path, step) @ axes.T).tolist()
        for corner in range(4):
            draw.line([*track[step].tolist(), *corners[corner], *corners[corner - 1]], _ink(step), 3)
    draw.text((10, 6), f"{title}, {square_metres:g} m squares", "white", font(_LETTERS))
    return image


def _corner_rays(path: CameraPath, step: int) -> Tensor:
    """`[4,3]` in the world, through the picture's corners."""
    focal, centre = path.intrinsics[step].chunk(2)
    corners = (torch.tensor([[0.0, 0], [1, 0], [1, 1], [0, 1]]) - centre) / focal
    return torch.cat([corners, torch.ones(4, 1)], -1) @ path.rotations[step].T


def _ink(step: int) -> tuple[int, ...]:
    return tuple((_START + (_END - _START) * step / (_STEPS - 1)).int().tolist())


def _test_card() -> Tensor:
    """Two figures before a chequered wall."""
    squares = (torch.arange(_CARD.height)[:, None] // 24 + torch.arange(_CARD.width) // 24) % 2
    image = to_image((70 + 30 * squares).to(torch.uint8)).convert("RGB")
    for x in (156, 228):
        ImageDraw.Draw(image).ellipse([x - 13, 34, x + 13, 60], _PEOPLE)
        ImageDraw.Draw(image).rounded_rectangle([x - 19, 64, x + 19, 194], 14, _PEOPLE)
    return to_picture(image)
