"""Where one shot ends and the next begins."""

from collections.abc import Callable, Iterable
from itertools import pairwise

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

THUMBNAIL = 32
SPIKE = 2.5  # a cut changes the picture this many times more than any frame near it
NEAR = 3
FLOOR = 0.02  # of full brightness, on average; less is a twitch in a still scene
USUAL = 0.05  # stands in for the neighbours in a clip of two frames
SAME_EDGES = 0.9  # correlation of two frames' edges, from which only the light has changed
BAND = 0.35  # of the picture's height


def find_shots(pictures: Iterable[Tensor], tick: Callable[[int], None] = lambda done: None) -> list[range]:
    """The frames of each shot. A flash or a whip pan changes several frames running, and so is no cut."""
    changes: list[float] = []
    same_scene: list[bool] = []
    for before, after in pairwise(map(_thumbnail, pictures)):
        changes.append(float((after - before).abs().mean()))
        same_scene.append(_is_same_scene(before, after))
        tick(len(changes))
    starts = [0]
    for index, change in enumerate(changes):
        nearby = changes[max(0, index - NEAR) : index] + changes[index + 1 : index + 1 + NEAR]
        if change > max(FLOOR, SPIKE * max(nearby, default=USUAL)) and not same_scene[index]:
            starts.append(index + 1)
    return [range(start, stop) for start, stop in pairwise([*starts, len(changes) + 1])]


def _is_same_scene(before: Tensor, after: Tensor) -> bool:
    """Whether only the light has changed, or only a band of the picture, as when a caption comes up."""
    relit = F.cosine_similarity(_edges(before), _edges(after), 0) > SAME_EDGES
    changed_rows = (after - before).abs().mean((0, 2)) > FLOOR
    return bool(relit or changed_rows.float().mean() < BAND)


def _edges(thumbnail: Tensor) -> Tensor:
    return torch.cat([thumbnail.diff(dim=1).flatten(), thumbnail.diff(dim=2).flatten()])


def _thumbnail(picture: Tensor) -> Tensor:
    step = max(1, min(picture.shape[:2]) // (4 * THUMBNAIL))
    sample = rearrange(picture[::step, ::step], "h w c -> c h w") / 255
    return F.adaptive_avg_pool2d(sample, THUMBNAIL)
