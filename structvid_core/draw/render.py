"""A cast as the plain pictures, masks and keypoints that other nodes take."""

import re
from collections.abc import Iterator
from itertools import repeat

import numpy as np
import torch
from torch import Tensor

from ..cast.cast import Cast
from ..cast.masks import exclusive, unpack
from ..errors import InputError
from .preview import backdrop, colour, overlay
from .skeleton import draw_skeletons

STYLES = ("overlay", "colours", "camanimate", "stableanimator")


def excerpt(cast: Cast, people: str, start: int, count: int) -> tuple[Cast, range]:
    """The people named, as in "1, 3", or everyone, on `count` frames from `start`; 0 counts to the end."""
    if not re.fullmatch(r"[\s,;]*(\d{1,9}([\s,;]+|$))*", people):
        raise InputError(f"Cannot read the people {people[:40]!r}. List their numbers, as in 1, 3, or leave it empty.")
    frames = range(len(cast))[start:][: count or None]
    if not frames:
        raise InputError(f"The start is frame {start}, but the cast's frames run from 0 to {len(cast) - 1}.")
    named = list(dict.fromkeys(map(int, re.findall(r"\d+", people))))
    return cast.at(frames).only(named or cast.ids), frames


def pictures(cast: Cast, style: str, footage: Iterator[Tensor] | None = None) -> Iterator[Tensor]:
    """A uint8 `[H,W,3]` picture per frame in one of the `STYLES`. Only the overlay shows the footage."""
    behind = footage or repeat(backdrop(cast.size))
    for frame in range(len(cast)):
        if style == "overlay":
            yield overlay(next(behind), cast, frame)
        elif style == "colours":
            yield _colours(cast, frame)
        else:
            yield draw_skeletons(cast.keypoints[frame], cast.size, cast.size, style)


def union(cast: Cast, frame: int) -> Tensor:
    """bool `[H,W]`: where anyone is."""
    return unpack(torch.from_numpy(np.bitwise_or.reduce(cast.masks[frame].numpy(), axis=0)), cast.size.width)


def _colours(cast: Cast, frame: int) -> Tensor:
    picture = np.zeros((cast.size.height, cast.size.width, 3), np.uint8)
    for person, mask in zip(cast.ids, exclusive(cast.unpacked(frame)).numpy(), strict=True):
        picture[mask] = colour(person)
    return torch.from_numpy(picture)
