"""A whole-body pose for each person in a cast."""

from dataclasses import replace
from itertools import islice
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from ...cast.cast import Cast
from ...cast.keypoints import BODY, FACE, LEFT_HAND, RIGHT_HAND, SEEN, from_coco
from ...cast.smooth import smooth
from ...errors import InputError
from ...host import Host, say_on_cpu
from ...media.clip import Clip
from .crops import crops_of
from .dwpose import BATCH, DWPOSE, DWPose
from .holistic import Holistic, holistic_class

ESTIMATORS = ("dwpose", "mediapipe")
CELL = 4  # crop pixels: a joint in a cell that a mask touches, or in the next, is on that mask


class Estimator(Protocol):
    def load(self) -> None: ...

    def __call__(self, crops: list[Tensor]) -> Tensor:
        """COCO-WholeBody `[B,133,3]` in the pixels of up to `BATCH` uint8 `[H,W,3]` crops of size `CROP`."""


def check_estimator(name: str, host: Host) -> None:
    """Refuse an estimator whose file or package is missing. No network is loaded."""
    if name not in ESTIMATORS:
        raise InputError(f"There is no pose estimator {name!r}. Choose {' or '.join(ESTIMATORS)}.")
    if name == "dwpose":
        host.find(DWPOSE)
    else:
        holistic_class()


def pose_estimator(name: str, host: Host) -> Estimator:
    check_estimator(name, host)
    if name == "dwpose":
        return DWPose(host)
    say_on_cpu("MediaPipe", host)
    return Holistic()


@torch.inference_mode()
def add_poses(
    clip: Clip, cast: Cast, host: Host, estimator: str | Estimator = "dwpose", smoothing: float = 0.5
) -> Cast:
    """`cast` with new keypoints. `clip` has a picture for each of its frames. Props get no pose."""
    if (len(clip), clip.size) != (len(cast), cast.size):
        raise ValueError(f"The cast has {len(cast)} frames of {cast.size}, and the clip {len(clip)} of {clip.size}.")
    estimate = pose_estimator(estimator, host) if isinstance(estimator, str) else estimator
    estimate.load()
    keypoints = torch.zeros_like(cast.keypoints)
    crops = crops_of(clip, cast)
    while batch := list(islice(crops, BATCH)):
        poses = from_coco(estimate([crop.pixels for crop in batch]))
        for crop, joints in zip(batch, poses, strict=True):
            keypoints[crop.frame, crop.column] = crop.in_frame(_owned(joints, crop.masks))
        host.tick(batch[-1].frame, len(clip))
    host.tick(len(clip), len(clip))
    cast = smooth(replace(cast, keypoints=keypoints), smoothing)
    _report(cast, host)
    return cast


def _owned(joints: Tensor, masks: Tensor) -> Tensor:
    """Unsee a pose that is not on its person, and a face or hand that is on someone else.

    Limbs behind another person are kept: the estimator cannot see that person, and infers them from their owner.
    """
    touched = F.max_pool2d(masks.float(), CELL)
    near = F.max_pool2d(touched, 3, stride=1, padding=1) > 0
    _, rows, columns = near.shape
    x, y = (joints[:, :2] // CELL).long().T
    on_own, on_other = near[:, y.clamp(0, rows - 1), x.clamp(0, columns - 1)]
    seen = joints[:, 2] > SEEN

    in_the_open = (seen & ~on_other)[BODY].sum()
    if (seen & on_own)[BODY].sum() < max(2, in_the_open / 3):
        return torch.zeros_like(joints)
    joints = joints.clone()
    for part in (FACE, LEFT_HAND, RIGHT_HAND):
        if (seen & on_other & ~on_own)[part].sum() > seen[part].sum() / 2:
            joints[part] = 0
    return joints


def _report(cast: Cast, host: Host) -> None:
    posed = (cast.keypoints[:, :, BODY, 2] > SEEN).any(-1).sum(0).tolist()
    present = cast.present().sum(0).tolist()
    for person, with_pose, in_view in zip(cast.ids, posed, present, strict=True):
        if person in cast.props or with_pose >= in_view:
            continue
        where = f" on {in_view - with_pose} of their {in_view} frames" if with_pose else ""
        host.say(f"Person {person} has no pose{where}.")
