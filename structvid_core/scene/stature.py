"""How large a character must be to match a performer, comparing like with like."""

from dataclasses import dataclass
from itertools import pairwise, takewhile, zip_longest

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from ..cast import keypoints as joint
from ..cast.masks import boxes

_SIDES = (
    [joint.NECK, joint.LEFT_HIP, joint.LEFT_KNEE, joint.LEFT_ANKLE],
    [joint.NECK, joint.RIGHT_HIP, joint.RIGHT_KNEE, joint.RIGHT_ANKLE],
)
_ALIKE = 1.3  # build and gesture explain a difference up to this; a greater one is a bust or a crouch
_LOWER_EDGE = 0.99  # of the picture's height; a mask often stops a row or two short of it


@dataclass(frozen=True, eq=False)
class Figure:
    """One person as one picture shows them."""

    mask: Tensor  # bool [H,W], not empty
    keypoints: Tensor  # [134,3]

    @property
    def box(self) -> list[int]:
        """Left, top, right and bottom edges."""
        return boxes(self.mask).int().tolist()

    @property
    def height(self) -> int:
        _, top, _, bottom = self.box
        return bottom - top

    @property
    def middle(self) -> float:
        """Their centre of mass, from the left. An outstretched arm hardly moves it."""
        columns = self.mask.numpy().sum(0)
        return float(np.average(np.arange(len(columns)) + 0.5, weights=columns))

    @property
    def breadth(self) -> float:
        """Their mean width."""
        return np.count_nonzero(self.mask.numpy()) / self.height

    @property
    def shows_feet(self) -> bool:
        if sections := self.sections():
            return len(sections) == len(_SIDES[0])
        return self.box[3] < _LOWER_EDGE * len(self.mask)

    def sections(self) -> list[float]:
        """The lengths from crown to neck, to hips, to knees and to ankles, as far down as they are in view."""
        sides = []
        for side in _SIDES:
            in_view = takewhile(lambda point: point[2] > joint.SEEN and point[1] < len(self.mask), self.keypoints[side])
            points = [self._crown(), *(point[:2] for point in in_view)]
            sides.append([float(torch.dist(upper, lower)) for upper, lower in pairwise(points)])
        return [max(lengths) for lengths in zip_longest(*sides, fillvalue=0.0)]  # The longer is less foreshortened.

    def girth(self) -> float:
        """The radius of the largest disc inside them: a measure of the trunk that needs no pose."""
        left, top, right, bottom = self.box
        return float(distance_transform_edt(np.pad(self.mask[top:bottom, left:right].numpy(), 1)).max())

    def _crown(self) -> Tensor:
        """The top of the mask above the nose, so that a raised hand does not count."""
        head = joint.NOSE if self.keypoints[joint.NOSE, 2] > joint.SEEN else joint.NECK
        left, top, right, _ = self.box
        column = int(self.keypoints[head, 0].clamp(left, right - 1))
        rows = self.mask[:, column].nonzero()
        return torch.tensor([column, int(rows[0]) if len(rows) else top], dtype=torch.float32)


def matching_scale(character: Figure, performer: Figure) -> float:
    """Makes them equally tall, unless their bodies show that one is a bust, or crouches."""
    by_height = performer.height / character.height
    by_body = _body_scale(character, performer) or by_height
    return by_height if 1 / _ALIKE < by_body / by_height < _ALIKE else by_body


def _body_scale(character: Figure, performer: Figure) -> float | None:
    """From what both of them show. None where only their heights can be compared."""
    shared = list(zip(character.sections(), performer.sections(), strict=False))
    if shared:
        return sum(theirs for _, theirs in shared) / max(1, sum(ours for ours, _ in shared))
    if character.shows_feet and performer.shows_feet:
        return None
    by_girth = performer.girth() / character.girth()
    # Only someone whom the picture cuts off can be a bust. Anyone else who is stocky is built so.
    stockier = character if by_girth * character.height < performer.height else performer
    return None if stockier.shows_feet else by_girth
