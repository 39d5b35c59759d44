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
    if not anchored <= overlap < length:
        raise InputError(
            f"The overlap is {overlap}, but a window of {length} frames needs one from {anchored:d} to {length - 1}."
        )
    stride, last = length - overlap, count - length
    if loop:
        starts = list(range(0, count, stride))
    elif anchored:
        starts = [*range(0, last, stride), last]
    else:
        gaps = math.ceil(last / stride)
        starts = [index * last // gaps for index in range(gaps + 1)]
    flat = loop and not anchored
    weights = tuple(1.0 if flat else 1 - abs(2 * (place + 0.5) / length - 1) for place in range(length))
    return [
        Window((0 if anchored else start, *((start + place) % count for place in range(1, length))), weights)
        for start in starts
    ]
