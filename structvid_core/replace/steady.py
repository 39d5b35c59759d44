"""Choosing a group's canvas and crop. A video model reads jitter as a camera move, so the crop mostly holds still."""

import math

import numpy as np
from scipy.ndimage import convolve1d, maximum_filter1d, minimum_filter1d

from ..size import Size
from .crop import Crop

STEP = 32  # a canvas's sides are multiples of this, as SCAIL-2 needs
WIDEST = 896 / 512  # the shape of its usual canvas

# Room for a character who is larger, in their performer's heights:
LEFT_AND_ABOVE = (0.15, 0.22)
RIGHT_AND_BELOW = (0.15, 0.08)

EASE = 0.4  # seconds on each side of a move, over which it starts and stops
ROOM = 1.15  # how much larger a crop or canvas may be made to hold it still, when that costs detail or time
STILLNESS_PRICE = 0.25  # per unit of log area: a crop twice as tall must hold still on a third more of the frames


def steady_crops(boxes: np.ndarray, frame: Size, fps: float, short_side: int) -> tuple[list[Crop], Size]:
    """A crop for each frame of one shot, and the canvas to show them on.

    `boxes` `[F,N,4]` are in pixels, and zero where a person is absent. All the crops have one size.
    """
    ease = max(1, round(EASE * fps))
    starts, stops = _wanted(boxes, frame)
    # Corners that show all that is wanted within `ease` frames still do so once they are averaged over as many.
    starts = minimum_filter1d(starts, 2 * ease + 1, axis=0)
    stops = maximum_filter1d(stops, 2 * ease + 1, axis=0)
    needed = (stops - starts).max(0)
    visited = stops.max(0) - starts.min(0)
    cheapest = _canvas(needed, frame, short_side)
    tightest = _shaped(needed, cheapest)

    choices = []
    for growth in np.geomspace(1, max(ROOM, cheapest.width / tightest[0]), 12):
        roomier = np.minimum(tightest * growth, visited) if growth > 1 else needed
        canvas = _canvas(roomier, frame, short_side)
        if max(canvas) <= ROOM * max(cheapest):
            sides = np.minimum(np.ceil(_shaped(roomier, canvas)), frame)
            corners = _corners(starts, stops, sides, frame, ease)
            merit = stillness(corners) - STILLNESS_PRICE * math.log(sides.prod())
            choices.append((merit, corners, sides, canvas))
    _, corners, sides, canvas = max(choices, key=lambda choice: choice[0])
    edges = np.concatenate([corners, corners + sides], 1) / [*frame, *frame]
    return [Crop(*row) for row in edges.tolist()], canvas


def stillness(places: np.ndarray) -> float:
    """The share of frames on which `[F,...]` corners or crops are where they were on the frame before."""
    return float((np.diff(places, axis=0, prepend=places[:1]) == 0).all(1).mean())


def _wanted(boxes: np.ndarray, frame: Size) -> tuple[np.ndarray, np.ndarray]:
    """The corners `[F,2]` of what each frame's crop must show. Where nobody is there, they ask for nothing."""
    starts, stops = np.split(boxes.astype(float), 2, axis=-1)
    heights = (stops - starts).max(-1, keepdims=True)
    starts = np.where(heights > 0, np.floor(starts - heights * LEFT_AND_ABOVE), np.inf).min(1)
    stops = np.where(heights > 0, np.ceil(stops + heights * RIGHT_AND_BELOW), -np.inf).max(1)
    return starts.clip(0, frame), stops.clip(0, frame)


def _shaped(sides: np.ndarray, canvas: Size) -> np.ndarray:
    """The smallest rectangle of the canvas's shape that holds one with these sides."""
    return np.array(canvas) * (sides / canvas).max()


def _canvas(needed: np.ndarray, frame: Size, short_side: int) -> Size:
    """The cheapest that shows the group in about all the detail that the footage has, or else that any canvas can."""
    canvases = [Size(short_side, short_side)]
    for long_side in range(short_side + STEP, 4 * short_side + 1, STEP):
        canvases += [Size(long_side, short_side), Size(short_side, long_side)]

    def overhang(canvas: Size) -> float:
        return max(1 + STEP / 2 / short_side, (_shaped(needed, canvas) / frame).max())

    # A crop stays within the frame. The steps between shapes are bridged by a stretch, which pasting undoes.
    least = min(map(overhang, canvases))
    fitting = [canvas for canvas in canvases if overhang(canvas) == least]
    usual = [canvas for canvas in fitting if max(canvas) <= WIDEST * short_side] or fitting[:1]
    zooms = [(canvas / needed).min() for canvas in usual]
    enough = 0.9 * min(1, max(zooms))
    return next(canvas for canvas, zoom in zip(usual, zooms, strict=True) if zoom >= enough)


def _corners(starts: np.ndarray, stops: np.ndarray, sides: np.ndarray, frame: Size, ease: int) -> np.ndarray:
    """The crop's top left `[F,2]`: as few holds as will do, with an eased move from each to the next."""
    lowest = np.maximum(stops - sides, 0)
    highest = np.minimum(starts, frame - sides)
    centred = (starts + stops - sides) / 2
    held = np.stack([_holds(lowest[:, axis], highest[:, axis], centred[:, axis]) for axis in (0, 1)], 1)
    bell = np.hanning(2 * ease + 3)[1:-1]
    return convolve1d(held, bell / bell.sum(), axis=0, mode="nearest").round(6)


def _holds(lowest: np.ndarray, highest: np.ndarray, centred: np.ndarray) -> np.ndarray:
    """A place between the limits on each frame, kept for as long as the limits allow."""
    places = np.empty(len(lowest))
    start = 0
    while start < len(places):
        low = np.maximum.accumulate(lowest[start:])
        high = np.minimum.accumulate(highest[start:])
        count = max(1, int((low <= high).sum()))
        hold = slice(start, start + count)
        places[hold] = np.clip(centred[hold].mean().round(), low[count - 1], high[count - 1])
        start += count
    return places
