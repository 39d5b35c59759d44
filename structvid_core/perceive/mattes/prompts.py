"""Where the driving cast says that each character is, as prompts for SAM."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..tracker.regions import unit_boxes
from ..tracker.sam import BOTTOM_RIGHT, INSIDE, NO_POINT, OUTSIDE, TOP_LEFT

BANDS = 4  # from head to feet, each with a point of its own, so that SAM takes the body and not one garment
ROOM = 0.04  # of a box's longer side: a character's hair or skirt may reach past the performer


def prompts_for(masks: Tensor) -> tuple[Tensor, Tensor]:
    """Points `[N,P,2]` in fractions of the picture, and their kinds `[N,P]`, for bool masks `[N,h,w]`, none empty.

    Each has a box, points inside their own mask, and the points of whoever else reaches into that box.
    """
    boxes = unit_boxes(masks).view(-1, 2, 2)
    room = ROOM * (boxes[:, 1] - boxes[:, 0]).amax(-1)
    boxes = (boxes + room[:, None, None] * torch.tensor([[-1], [1]])).clamp(0, 1)
    inner = torch.stack([_deepest_points(mask) for mask in masks])  # [N, BANDS, 2]
    everyone = inner.flatten(0, 1)
    owners = torch.arange(len(masks)).repeat_interleave(BANDS)
    points = []
    kinds = []
    for person, box in enumerate(boxes):
        in_box = ((everyone >= box[0]) & (everyone <= box[1])).all(-1)
        others = everyone[in_box & (owners != person)]
        points.append(torch.cat([box, inner[person], others]))
        kinds.append(torch.tensor([TOP_LEFT, BOTTOM_RIGHT, *[INSIDE] * BANDS, *[OUTSIDE] * len(others)]))
    return pad_sequence(points, batch_first=True), pad_sequence(kinds, batch_first=True, padding_value=NO_POINT)


def _deepest_points(mask: Tensor) -> Tensor:
    """`[BANDS,2]`: in each band of rows, the point farthest from the outline. A slimmer character still covers it."""
    from scipy.ndimage import distance_transform_edt

    depth = distance_transform_edt(np.pad(mask.numpy(), 1))[1:-1, 1:-1]
    rows = np.flatnonzero(depth.any(1))
    points = []
    for band in np.array_split(np.resize(rows, max(len(rows), BANDS)), BANDS):
        row, column = np.unravel_index(depth[band].argmax(), depth[band].shape)
        points.append(((column + 0.5) / mask.shape[1], (band[row] + 0.5) / mask.shape[0]))
    return torch.tensor(points, dtype=torch.float32)
