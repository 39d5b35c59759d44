"""How a clip of any length is cut into the windows that a model sees at once."""

import math
from typing import NamedTuple

from ..errors import InputError


class Window(NamedTuple):
    frames: tuple[int, ...]
    weights: tuple[float, ...]  # of each frame's prediction, where windows overlap


def windows(count: int, length: int, overlap: int, tiling: str = "even", loop: bool = False) -> list[Window]:
    """Windows that cover `count` frames.

    "even" spreads the fewest windows evenly and fades between them. With `loop` they are CamAnimate's own: a fixed
    stride, wrapping round to frame 0, and equal weights. "anchored" is StableAnimator's: a fixed stride, a last window
    that ends with the clip, and frame 0 in each window's first place.
    """
    if count <= length:
        return [Window(tuple(range(count)), (1.0,) * count)]
    anchored = tiling == "anchored"
    _check_overlap(length, overlap, least=1 if anchored else 0)
    stride = length - overlap
    last = count - length
    if loop:
        starts = list(range(0, count, stride))
    elif anchored:
        starts = [*range(0, last, stride), last]
    else:
        gaps = math.ceil(last / stride)
        starts = [index * last // gaps for index in range(gaps + 1)]
    weights = (1.0,) * length if loop and not anchored else _fade(length)
    cuts = []
    for start in starts:
        frames = [(start + place) % count for place in range(length)]
        if anchored:
            frames[0] = 0
        cuts.append(Window(tuple(frames), weights))
    return cuts


def _fade(length: int) -> tuple[float, ...]:
    """Highest in the middle, and never zero."""
    return tuple(1 - abs(2 * (place + 0.5) / length - 1) for place in range(length))


def _check_overlap(length: int, overlap: int, least: int) -> None:
    if length <= least:
        raise InputError("This model sees the first frame in every window, so the window must be 2 frames or more.")
    if not least <= overlap < length:
        raise InputError(f"The overlap is {overlap}. With a window of {length}, use {least} to {length - 1}.")
