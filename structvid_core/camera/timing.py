"""Resampling a camera path to the frames of a clip."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..size import Size
from .path import CameraPath, rigid, turn

_SHAKE_HZ = (0.3, 0.55, 0.9, 1.6, 2.7)
_SHAKE_AXES = (1.0, 1.0, 0.5)  # hands tilt and pan more than they roll
_SHAKE_FADE = 0.2  # seconds: the deviation of the blur with which a wobble starts and stops


@dataclass(frozen=True)
class Excerpt:
    """Some frames of a clip, in order, as a trimmed or thinned cast has them. The last may be repeated."""

    frames: Sequence[int]
    count: int  # of the whole clip
    fps: float  # of the whole clip


def for_clip(
    path: CameraPath, frames: int, fps: float, size: Size, say: Callable[[str], None] = lambda _: None
) -> CameraPath:
    """One pose for each frame of a clip, with the lens fitted to its shape. The world's axes are kept."""
    return for_excerpt(path, Excerpt(range(frames), frames, fps), fps, say).fitted(size)


def for_excerpt(path: CameraPath, excerpt: Excerpt, fps: float, say: Callable[[str], None]) -> CameraPath:
    """One pose for each frame of the excerpt, which plays at `fps`. A path of the whole clip is cut alike."""
    frames = torch.tensor(list(excerpt.frames), dtype=torch.float64)
    if path.clock == "seconds":
        moments = _by_seconds(path, frames / excerpt.fps, excerpt, say)
    elif path.clock == "frames":
        moments = _by_frames(path, frames, excerpt, say)
    else:
        moments = _spread(path, frames)
    return shaken(interpolated(path, moments).timed(fps))


def _by_seconds(path: CameraPath, seconds: Tensor, excerpt: Excerpt, say: Callable[[str], None]) -> Tensor:
    """A path that reaches the excerpt's end belongs to the whole clip. A shorter one starts with the excerpt."""
    slack = 1.5 / excerpt.fps
    first, last = seconds[[0, -1]].tolist()
    if 0 < path.stamps[0] <= first + 1e-6 and path.stamps[-1] >= last - slack:  # Its times are the clip's own.
        return seconds
    start = 0 if path.span >= last - slack else first
    needed = last - start
    whole = (excerpt.count - 1) / excerpt.fps
    if path.span and min(abs(path.span - needed), abs(path.span - whole)) > slack:
        outcome = "The camera then rests" if path.span < needed else "The rest of the path is not used"
        say(f"The camera path lasts {path.span:.2f} s and the clip {needed:.2f} s. {outcome}.")
    return path.stamps[0] + (seconds - start)


def _by_frames(path: CameraPath, frames: Tensor, excerpt: Excerpt, say: Callable[[str], None]) -> Tensor:
    poses = round(path.span) + 1
    if poses == excerpt.count:
        return path.stamps[0] + frames
    covered = int(frames[-1] - frames[0]) + 1
    if poses not in (1, covered, len(frames.unique())):
        say(
            f"The camera path has {poses} frames and no rate, so it is spread over the clip's {covered}, "
            f"at {poses / covered:.2g} times its speed. To keep its speed, give Load Camera its fps."
        )
    return _spread(path, frames)


def _spread(path: CameraPath, frames: Tensor) -> Tensor:
    """From the path's start on the first frame to its end on the last."""
    elapsed = frames - frames[0]
    return path.stamps[0] + elapsed * path.span / max(float(elapsed[-1]), 1)


def interpolated(path: CameraPath, times: Tensor) -> CameraPath:
    """The path at these times on its own clock. It rests before its first pose and after its last."""
    from scipy.spatial.transform import Rotation

    stamps = path.stamps.contiguous()
    after = torch.searchsorted(stamps, times.contiguous()).clamp(max=len(path) - 1)
    before = (after - 1).clamp(min=0)
    share = ((times - stamps[before]) / (stamps[after] - stamps[before])).nan_to_num(0).clamp(0, 1)

    def blend(values: Tensor) -> Tensor:
        return values[before].lerp(values[after], share.to(values.dtype).view(-1, *[1] * (values.ndim - 1)))

    rotations = path.rotations.double()
    steps = Rotation.from_matrix((rotations[before].mT @ rotations[after]).numpy()).as_rotvec()
    turned = rotations[before] @ turn(torch.from_numpy(steps) * share[:, None])
    poses = rigid(turned, blend(path.positions))
    shake = None if path.shake is None else blend(path.shake)
    return replace(path, to_world=poses.float(), intrinsics=blend(path.intrinsics), times=times, shake=shake)


def shaken(path: CameraPath) -> CameraPath:
    """Add the handheld wobble, which starts from rest, to a path whose times are evenly spaced seconds."""
    from scipy.ndimage import gaussian_filter1d

    if path.shake is None:
        return path
    fps = (len(path) - 1) / path.span if path.span else 1
    degrees = torch.from_numpy(gaussian_filter1d(path.shake.numpy(), _SHAKE_FADE * fps, mode="nearest"))

    dice = torch.Generator().manual_seed(path.seed)
    detune, phase = torch.rand(2, 3, len(_SHAKE_HZ), generator=dice, dtype=torch.float64)
    rates = torch.tensor(_SHAKE_HZ) * (0.8 + 0.4 * detune)
    waves = torch.sin(2 * math.pi * (rates * path.stamps[:, None, None] + phase))
    wobble = (waves / rates).sum(-1) / (1 / rates).sum(-1) * torch.tensor(_SHAKE_AXES)
    turns = turn((wobble - wobble[0]) * degrees.deg2rad()[:, None])
    return replace(path, to_world=path.to_world @ rigid(turns, torch.zeros(3)).float(), shake=None)
