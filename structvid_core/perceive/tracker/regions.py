"""Measuring and resizing masks on SAM's grid. All of it runs on the CPU."""

from math import ceil, floor

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ...cast.masks import boxes
from ...size import Size
from .sam import CERTAIN

SPECK = 4  # a mask of fewer cells of SAM's output is none


def areas(masks: Tensor) -> Tensor:
    """`[N]` pixels in each of bool `[N,H,W]`."""
    return torch.tensor([np.count_nonzero(mask) for mask in masks.numpy()], dtype=torch.float32)


def shared_pixels(first: Tensor, second: Tensor) -> Tensor:
    """`[N,M]`: how many pixels each of bool `[N,H,W]` has in common with each of `[M,H,W]`."""
    return first.flatten(1).float() @ second.flatten(1).float().T


def share_inside(first: Tensor, second: Tensor) -> Tensor:
    """`[N,M]`: how much of each of bool `[N,H,W]` lies in each of `[M,H,W]`."""
    return shared_pixels(first, second) / areas(first).clamp(min=1)[:, None]


def mask_iou(first: Tensor, second: Tensor) -> Tensor:
    """`[N,M]`."""
    shared = shared_pixels(first, second)
    return shared / (areas(first)[:, None] + areas(second) - shared).clamp(min=1)


def unit_boxes(masks: Tensor) -> Tensor:
    """`[N,4]` round bool `[N,H,W]`, in fractions of the frame."""
    _, height, width = masks.shape
    return boxes(masks) / torch.tensor([width, height, width, height])


def box_share_inside(first: Tensor, second: Tensor) -> Tensor:
    """`[N,M]`: how much of each of the boxes `[N,4]` lies in each of `[M,4]`."""
    starts = first[:, None, :2].maximum(second[:, :2])
    ends = first[:, None, 2:].minimum(second[:, 2:])
    own = (first[:, 2:] - first[:, :2]).prod(-1).clamp(min=1e-9)
    return (ends - starts).clamp(min=0).prod(-1) / own[:, None]


def heights(edges: Tensor) -> Tensor:
    return edges[..., 3] - edges[..., 1]


def grown(mask: Tensor) -> Tensor:
    """bool `[H,W]`, two pixels wider all round."""
    return F.max_pool2d(mask[None].float(), 5, 1, 2)[0] > 0


def pieces(mask: Tensor) -> Tensor:
    """bool `[K,H,W]`: the connected pieces of a mask, but for specks."""
    from scipy.ndimage import label

    labels, _ = label(mask.numpy())
    sizes = np.bincount(labels.ravel())
    large = np.flatnonzero(sizes[1:] >= SPECK) + 1
    return torch.from_numpy(labels == large[:, None, None])


def one_owner(logits: Tensor) -> Tensor:
    """`[N,h,w]`, with each pixel left to whoever is surest of it."""
    return torch.where((logits > 0) & (logits < logits.amax(0)), -logits, logits)


def enlarged(logits: Tensor, size: Size) -> list[Tensor]:
    """A bool `[H,W]` mask for each of `[N,h,w]`. No two share a pixel."""
    best = np.zeros((size.height, size.width), np.float32)
    owner = np.full(best.shape, -1, np.int16)
    for row, small in enumerate(logits):
        if (small > 0).sum() >= SPECK:
            window, large = _enlarged_part(small, size)
            owner[window][large > best[window]] = row
            np.maximum(best[window], large, out=best[window])
    return [torch.from_numpy(owner == row) for row in range(len(logits))]


def reduced(mask: Tensor, side: int) -> Tensor:
    """bool `[H,W]` as logits `[side,side]`."""
    cover = F.interpolate(mask[None, None].float(), side, mode="bilinear", antialias=True)[0, 0]
    return (2 * cover - 1) * CERTAIN


def _enlarged_part(logits: Tensor, size: Size) -> tuple[tuple[slice, slice], np.ndarray]:
    """Only the rows and columns round the mask: a crowd at 4K would otherwise take longer than the network."""
    across = size.width / logits.shape[1]
    down = size.height / logits.shape[0]
    left, top, right, bottom = boxes(logits > 0).tolist()
    columns = slice(max(0, floor((left - 1) * across)), min(size.width, ceil((right + 1) * across)))
    rows = slice(max(0, floor((top - 1) * down)), min(size.height, ceil((bottom + 1) * down)))
    part = columns.start / across, rows.start / down, columns.stop / across, rows.stop / down
    shape = columns.stop - columns.start, rows.stop - rows.start
    large = Image.fromarray(logits.contiguous().numpy()).resize(shape, Image.Resampling.BILINEAR, part)
    return (rows, columns), np.asarray(large)
