"""Control videos for VACE and Wan Animate. Neither model knows who is who: they get skeletons and one mask."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from ..cast.keypoints import FACE, SEEN
from ..draw.preview import to_image, to_picture
from ..draw.skeleton import Style, paint, wan_animate_style
from ..errors import InputError
from ..size import Size
from .shot import WanShot

FACE_SIZE = Size(512, 512)
_BLOCK = 16  # pixels; a mask of whole blocks gives away nothing of the performer's outline
_GREY = 128  # what VACE reads as "nothing here"
_VACE_STYLE = Style(limb=4)


def check_poses(shot: WanShot) -> None:
    if not (shot.driving.keypoints[..., 2] > SEEN).any():
        raise InputError("The clip's cast has no poses, and this model follows skeletons. Pass it through Add Poses.")


def skeletons(shot: WanShot, frames: Sequence[int], style: Style) -> Iterator[Tensor]:
    """uint8 `[H,W,3]` in OpenPose's colours."""
    for frame in frames:
        joints = shot.framing.keypoints(shot.driving.keypoints[frame])
        yield to_picture(paint(joints.double().numpy(), shot.size, style))


def animate_controls(shot: WanShot, frames: Sequence[int]) -> Iterator[Tensor]:
    return skeletons(shot, frames, wan_animate_style(shot.size))


def holes(shot: WanShot, frames: Sequence[int]) -> Iterator[Tensor]:
    """bool `[H,W]`: what is to be generated. When people are replaced, that is a block's margin around them."""
    filmed = shot.where_filmed()
    for frame in frames:
        people = shot.masks(frame).any(0) | filmed.masks(frame).any(0)
        blocks = max_pool2d(people[None].float(), _BLOCK)
        blocks = (max_pool2d(blocks, 3, 1, 1)[0] > 0) | (not shot.replace)
        yield blocks.repeat_interleave(_BLOCK, 0).repeat_interleave(_BLOCK, 1)


def plates(shot: WanShot, frames: Sequence[int], fill: int = 0) -> Iterator[Tensor]:
    """The clip with its holes filled."""
    for picture, hole in zip(shot.pictures(frames), holes(shot, frames), strict=True):
        yield picture.masked_fill(hole[..., None], fill)


def vace_controls(shot: WanShot, frames: Sequence[int]) -> Iterator[Tensor]:
    """Skeletons on black; or when people are replaced, on grey holes in the clip."""
    drawn = skeletons(shot, frames, _VACE_STYLE)
    if not shot.replace:
        yield from drawn
        return
    for plate, skeleton, hole in zip(plates(shot, frames, _GREY), drawn, holes(shot, frames), strict=True):
        bones = (skeleton.amax(-1) > 0) & hole
        yield skeleton.where(bones[..., None], plate)


def faces(shot: WanShot, frames: Sequence[int], person: int) -> Iterator[Tensor]:
    """Square crops of one person's face, from the clip at its full size. Black where the face is not seen."""
    keypoints = shot.driving.where_filmed().keypoints[:, shot.driving.index(person)]
    for frame, picture in zip(frames, shot.clip.frames(frames), strict=True):
        marks = keypoints[frame, FACE]
        points = marks[marks[:, 2] > SEEN, :2]
        if len(points) < len(marks) // 2:
            yield torch.zeros(FACE_SIZE.height, FACE_SIZE.width, 3, dtype=torch.uint8)
            continue
        low, high = points.aminmax(dim=0)
        reach = (0.7 * (high - low).max()).clamp(2, max(shot.clip.size))
        centre = (low + high) / 2 - reach * torch.tensor([0, 0.2])  # The landmarks stop at the brows.
        box = torch.cat([centre - reach, centre + reach]).tolist()
        yield to_picture(to_image(picture).crop(tuple(box)).resize(FACE_SIZE))
