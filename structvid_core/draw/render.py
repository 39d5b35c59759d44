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

LOOKS = ("overlay", "colours", "camanimate", "stableanimator")
MAX_BYTES = 12 * 2**30  # of the float pictures and masks


def excerpt(cast: Cast, people: str, start: int, count: int) -> tuple[Cast, range]:
    """The people named, as in "1, 3", or everyone, on `count` frames from `start`; 0 counts to the end."""
    if not re.fullmatch(r"[\s,;]*(\d{1,9}([\s,;]+|$))*", people):
        raise InputError(f"Cannot read the people {people[:40]!r}. List their numbers, as in 1, 3, or leave it empty.")
    frames = range(len(cast))[start:][: count or None]
    if not frames:
        raise InputError(f"The start is frame {start}, but the cast's frames run from 0 to {len(cast) - 1}.")
    each = cast.size.width * cast.size.height * 16
    if len(frames) * each > MAX_BYTES:
        raise InputError(
            f"{len(frames)} frames of {cast.size} take {len(frames) * each / 2**30:.0f} GiB as images and masks. "
            f"The limit is {MAX_BYTES // 2**30} GiB. Use start and count to render up to {MAX_BYTES // each} at a time."
        )
    named = list(dict.fromkeys(map(int, re.findall(r"\d+", people))))
    return cast.at(frames).only(named or cast.ids), frames


def pictures(cast: Cast, look: str, footage: Iterator[Tensor] | None = None) -> Iterator[Tensor]:
    """A uint8 `[H,W,3]` picture per frame in one of the `LOOKS`. Only the overlay shows the footage."""
    behind = footage or repeat(backdrop(cast.size))
    for frame in range(len(cast)):
        if look == "overlay":
            yield overlay(next(behind), cast, frame)
        elif look == "colours":
            yield _colours(cast, frame)
        else:
            yield draw_skeletons(cast.keypoints[frame], cast.size, cast.size, look)


def union(cast: Cast, frame: int) -> Tensor:
    """bool `[H,W]`: where anyone is."""
    return unpack(torch.from_numpy(np.bitwise_or.reduce(cast.masks[frame].numpy(), axis=0)), cast.size.width)


def _colours(cast: Cast, frame: int) -> Tensor:
    picture = np.zeros((cast.size.height, cast.size.width, 3), np.uint8)
    for person, mask in zip(cast.ids, exclusive(cast.unpacked(frame)).numpy(), strict=True):
        picture[mask] = colour(person)
    return torch.from_numpy(picture)
