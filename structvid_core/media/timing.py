"""From the times at which a file shows its frames to a steady rate."""

from collections.abc import Sequence

import numpy as np

from .clip import STILL_FPS
from .limits import check_frames

JITTER = 0.4  # frames: GIF and WebM round their times, which does not make the rate variable
BURST_FPS = 60.0  # a screen recording's bursts do not raise the rate past this


def steady(name: str, times: Sequence[float], last: float, stated: Sequence[float] = ()) -> tuple[float, Sequence[int]]:
    """A rate, and which frame to show at each tick of it, so that the duration holds.

    `times` rise and are in seconds, as is `last`, how long the last frame stays. A rate that the file has `stated`
    is preferred where it fits.
    """
    if times[-1] == times[0]:
        return stated[0] if stated else STILL_FPS, range(len(times))
    gaps = np.diff(times)
    usual_gap = np.quantile(gaps[gaps > 0], 0.5, method="lower")
    end = times[-1] + (last if last > usual_gap / 2 else usual_gap)
    edges = np.array([*times, end]) - times[0]
    mean_fps = len(times) / edges[-1]
    for fps in (*stated, round(mean_fps), mean_fps):
        if np.abs(edges * fps - np.arange(len(edges))).max() < JITTER:
            return float(fps), range(len(times))

    usual_gaps = gaps[np.abs(gaps - usual_gap) <= usual_gap / 2]
    commonest = min(1 / usual_gaps.mean(), max(mean_fps, BURST_FPS))
    fps = next(rate for rate in (*stated, round(commonest), commonest) if abs(rate / commonest - 1) < 0.02)
    count = max(1, round(edges[-1] * fps))
    check_frames(name, count)
    # Sampling a little before the middle of each tick settles the ties that a doubled rate would give.
    ticks = (np.arange(count) + 0.45) / fps
    shown = np.searchsorted(edges[:-1], ticks, side="right") - 1
    return float(fps), shown.tolist()
