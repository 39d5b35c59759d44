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
_FOLDED = 1.15  # times their height: a body as long as this is bent
_JUST_UNDER = 0.04  # of a person's height
_LOWER_EDGE = 0.99  # of the picture's height; a mask often stops a row or two short of it


@dataclass(frozen=True, eq=False)
class Figure:
    """One person as one picture shows them."""

    mask: Tensor  # bool [H,W], not empty
    keypoints: Tensor  # [134,3]
    others: Tensor | None = None  # bool [H,W]: everyone else

    @classmethod
    def among(cls, masks: Tensor, index: int, keypoints: Tensor) -> "Figure":
        """One of the people of bool `[N,H,W]`."""
        return cls(masks[index], keypoints, masks.any(0) & ~masks[index])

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
        return self.box[3] < _LOWER_EDGE * len(self.mask) and not self.ends_behind_another

    @property
    def ends_behind_another(self) -> bool:
        """Whether someone else lies just under their lowest part."""
        if self.others is None:
            return False
        bottom = self.box[3]
        reach = 1 + round(_JUST_UNDER * self.height)
        lowest = self.mask[max(0, bottom - reach) : bottom].any(0)
        return bool(self.others[bottom : bottom + reach, lowest].any())

    @property
    def is_at_full_height(self) -> bool:
        return self.shows_feet and sum(self.sections()) < _FOLDED * self.height

    def sections(self) -> list[float]:
        """The lengths from crown to neck, to hips, to knees and to ankles, as far down as they are in view."""
        hips = self.keypoints[[joint.LEFT_HIP, joint.RIGHT_HIP]]
        if ((hips[:, 2] > joint.SEEN) & (hips[:, 1] < self.keypoints[joint.NECK, 1])).any():
            return []  # Upside down, which is more often the pose model's mistake than a handstand.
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
        """The top of the mask above the face, so that a raised hand does not count."""
        neck = self.keypoints[joint.NECK, :2]
        face = self.keypoints[joint.NOSE, :2] if self.keypoints[joint.NOSE, 2] > joint.SEEN else neck
        reach = (torch.dist(face, neck) / 2).clamp(min=1)
        near_face = (torch.arange(self.mask.shape[1]) - face[0]).abs() <= reach
        rows = self.mask[:, near_face].any(1).nonzero()[:1, 0].tolist()
        return torch.tensor([face[0], min([face[1], *rows])])


def matching_scale(character: Figure, performer: Figure) -> float:
    """Makes them equally tall, unless their bodies show that one is a bust, or crouches."""
    by_height = performer.height / character.height
    shared = list(zip(character.sections(), performer.sections(), strict=False))
    if shared:
        by_body = sum(theirs for _, theirs in shared) / max(1, sum(ours for ours, _ in shared))
    else:
        by_body = performer.girth() / character.girth()
    # Someone who is seen whole and upright is stocky by build, or because the other's joints are wrong.
    stockier = performer if by_body > by_height else character
    if stockier.is_at_full_height or 1 / _ALIKE < by_body / by_height < _ALIKE:
        return by_height
    return by_body
