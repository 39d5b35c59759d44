"""Dividing a clip into the segments that SCAIL-2 makes, each with one set of people and no cut."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..cast.cast import Cast
from ..errors import InputError
from .shot import GROUP, padded, wan_length

LENGTH = 81  # frames that it was trained to make at once
ANCHOR = 5  # finished frames that it was trained to begin with
MOST_PEOPLE = 6  # that it has colours for
_SHORTEST = 9  # new frames that an entrance or an exit leaves to a segment
_TAIL = 16  # new frames that the last segment before a break has at least, if the stretch has them
_HIDDEN = 1.5  # seconds; someone who is back within this time has not left


@dataclass(frozen=True)
class Segment:
    frames: range  # those that it makes
    shot: range  # the frames from the cut before it to the cut after it
    people: tuple[int, ...]
    rejoins: bool = False  # it must end on the finished frames that follow

    @property
    def before(self) -> list[int]:
        """The finished frames that it begins with. None reach across a cut, which would leave ghosts."""
        if self.frames.start == self.shot.start:
            return []
        return [max(frame, self.shot.start) for frame in range(self.frames.start - ANCHOR, self.frames.start)]

    @property
    def after(self) -> list[int]:
        """The finished frames that it ends with."""
        if not self.rejoins or self.frames.stop == self.shot.stop:
            return []
        return [min(frame, self.shot[-1]) for frame in range(self.frames.stop, self.frames.stop + GROUP)]

    @property
    def rows(self) -> list[int]:
        """The 4n+1 frames that the model sees."""
        if not self.after:
            return padded([*self.before, *self.frames])
        # Only whole latents can be pinned, so up to three frames are shown twice, away from both joins.
        count = len(self.frames)
        spare = wan_length(len(self.before) + count) - len(self.before) - count
        repeats = [self.frames[count * (index + 1) // (spare + 1)] for index in range(spare)]
        return [*self.before, *sorted([*self.frames, *repeats]), *self.after]

    @property
    def made_rows(self) -> list[int]:
        """Where each of `frames` is among `rows`."""
        rows = self.rows
        return [rows.index(frame) for frame in self.frames]


def check_length(length: int) -> None:
    if length <= ANCHOR or length != wan_length(length):
        raise InputError(f"A segment of {length} frames will not do. Use 4n+1 from 9 up, such as {LENGTH}.")


def plan_segments(
    driving: Cast, shots: Sequence[range], length: int = LENGTH, redo: range | None = None
) -> list[Segment]:
    """Segments that make each frame once. With `redo` they make only those frames, and rejoin the rest."""
    check_length(length)
    if redo:
        length = max(ANCHOR + GROUP, length - GROUP)
    wanted = redo or range(len(driving))
    present = driving.present().numpy()[:, [driving.index(person) for person in driving.people]]
    tail = min(_TAIL, (length - ANCHOR) // 2)
    segments = []
    for shot in shots:
        staying = _staying(present[shot.start : shot.stop], round(_HIDDEN * driving.fps))
        breaks = [shot.start + frame for frame in _breaks(staying, min(_SHORTEST, tail))]
        for stretch in _uncrowded(breaks, present):
            stretch = range(max(stretch.start, wanted.start), min(stretch.stop, wanted.stop))
            for frames in _divided(stretch, stretch.start > shot.start, length, tail):
                seen = np.flatnonzero(present[frames.start : frames.stop].any(0))
                segments.append(Segment(frames, shot, tuple(driving.people[column] for column in seen)))
    if redo:
        segments[-1] = replace(segments[-1], rejoins=True)
    return segments


def _staying(present: NDArray, hidden: int) -> NDArray:
    """bool `[F,N]`, with each absence of up to `hidden` frames between two sightings filled."""
    staying = present.copy()
    for column in staying.T:
        for last_seen, back in pairwise(np.flatnonzero(column)):
            if back - last_seen - 1 <= hidden:
                column[last_seen:back] = True
    return staying


def _breaks(staying: NDArray, shortest: int) -> list[int]:
    """A shot's ends, entrances and exits. To keep them apart, an entrance moves earlier and an exit later."""
    end = len(staying)
    entrances = (staying[1:] & ~staying[:-1]).any(1)
    exits = (staying[:-1] & ~staying[1:]).any(1)
    breaks = [0]
    for frame in (np.flatnonzero(entrances | exits) + 1).tolist():
        earlier = min(frame, end - shortest)
        later = max(frame, breaks[-1] + shortest)
        if entrances[frame - 1] and earlier >= breaks[-1] + shortest:
            breaks.append(earlier)
        elif exits[frame - 1] and frame > breaks[-1] and later <= end - shortest:
            breaks.append(later)
    return [*breaks, end]


def _uncrowded(breaks: Sequence[int], present: NDArray) -> Iterator[range]:
    """The stretches between the breaks, broken again where one would gather more people than there are colours."""
    for start, stop in pairwise(breaks):
        while start < stop:
            gathered = np.logical_or.accumulate(present[start:stop]).sum(1)
            count = max(1, int((gathered <= MOST_PEOPLE).sum()))
            yield range(start, start + count)
            start += count


def _divided(stretch: range, anchored: bool, length: int, tail: int) -> Iterator[range]:
    """Segments are as long as they may be, but that the last two share rather than leave a tiny tail."""
    while stretch:
        room = length - ANCHOR if anchored else length
        while room < len(stretch) < room + tail and room - GROUP >= tail:
            room -= GROUP
        yield stretch[:room]
        stretch = stretch[room:]
        anchored = True
