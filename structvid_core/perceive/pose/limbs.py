"""Masks checked against poses: a hand or a leg that the joints show, and that no mask has, goes to its owner.

SAM is asked for the whole person again, in a box that takes in the joint. It is not told that the joint is on them, so
a wrong joint, or a table that hides a leg, adds nothing.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageDraw
from scipy.ndimage import label
from torch import Tensor

from ...cast import keypoints as k
from ...cast.cast import Cast
from ...cast.masks import boxes, pack, unpack
from ...cast.retarget.joints import Joints
from ...host import Host
from ...media.clip import Clip
from ...size import Size
from ..tracker.regions import enlarged
from ..tracker.sam import Sam

SIZE = 512  # of SAM's input, for a crop round one person
SURE = 0.5  # a joint with a lower score may be a guess at something hidden
WELL_RATED = 0.8
ON_THE_BONES = 0.8  # of a new piece
# In heights of the person:
BARE = 0.03  # a joint this far from every mask is on none
THICKNESS = 0.16  # of the widest limb, with its clothes
BEYOND = 0.07  # how far a hand, a foot or a head reaches past its joint

_CHECKED = (k.RIGHT_WRIST, k.LEFT_WRIST, k.RIGHT_ANKLE, k.LEFT_ANKLE, k.RIGHT_KNEE, k.LEFT_KNEE, k.NOSE)
_BONES = (
    *k.LIMBS,
    *((k.LEFT_WRIST, finger) for finger in range(k.JOINTS)[k.LEFT_HAND]),
    *((k.RIGHT_WRIST, finger) for finger in range(k.JOINTS)[k.RIGHT_HAND]),
    *((k.LEFT_ANKLE, toe) for toe in range(k.JOINTS)[k.FEET][:3]),
    *((k.RIGHT_ANKLE, toe) for toe in range(k.JOINTS)[k.FEET][3:]),
)


@torch.inference_mode()
def with_missing_limbs(clip: Clip, cast: Cast, host: Host) -> Cast:
    """`cast`, whose masks only gain. `clip` has a picture for each of its frames."""
    frames = [frame for frame in range(len(cast)) if _has_bare_joints(cast, frame)]
    if not frames:
        return cast
    sam = Sam.load(host, SIZE)
    masks = cast.masks.clone()
    mended = Counter[int]()
    for done, (frame, picture) in enumerate(zip(frames, clip.frames(frames), strict=True), 1):
        everyone = cast.unpacked(frame)
        for person, mask, joints in zip(cast.ids, everyone, cast.keypoints[frame], strict=True):
            gained = _limbs(sam, picture, joints, mask, everyone.any(0))
            if gained.any():
                mask |= gained
                mended[person] += 1
        masks[frame] = pack(everyone)
        host.tick(done, len(frames))
    for person, count in sorted(mended.items()):
        where = f" on {count} frame{'s' * (count > 1)}" if len(cast) > 1 else ""
        host.say(f"Person {person}'s mask lacked a limb that the pose shows{where}. It was added.")
    return replace(cast, masks=masks)


def _has_bare_joints(cast: Cast, frame: int) -> bool:
    anyone = unpack(torch.from_numpy(np.bitwise_or.reduce(cast.masks[frame].numpy())), cast.size.width)
    return any(len(_bare_joints(joints, anyone)) for joints in cast.keypoints[frame])


def _height(joints: Tensor) -> float:
    return float(Joints.of(joints[None]).heights()[0])


def _bare_joints(joints: Tensor, anyone: Tensor) -> Tensor:
    """`[K,2]`: where one person's sure joints lie in the picture, but on nobody."""
    reach = BARE * _height(joints)
    rows, columns = anyone.shape
    bare = [
        (x, y)
        for x, y, score in joints[list(_CHECKED)].tolist()
        if reach and score > SURE and 0 <= x < columns and 0 <= y < rows and not anyone[_around(x, y, reach)].any()
    ]
    return torch.tensor(bare).view(-1, 2)


def _around(x: float, y: float, reach: float) -> tuple[slice, slice]:
    return slice(max(0, int(y - reach)), int(y + reach) + 1), slice(max(0, int(x - reach)), int(x + reach) + 1)


def _limbs(sam: Sam, picture: Tensor, joints: Tensor, own: Tensor, anyone: Tensor) -> Tensor:
    """bool `[H,W]`: the pieces of one person that reach their bare joints and lie along their bones."""
    gained = torch.zeros_like(anyone)
    bare = _bare_joints(joints, anyone)
    if not len(bare) or not own.any():
        return gained
    height = _height(joints)
    extremes = torch.cat([boxes(own).view(2, 2), bare - BEYOND * height, bare + BEYOND * height])
    corners = torch.stack([extremes.amin(0), extremes.amax(0)])
    left, top = (corners[0] - THICKNESS * height).clamp(min=0).int().tolist()
    right, bottom = (corners[1] + THICKNESS * height).int().tolist()
    window = slice(top, bottom), slice(left, right)
    origin = torch.tensor([left, top])
    size = Size(picture[window].shape[1], picture[window].shape[0])

    box = ((corners - origin) / torch.tensor(size)).clamp(0, 1)
    guess = sam.outline(sam.see(picture[window]), box.view(1, 4))
    if guess.quality < WELL_RATED:
        return gained
    [whole] = enlarged(guess.logits, size)
    bones = _drawn_bones(joints - torch.tensor([left, top, 0]), THICKNESS * height, size)
    labels = torch.from_numpy(label((whole & ~anyone[window]).numpy())[0])
    at_joints = [labels[_around(x, y, BARE * height)].flatten() for x, y in (bare - origin).tolist()]
    for number in set(torch.cat(at_joints).tolist()) - {0}:
        piece = labels == number
        if (piece & bones).sum() > ON_THE_BONES * piece.sum():
            gained[window] |= piece
    return gained


def _drawn_bones(joints: Tensor, thickness: float, size: Size) -> Tensor:
    image = Image.new("1", size)
    draw = ImageDraw.Draw(image)
    for bone in _BONES:
        ends = joints[list(bone)]
        if (ends[:, 2] > k.SEEN).all():
            draw.line(ends[:, :2].flatten().tolist(), 1, round(thickness))
    radius = thickness / 2
    for x, y, _ in joints[joints[:, 2] > k.SEEN].tolist():
        draw.ellipse([x - radius, y - radius, x + radius, y + radius], 1)
    return torch.from_numpy(np.array(image) > 0)
