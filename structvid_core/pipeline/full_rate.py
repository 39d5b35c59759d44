"""Bringing a result that was made from every Nth frame back to its clip's rate."""

from collections.abc import Callable, Iterator
from itertools import repeat

from torch import Tensor

from ..cast.cast import Cast
from ..host import Host
from ..media.clip import Clip, to_bytes
from ..spool import Spool

PAIRS = 8  # of neighbouring frames that are interpolated in one call

# From float frames `[F,H,W,3]` and a factor N to `(F - 1) * N + 1` frames.
Interpolate = Callable[[Tensor, int], Tensor]


def thinning(cast: Cast) -> int:
    """How many frames of the source clip each of the cast's stands for."""
    return max(1, round(cast.origin.fps / cast.fps))


def at_full_rate(frames: Tensor, cast: Cast, interpolate: Interpolate, host: Host) -> Clip:
    """`frames` `[F,H,W,3]`, one for each of the cast's, with the frames between them. It ends where the source does."""
    step = thinning(cast)
    count = min(len(frames) * step, cast.origin.count - cast.origin.frames[0])
    made = Spool(map(to_bytes, _with_frames_between(frames, step, interpolate)), count)
    for done, _ in enumerate(made, 1):
        host.tick(done, count)
    return Clip(cast.size, cast.fps * step, count, lambda rows: (made[row] for row in rows))


def _with_frames_between(frames: Tensor, step: int, interpolate: Interpolate) -> Iterator[Tensor]:
    for start in range(0, len(frames) - 1, PAIRS):
        yield from interpolate(frames[start : start + PAIRS + 1], step)[:-1]
    yield from repeat(frames[-1], step)
