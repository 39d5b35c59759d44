"""Who shares a close-up, and how it frames them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from scipy.ndimage import maximum_filter

from ..cast.cast import Cast
from ..cast.masks import sampled
from ..size import Size
from .crop import Crop
from .plate import Plate
from .steady import steady_crops

GRID = 160  # cells along the frame's long side; people in neighbouring cells touch
LASTING = 0.25  # the share of their time together for which people must touch, to make a group larger than two


@dataclass(frozen=True)
class Group:
    people: tuple[int, ...]
    rows: tuple[int, ...]  # of the plate: those that show any of them
    crops: tuple[Crop, ...]  # for each of those
    canvas: Size


def groups_in(plate: Plate, shot: range, needed: Sequence[int], largest: int, short_side: int) -> list[Group]:
    """Those who are seen on the `needed` rows of a shot. Groups and crops are chosen on all its rows."""
    rows = plate.rows_in(shot)
    present = plate.boxes.any(-1)
    found = []
    for members in _grouped(plate.cast, _contact(plate.cast, rows), largest):
        seen = present[list(needed)][:, members]
        if seen.any():
            crops, canvas = steady_crops(_boxes(plate, rows, members), plate.clip.size, plate.cast.fps, short_side)
            people = tuple(plate.cast.ids[member] for member, there in zip(members, seen.any(0), strict=True) if there)
            kept = tuple(row for row, there in zip(needed, seen.any(1), strict=True) if there)
            found.append(Group(people, kept, tuple(crops[row - rows.start] for row in kept), canvas))
    return found


def _contact(cast: Cast, rows: Sequence[int]) -> np.ndarray:
    """`[N,N]`: on what share of the rows that show both, two people touch or hide each other."""
    touching = np.zeros((len(cast.ids), len(cast.ids)))
    together = np.zeros_like(touching)
    for row in rows:
        masks = sampled(cast.masks[row], cast.size, cast.size.within(GRID)).numpy()
        cells = masks.reshape(len(masks), -1).astype(np.float32)
        reach = maximum_filter(masks, size=(1, 3, 3)).reshape(cells.shape)
        touching += reach @ cells.T > 0
        together += np.outer(cells.any(1), cells.any(1))
    return touching / together.clip(min=1)


def _grouped(cast: Cast, contact: np.ndarray, largest: int) -> list[list[int]]:
    """Places along N. Those who touch most are joined first. A touch makes a pair, and lasting contact makes more."""
    groups = {column: [column] for column in map(cast.index, cast.people)}
    for a, b in sorted(combinations(groups, 2), key=lambda pair: -contact[pair]):
        joined = sorted({*groups[a], *groups[b]})
        if len(joined) <= largest and contact[a, b] > (0 if len(joined) == 2 else LASTING):
            groups |= dict.fromkeys(joined, joined)
    return [group for column, group in groups.items() if column == group[0]]


def _boxes(plate: Plate, rows: range, members: list[int]) -> np.ndarray:
    """In the source's pixels. Where a character was fitted or moved, the crop must hold them and their performer."""
    boxes = torch.cat([plate.boxes[rows][:, members], plate.cast_boxes[rows][:, members]], 1)
    return boxes.numpy() * np.tile(np.divide(plate.clip.size, plate.cast.size), 2)
