"""Bundle adjustment: the camera poses, corner depths and focal length that best explain the sightings."""

import math
from dataclasses import dataclass, replace

import torch
from einops import rearrange
from torch import Tensor
from torch.nn.functional import pad

from ...camera.path import turn
from .projection import Blocks, Fit, Projection
from .sightings import Sightings

# Weak priors, as pixels of error per unit, that decide whatever the pictures leave open: that corners are at the
# scenery's depth, that the camera stays where it was, and that its lens is a usual one.
_DEPTH_PRIOR, _STILLNESS_PRIOR, _LENS_PRIOR = 0.005, 0.2, 1.0


def adjusted(fit: Fit, seen: Sightings, keys: list[int], steps: int, lens: bool = False) -> Fit:
    """Levenberg-Marquardt on the poses of `keys[1:]`, the corners in `seen`, and with `lens` the focal length."""
    if not len(seen):
        return fit
    problem = _Problem(fit, Blocks.of(seen), keys, lens)
    now = Projection(fit, problem.blocks)
    damping = 1e-4
    for _ in range(steps):
        tolerance = now.tolerance()
        before = problem.energy(now, tolerance)
        equations = problem.normal_equations(now, tolerance)
        for _ in range(6):
            tried = Projection(problem.stepped(now.fit, equations, damping), problem.blocks)
            after = problem.energy(tried, tolerance)
            if after < before:
                break
            damping *= 10
        else:  # No step helps.
            break
        now = tried
        damping /= 10
        if after > (0.9999 if lens else 0.999) * before:
            break
    return now.fit


def located(fit: Fit, seen: Sightings, steps: int = 4) -> Fit:
    """Each frame in `seen` posed on its own, with all else held."""
    if not len(seen):
        return fit
    blocks = Blocks.of(seen)
    frames, row = blocks.frame.unique(return_inverse=True)
    damping = torch.tensor([1e-3] * 3 + [10.0 if fit.slides else 1e18] * 3, dtype=torch.float64).diag()
    for _ in range(steps):
        now = Projection(fit, blocks)
        jacobian = now.jacobian(now.tolerance())
        by_pose = jacobian.to_poses[:, :6] @ rearrange(jacobian.by_motion, "b d xy l -> b d (xy l)")
        residual = rearrange(jacobian.residual, "b xy l -> b 1 (xy l)")
        hessian = damping.repeat(len(frames), 1, 1).index_add_(0, row, by_pose @ by_pose.mT)
        gradient = damping.new_zeros(len(frames), 6).index_add_(0, row, (by_pose * residual).sum(-1))
        fit = _posed(fit, frames, -torch.linalg.solve(hessian, gradient))
    return fit


@dataclass(frozen=True)
class _NormalEquations:
    """For C unknowns of the cameras, and the inverse depths of P corners."""

    cameras: Tensor  # [C, C]
    camera_gradient: Tensor  # [C]
    coupling: Tensor  # [P, C]
    corners: Tensor  # [P] a diagonal
    corner_gradient: Tensor  # [P]


class _Problem:
    """The cameras' unknowns are six for each keyframe, then the focal length.

    The first keyframe is held, as is any frame outside `keys`, so they all share the first six.
    """

    def __init__(self, fit: Fit, blocks: Blocks, keys: list[int], lens: bool) -> None:
        self.blocks = blocks
        self._keys = torch.tensor(keys)
        self._corners, self._corner_row = blocks.corner.unique(return_inverse=True)
        self._free = torch.tensor([False] * 6 + ([True] * 3 + [fit.slides] * 3) * (len(keys) - 1) + [lens])
        self._count = count = len(self._free)

        first_unknown = torch.zeros(len(fit.position), dtype=torch.long)
        first_unknown[keys] = 6 * torch.arange(len(keys))
        poses = [first_unknown[frames, None] + torch.arange(6) for frames in (blocks.frame, blocks.anchor)]
        self._unknowns = pad(torch.cat(poses, -1), (0, 1), value=count - 1)  # [B, 13]
        self._in_cameras = self._unknowns[:, :, None] * count + self._unknowns[:, None]
        self._in_coupling = self._corner_row[:, None] * count + self._unknowns[:, :, None]

        each = torch.eye(count, dtype=torch.float64)
        of_positions = rearrange(each[:-1], "(key d) c -> key d c", d=6)[:, 3:]
        of_steps = rearrange(of_positions.diff(dim=0), "key xyz c -> (key xyz) c")
        self._prior_jacobian = torch.cat([_STILLNESS_PRIOR * of_steps, _LENS_PRIOR * each[-1:]])
        self._prior_hessian = self._prior_jacobian.T @ self._prior_jacobian

    def _camera_priors(self, fit: Fit) -> Tensor:
        steps = fit.position[self._keys].diff(dim=0).flatten()
        return pad(_STILLNESS_PRIOR * steps, (0, 1), value=_LENS_PRIOR * math.log(fit.focal / fit.usual_focal))

    def _depth_priors(self, fit: Fit) -> Tensor:
        return _DEPTH_PRIOR * (fit.inverse_depth[self._corners] - 1)

    def energy(self, now: Projection, tolerance: float) -> float:
        priors = self._camera_priors(now.fit).square().sum() + self._depth_priors(now.fit).square().sum()
        return float(tolerance**2 * now.losses(tolerance).sum() + priors)

    def normal_equations(self, now: Projection, tolerance: float) -> _NormalEquations:
        jacobian = now.jacobian(tolerance)
        # A block's own seven unknowns are its relative motion and the focal length. `spread` gives them to its 13.
        own = torch.cat([jacobian.by_motion, jacobian.by_focal[:, None]], 1)
        spread = pad(jacobian.to_poses, (0, 1, 0, 1))
        spread[:, -1, -1] = 1
        rows = rearrange(own, "b d xy l -> b d (xy l)")
        residual = rearrange(jacobian.residual, "b xy l -> b (xy l) 1")

        def over_xy(products: Tensor) -> Tensor:
            return products[..., 0, :] + products[..., 1, :]

        count, corners = self._count, len(self._corners)
        cameras = _summed(spread @ (rows @ rows.mT) @ spread.mT, self._in_cameras, count, count)
        camera_gradient = _summed(spread @ (rows @ residual), self._unknowns, count)
        coupling = _summed(spread @ over_xy(own * jacobian.by_depth[:, None]), self._in_coupling, corners, count)
        curvature = _summed(over_xy(jacobian.by_depth.square()), self._corner_row, corners)
        corner_gradient = _summed(over_xy(jacobian.by_depth * jacobian.residual), self._corner_row, corners)
        free = self._free
        return _NormalEquations(
            (cameras + self._prior_hessian)[free][:, free],
            (camera_gradient + self._prior_jacobian.T @ self._camera_priors(now.fit))[free],
            coupling[:, free],
            curvature + _DEPTH_PRIOR**2,
            corner_gradient + _DEPTH_PRIOR * self._depth_priors(now.fit),
        )

    def stepped(self, fit: Fit, equations: _NormalEquations, damping: float) -> Fit:
        """Solve for the cameras with the corners eliminated (the Schur complement), then for the corners."""
        coupling = equations.coupling
        corners = equations.corners * (1 + damping)
        cameras = equations.cameras + (damping * equations.cameras.diag() + 1e-3).diag()
        reduced = cameras - coupling.T @ (coupling / corners[:, None])
        gradient = equations.camera_gradient - coupling.T @ (equations.corner_gradient / corners)
        camera_step = -torch.linalg.solve(reduced, gradient)
        depth_step = -(equations.corner_gradient + coupling @ camera_step) / corners

        inverse_depth = fit.inverse_depth.index_add(0, self._corners, depth_step).clamp(0, 50)
        step = camera_step.new_zeros(self._count).masked_scatter(self._free, camera_step)
        focal = fit.focal * float(step[-1].clamp(-0.5, 0.5).exp())
        return _posed(replace(fit, inverse_depth=inverse_depth, focal=focal), self._keys, step[:-1].view(-1, 6))


def _summed(values: Tensor, places: Tensor, *shape: int) -> Tensor:
    """A tensor of this shape, with each value added at its flat place."""
    return values.new_zeros(math.prod(shape)).scatter_add_(0, places.flatten(), values.flatten()).view(shape)


def _posed(fit: Fit, frames: Tensor, step: Tensor) -> Fit:
    """With these frames turned and shifted by `[F,6]`."""
    rotation = fit.rotation.index_copy(0, frames, turn(step[:, :3]) @ fit.rotation[frames])
    return replace(fit, rotation=rotation, position=fit.position.index_add(0, frames, step[:, 3:]))
