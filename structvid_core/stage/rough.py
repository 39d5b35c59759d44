"""Spoiling an exact cast in the ways a tracker and a pose estimator do."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator

from ..cast.cast import Cast
from ..cast.keypoints import FACE, FEET, JOINTS, LEFT_HAND, RIGHT_HAND
from ..cast.masks import pack

_MISSING = ((FACE, 0.3), (slice(LEFT_HAND.start, RIGHT_HAND.stop), 0.3), (FEET, 0.2), (slice(None), 0.02))


def roughen(cast: Cast, rng: Generator) -> Cast:
    """A cast with ragged masks and shaky keypoints, some of them missing. How rough it is varies from call to call."""
    amount = rng.random()
    masks = _masks(cast.unpacked().numpy(), rng, amount)
    keypoints = _keypoints(cast.keypoints.numpy(), rng, amount, max(cast.size))
    return replace(cast, masks=pack(torch.from_numpy(masks)), keypoints=torch.from_numpy(keypoints))


def _masks(exact: np.ndarray, rng: Generator, amount: float) -> np.ndarray:
    """Edges move in or out by about a hundredth of the picture, in patches. Nobody grows over anybody else."""
    frames, people, height, width = exact.shape
    step = max(1, round(max(height, width) / 128))
    padded = np.pad(exact, ((0, 0), (0, 0), (step, step), (step, step)), mode="edge")
    offsets = ((0, 1), (1, 0), (1, 2), (2, 1))
    above, left, right, below = (padded[..., y * step :, x * step :][..., :height, :width] for y, x in offsets)
    dilated = above | left | right | below
    eroded = above & left & right & below
    patch = 4 * step
    bias = rng.normal(0, 0.6, (people, 1, 1))
    field = amount * rng.normal(bias, 1, (frames, people, height // patch + 1, width // patch + 1))

    def in_pixels(patches: np.ndarray) -> np.ndarray:
        return patches.repeat(patch, 2).repeat(patch, 3)[..., :height, :width]

    gained = in_pixels(field > 0.6) & dilated & ~exact.any(1, keepdims=True)
    gained &= gained.sum(1, keepdims=True, dtype=np.uint8) == 1
    lost = in_pixels(field < -0.6) & ~eroded
    rough = gained | (exact & ~lost)
    return np.where(rough.any((2, 3), keepdims=True), rough, exact)


def _keypoints(exact: np.ndarray, rng: Generator, amount: float, long_side: int) -> np.ndarray:
    frames, people = exact.shape[:2]
    # An estimator is off in the same way all through a clip, and shakes a little besides.
    error = rng.normal(0, 0.008, (people, JOINTS, 2)) + rng.normal(0, 0.004, (frames, people, JOINTS, 2))
    error[:, :, FACE.start :] *= 0.4
    score = 1 - amount * rng.uniform(0, 0.5, (frames, people, JOINTS))
    score *= rng.random(score.shape) > 0.06 * amount
    for group, chance in _MISSING:
        score[:, :, group] *= (rng.random((people, 1)) > chance) & (rng.random((frames, people, 1)) > chance / 4)
    moved = exact[..., :2] + error * amount * long_side
    return np.concatenate([moved, exact[..., 2:] * score[..., None]], -1).astype(np.float32)
