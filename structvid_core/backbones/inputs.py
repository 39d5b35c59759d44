"""A batch of shots as the tensors that networks read. They are made per window and never stored."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..cast.cast import Cast
from ..diffusion.interface import Run, Spec
from ..draw.skeleton import draw_skeletons
from ..nn.binding import tags
from ..scene.shot import Shot


def skeletons(casts: Sequence[Cast], frames: Sequence[int], spec: Spec, run: Run) -> Tensor:
    """`[B,F,H,W,3]` in 0..1, with everyone on one canvas."""
    drawn = [draw_skeletons(cast.keypoints[f], cast.size, cast.size, spec.skeleton) for cast in casts for f in frames]
    return torch.stack(drawn).unflatten(0, (len(casts), -1)).to(run.device).to(run.dtype) / 255


def coverage(casts: Sequence[Cast], frames: Sequence[int], spec: Spec, run: Run) -> Tensor:
    """`[B,F,N,h,w]`: how much of each latent cell each person covers. Smaller casts are filled up with nobody."""
    width, height = casts[0].size
    people = max(len(cast.ids) for cast in casts)
    out = torch.zeros(len(casts), len(frames), people, height // spec.cell, width // spec.cell, device=run.device)
    for row, cast in zip(out, casts, strict=True):
        for cells, frame in zip(row, frames if cast.ids else (), strict=False):
            cells[: len(cast.ids)] = functional.avg_pool2d(cast.unpacked(frame).to(run.device).float(), spec.cell)
    return out


def lined_up(shot: Shot) -> Cast:
    """The reference's people in the driving cast's order, and then its bystanders."""
    return shot.reference.only([*shot.driving.ids, *(i for i in shot.reference.ids if i not in shot.driving.ids)])


def seats(shots: Sequence[Shot], slots: int, counts: Sequence[int]) -> Tensor:
    """`[B,N,slots]`: a one-hot slot for each shot's first `counts` of the `lined_up` people, and zeros for the rest.

    Bystanders take spare slots while these last.
    """
    out = torch.zeros(len(shots), max(counts), slots)
    for rows, shot, count in zip(out, shots, counts, strict=True):
        taken = list(shot.slots or range(len(shot.driving.ids)))
        chosen = [*taken, *(slot for slot in range(slots) if slot not in taken)][: min(count, len(shot.reference.ids))]
        rows[range(len(chosen)), chosen] = 1
    return out


def by_slot(covered: Tensor, shots: Sequence[Shot], slots: int) -> Tensor:
    """Coverage `[B,F,N,h,w]` as `[B,F,h,w,slots]`."""
    seated = seats(shots, slots, [covered.shape[2]] * len(shots))
    return torch.einsum("bfnhw,bns->bfhws", covered, seated.to(covered))


def tags_by_level(covered: Tensor, shots: Sequence[Shot], levels: int, run: Run) -> dict[int, Tensor]:
    """Binding's extra channels at each level of a UNet. There are none when there is nobody to keep apart."""
    if not run.binding.strength or all(len(shot.reference.ids) < 2 for shot in shots):
        return {}
    people = max(len(shot.driving.ids) for shot in shots)
    sizes = [[-(-side // 2**level) for side in covered.shape[-2:]] for level in range(levels)]
    return {level: tags(covered, people, size, run.binding).to(run.dtype) for level, size in enumerate(sizes)}


def stored(by_level: dict[int, Tensor]) -> dict[str, Tensor]:
    """Tags as entries of a backbone's control."""
    return {f"tags{level}": value for level, value in by_level.items()}


def stored_tags(control: dict[str, Tensor]) -> dict[int, Tensor]:
    return {int(name[4:]): value for name, value in control.items() if name.startswith("tags")}
