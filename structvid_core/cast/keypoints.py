"""The 134 whole-body joints: OpenPose's 18 for the body, then COCO-WholeBody's feet, face and hands."""

import torch
from torch import Tensor

JOINTS = 134
BODY = slice(0, 18)
FEET = slice(18, 24)  # big toe, small toe and heel of the left foot, then of the right
FACE = slice(24, 92)  # the usual 68 landmarks
LEFT_HAND = slice(92, 113)
RIGHT_HAND = slice(113, 134)

NOSE, NECK = 0, 1
RIGHT_SHOULDER, RIGHT_ELBOW, RIGHT_WRIST = 2, 3, 4
LEFT_SHOULDER, LEFT_ELBOW, LEFT_WRIST = 5, 6, 7
RIGHT_HIP, RIGHT_KNEE, RIGHT_ANKLE = 8, 9, 10
LEFT_HIP, LEFT_KNEE, LEFT_ANKLE = 11, 12, 13
RIGHT_EYE, LEFT_EYE, RIGHT_EAR, LEFT_EAR = 14, 15, 16, 17

# Parent first, in OpenPose's drawing order.
LIMBS = (
    (1, 2), (1, 5), (2, 3), (3, 4), (5, 6), (6, 7), (1, 8), (8, 9), (9, 10),
    (1, 11), (11, 12), (12, 13), (1, 0), (0, 14), (14, 16), (0, 15), (15, 17),
)  # fmt: skip

SEEN = 0.3  # a joint counts as seen above this score

_FROM_COCO = [0, 0, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3, *range(17, 133)]


def from_coco(points: Tensor) -> Tensor:
    """COCO-WholeBody `[...,133,3]` to ours `[...,134,3]`, with a neck between the shoulders."""
    joints = points[..., _FROM_COCO, :]
    shoulders = joints[..., [RIGHT_SHOULDER, LEFT_SHOULDER], :]
    both_seen = (shoulders[..., 2:] > SEEN).all(-2)
    joints[..., NECK, :] = torch.cat([shoulders[..., :2].mean(-2), both_seen.to(points.dtype)], -1)
    return joints
