"""A batch of shots as the tensors that networks read. They are made per window and never stored."""

import math
from collections.abc import Sequence

import torch
from einops import einsum, rearrange
from torch import Tensor
from torch.nn import functional

from ..cast.cast import Cast
from ..diffusion.interface import Run, Spec, Tags
from ..draw.skeleton import draw_skeletons
from ..nn.binding import tags
from ..scene.shot import Shot


def embeddings(shots: Sequence[Shot], run: Run) -> Tensor:
    """`[B,D]`: the references through the image encoder."""
    return torch.stack([shot.embedding for shot in shots]).to(run.device, run.dtype)


def skeletons(casts: Sequence[Cast], frames: Sequence[int], spec: Spec, run: Run) -> Tensor:
    """`[B,F,H,W,3]` in 0..1, with everyone on one canvas."""
    drawn = [draw_skeletons(cast.keypoints[f], cast.size, cast.size, spec.skeleton) for cast in casts for f in frames]
    pictures = rearrange(drawn, "(b f) h w c -> b f h w c", b=len(casts))
    return pictures.to(run.device).to(run.dtype) / 255  # They travel as bytes.


def coverage(casts: Sequence[Cast], frames: Sequence[int], spec: Spec, run: Run) -> Tensor:
    """`[B,F,N,h,w]`: how much of each latent cell each person covers. Smaller casts are padded with nobody."""
    width, height = casts[0].size
    people = max(len(cast.ids) for cast in casts)
    out = torch.zeros(len(casts), len(frames), people, height // spec.cell, width // spec.cell, device=run.device)
    for item, cast in enumerate(casts):
        if not cast.ids:
            continue
        for place, frame in enumerate(frames):
            masks = cast.unpacked(frame).to(run.device).float()
            out[item, place, : len(cast.ids)] = functional.avg_pool2d(masks, spec.cell)
    return out


def characters_in_order(shot: Shot) -> Cast:
    """The reference's people in the driving cast's order, and then its bystanders."""
    bystanders = [person for person in shot.reference.ids if person not in shot.driving.ids]
    return shot.reference.only([*shot.driving.ids, *bystanders])


def one_hot_slots(shots: Sequence[Shot], slots: int, counts: Sequence[int]) -> Tensor:
    """`[B,N,slots]`: the slots of the first `counts` of each shot's `characters_in_order`, and zeros for the rest.

    Bystanders take spare slots while these last.
    """
    out = torch.zeros(len(shots), max(counts), slots)
    for rows, shot, count in zip(out, shots, counts, strict=True):
        taken = list(shot.slots or range(len(shot.driving.ids)))
        spare = [slot for slot in range(slots) if slot not in taken]
        chosen = (taken + spare)[: min(count, len(shot.reference.ids))]
        rows[range(len(chosen)), chosen] = 1
    return out


def by_slot(covered: Tensor, shots: Sequence[Shot], slots: int) -> Tensor:
    """Coverage `[B,F,N,h,w]` as `[B,F,h,w,slots]`."""
    people = covered.shape[2]
    one_hot = one_hot_slots(shots, slots, [people] * len(shots))
    return einsum(covered, one_hot.to(covered), "b f n h w, b n s -> b f h w s")


def tags_by_level(covered: Tensor, shots: Sequence[Shot], levels: int, run: Run) -> tuple[Tags, ...]:
    """Binding's extra channels at each level of a UNet. There are none when there is nobody to keep apart."""
    if not run.binding.strength or all(len(shot.reference.ids) < 2 for shot in shots):
        return ()
    people = max(len(shot.driving.ids) for shot in shots)
    height, width = covered.shape[-2:]
    by_level = []
    for level in range(levels):
        query, key = tags(covered, people, math.ceil(height / 2**level), math.ceil(width / 2**level), run.binding)
        by_level.append(Tags(query.to(run.dtype), key.to(run.dtype)))
    return tuple(by_level)
