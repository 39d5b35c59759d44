"""Bundle adjustment: the camera poses, corner depths and focal length that best explain the sightings.

A corner is the ray of its first sight and a nearness (inverse depth) along it, which stays well behaved for far
scenery and for a camera that only turns. Scenery has a nearness of about 1, which sets the unit of length.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...camera.path import turn
from .points import Sightings

# Weak beliefs, as pixels of error per unit, that decide whatever the pictures leave open.
_NEARNESS, _STILLNESS, _LENS = 0.005, 0.2, 1.0
NOISE = 0.25  # pixels: a sighting that is further off counts for less and less


@dataclass(frozen=True)
class Fit:
    rotation: Tensor  # [F, 3, 3] camera-to-world
    position: Tensor  # [F, 3]
    nearness: Tensor  # [P]
    focal: float  # pixels
    usual_focal: float
    slides: bool  # False for a camera on a tripod


def errors(fit: Fit, seen: Sightings) -> Tensor:
    """`[O]` in pixels."""
    return _projected(fit, seen)[0].norm(dim=-1)


def cost(fit: Fit, seen: Sightings) -> float:
    return float((errors(fit, seen) * seen.trust / NOISE).square().log1p().mean())


def _tolerance(fit: Fit, seen: Sightings) -> float:
    """Wide while the fit is poor, so that it can get better."""
    return max(NOISE, 2 * float((errors(fit, seen) * seen.trust).median()))


def adjusted(fit: Fit, seen: Sightings, keys: list[int], steps: int, lens: bool = False) -> Fit:
    """Levenberg-Marquardt on the poses of `keys[1:]`, the corners in `seen`, and with `lens` the focal length."""
    points, column = seen.point.unique(return_inverse=True)
    damping = 1e-4
    for _ in range(steps if len(points) else 0):
        scale = _tolerance(fit, seen)
        before = _energy(fit, seen, keys, points, scale)
        system = _normal_equations(fit, seen, keys, points, column, scale, lens)
        for _ in range(6):
            tried = _stepped(fit, keys, points, system, damping)
            if (after := _energy(tried, seen, keys, points, scale)) < before:
                break
            damping *= 10
        else:
            break
        fit, damping = tried, damping / 10
        if after > (0.9999 if lens else 0.999) * before:
            break
    return fit


def located(fit: Fit, seen: Sightings, steps: int = 4) -> Fit:
    """Each frame in `seen` posed on its own, with all else held."""
    frames, row = seen.frame.unique(return_inverse=True)
    pull = torch.tensor([1e-3] * 3 + [10.0 if fit.slides else 1e18] * 3).diag().double()
    for _ in range(steps if len(frames) else 0):
        miss, slopes = _linearised(fit, seen, _tolerance(fit, seen))
        pose = slopes[..., :6]
        curvature = pull.repeat(len(frames), 1, 1).index_add_(0, row, pose.mT @ pose)
        gradient = pull.new_zeros(len(frames), 6).index_add_(0, row, (pose * miss[..., None]).sum(1))
        fit = _posed(fit, frames, -torch.linalg.solve(curvature, gradient))
    return fit


def _projected(fit: Fit, seen: Sightings) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The misses `[O,2]`; each corner's ray; the camera's way back to its first sight; the corner in this camera."""
    born = seen.born[seen.point]
    ray = (fit.rotation[born] * pad(seen.origin[seen.point] / fit.focal, (0, 1), value=1)[:, None]).sum(-1)
    back = fit.position[born] - fit.position[seen.frame]
    local = (fit.rotation[seen.frame] * (ray + fit.nearness[seen.point, None] * back)[..., None]).sum(1)
    local[:, 2].clamp_(min=0.05)
    return fit.focal * local[:, :2] / local[:, 2:] - seen.place, ray, back, local


def _linearised(fit: Fit, seen: Sightings, scale: float) -> tuple[Tensor, Tensor]:
    """Robustly weighted misses, and their slopes `[O,2,14]`: by this pose, the first one, log focal and nearness."""
    miss, ray, back, local = _projected(fit, seen)
    axes, near, flat = fit.rotation[seen.frame].mT, fit.nearness[seen.point, None], local[:, :2] / local[:, 2:]
    by_world = (axes[:, :2] - flat[..., None] * axes[:, 2:]) * (fit.focal / local[:, 2, None, None])
    off_axis = ray - fit.rotation[seen.born[seen.point], :, 2]
    slopes = [
        torch.linalg.cross(by_world, (ray + near * back)[:, None]),
        -near[..., None] * by_world,
        -torch.linalg.cross(by_world, ray[:, None]),
        near[..., None] * by_world,
        (fit.focal * flat - (by_world * off_axis[:, None]).sum(-1))[..., None],
        (by_world * back[:, None]).sum(-1, keepdim=True),
    ]
    weight = (seen.trust[:, None] ** -2 + miss.square().sum(-1, keepdim=True) / scale**2).rsqrt()
    return miss * weight, torch.cat(slopes, -1) * weight[..., None]


def _beliefs(fit: Fit, keys: list[int]) -> Tensor:
    """Misses of the beliefs about the camera: that it stays where it was, and has a usual lens."""
    lens = torch.tensor([fit.focal / fit.usual_focal], dtype=torch.float64).log()
    return torch.cat([_STILLNESS * fit.position[keys].diff(dim=0).flatten(), _LENS * lens])


def _energy(fit: Fit, seen: Sightings, keys: list[int], points: Tensor, scale: float) -> float:
    sights = scale**2 * (errors(fit, seen) * seen.trust / scale).square().log1p().sum()
    return float(sights + _beliefs(fit, keys).square().sum() + (_NEARNESS * (fit.nearness[points] - 1)).square().sum())


def _normal_equations(
    fit: Fit, seen: Sightings, keys: list[int], points: Tensor, column: Tensor, scale: float, lens: bool
) -> tuple[Tensor, ...]:
    """Unknowns are six per key and the focal length. Held poses all share the first key's six, which are dropped."""
    miss, slopes = _linearised(fit, seen, scale)
    by_camera, by_point, count = slopes[..., :13], slopes[..., 13], 6 * len(keys) + 1
    slot = torch.zeros(len(fit.position), dtype=torch.long)
    slot[keys] = torch.arange(len(keys))
    poses = [6 * slot[frames, None] + torch.arange(6) for frames in (seen.frame, seen.born[seen.point])]
    index = pad(torch.cat(poses, -1), (0, 1), value=count - 1)

    def summed(values: Tensor, at: Tensor, *shape: int) -> Tensor:
        return at.flatten().bincount(values.flatten(), torch.Size(shape).numel()).view(shape)

    unknowns = torch.eye(count, dtype=torch.float64)
    beliefs = torch.cat(
        [_STILLNESS * unknowns[:-1].view(-1, 6, count)[:, 3:].diff(dim=0).flatten(0, 1), _LENS * unknowns[-1:]]
    )
    cameras = summed(by_camera.mT @ by_camera, index[..., None] * count + index[:, None], count, count)
    gradient = summed((by_camera * miss[..., None]).sum(1), index, count) + beliefs.T @ _beliefs(fit, keys)
    both = summed((by_camera * by_point[..., None]).sum(1), column[:, None] * count + index, len(points), count)
    corners = summed(by_point.square().sum(1), column, len(points)) + _NEARNESS**2
    pulls = summed((by_point * miss).sum(1), column, len(points)) + _NEARNESS**2 * (fit.nearness[points] - 1)
    free = torch.tensor([False] * 6 + ([True] * 3 + [fit.slides] * 3) * (len(keys) - 1) + [lens])
    return (cameras + beliefs.T @ beliefs)[free][:, free], gradient[free], both[:, free], corners, pulls, free


def _stepped(fit: Fit, keys: list[int], points: Tensor, system: tuple[Tensor, ...], damping: float) -> Fit:
    """Solve for the cameras with the corners eliminated (the Schur complement), then for the corners."""
    cameras, gradient, both, corners, pulls, free = system
    corners = corners * (1 + damping)
    reduced = cameras + (damping * cameras.diag() + 1e-3).diag() - both.T @ (both / corners[:, None])
    solved = -torch.linalg.solve(reduced, gradient - both.T @ (pulls / corners))
    step, nearness = solved.new_zeros(len(free)).masked_scatter(free, solved), fit.nearness.clone()
    nearness[points] = (nearness[points] - (pulls + both @ solved) / corners).clamp(0, 50)
    fit = replace(fit, nearness=nearness, focal=fit.focal * float(step[-1].clamp(-0.5, 0.5).exp()))
    return _posed(fit, torch.tensor(keys), step[:-1].view(-1, 6))


def _posed(fit: Fit, frames: Tensor, step: Tensor) -> Fit:
    rotation = fit.rotation.index_copy(0, frames, turn(step[:, :3]) @ fit.rotation[frames])
    return replace(fit, rotation=rotation, position=fit.position.index_add(0, frames, step[:, 3:]))
