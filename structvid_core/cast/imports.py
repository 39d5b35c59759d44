"""Casts from the masks and tracks of other nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from ..size import Size
from .cast import Cast
from .keypoints import JOINTS
from .masks import pack, sampled


def cast_from_masks(people: Mapping[int, Tensor], fps: float) -> Cast:
    """From a float `[F,H,W]` or `[H,W]` batch for each id. Above one half is inside."""
    batches = {person: masks.reshape(-1, *masks.shape[-2:]) for person, masks in people.items()}
    sizes = {person: Size(masks.shape[2], masks.shape[1]) for person, masks in batches.items()}
    if len({masks.shape for masks in batches.values()}) > 1:
        found = (f"person {person} has {len(masks)} of {sizes[person]}" for person, masks in batches.items())
        raise InputError(f"Everyone needs the same number and size of masks, but {', '.join(found)}.")
    frames = [pack(torch.stack(masks) > 0.5) for masks in zip(*batches.values(), strict=True)]
    return _cast(frames, tuple(people), next(iter(sizes.values())), fps)


def cast_from_tracks(tracks: Mapping[str, Any], fps: float) -> Cast:
    """From ComfyUI's SAM3_TRACK_DATA, whose masks are packed like ours but have the tracker's own size."""
    packed = tracks["packed_masks"]
    height, width = map(int, tracks["orig_size"])
    size = Size(width, height)
    if packed is None:
        return _cast([], (), size, fps)
    source = Size(8 * packed.shape[-1], packed.shape[-2])
    frames = [pack(sampled(masks.cpu(), source, size)) for masks in packed]
    return _cast(frames, tuple(range(1, packed.shape[1] + 1)), size, fps)


def _cast(frames: Sequence[Tensor], ids: tuple[int, ...], size: Size, fps: float) -> Cast:
    if not any(masks.any() for masks in frames):
        raise InputError("The masks are empty, so there is nobody to cast. People must be white on black.")
    return Cast(ids, torch.stack(list(frames)), torch.zeros(len(frames), len(ids), JOINTS, 3), size, fps)
