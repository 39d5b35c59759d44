"""Telling whether two clips show the same frames, whatever their size, codec or grade."""

from collections.abc import Iterable

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from .origin import PRINT_SIDE

SAME_SCENE = 0.95  # the correlation that the prints of one frame keep
SAME_MOTION = 0.1  # the share of all that changes over time on which two copies may disagree
NOISE = 1.5  # grey levels by which compression moves a cell


def fingerprints(pictures: Iterable[Tensor]) -> Tensor:
    """uint8 `[F,32,32]` from uint8 `[H,W,3]` pictures."""
    greys = (Image.fromarray(picture.numpy()).convert("L") for picture in pictures)
    small = [np.array(grey.resize((PRINT_SIDE, PRINT_SIDE), Image.Resampling.BILINEAR)) for grey in greys]
    return torch.from_numpy(np.stack(small))


def distances(first: Tensor, second: Tensor) -> Tensor:
    """`[F,G]`: how unlike each of F prints is to each of G, apart from brightness and contrast."""
    return torch.cdist(_standardised(first), _standardised(second)) / PRINT_SIDE


def as_good_as(least: float) -> float:
    """The greatest distance that noise alone may set apart from the `least` one, as in a clip that stands still."""
    return 1.1 * least + 0.005


def same_frames(first: Tensor, second: Tensor) -> bool:
    """Whether two runs of F prints show the same scene, and the same things happen in it.

    The scene alone would pass any two takes from one tripod, so what moves is compared by itself.
    """
    ours = _centred(first)
    theirs = _centred(second)
    if _energy(theirs) > NOISE**2:
        theirs = theirs * (_energy(ours) / _energy(theirs)) ** 0.5
    same_scene = _energy(ours - theirs) <= 2 * (1 - SAME_SCENE) * _energy(ours) + NOISE**2
    our_motion = ours - ours.mean(0)
    their_motion = theirs - theirs.mean(0)
    allowed = SAME_MOTION * (_energy(our_motion) + _energy(their_motion)) + NOISE**2
    return same_scene and _energy(our_motion - their_motion) <= allowed


def _centred(prints: Tensor) -> Tensor:
    cells = prints.flatten(1).float()
    return cells - cells.mean(1, keepdim=True)


def _standardised(prints: Tensor) -> Tensor:
    cells = _centred(prints).double()
    return cells / cells.std(1, keepdim=True).clamp(min=NOISE)


def _energy(cells: Tensor) -> float:
    return float(cells.square().mean())
