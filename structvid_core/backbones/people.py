"""What DanceTogether reads of each person on their own: skeleton, face mask, slot and presence."""

from collections.abc import Sequence

import torch
from einops import rearrange
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..cast.cast import Cast
from ..cast.keypoints import FACE, LEFT_EAR, LEFT_EYE, NOSE, RIGHT_EAR, RIGHT_EYE, SEEN
from ..diffusion.interface import Run, Spec
from ..scene.shot import Shot
from . import inputs

_HEAD = [NOSE, RIGHT_EYE, LEFT_EYE, RIGHT_EAR, LEFT_EAR, *range(FACE.start, FACE.stop)]


def batched(each: Sequence[Tensor]) -> Tensor:
    """Values `[n,...]` for the people of each cast, as `[B,N,...]`. Smaller casts are padded with zeros."""
    return pad_sequence(list(each), batch_first=True)


def keypoints(casts: Sequence[Cast], frames: Sequence[int]) -> Tensor:
    """`[B,F,N,134,3]`."""
    by_person = [rearrange(cast.keypoints[list(frames)], "f n k xyc -> n f k xyc") for cast in casts]
    return rearrange(batched(by_person), "b n f k xyc -> b f n k xyc")


def face_coverage(bodies: Tensor, joints: Tensor, cell: int) -> Tensor:
    """The part of `bodies`, `[...,h,w]`, in the circle around that person's facial `joints`, `[...,134,3]`.

    A head that shows no nose is turned away, and has no face.
    """
    head = joints[..., _HEAD, :].to(bodies)
    points = head[..., :2] / cell
    seen = head[..., 2:] > SEEN
    centre = (points * seen).sum(-2, keepdim=True) / seen.sum(-2, keepdim=True).clamp(min=1)
    radius = ((points - centre).norm(dim=-1, keepdim=True) * seen).amax(-2, keepdim=True)
    y, x = (torch.arange(side, device=bodies.device) + 0.5 for side in bodies.shape[-2:])
    distance = torch.hypot(x - centre[..., :1], y[:, None] - centre[..., 1:])
    circle = (radius - distance + 0.5).clamp(0, 1)
    shows_nose = seen[..., :1, :]
    return torch.minimum(bodies, circle) * shows_nose


def own_skeletons(casts: Sequence[Cast], frames: Sequence[int], spec: Spec, run: Run) -> Tensor:
    """`[P,F,H,W,3]`: a canvas for each person of each cast in turn."""
    return inputs.skeletons([cast.only([person]) for cast in casts for person in cast.ids], frames, spec, run)


def slots(shots: Sequence[Shot], count: int) -> Tensor:
    """`[B,N,count]`: each driving person's slot as a one-hot row."""
    return inputs.one_hot_slots(shots, count, [len(shot.driving.ids) for shot in shots])


def presence(bodies: Tensor, joints: Tensor) -> Tensor:
    """bool `[B,F,N]`. On a frame with nobody, the first person stands for the empty canvas."""
    masked = bodies.amax((-2, -1)) > 0
    posed = (joints[..., 2] > SEEN).any(-1).to(bodies.device)
    present = masked | posed
    present[..., 0] |= ~present.any(-1)
    return present
