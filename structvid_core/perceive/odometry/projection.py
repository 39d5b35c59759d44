"""Where a fit says that each sighting should be, and how that changes with the fit.

A corner is the ray of its first sight and an inverse depth along it, which stays well behaved for far scenery and for
a camera that only turns. Scenery has an inverse depth of about 1, which sets the unit of length.

Sightings are handled in B blocks of L that share a frame and an anchor, so that a block has one relative pose.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from einops import rearrange
from torch import Tensor

from .sightings import Sightings

NOISE = 0.25  # pixels: a sighting that is further off counts for less and less
_BLOCK = 32


@dataclass(frozen=True)
class Fit:
    rotation: Tensor  # [F, 3, 3] camera-to-world
    position: Tensor  # [F, 3]
    inverse_depth: Tensor  # [P]
    focal: float  # pixels
    usual_focal: float
    slides: bool  # False for a camera on a tripod

    @classmethod
    def at_rest(cls, frames: int, corners: int, focal: float) -> "Fit":
        rotation = torch.eye(3, dtype=torch.float64).repeat(frames, 1, 1)
        return cls(rotation, rotation.new_zeros(frames, 3), rotation.new_ones(corners), focal, focal, slides=False)


@dataclass(frozen=True)
class Blocks:
    """A block that is not full repeats a sighting, with no weight."""

    frame: Tensor  # [B]
    anchor: Tensor  # [B]
    corner: Tensor  # [B, L]
    origin: Tensor  # [B, 2, L]
    place: Tensor  # [B, 2, L]
    weight: Tensor  # [B, L]
    slots: Tensor  # [O] where each sighting is among the B * L

    @classmethod
    def of(cls, seen: Sightings) -> "Blocks":
        anchor = seen.anchor[seen.corner]
        pair = seen.frame * 2**32 + anchor
        lengths = pair.unique_consecutive(return_counts=True)[1]
        starts = lengths.cumsum(0) - lengths
        padded = (lengths + _BLOCK - 1) // _BLOCK * _BLOCK
        slots = torch.arange(len(seen)) + (padded.cumsum(0) - padded - starts).repeat_interleave(lengths)
        sighting = starts.repeat_interleave(padded).index_copy_(0, slots, torch.arange(len(seen))).view(-1, _BLOCK)
        weight = seen.weight.new_zeros(sighting.numel()).index_copy_(0, slots, seen.weight).view(-1, _BLOCK)
        corner = seen.corner[sighting]
        origin = rearrange(seen.origin[corner], "b l xy -> b xy l").contiguous()
        place = rearrange(seen.place[sighting], "b l xy -> b xy l").contiguous()
        return cls(seen.frame[sighting[:, 0]], anchor[sighting[:, 0]], corner, origin, place, weight, slots)


@dataclass(frozen=True)
class Jacobian:
    """Of the robustly weighted residuals. `xy` is the picture's two axes."""

    residual: Tensor  # [B, xy, L]
    by_motion: Tensor  # [B, 6, xy, L] by a turn and a shift of the corner, in the axes of the frame's camera
    by_focal: Tensor  # [B, xy, L] by its logarithm
    by_depth: Tensor  # [B, xy, L] by the corner's inverse depth
    to_poses: Tensor  # [B, 12, 6] from `by_motion` to the turn and shift, in the world, of the frame and the anchor


class Projection:
    def __init__(self, fit: Fit, blocks: Blocks) -> None:
        self.fit = fit
        self.blocks = blocks
        self._rotation = fit.rotation[blocks.frame]
        self._baseline = fit.position[blocks.anchor] - fit.position[blocks.frame]
        self._inverse_depth = fit.inverse_depth[blocks.corner]
        # From here on, all is in the axes of the frame's camera.
        relative = self._rotation.mT @ fit.rotation[blocks.anchor]
        self._off_axis = (relative[..., :2] / fit.focal) @ blocks.origin
        self._anchor_at = self._rotation.mT @ self._baseline[..., None]
        corner = self._off_axis + relative[..., 2:] + self._anchor_at * self._inverse_depth[:, None]
        self._depth = corner[:, 2].clamp(min=0.05)
        self._on_plane = corner[:, :2] / self._depth[:, None]
        self._residual = fit.focal * self._on_plane - blocks.place
        self._squared = self._residual[:, 0].square() + self._residual[:, 1].square()

    def errors(self) -> Tensor:
        """`[O]` in pixels."""
        return self._squared.take(self.blocks.slots).sqrt()

    @cached_property
    def _weighted_squares(self) -> Tensor:
        return (self._squared * self.blocks.weight.square()).take(self.blocks.slots)

    def tolerance(self) -> float:
        """The scale of the robust loss: wide while the fit is poor, so that it can get better."""
        return max(NOISE, 2 * float(self._weighted_squares.median().sqrt()))

    def losses(self, tolerance: float = NOISE) -> Tensor:
        """`[O]`: Cauchy's."""
        return (self._weighted_squares / tolerance**2).log1p()

    def jacobian(self, tolerance: float) -> Jacobian:
        weight = self.blocks.weight * (1 + self._squared * (self.blocks.weight / tolerance).square()).rsqrt()
        pixels = self.fit.focal * weight
        x, y = self._on_plane.unbind(1)

        def of_shift(shift: Tensor) -> Tensor:
            """How the residuals change as the corner moves by `[B,3,L]`."""
            return (shift[:, :2] - self._on_plane * shift[:, 2:]) * (pixels / self._depth)[:, None]

        nearness = self._inverse_depth / self._depth
        zero = torch.zeros_like(x)
        by_turn = [x * y, 1 + y * y, -1 - x * x, -x * y, y, -x]
        by_shift = [nearness, zero, zero, nearness, -x * nearness, -y * nearness]
        by_motion = torch.stack(by_turn + by_shift, 1).mul_(pixels[:, None]).unflatten(1, (6, 2))
        by_focal = self._on_plane * pixels[:, None] - of_shift(self._off_axis)
        residual = self._residual * weight[:, None]
        return Jacobian(residual, by_motion, by_focal, of_shift(self._anchor_at), self._to_poses())

    def _to_poses(self) -> Tensor:
        rotation = self._rotation
        to_poses = rotation.new_zeros(len(rotation), 12, 6)
        to_poses[:, 0:3, :3] = rotation
        to_poses[:, 3:6, 3:] = -rotation
        to_poses[:, 6:9, :3] = -rotation
        to_poses[:, 6:9, 3:] = torch.linalg.cross(rotation, self._baseline[..., None], dim=1)
        to_poses[:, 9:12, 3:] = rotation
        return to_poses


def errors(fit: Fit, seen: Sightings) -> Tensor:
    """`[O]` in pixels."""
    return Projection(fit, Blocks.of(seen)).errors()


def cost(fit: Fit, seen: Sightings) -> float:
    return float(Projection(fit, Blocks.of(seen)).losses().mean())
