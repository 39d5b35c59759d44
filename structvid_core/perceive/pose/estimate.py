"""A whole-body pose for each person in a cast, from a crop in which everyone else is greyed out."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from ...cast.cast import Cast
from ...cast.footage import footage_of
from ...cast.keypoints import BODY, FACE, LEFT_HAND, RIGHT_HAND, SEEN, from_coco
from ...cast.masks import boxes
from ...cast.smooth import smooth
from ...draw.preview import overlay
from ...errors import InputError
from ...host import Host, say_on_cpu
from ...media.clip import Clip
from .dwpose import BATCH, CROP, DWPose
from .holistic import Holistic

ESTIMATORS = ("dwpose", "mediapipe")
MARGIN = 1.25  # round the person's box, as in DWPose's training
GREY = 127
NEAR = 8  # crop pixels from a mask within which a joint is on it


class Estimator(Protocol):
    def load(self) -> None: ...

    def __call__(self, crops: list[Tensor]) -> Tensor:
        """COCO-WholeBody `[B,133,3]` in the pixels of up to `BATCH` uint8 `[H,W,3]` crops of size `CROP`."""


class Crop(NamedTuple):
    frame: int
    column: int
    pixels: Tensor
    masks: Tensor  # bool [2, H, W]: the person, and everyone else
    origin: Tensor  # [2] where its top left lies in the frame
    scale: float  # frame pixels per crop pixel


def pose_estimator(name: str, host: Host) -> Estimator:
    """Call this before long work, to learn early that an estimator is missing."""
    if name not in ESTIMATORS:
        raise InputError(f"There is no pose estimator {name!r}. Choose {' or '.join(ESTIMATORS)}.")
    if name == "dwpose":
        return DWPose(host)
    say_on_cpu("MediaPipe", host)
    return Holistic()


@torch.inference_mode()
def add_poses(
    clip: Clip, cast: Cast, host: Host, estimator: str | Estimator = "dwpose", smoothing: float = 0.5
) -> Cast:
    """`cast` with new keypoints, estimated on the `clip` that it was tracked on."""
    clip = footage_of(cast, clip)
    estimate = pose_estimator(estimator, host) if isinstance(estimator, str) else estimator
    estimate.load()
    keypoints = torch.zeros_like(cast.keypoints)
    crops = _crops(clip, cast)
    while batch := list(islice(crops, BATCH)):
        for crop, joints in zip(batch, from_coco(estimate([crop.pixels for crop in batch])), strict=True):
            joints = _owned(joints, crop.masks)
            placed = torch.cat([crop.origin + crop.scale * joints[:, :2], joints[:, 2:]], -1)
            keypoints[crop.frame, crop.column] = placed * (joints[:, 2:] > 0)
        shown = Cast.from_masks(crop.masks[None, :1], cast.fps, joints[None, None], [cast.ids[crop.column]])
        host.tick(crop.frame, len(clip), overlay(crop.pixels, shown, 0))
    host.tick(len(clip), len(clip))
    cast = smooth(replace(cast, keypoints=keypoints), smoothing)
    posed = (cast.keypoints[:, :, BODY, 2] > SEEN).any(-1).sum(0).tolist()
    for person, found, seen in zip(cast.ids, posed, cast.present().sum(0).tolist(), strict=True):
        if found < seen:
            host.say(f"Person {person} has no pose" + (f" on {seen - found} of their {seen} frames." if found else "."))
    return cast


def _crops(clip: Clip, cast: Cast) -> Iterator[Crop]:
    for frame, picture in enumerate(clip.frames()):
        masks = cast.unpacked(frame)
        anyone = torch.from_numpy(masks.numpy().any(0))
        for column, box in enumerate(boxes(masks)):
            if box[2] > 0:
                yield Crop(frame, column, *_cut(picture, masks[column], anyone, box))


def _cut(picture: Tensor, own: Tensor, anyone: Tensor, box: Tensor) -> tuple[Tensor, Tensor, Tensor, float]:
    sides = torch.tensor(CROP)
    scale = float((MARGIN * (box[2:] - box[:2]) / sides).max())
    origin = (box[:2] + box[2:] - scale * sides) / 2
    (left, top), (right, bottom) = origin.clamp(min=0).int().tolist(), (origin + scale * sides + 2).int().tolist()
    region = slice(top, bottom), slice(left, right)
    others = anyone[region] & ~own[region]
    layers = torch.cat([picture[region].permute(2, 0, 1).masked_fill(others, GREY), own[region][None], others[None]])
    places = torch.stack(torch.meshgrid(*map(torch.arange, CROP), indexing="xy"), -1) * scale + origin
    grid = (places - torch.tensor([left, top]) + 0.5) / torch.tensor(layers.shape[:0:-1]) * 2 - 1
    sampled = F.grid_sample(layers[None].float(), grid[None], align_corners=False)[0]
    return sampled[:3].round().to(torch.uint8).permute(1, 2, 0), sampled[3:] > 0.5, origin, scale


def _owned(joints: Tensor, masks: Tensor) -> Tensor:
    """Unsee a pose that is not on its person, and a face or hand that is on someone else.

    Limbs behind another person are kept: the estimator cannot see that person, and infers them from their owner.
    """
    cells = F.max_pool2d(F.max_pool2d(masks.float(), NEAR // 2), 3, 1, 1) > 0
    x, y = (joints[:, :2] // (NEAR // 2)).long().T
    own, other = cells[:, y.clamp(0, cells.shape[1] - 1), x.clamp(0, cells.shape[2] - 1)]
    seen = joints[:, 2] > SEEN
    if (own & seen)[BODY].sum() < max(2, (seen & ~other)[BODY].sum() / 3):
        return torch.zeros_like(joints)
    joints = joints.clone()
    for part in (FACE, LEFT_HAND, RIGHT_HAND):
        if (other & ~own & seen)[part].sum() > seen[part].sum() / 2:
            joints[part] = 0
    return joints
