"""Masks at one bit per person per pixel: packed along the width, low bit first, as ComfyUI's SAM3 tracks are."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..size import Size


def pack(masks: Tensor) -> Tensor:
    """bool `[...,H,W]` to uint8 `[...,H,ceil(W/8)]`, on the CPU."""
    return torch.from_numpy(np.packbits(masks.cpu().numpy(), axis=-1, bitorder="little"))


def unpack(packed: Tensor, width: int) -> Tensor:
    """uint8 `[...,H,ceil(W/8)]` to bool `[...,H,W]`."""
    return torch.from_numpy(np.unpackbits(packed.numpy(), axis=-1, count=width, bitorder="little").view(bool))


def boxes(masks: Tensor) -> Tensor:
    """Left, top, right and bottom edges `[...,4]` in pixels around bool `[...,H,W]`; zeros where a mask is empty."""
    return _edges(masks.numpy().max(-2), masks.numpy().max(-1))


def packed_boxes(packed: Tensor) -> Tensor:
    """`boxes`, without unpacking the masks."""
    columns = np.unpackbits(np.bitwise_or.reduce(packed.numpy(), axis=-2), axis=-1, bitorder="little")
    return _edges(columns > 0, packed.numpy().max(-1) > 0)


def _edges(columns: np.ndarray, rows: np.ndarray) -> Tensor:
    left, right = _extent(columns)
    top, bottom = _extent(rows)
    return torch.from_numpy(np.stack([left, top, right, bottom], -1)).float()


def _extent(used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the true values along the last axis begin and end; zeros where there are none."""
    end = used.shape[-1] - used[..., ::-1].argmax(-1)
    return used.argmax(-1), end * used.any(-1)


def sampled(packed: Tensor, source: Size, size: Size) -> Tensor:
    """Packed masks of a `source` picture as bool `[...,H,W]` at another size, by the nearest pixel."""
    return cropped(packed, source, (0, 0, *source), size)


def cropped(packed: Tensor, source: Size, box: Sequence[float], size: Size) -> Tensor:
    """`sampled`, of the part between the left, top, right and bottom edges of `box`. Beyond the picture it is empty."""
    left, top, right, bottom = box
    rows = _nearest(top, bottom, size.height)
    columns = _nearest(left, right, size.width)
    masks = unpack(torch.from_numpy(packed.numpy().take(rows, axis=-2, mode="clip")), source.width).numpy()
    if not np.array_equal(columns, np.arange(source.width)):
        masks = masks.take(columns, axis=-1, mode="clip")
    masks[..., beyond(top, bottom, size.height, source.height), :] = False
    masks[..., beyond(left, right, size.width, source.width)] = False
    return torch.from_numpy(masks)


def beyond(start: float, end: float, count: int, length: int) -> np.ndarray:
    """Which of `count` equal cells between `start` and `end` lie outside a side of `length` pixels."""
    pixels = _nearest(start, end, count)
    return (pixels < 0) | (pixels >= length)


def _nearest(start: float, end: float, count: int) -> np.ndarray:
    """The pixel under the centre of each of `count` equal cells. A centre on an edge takes the later pixel."""
    return np.floor(start + (np.arange(count) + 0.5) * (end - start) / count + 1e-9).astype(int)


def exclusive(masks: Tensor) -> Tensor:
    """Give each pixel of bool `[...,N,H,W]` one owner: whoever's feet are lowest is in front."""
    if masks.shape[-3] < 2:
        return masks
    order = boxes(masks)[..., 3].argsort(dim=-1, descending=True, stable=True)
    place = order.argsort(-1)[..., None, None].to(torch.int16)
    front = torch.where(masks, place, masks.shape[-3]).amin(-3, keepdim=True)
    return masks & (place == front)
