"""Masks checked against poses: a hand or a leg that the joints show, and that no mask has, goes to its owner."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from ...cast import keypoints as k
from ...cast.cast import Cast
from ...cast.masks import pack
from ...cast.retarget.joints import Joints
from ...host import Host
from ...media.clip import Clip
from ...size import Size
from ..tracker.regions import enlarged
from ..tracker.sam import INSIDE, Sam

SIZE = 256  # of SAM's input, for a crop round one limb
SURE = 0.5  # a joint with a lower score may be a guess at something hidden
WELL_RATED = 0.7
ON_THE_BONES = 0.85  # of a new piece: a table that hides a leg spreads far beyond it
# In heights of the person:
BARE = 0.03  # a joint this far from every mask is on none
THICKNESS = 0.16  # of the widest limb, with its clothes
AROUND = 0.3  # from the joint to the crop's edge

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
    heights = np.stack([Joints.of(joints).heights() for joints in cast.keypoints.unbind(1)], 1) if cast.ids else []
    frames = [frame for frame, tall in enumerate(heights) if _has_bare_joints(cast, frame, tall)]
    if not frames:
        return cast
    sam = Sam.load(host, SIZE)
    masks = cast.masks.clone()
    mended: dict[int, int] = {}
    for done, (frame, picture) in enumerate(zip(frames, clip.frames(frames), strict=True), 1):
        everyone = cast.unpacked(frame)
        for column in everyone.flatten(1).any(1).nonzero().flatten().tolist():
            gained = _limbs(sam, picture, cast.keypoints[frame, column], heights[frame][column], everyone.any(0))
            if gained.any():
                everyone[column] |= gained
                mended[cast.ids[column]] = mended.get(cast.ids[column], 0) + 1
        masks[frame] = pack(everyone)
        host.tick(done, len(frames))
    for person, count in sorted(mended.items()):
        where = f" on {count} frame{'s' * (count > 1)}" if len(cast) > 1 else ""
        host.say(f"Person {person}'s mask lacked a limb that the pose shows{where}. It was added.")
    return replace(cast, masks=masks)


def _has_bare_joints(cast: Cast, frame: int, heights: np.ndarray) -> bool:
    anyone = torch.from_numpy(cast.unpacked(frame).numpy().any(0))
    people = zip(cast.keypoints[frame], heights, strict=True)
    return any(_is_bare(joints[joint], height, anyone) for joints, height in people for joint in _CHECKED)


def _is_bare(joint: Tensor, height: float, anyone: Tensor) -> bool:
    x, y, score = joint.tolist()
    rows, columns = anyone.shape
    in_frame = 0 <= x < columns and 0 <= y < rows
    return bool(height and score > SURE and in_frame and not anyone[_around(x, y, BARE * height)].any())


def _around(x: float, y: float, reach: float) -> tuple[slice, slice]:
    return slice(max(0, int(y - reach)), int(y + reach) + 1), slice(max(0, int(x - reach)), int(x + reach) + 1)


def _limbs(sam: Sam, picture: Tensor, joints: Tensor, height: float, anyone: Tensor) -> Tensor:
    """bool `[H,W]`: what SAM finds at one person's bare joints, where that lies along their bones."""
    gained = torch.zeros_like(anyone)
    for joint in joints[list(_CHECKED)]:
        if not _is_bare(joint, height, anyone | gained):
            continue
        x, y, _ = joint.tolist()
        rows, columns = window = _around(x, y, AROUND * height)
        crop = picture[window]
        size = Size(crop.shape[1], crop.shape[0])
        corner = torch.tensor([columns.start, rows.start, 0])
        bones = _drawn_bones(joints - corner, THICKNESS * height, size)

        point = (joint - corner)[None, :2] / torch.tensor(size)
        choices = sam.choices(sam.see(crop), point, torch.tensor([INSIDE]))
        for logits in choices.logits[choices.quality > WELL_RATED]:
            piece = enlarged(logits[None], size)[0] & ~anyone[window]
            if (piece & bones).sum() > ON_THE_BONES * piece.sum():
                gained[window] |= piece & bones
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
