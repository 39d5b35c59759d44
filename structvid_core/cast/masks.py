"""Masks at one bit per person per pixel: packed along the width, low bit first, as ComfyUI's SAM3 tracks are."""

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
    (left, right), (top, bottom) = (
        (used.argmax(-1), (used.shape[-1] - used[..., ::-1].argmax(-1)) * used.any(-1)) for used in (columns, rows)
    )
    return torch.from_numpy(np.stack([left, top, right, bottom], -1)).float()


def sampled(packed: Tensor, source: Size, size: Size) -> Tensor:
    """Packed masks of a `source` picture as bool `[...,H,W]` at another size, by the nearest pixel."""
    x, y = (((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(source, size, strict=True))
    rows = unpack(torch.from_numpy(packed.numpy().take(y, axis=-2)), source.width)
    return rows if size.width == source.width else torch.from_numpy(rows.numpy().take(x, axis=-1))


def exclusive(masks: Tensor) -> Tensor:
    """Give each pixel of bool `[...,N,H,W]` one owner: whoever's feet are lowest is in front."""
    if masks.shape[-3] < 2:
        return masks
    order = boxes(masks)[..., 3].argsort(dim=-1, descending=True, stable=True)
    place = order.argsort(-1)[..., None, None].to(torch.int16)
    front = torch.where(masks, place, masks.shape[-3]).amin(-3, keepdim=True)
    return masks & (place == front)
