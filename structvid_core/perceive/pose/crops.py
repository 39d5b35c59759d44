"""Each person cut out for a pose estimator, with everyone else greyed out."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from ...cast.cast import Cast
from ...cast.masks import boxes
from ...media.clip import Clip
from ...size import Size

CROP = Size(288, 384)
MARGIN = 1.25  # round the person's box, as in DWPose's training
GREY = 127


class Crop(NamedTuple):
    frame: int
    column: int  # of the cast
    pixels: Tensor  # uint8 [H, W, 3]
    masks: Tensor  # bool [2, H, W]: the person, and everyone else
    origin: Tensor  # [2] where its top left lies in the frame
    scale: float  # frame pixels per crop pixel

    def in_frame(self, joints: Tensor) -> Tensor:
        """Joints `[K,3]` in the crop's pixels, in the frame's. Those with no score become zeros."""
        scores = joints[:, 2:]
        return torch.cat([self.origin + self.scale * joints[:, :2], scores], -1) * (scores > 0)


def crops_of(clip: Clip, cast: Cast) -> Iterator[Crop]:
    """Frame by frame. Props get none, and are not greyed out: a hand on a ball is easier to see with the ball."""
    columns = [cast.index(person) for person in cast.people]
    for frame, picture in enumerate(clip.frames()):
        masks = cast.unpacked(frame)[columns]
        anyone = torch.from_numpy(masks.numpy().any(0))
        for column, mask, box in zip(columns, masks, boxes(masks), strict=True):
            if box[2] > 0:
                yield _crop(frame, column, picture, mask, anyone, box)


def _crop(frame: int, column: int, picture: Tensor, own: Tensor, anyone: Tensor, box: Tensor) -> Crop:
    sides = torch.tensor(CROP)
    scale = float((MARGIN * (box[2:] - box[:2]) / sides).max())
    origin = (box[:2] + box[2:] - scale * sides) / 2

    left, top = origin.clamp(min=0).int().tolist()
    right, bottom = (origin + scale * sides + 2).int().tolist()
    region = slice(top, bottom), slice(left, right)
    others = anyone[region] & ~own[region]
    colours = rearrange(picture[region], "h w c -> c h w").masked_fill(others, GREY)
    layers = torch.cat([colours, own[region][None], others[None]])

    _, height, width = layers.shape
    pixels = torch.stack(torch.meshgrid(torch.arange(CROP.width), torch.arange(CROP.height), indexing="xy"), -1)
    in_region = pixels * scale + origin - torch.tensor([left, top])
    grid = (in_region + 0.5) / torch.tensor([width, height]) * 2 - 1
    sampled = F.grid_sample(layers[None].float(), grid[None], align_corners=False)[0]
    colours = rearrange(sampled[:3].round().to(torch.uint8), "c h w -> h w c")
    return Crop(frame, column, colours, sampled[3:] > 0.5, origin, scale)
