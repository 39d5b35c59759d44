"""A camera path in words, and as a picture: from above, from the side, and through the lens."""

import torch
from PIL import Image, ImageDraw
from torch import Tensor

from ..camera.moves import DISTANCE
from ..camera.path import SENSOR_MM, CameraPath
from ..camera.timing import for_clip
from ..scene.reproject import card_maps, warped
from ..size import Size
from .preview import font, resized, to_image, to_picture

_WIDTH, _PLOT, _CAPTION, _GAP = 960, 320, 28, 8  # pixels
_VIEWS, _STEPS = 5, 121
_PAPER, _PANEL, _GRID, _PEOPLE = (22, 22, 22), (36, 36, 40), (58, 58, 64), (240, 240, 240)
_START, _END = torch.tensor([64, 132, 255]), torch.tensor([255, 146, 43])
_CARD = Size(384, 216)


def described(path: CameraPath) -> str:
    poses = path.relative_to(path.to_world[0]).to_world.double()
    travel = poses[:, :3, 3].diff(dim=0).norm(dim=-1).sum()
    turned = ((poses[:, :3, :3].diagonal(dim1=1, dim2=2).sum(-1) - 1) / 2).clamp(-1, 1).acos().rad2deg().max()
    focal = path.intrinsics[:, :2].amin(-1) * SENSOR_MM
    lens = " to ".join(dict.fromkeys(f"{value:.0f}" for value in (focal.min(), focal.max())))
    span = float(path.stamps[-1] - path.stamps[0])
    length = {"seconds": f"in {span:.2f} s", "frames": f"over {span + 1:.0f} frames", "clip": "over the whole clip"}
    shake = "" if path.shake is None else f", handheld by {path.shake.abs().max():.1f} degrees"
    motion = f"travels {travel:.2f} m and turns up to {turned:.1f} degrees"
    return f"The camera {motion} {length[path.clock]}, at {lens} mm{shake}."


def loses_people(path: CameraPath, distance: float) -> bool:
    """Whether the spot `distance` ahead of the first camera ever leaves a picture's long side."""
    poses = path.relative_to(path.to_world[0]).to_world
    spot = ((torch.tensor([0, 0, distance]) - poses[:, :3, 3])[:, None] @ poses[:, :3, :3])[:, 0]
    return bool((spot[:, :2].abs().amax(-1) * path.intrinsics[:, :2].amin(-1) >= spot[:, 2] / 2).any())


def camera_sheet(path: CameraPath, picture: Tensor | None = None, distance: float = DISTANCE) -> Tensor:
    """uint8 `[H,W,3]`. The views treat `picture`, or a test card, as a flat card `distance` from the first camera."""
    card = _test_card() if picture is None else picture
    size = Size(card.shape[1] * _WIDTH, card.shape[0] * _WIDTH).within((_WIDTH - (_VIEWS - 1) * _GAP) // _VIEWS)
    span = float(path.stamps[-1] - path.stamps[0]) if path.clock == "seconds" else 0
    path = for_clip(path, _STEPS, (_STEPS - 1) / (span or 5), size)
    path, rows = path.relative_to(path.to_world[0]), list(range(0, _STEPS, (_STEPS - 1) // (_VIEWS - 1)))
    sheet = Image.new("RGB", (_WIDTH, _PLOT + _CAPTION + size.height), _PAPER)
    sheet.paste(_plot(path, rows, distance, "From above", torch.tensor([[1.0, 0, 0], [0, 0, -1]])))
    sheet.paste(_plot(path, rows, distance, "From the side", torch.tensor([[0.0, 0, 1], [0, 1, 0]])), (_WIDTH // 2, 0))
    card_image = to_image(resized(card, size))
    for index, mapping in enumerate(card_maps(path.at([0] * _VIEWS), path.at(rows), size, distance)):
        left, share = (_WIDTH - size.width) * index // (_VIEWS - 1), index / (_VIEWS - 1)
        sheet.paste(warped(card_image, mapping, Image.Resampling.BILINEAR), (left, _PLOT + _CAPTION))
        ImageDraw.Draw(sheet).text((left + 4, _PLOT + _CAPTION / 2), f"{share:.0%}", _ink(share), font(16), anchor="lm")
    return to_picture(sheet)


def _plot(path: CameraPath, rows: list[int], distance: float, title: str, axes: Tensor) -> Image.Image:
    """`axes` `[2,3]` are the world's directions that run across and down the plot."""
    image = Image.new("RGB", (_WIDTH // 2 - _GAP // 2, _PLOT), _PANEL)
    draw, middle = ImageDraw.Draw(image), torch.tensor(image.size) / 2
    places = torch.cat([path.to_world[:, :3, 3], torch.tensor([[0, 0, distance]])]) @ axes.T
    low, high = places.aminmax(dim=0)
    scale = float(((middle - 50) * 2 / (high - low).clamp(min=1e-6)).min())
    *track, people = (places - (low + high) / 2) * scale + middle
    unit = 10 ** float(torch.tensor(20 / scale).log10().ceil())
    for x, y in (track[0] % (unit * scale) + unit * scale * torch.arange(24)[:, None]).tolist():
        draw.line([x, 0, x, image.height], _GRID)
        draw.line([0, y, image.width, y], _GRID)
    draw.ellipse([*(people - 6).tolist(), *(people + 6).tolist()], _PEOPLE)
    draw.text((float(people[0]), float(people[1]) - 10), "people", _PEOPLE, font(14), anchor="mb")
    for step in range(1, len(track)):
        draw.line([*track[step - 1].tolist(), *track[step].tolist()], _ink(step / (len(track) - 1)), 3)
    for row in reversed(rows):
        corners = torch.tensor([[0.0, 0], [1, 0], [1, 1], [0, 1]])
        rays = torch.cat([(corners - path.intrinsics[row, 2:]) / path.intrinsics[row, :2], torch.ones(4, 1)], -1)
        ends = (track[row] + 32 * rays @ path.to_world[row, :3, :3].T @ axes.T).tolist()
        for corner in range(4):
            draw.line([*track[row].tolist(), *ends[corner], *ends[corner - 1]], _ink(row / (len(track) - 1)))
    draw.text((8, 6), f"{title}; squares of {unit:g} m", "white", font(16))
    return image


def _ink(share: float) -> tuple[int, ...]:
    return tuple((_START + (_END - _START) * share).int().tolist())


def _test_card() -> Tensor:
    """Two figures before a chequered wall."""
    squares = (torch.arange(_CARD.height)[:, None] // 24 + torch.arange(_CARD.width) // 24) % 2
    image = to_image((70 + 30 * squares).to(torch.uint8)).convert("RGB")
    for x in (156, 228):
        ImageDraw.Draw(image).ellipse([x - 13, 34, x + 13, 60], _PEOPLE)
        ImageDraw.Draw(image).rounded_rectangle([x - 19, 64, x + 19, 194], 14, _PEOPLE)
    return to_picture(image)
