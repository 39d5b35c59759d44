"""Where something that is held would be. A loss that weighs it up teaches objects sooner, with no object labels."""

import torch
from torch import Tensor

from ...cast import keypoints as joints
from ...cast.cast import Cast

BEYOND = 0.5  # forearms past the wrist
RADIUS = 0.6  # torso lengths
_WRISTS, _ELBOWS = [joints.RIGHT_WRIST, joints.LEFT_WRIST], [joints.RIGHT_ELBOW, joints.LEFT_ELBOW]
_HIPS = [joints.RIGHT_HIP, joints.LEFT_HIP]


def within_reach(cast: Cast, cell: int) -> Tensor:
    """bool `[F,h,w]`: the cells around anybody's hands."""
    points, seen = cast.keypoints[..., :2] / cell, cast.keypoints[..., 2] > joints.SEEN
    centres = points[:, :, _ELBOWS].lerp(points[:, :, _WRISTS], 1 + BEYOND)
    torsos = (points[:, :, _HIPS] - points[:, :, [joints.NECK]]).norm(dim=-1)
    known = seen[:, :, _WRISTS] & seen[:, :, _ELBOWS] & seen[:, :, _HIPS] & seen[:, :, [joints.NECK]]
    x, y = (torch.arange(side // cell) + 0.5 for side in cast.size)
    distances = torch.hypot(x - centres[..., :1, None], y[:, None] - centres[..., 1:, None])
    return (distances < (RADIUS * torsos * known)[..., None, None]).flatten(1, 2).any(1)
