"""Putting a path on whole frames, for the formats that count nothing else."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from ...media.limits import FRAMES
from ..moves import SAMPLES
from ..path import CameraPath
from ..timing import interpolated, shaken
from .notes import Rows

STAND_IN_FRAMES, STAND_IN_FPS = 120, 24  # the clip of a move that has met none
_RATES = (24, 25, 30, 50, 60, 120, 240)
_SLOWEST = 2  # poses a second, below which they are keyframes
_TOLERANCE = 2e-4  # metres, radians and picture widths: how far frames may cut a path's corners


@dataclass(frozen=True)
class Framed:
    path: CameraPath  # on the "frames" clock, counted from 1 or later
    times: Rows  # as `Notes.times`; empty where the path counted frames already


def on_whole_frames(path: CameraPath) -> Framed:
    """The same move, at the first of the usual rates that loses nothing of it."""
    if path.clock == "frames":
        return Framed(_counted(path), ())
    for times in _schedules(path):
        frames, moments = np.array(times).T
        every_frame = np.arange(1, frames[-1] + 1)
        sampled = interpolated(path, torch.from_numpy(np.interp(every_frame, frames, moments)))
        if _is_a_move(path) or _retraces(sampled, path):
            break
    fps = (len(sampled) - 1) / path.span if path.clock == "seconds" and path.span else STAND_IN_FPS
    sampled = shaken(sampled.timed(fps))
    return Framed(replace(sampled, times=torch.from_numpy(every_frame), clock="frames"), times)


def _counted(path: CameraPath) -> CameraPath:
    """A move that was added to counted frames has put poses between them."""
    frames = path.stamps
    if path.shake is not None or not frames.equal(frames.round()):
        frames = frames[0] + torch.linspace(0, path.span, min(round(path.span) + 1, FRAMES), dtype=torch.float64)
        path = shaken(interpolated(path, frames).timed(STAND_IN_FPS))
    return replace(path, times=frames.round() + max(0, 1 - int(frames[0].round())), clock="frames")


def _is_a_move(path: CameraPath) -> bool:
    return path.clock == "clip" and len(path) >= SAMPLES


def _schedules(path: CameraPath) -> Iterator[Rows]:
    """Ways to give times to frames, the plainest first. The last, a frame for each pose, always keeps the move."""
    stamps = path.stamps.tolist()

    def evenly(frames: int) -> Rows:
        return ((1, stamps[0]), (frames, stamps[-1]))

    if _is_a_move(path):
        yield evenly(STAND_IN_FRAMES)
    if _has_a_rate(path):
        yield evenly(len(path))
    seconds = path.span if path.clock == "seconds" else (STAND_IN_FRAMES - 1) / STAND_IN_FPS
    for rate in (rate for rate in _RATES if 1 <= round(seconds * rate) < FRAMES):
        yield evenly(round(seconds * rate) + 1)
        # Each pose goes to its nearest frame, which no program will show as more than half a frame early or late.
        nearest = ((path.stamps - stamps[0]) / path.span * seconds * rate).round() + 1
        if (nearest.diff() > 0).all():
            yield tuple(zip(nearest.tolist(), stamps, strict=True))
    yield tuple(enumerate(stamps, 1))


def _has_a_rate(path: CameraPath) -> bool:
    """Whether its poses are a clip's frames already, and not a few keyframes."""
    gaps = path.stamps.diff().tolist()
    return not gaps or max(gaps) < min(1.01 * min(gaps), 1 / _SLOWEST)


def _retraces(sampled: CameraPath, path: CameraPath) -> bool:
    again = interpolated(sampled, path.stamps)
    same_poses = again.to_world.allclose(path.to_world, rtol=0, atol=_TOLERANCE)
    return same_poses and again.intrinsics.allclose(path.intrinsics, rtol=0, atol=_TOLERANCE)
