"""SAM 2.1's memory attention for several people at once, on the weights of transformers' layers.

It gives the same result for less work. Everyone shares the first self-attention. Values are mixed in the memory's
64 channels and projected to 256 afterwards, which is the same thing because attention weights sum to one.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

QUERY_CHUNK = 256


def attend_to_memories(network: Any, cells: Tensor, memories: Sequence[tuple[Tensor, Tensor]], turns: Tensor) -> Tensor:
    """A frame's `cells` `[L,C]` as each person's memory sees them: `[N,L,C]`.

    A memory is its tokens `[S,64]` with and without their positions: whole frames of L, then fewer than L pointers.
    """
    x = cells[None]
    for layer in network.layers:
        own, cross = layer.self_attn, layer.cross_attn_image
        normed = layer.layer_norm1(x)
        queries, keys = _rotate(own.q_proj(normed), turns), _rotate(own.k_proj(normed), turns)
        x = x + own.o_proj(_attend(queries, keys, own.v_proj(normed)))
        queries = _rotate(cross.q_proj(layer.layer_norm2(x)), turns).expand(len(memories), -1, -1)
        recalled = [
            _attend(query[None], _rotate(cross.k_proj(placed)[None], turns), tokens[None])
            for query, (placed, tokens) in zip(queries, memories, strict=True)
        ]
        x = x + cross.o_proj(cross.v_proj(torch.cat(recalled)))
        x = x + layer.linear2(layer.linear1(layer.layer_norm3(x)).relu_())
    return network.layer_norm(x)


def rotary_turns(side: int, channels: int) -> Tensor:
    """complex `[side*side, channels/2]`: how far each pair of channels turns in each cell, by x and then by y."""
    rates = 10000.0 ** -torch.arange(0, 1, 4 / channels)
    y, x = torch.cartesian_prod(torch.arange(side), torch.arange(side)).T
    angles = torch.cat([x.outer(rates), y.outer(rates)], -1)
    return torch.polar(torch.ones_like(angles), angles)


def _rotate(x: Tensor, turns: Tensor) -> Tensor:
    """Turn each whole frame of `[N,S,C]` in place. Pointers, at the end, have no place in the frame."""
    for start in range(0, x.shape[1] - len(turns) + 1, len(turns)):
        frame = x[:, start : start + len(turns)]
        frame.copy_(torch.view_as_real(torch.view_as_complex(frame.float().unflatten(-1, (-1, 2))) * turns).flatten(-2))
    return x


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    values = values.to(queries.dtype)
    if queries.device.type == "cuda":
        return F.scaled_dot_product_attention(queries[:, None], keys[:, None], values[:, None])[:, 0]
    # Elsewhere the fused kernel gains nothing from 16 bits, and needs values as wide as the keys.
    # A batched product would copy the keys for every chunk.
    mixed = [
        (chunk @ person_keys.T).softmax(-1) @ person_values
        for person, person_keys, person_values in zip(queries * queries.shape[-1] ** -0.5, keys, values, strict=True)
        for chunk in person.split(QUERY_CHUNK)
    ]
    return torch.cat(mixed).unflatten(0, queries.shape[:2])
