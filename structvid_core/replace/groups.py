"""Who shares a close-up."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.ndimage import maximum_filter

from ..cast.cast import Cast
from ..cast.masks import sampled

GRID = 160  # cells along the frame's long side; people in neighbouring cells touch
LASTING = 0.25  # the share of their time together for which people must touch, to make a group larger than two


def contact(cast: Cast, frames: Sequence[int]) -> np.ndarray:
    """`[N,N]`: on what share of the frames that show both, two people touch or hide each other."""
    touching = np.zeros((len(cast.ids), len(cast.ids)))
    together = np.zeros_like(touching)
    for frame in frames:
        masks = sampled(cast.masks[frame], cast.size, cast.size.within(GRID)).numpy()
        cells = masks.reshape(len(masks), -1).astype(np.float32)
        reach = maximum_filter(masks, size=(1, 3, 3)).reshape(cells.shape)
        touching += reach @ cells.T > 0
        together += np.outer(cells.any(1), cells.any(1))
    return touching / together.clip(min=1)


def grouped(people: Sequence[int], contact: np.ndarray, largest: int) -> list[tuple[int, ...]]:
    """Those who touch the most are joined first. A touch makes a pair, and only lasting contact makes more."""
    groups = {index: [index] for index in range(len(people))}
    for a, b in sorted(combinations(groups, 2), key=lambda pair: -contact[pair]):
        joined = sorted({*groups[a], *groups[b]})
        if len(joined) <= largest and contact[a, b] > (0 if len(joined) == 2 else LASTING):
            groups |= dict.fromkeys(joined, joined)
    return sorted({tuple(people[index] for index in group) for group in groups.values()})
