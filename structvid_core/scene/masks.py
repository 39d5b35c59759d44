"""Masks at one bit per person per pixel: packed along the width, low bit first, as ComfyUI's SAM3 tracks are."""

import numpy as np
import torch
from torch import Tensor


def pack(masks: Tensor) -> Tensor:
    """bool `[...,H,W]` to uint8 `[...,H,ceil(W/8)]`, on the CPU."""
    return torch.from_numpy(np.packbits(masks.cpu().numpy(), axis=-1, bitorder="little"))


def unpack(packed: Tensor, width: int) -> Tensor:
    """uint8 `[...,H,ceil(W/8)]` to bool `[...,H,W]`."""
    return torch.from_numpy(np.unpackbits(packed.numpy(), axis=-1, count=width, bitorder="little").view(bool))


def boxes(masks: Tensor) -> Tensor:
    """Left, top, right and bottom edges `[...,4]` in pixels around bool `[...,H,W]`; zeros where a mask is empty."""
    edges = []
    for used in (masks.numpy().any(-2), masks.numpy().any(-1)):
        edges.append((used.argmax(-1), (used.shape[-1] - used[..., ::-1].argmax(-1)) * used.any(-1)))
    (left, right), (top, bottom) = edges
    return torch.from_numpy(np.stack([left, top, right, bottom], -1)).float()


def exclusive(masks: Tensor) -> Tensor:
    """Give each pixel of bool `[...,N,H,W]` one owner: whoever's feet are lowest is in front."""
    if masks.shape[-3] < 2:
        return masks
    order = boxes(masks)[..., 3].argsort(dim=-1, descending=True, stable=True)
    place = order.argsort(-1)[..., None, None].to(torch.int16)
    front = torch.where(masks, place, masks.shape[-3]).amin(-3, keepdim=True)
    return masks & (place == front)
