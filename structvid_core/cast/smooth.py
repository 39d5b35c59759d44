"""Steadying poses over time, without lag and without blunting a quick move."""

from dataclasses import replace

import torch
from torch import Tensor

from .cast import Cast
from .keypoints import BODY, SEEN

LONGEST_GAP = 0.25  # seconds
REACH = 0.12  # seconds each way, at full strength
JITTER = 0.03  # of a person's size, at full strength: a larger departure from a steady path is a real move
LEAP = 0.5  # of a person's size: a joint that moved further while unseen did not go in a straight line


def smooth(cast: Cast, strength: float = 0.5) -> Cast:
    """Fill short gaps and take out jitter. `strength` runs from 0, which changes nothing, to 1."""
    if not strength or not cast.ids:
        return cast
    people = []
    for joints, present in zip(cast.keypoints.unbind(1), cast.present().T, strict=True):
        size = _size(joints)
        filled = _fill_gaps(joints, present, round(LONGEST_GAP * cast.fps), LEAP * size)
        people.append(_steady(filled, strength * REACH * cast.fps, strength * JITTER * size))
    return replace(cast, keypoints=torch.stack(people, 1))


def _size(joints: Tensor) -> Tensor:
    """`[F,1]`: the longer side of the box round the body, or its median on frames that show little of it."""
    points = joints[:, BODY, :2]
    seen = joints[:, BODY, 2:] > SEEN
    sides = (points.where(seen, -torch.inf).amax(1) - points.where(seen, torch.inf).amin(1)).amax(1)
    usual = sides[sides > 0].median().nan_to_num(1.0)
    return sides.clamp(min=usual)[:, None]


def _fill_gaps(joints: Tensor, present: Tensor, longest: int, leap: Tensor) -> Tensor:
    """Joints `[F,K,3]` that go unseen for up to `longest` frames move in a straight line meanwhile."""
    frames = torch.arange(len(joints))[:, None]
    seen = joints[..., 2] > SEEN
    before = torch.where(seen, frames, -1).cummax(0).values
    after = torch.where(seen, frames, len(joints)).flip(0).cummin(0).values.flip(0)
    each_joint = range(joints.shape[1])
    start = joints[before.clamp(min=0), each_joint]
    end = joints[after.clamp(max=len(joints) - 1), each_joint]
    short = (before >= 0) & (after < len(joints)) & (after - before - 1 <= longest)
    fill = ~seen & short & present[:, None] & ((end - start)[..., :2].norm(dim=-1) < leap)
    between = start.lerp(end, ((frames - before) / (after - before).clamp(min=1))[..., None])
    return torch.where(fill[..., None], between, joints)


def _steady(joints: Tensor, reach: float, jitter: Tensor) -> Tensor:
    """Pull each joint towards the midpoints of its places some frames before and after.

    Midpoints of steady motion lie on the joint itself, so nothing lags. Those far from it, as at a cut or where a hand
    turns back, get no weight.
    """
    points = joints[..., :2]
    seen = joints[..., 2] > SEEN
    pull = torch.zeros_like(points)
    total = torch.ones(seen.shape)
    for step in range(1, min(round(2 * reach), (len(joints) - 1) // 2) + 1):
        before, now, after = slice(-2 * step), slice(step, -step), slice(2 * step, None)
        offset = (points[before] + points[after]) / 2 - points[now]
        weight = 2 * torch.exp(-((step / reach) ** 2 + (offset.norm(dim=-1) / jitter[now]) ** 2) / 2)
        weight *= seen[before] & seen[now] & seen[after]
        pull[now] += weight[..., None] * offset
        total[now] += weight
    return torch.cat([points + pull / total[..., None], joints[..., 2:]], -1)
