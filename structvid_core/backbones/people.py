"""What DanceTogether reads of each person on their own: skeleton, face mask, presence and looks."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..cast.cast import Cast
from ..cast.keypoints import FACE, LEFT_EAR, LEFT_EYE, NOSE, RIGHT_EAR, RIGHT_EYE, SEEN
from ..diffusion.interface import Run, Spec
from ..scene.shot import Shot
from . import inputs

_HEAD = [NOSE, RIGHT_EYE, LEFT_EYE, RIGHT_EAR, LEFT_EAR, *range(FACE.start, FACE.stop)]


def filled_up(rows: Sequence[Tensor], people: int, axis: int = 0) -> Tensor:
    """A batch of per-person values, in which smaller casts are filled up with zeros."""
    padded = [functional.pad(row.movedim(axis, -1), (0, people - row.shape[axis])).movedim(-1, axis) for row in rows]
    return torch.stack(padded)


def keypoints(casts: Sequence[Cast], frames: Sequence[int]) -> Tensor:
    """`[B,F,N,134,3]`."""
    return filled_up([cast.keypoints[list(frames)] for cast in casts], max(len(cast.ids) for cast in casts), 1)


def face_coverage(bodies: Tensor, joints: Tensor, cell: int) -> Tensor:
    """The part of `bodies`, `[...,h,w]`, in the circle around that person's facial `joints`, `[...,134,3]`.

    A head that shows no nose is turned away, and has no face.
    """
    head = joints[..., _HEAD, :].to(bodies)
    points, seen = head[..., :2] / cell, head[..., 2:] > SEEN
    centre = (points * seen).sum(-2, keepdim=True) / seen.sum(-2, keepdim=True).clamp(min=1)
    radius = ((points - centre).norm(dim=-1, keepdim=True) * seen).amax(-2, keepdim=True)
    y, x = (torch.arange(side, device=bodies.device) + 0.5 for side in bodies.shape[-2:])
    distance = torch.hypot(x - centre[..., :1], y[:, None] - centre[..., 1:])
    return torch.minimum(bodies, (radius - distance + 0.5).clamp(0, 1)) * seen[..., :1, :]


def own_skeletons(casts: Sequence[Cast], frames: Sequence[int], spec: Spec, run: Run) -> Tensor:
    """`[P,F,H,W,3]`: a canvas for each person of each cast in turn."""
    return inputs.skeletons([cast.only([person]) for cast in casts for person in cast.ids], frames, spec, run)


def seats(shots: Sequence[Shot], slots: int) -> Tensor:
    """`[B,N,slots]`: each driving person's slot as a one-hot row."""
    return inputs.seats(shots, slots, [len(shot.driving.ids) for shot in shots])


def presence(bodies: Tensor, joints: Tensor) -> Tensor:
    """bool `[B,F,N]`. On a frame with nobody, the first person stands for the empty canvas."""
    present = (bodies.amax((-2, -1)) > 0) | (joints[..., 2] > SEEN).any(-1).to(bodies.device)
    present[..., 0] |= ~present.any(-1)
    return present


def looks(latents: Tensor, bodies: Tensor, bands: int) -> Tensor:
    """A rehearsal model's stand-in for ArcFace: each person's mean latent in `bands` from head to foot.

    From the reference `[B,C,h,w]` and its coverage `[B,N,h,w]` to `[B,N,bands*C]`.
    """
    rows = bodies.sum(-1)
    height = (rows.cumsum(-1) - rows / 2) / rows.sum(-1, keepdim=True).clamp(min=1e-6)
    centres = (torch.arange(bands, device=bodies.device) + 0.5) / bands
    nearness = torch.exp(-2 * (bands * (height[:, :, None] - centres[:, None])) ** 2)
    weights = nearness[..., None] * bodies[:, :, None] ** 4  # Cells at the outline are partly background.
    weights = weights / weights.sum((-2, -1), keepdim=True).clamp(min=1e-12)
    return torch.einsum("bnkhw,bchw->bnkc", weights, latents.to(weights)).flatten(2)
