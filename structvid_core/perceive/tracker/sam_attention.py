"""SAM 2.1's memory attention for one person, on the weights of transformers' layers.

It departs from the original in one way: every cell near the person is read, but far from them one cell stands in for
a whole block. Values are mixed in the memory's 64 channels and projected to 256 afterwards, which is less work, and
the same thing because attention weights sum to one.
"""

from typing import Any, NamedTuple

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

BLOCKS = 16  # across the frame. Cells within one block's length of a mask count as near it.
QUERY_CHUNK = 256


class Tokens(NamedTuple):
    """S cells of one or more frames, as attention reads them."""

    values: Tensor  # [S, C]
    turns: Tensor  # [S, 128, 2] cosine and sine of each one's rotary position
    bias: Tensor  # [S] the log of how many cells each stands for


def near_cells(mask: Tensor, side: int) -> Tensor:
    """bool `[side,side]`: the cells near a bool `[h,w]` mask. All are, where a block is a single cell."""
    reach = side // BLOCKS
    if reach <= 1:
        return torch.ones(side, side, dtype=torch.bool)
    return F.max_pool2d(cells_under(mask, side)[None].float(), 2 * reach + 1, stride=1, padding=reach)[0] > 0


def cells_under(mask: Tensor, side: int) -> Tensor:
    """bool `[side,side]`: the cells that hold any of a bool `[h,w]` mask."""
    return F.adaptive_max_pool2d(mask[None].float(), side)[0] > 0


def stand_ins(near: Tensor) -> Tensor:
    """For each of the `[side*side]` cells, the one that is read for it: itself if `near`, or one in its block."""
    side = len(near)
    cells = torch.arange(side * side).view(side, side)
    block = max(1, side // BLOCKS)
    middles = (torch.arange(side) // block * block + block // 2).clamp(max=side - 1)
    return torch.where(near, cells, cells[middles][:, middles]).flatten()


def attend_to_memory(network: Any, frame: Tokens, memory: Tokens, positions: Tensor) -> Tensor:
    """The `frame`'s cells `[S,256]` as this `memory` sees them. `positions` place its tokens in space and time."""
    x = frame.values
    placed = memory.values + positions
    for layer in network.layers:
        own = layer.self_attn
        normed = layer.layer_norm1(x)
        queries = _rotate(own.q_proj(normed), frame.turns)
        keys = _rotate(own.k_proj(normed), frame.turns)
        x = x + own.o_proj(_attend(queries, keys, own.v_proj(normed), frame.bias))

        cross = layer.cross_attn_image
        queries = _rotate(cross.q_proj(layer.layer_norm2(x)), frame.turns)
        keys = _rotate(cross.k_proj(placed), memory.turns)
        x = x + cross.o_proj(cross.v_proj(_attend(queries, keys, memory.values, memory.bias)))

        x = x + layer.linear2(layer.linear1(layer.layer_norm3(x)).relu_())
    return network.layer_norm(x)


def rotary_turns(side: int, channels: int) -> Tensor:
    """`[side*side, channels/2, 2]`: how far each pair of channels turns in each cell, by x and then by y."""
    rates = 10000.0 ** -torch.arange(0, 1, 4 / channels)
    y, x = torch.cartesian_prod(torch.arange(side), torch.arange(side)).T
    angles = torch.cat([x.outer(rates), y.outer(rates)], -1)
    return torch.stack([angles.cos(), angles.sin()], -1)


def _rotate(x: Tensor, turns: Tensor) -> Tensor:
    pairs = torch.view_as_complex(rearrange(x.float(), "s (pairs two) -> s pairs two", two=2))
    turned = torch.view_as_real(pairs * torch.view_as_complex(turns))
    return rearrange(turned, "s pairs two -> s (pairs two)").to(x.dtype)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    values = values.to(queries.dtype)
    bias = bias.to(queries.dtype)
    if queries.device.type == "cuda":
        queries, keys, values, bias = (tensor[None, None] for tensor in (queries, keys, values, bias[None]))
        return F.scaled_dot_product_attention(queries, keys, values, bias)[0, 0]
    # Elsewhere the fused kernel gains nothing from 16 bits, and needs values as wide as the keys.
    scale = queries.shape[-1] ** -0.5
    chunks = queries.split(QUERY_CHUNK)
    return torch.cat([bias.addmm(chunk, keys.T, alpha=scale).softmax(-1) @ values for chunk in chunks])
