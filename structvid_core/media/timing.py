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
    if len(times) == 1 or times[-1] == times[0]:
        return next(iter(stated), STILL_FPS), range(len(times))
    gaps = np.diff(times)
    usual = np.quantile(gaps[gaps > 0], 0.5, method="lower")
    edges = np.array([*times, times[-1] + (last if last > usual / 2 else usual)]) - times[0]
    mean = len(times) / edges[-1]
    for fps in (*stated, round(mean), mean):
        if np.abs(edges * fps - np.arange(len(edges))).max() < JITTER:
            return float(fps), range(len(times))
    commonest = min(1 / gaps[np.abs(gaps - usual) <= usual / 2].mean(), max(mean, BURST_FPS))
    fps = next(rate for rate in (*stated, round(commonest), commonest) if abs(rate / commonest - 1) < 0.02)
    count = max(1, round(edges[-1] * fps))
    check_frames(name, count)
    # Sampling a little before the middle of each tick settles the ties that a doubled rate would give.
    return float(fps), (np.searchsorted(edges[:-1], (np.arange(count) + 0.45) / fps, side="right") - 1).tolist()
