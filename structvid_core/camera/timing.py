"""Resampling a camera path to the frames of a clip."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ..size import Size
from .path import CameraPath, rigid, turn

_SHAKE_HZ = (0.3, 0.55, 0.9, 1.6, 2.7)
_SHAKE_AXES = (1.0, 1.0, 0.5)  # hands tilt and pan more than they roll


def for_clip(
    path: CameraPath, frames: int, fps: float, size: Size, say: Callable[[str], None] = lambda _: None
) -> CameraPath:
    """One pose for each frame of a clip, with the lens fitted to its shape. The world's axes are kept."""
    sampled = interpolated(path, path.stamps[0] + _moments(path, frames, fps, say)).timed(fps)
    return _shaken(sampled).fitted(size)


def interpolated(path: CameraPath, times: Tensor) -> CameraPath:
    """The path at these times on its own clock. It rests before its first pose and after its last."""
    from scipy.spatial.transform import Rotation

    stamps = path.stamps.contiguous()
    after = torch.searchsorted(stamps, times).clamp(max=len(path) - 1)
    before = (after - 1).clamp(min=0)
    share = ((times - stamps[before]) / (stamps[after] - stamps[before])).nan_to_num(0).clamp(0, 1)

    def blend(values: Tensor) -> Tensor:
        return values[before].lerp(values[after], share.to(values.dtype).view(-1, *[1] * (values.ndim - 1)))

    rotations = path.to_world[:, :3, :3].double()
    steps = Rotation.from_matrix((rotations[before].mT @ rotations[after]).numpy()).as_rotvec()
    poses = rigid(rotations[before] @ turn(torch.from_numpy(steps) * share[:, None]), blend(path.to_world[:, :3, 3]))
    shake = None if path.shake is None else blend(path.shake)
    return replace(path, to_world=poses.float(), intrinsics=blend(path.intrinsics), times=times, shake=shake)


def _moments(path: CameraPath, frames: int, fps: float, say: Callable[[str], None]) -> Tensor:
    """How far into the path each frame falls, on the path's clock."""
    span, counted = float(path.stamps[-1] - path.stamps[0]), torch.arange(frames, dtype=torch.float64)
    if path.clock == "seconds":
        needed = (frames - 1) / fps
        if span and abs(span - needed) > 1.5 / fps:
            outcome = "The camera then rests" if span < needed else "The rest of the path is not used"
            say(f"The camera path lasts {span:.2f} s and the clip {needed:.2f} s. {outcome}.")
        return counted / fps
    if path.clock == "frames" and span:
        step = math.ceil((span + 1) / frames)
        if math.ceil((span + 1) / step) == frames:  # The clip has these very frames, or was thinned from them.
            return counted * step
        say(f"The camera path has {span + 1:.0f} frames and no rate, so it is spread over the clip's {frames}.")
    return counted * span / max(frames - 1, 1)


def _shaken(path: CameraPath) -> CameraPath:
    """Add the handheld wobble, which starts from rest, to a path whose times are seconds."""
    if path.shake is None:
        return path
    dice = torch.Generator().manual_seed(path.seed)
    detune, phase = torch.rand(2, 3, len(_SHAKE_HZ), generator=dice, dtype=torch.float64)
    rates = torch.tensor(_SHAKE_HZ) * (0.8 + 0.4 * detune)
    waves = torch.sin(2 * math.pi * (rates * path.stamps[:, None, None] + phase))
    wobble = (waves / rates).sum(-1) / (1 / rates).sum(-1) * torch.tensor(_SHAKE_AXES)
    turns = turn((wobble - wobble[0]) * path.shake.deg2rad()[:, None])
    return replace(path, to_world=path.to_world @ rigid(turns, torch.zeros(3)).float(), shake=None)
