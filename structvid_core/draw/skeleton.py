"""Skeleton pictures, in the style that each model was trained on."""

from colorsys import hsv_to_rgb
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from einops import rearrange
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import Tensor

from ..cast.keypoints import BODY, FACE, FEET, LEFT_ANKLE, LEFT_HAND, LIMBS, RIGHT_ANKLE, RIGHT_HAND, SEEN
from ..size import Size


@dataclass(frozen=True)
class Style:
    """Widths are in pixels of a canvas that is drawn large and then shrunk."""

    long_side: int = 0  # of the canvas
    short_side: int = 0  # of the canvas, where the long side is not given
    limb: int = 5  # half of its width
    degrees: int = 1  # between the corners of a limb's outline
    dot: int = 4
    hand_dot: int = 4
    face_dot: int = 3
    thin_lines: bool = False  # fingers and toes are one pixel wide, not two
    hands: bool = True
    face: bool = True
    feet: Literal["none", "toes", "limbs"] = "none"  # a line to each toe and heel, or one limb for each foot
    dimmed: bool = False  # by confidence, which also lifts the threshold from hands and face
    swapped: bool = False  # red for blue
    shrink: Image.Resampling | None = Image.Resampling.LANCZOS  # None: bilinear with no antialiasing


STYLES = {
    "camanimate": Style(long_side=1920, feet="toes", swapped=True),
    "stableanimator": Style(short_side=2160, limb=4, dimmed=True, shrink=None),
    "bold": Style(long_side=192, limb=3, degrees=15, dot=2, hands=False, face=False, shrink=Image.Resampling.BOX),
}

_FINGERS = [(0 if joint % 4 == 1 else joint - 1, joint) for joint in range(1, 21)]
_TOES = [(LEFT_ANKLE if toe < 3 else RIGHT_ANKLE, FEET.start + toe) for toe in range(6)]
_FOOT_COLOURS = ((200, 200, 0), (100, 100, 0))  # with which Wan Animate continues OpenPose's eighteen


def wan_animate_style(canvas: Size) -> Style:
    """The widths of its preprocessor, which draws at the video's own size."""
    limb = max(1, min(canvas) // 200 - 1)
    finger = max(1, limb // 2)
    return Style(limb=limb, dot=limb, hand_dot=finger, thin_lines=finger == 1, face=False, feet="limbs")


def draw_skeletons(keypoints: Tensor, source: Size, size: Size, style: str = "camanimate") -> Tensor:
    """People `[N,134,3]`, in pixels of `source`, as a uint8 `[H,W,3]` picture of `size`."""
    look = STYLES[style]
    scale = look.long_side / max(size) or look.short_side / min(size)
    canvas = Size(int(size.width * scale), int(size.height * scale))
    stretch = np.array([canvas.width / source.width, canvas.height / source.height, 1])
    picture = paint(keypoints.double().numpy() * stretch, canvas, look)
    if look.shrink is not None:
        return torch.from_numpy(np.array(picture.resize(size, look.shrink)))
    planes = rearrange(torch.from_numpy(np.array(picture))[None], "1 H W C -> 1 C H W")
    shrunk = torch.nn.functional.interpolate(planes, (size.height, size.width), mode="bilinear")
    return rearrange(shrunk, "1 C H W -> H W C")


def paint(people: NDArray, canvas: Size, style: Style) -> Image.Image:
    """People `[N,134,3]` in pixels of the canvas. Each part is drawn for everyone before the next part."""
    pen = _Pen(canvas, style)
    _draw_bodies(pen, people)
    if style.hands:
        for hand in [*people[:, LEFT_HAND].tolist(), *people[:, RIGHT_HAND].tolist()]:
            for index, (start, end) in enumerate(_FINGERS):
                pen.line(hand[start], hand[end], _hue(index / 20))
            pen.marks(hand, style.hand_dot, (0, 0, 255))
    if style.face:
        pen.marks(people[:, FACE].reshape(-1, 3).tolist(), style.face_dot, (255, 255, 255))
    if style.feet == "toes":
        for person in people.tolist():
            for index, (start, end) in enumerate(_TOES):
                pen.line(person[start], person[end], _hue(index / 6), skip=0.1)
            pen.marks(person[FEET], style.dot, (0, 255, 0))
    return pen.picture


def _draw_bodies(pen: "_Pen", people: NDArray) -> None:
    """Limbs and joints take the colours of one list, each in their own order."""
    joints = people[:, BODY]
    limbs = list(LIMBS)
    if pen.style.feet == "limbs":
        toes = rearrange(people[:, FEET], "N (side point) C -> N side point C", side=2)[:, :, :2]
        joints = np.concatenate([joints, toes.mean(2)], 1)
        limbs += [(LEFT_ANKLE, BODY.stop), (RIGHT_ANKLE, BODY.stop + 1)]
    colours = [*(_hue(index / 18) for index in range(18)), *_FOOT_COLOURS]
    for ends, colour in zip(limbs, colours, strict=False):
        for start, end in joints[:, ends].tolist():
            pen.limb(start, end, colour)
    for points, colour in zip(rearrange(joints, "N K C -> K N C").tolist(), colours, strict=False):
        for point in points:
            if point[2] > SEEN:
                pen.dot(point, pen.style.dot, colour)


Point = list[float]  # x, y, score
Colour = tuple[int, ...]


def _hue(turn: float) -> Colour:
    return tuple(round(255 * part) for part in hsv_to_rgb(turn, 1, 1))


@cache
def _disc(radius: int) -> Image.Image:
    squares = np.arange(-radius, radius + 1) ** 2
    return Image.fromarray(squares[:, None] + squares <= radius**2)


class _Pen:
    """Pillow strokes that land where OpenCV's did: coordinates and colours are truncated."""

    def __init__(self, canvas: Size, style: Style) -> None:
        self.picture = Image.new("RGB", canvas)
        self.draw = ImageDraw.Draw(self.picture)
        self.style = style
        self.circle = np.exp(1j * np.radians(np.arange(0, 360, style.degrees)))

    def ink(self, colour: Colour, confidence: float, gain: float = 1) -> Colour:
        if self.style.dimmed:
            colour = tuple(min(255, int(part * confidence)) for part in colour)
        return tuple(int(part * gain) for part in (colour[::-1] if self.style.swapped else colour))

    def limb(self, start: Point, end: Point, colour: Colour) -> None:
        if min(start[2], end[2]) <= SEEN:
            return
        along = complex(start[0] - end[0], start[1] - end[1])
        centre = complex(int((start[0] + end[0]) / 2), int((start[1] + end[1]) / 2))
        turn = np.exp(1j * np.radians(int(np.angle(along, deg=True))))
        outline = centre + turn * (int(abs(along) / 2) * self.circle.real + 1j * self.style.limb * self.circle.imag)
        self.fill(outline, self.ink(colour, start[2] * end[2], 0.6))

    def dot(self, point: Point, radius: int, colour: Colour) -> None:
        self.draw.bitmap((int(point[0]) - radius, int(point[1]) - radius), _disc(radius), self.ink(colour, point[2]))

    def shows(self, point: Point) -> bool:
        return min(point[:2]) >= 1 and point[2] > (0 if self.style.dimmed else SEEN)

    def marks(self, points: list[Point], radius: int, colour: Colour) -> None:
        for point in filter(self.shows, points):
            self.dot(point, radius, colour)

    def line(self, start: Point, end: Point, colour: Colour, skip: float = 0) -> None:
        if not (self.shows(start) and self.shows(end)):
            return
        origin = complex(int(start[0]), int(start[1]))
        last = complex(int(end[0]), int(end[1]))
        skipped = origin + skip * (last - origin)
        first = complex(int(skipped.real), int(skipped.imag))
        ink = self.ink(colour, start[2] * end[2])
        if self.style.thin_lines:
            self.draw.line([first.real, first.imag, last.real, last.imag], ink)
            return
        side = 1j * (last - first) / (abs(last - first) or 1)
        corners = [first + side, first - side, last - side, last + side]
        outline = np.concatenate([_walk(*edge) for edge in pairwise([*corners, corners[0]])])
        self.fill(outline, ink)
        for tip in (first, last):
            self.dot([tip.real, tip.imag, start[2] * end[2]], 1, colour)

    def fill(self, outline: NDArray, ink: Colour) -> None:
        """Points are complex numbers, x + iy."""
        corners = outline.round()
        points = np.append(corners[np.append(True, np.diff(corners) != 0)], corners[0]).view(float).tolist()
        self.draw.polygon(points, ink)
        self.draw.line(points, ink)


def _walk(start: complex, end: complex) -> NDArray:
    """A point on each pixel along an edge, stepping from its lower end along its longer axis."""
    major = max((end - start).real, (end - start).imag, key=abs)
    if major < 0:
        return _walk(end, start)[::-1]
    return np.append(start + np.arange(min(int(major), 4096) + 1) * (end - start) / (major or 1), end)
