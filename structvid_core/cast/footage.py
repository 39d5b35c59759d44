"""Pairing a cast with the footage that it belongs to."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import InputError
from ..media.clip import Clip
from ..size import Size
from .cast import Cast
from .fingerprint import as_good_as, distances, fingerprints, same_frames
from .masks import beyond
from .origin import Origin

PROBES = 5  # frames that are compared where the footage has the length that the cast expects
SEARCH_PROBES = 256  # frames of the cast that are looked for in any other footage
LANCZOS_REACH = 3  # pixels


@dataclass(frozen=True, eq=False)
class Footage:
    """A cast and its pictures, frame for frame."""

    cast: Cast  # at the footage's rate, and without the frames that a cut of it lacks
    clip: Clip  # a picture for each frame of `cast`, cropped and scaled as it is, and the sound from there on
    rows: tuple[int, ...]  # which frame of the given footage each one is


class _Match(NamedTuple):
    kept: Sequence[int]  # frames of the cast
    rows: Sequence[int]  # the footage's frame for each
    pace: float  # frames of the footage for each frame of the cast's source


def made_on(cast: Cast, clip: Clip, every: int = 1) -> Cast:
    """Record that `cast` shows every `every`th frame of `clip`, which are read once for their fingerprints."""
    rows = range(0, len(clip), every)
    origin = Origin.whole(len(clip), clip.fps, clip.size).at(rows)
    return replace(cast, record=replace(origin, prints=fingerprints(clip.frames(rows))))


def match_footage(
    cast: Cast, clip: Clip, say: Callable[[str], None] = lambda _: None, *, has_rate: bool = True
) -> Footage:
    """Find the cast's frames in `clip`, or refuse it. Without `has_rate`, as for a batch of images, the cast's holds.

    The clip may be the cast's source or a cut of it, scaled or encoded anew, or the very frames that the cast has.
    """
    origin = cast.origin
    if origin.prints is None:
        match = _match_by_length(cast, clip, has_rate)
    else:
        match = _match_as_recorded(origin, origin.prints, clip) or _match_by_search(origin, origin.prints, clip)
    if has_rate and len(clip) > 1:
        cast = _at_source_rate(cast, clip.fps / match.pace, say)
    if origin.prints is None and match.pace > 1:  # Only now does it show that the cast was thinned.
        found = replace(origin, frames=tuple(match.rows), count=len(clip), fps=cast.origin.fps * match.pace)
        cast = replace(cast, record=found)
    if len(match.kept) < len(cast):
        say(f"The clip is a cut of the cast's own, so frames {match.kept[0]} to {match.kept[-1]} of the cast are used.")
        cast = cast.at(match.kept)
    pictures = _as_the_cast_sees(clip.at(match.rows, cast.fps), cast)
    return Footage(cast, pictures, tuple(match.rows))


def thinned_to(cast: Cast, every: int) -> Cast:
    """Every `every`th frame of the cast's source, however thinly it was tracked. Match it with its footage first."""
    step = cast.origin.step
    if every % step:
        raise InputError(
            f"The cast holds one frame in {step} of its clip, so it cannot give one in {every}. "
            f"Set 'every' to {step} or a multiple of it, or track the clip again."
        )
    return cast.every(every // step)


def cropped_picture(picture: Tensor, box: Sequence[float], size: Size) -> Tensor:
    """What `Cast.cropped` does to masks, for a uint8 `[H,W,3]` picture. Beyond the picture it is black."""
    left, top, right, bottom = box
    height, width = picture.shape[:2]
    margin = math.ceil(LANCZOS_REACH * max(1, (right - left) / size.width, (bottom - top) / size.height))
    # The edge is repeated outwards, so that no black is blended into it.
    rows = np.arange(math.floor(top) - margin, math.ceil(bottom) + margin)
    columns = np.arange(math.floor(left) - margin, math.ceil(right) + margin)
    part = Image.fromarray(picture.numpy().take(rows, 0, mode="clip").take(columns, 1, mode="clip"))
    within = (left - columns[0], top - rows[0], right - columns[0], bottom - rows[0])
    result = np.array(part.resize(size, Image.Resampling.LANCZOS, within))
    result[beyond(top, bottom, size.height, height)] = 0
    result[:, beyond(left, right, size.width, width)] = 0
    return torch.from_numpy(result)


def _at_source_rate(cast: Cast, fps: float, say: Callable[[str], None]) -> Cast:
    """A cast that was tracked on a batch of images may have been given any rate."""
    speed = fps / cast.origin.fps
    if abs(speed - 1) < 1e-6:
        return cast
    say(f"The cast was made at {cast.fps:g} fps, and now follows its clip at {cast.fps * speed:g}.")
    return replace(cast, fps=cast.fps * speed, record=replace(cast.origin, fps=fps))


def _match_by_length(cast: Cast, clip: Clip, has_rate: bool) -> _Match:
    """The rule for a cast with no fingerprints: it was made on all of the clip, or on every Nth frame."""
    origin = cast.origin
    kept = range(len(cast))
    if clip.size in (origin.size, cast.size):
        steps = [1, max(1, round(clip.fps / origin.fps))]
        if not has_rate:
            steps.append(-(-len(clip) // origin.count))
        for step in steps:
            length = len(range(0, len(clip), step))
            if length == origin.count:
                return _Match(kept, [frame * step for frame in origin.frames], step)
            if length == len(cast):  # The clip was trimmed or thinned as the cast was.
                return _Match(kept, range(0, len(clip), step), step / origin.step)
    advice = "Connect the footage that the cast was tracked on."
    if clip.size == origin.size:
        advice += " This one does not record where it starts: cut the clip to the same frames, or track it again."
    raise InputError(
        f"The cast was made on {_described(origin.count, origin.size)}, "
        f"but the footage has {_described(len(clip), clip.size)}. {advice}"
    )


def _match_as_recorded(origin: Origin, prints: Tensor, clip: Clip) -> _Match | None:
    """The usual case, for which a few frames are read: the source itself, or the cast's own frames of it."""
    kept = range(len(prints))
    if len(clip) == origin.count:
        match = _Match(kept, origin.frames, 1)
    elif len(clip) == len(prints):
        match = _Match(kept, kept, 1 / origin.step)
    else:
        return None
    probes = spread(len(prints), PROBES)
    nearby = [[min(max(match.rows[probe] + shift, 0), len(clip) - 1) for probe in probes] for shift in (0, -1, 1)]
    wanted = sorted({row for rows in nearby for row in rows})
    seen = dict(zip(wanted, fingerprints(clip.frames(wanted)), strict=True))
    here, before, after = (torch.stack([seen[row] for row in rows]) for rows in nearby)
    # Slow motion looks much the same a frame early or late, but is still most like itself.
    error, *others = (float(distances(prints[probes], found).diagonal().mean()) for found in (here, before, after))
    return match if same_frames(prints[probes], here) and error <= as_good_as(min(others)) else None


def _match_by_search(origin: Origin, prints: Tensor, clip: Clip) -> _Match:
    """Slide the cast along the whole clip, frame for frame and by time, to where they are most alike."""
    seen = fingerprints(clip.frames())
    probes = spread(len(prints), SEARCH_PROBES)
    unlike = distances(prints[probes], seen).numpy()
    paces = {1.0, 1 / origin.step, clip.fps / origin.fps}
    tries = [_best_shift(origin, probes, unlike, pace) for pace in sorted(paces, key=lambda pace: abs(pace - 1))]
    limit = as_good_as(min(error for error, _ in tries))
    match = max((match for error, match in tries if error <= limit), key=lambda match: len(match.kept))
    if not match.kept or not same_frames(prints[list(match.kept)], seen[list(match.rows)]):
        raise InputError(
            f"The cast was made on other footage ({_described(origin.count, origin.size)}): its pictures are not in "
            f"this one ({_described(len(clip), clip.size)}). Connect the footage that it was made on, or track this."
        )
    return match


def _best_shift(origin: Origin, probes: list[int], unlike: np.ndarray, pace: float) -> tuple[float, _Match]:
    """The lowest mean of `unlike` `[probes, clip frames]` over all shifts that overlap half of the shorter run."""
    length = unlike.shape[1]
    places = np.round((np.array(origin.frames) - origin.frames[0]) * pace).astype(int)
    least_overlap = min(np.ptp(places) + 1, length) / 2
    shifts = np.arange(-places.max(), length - places.min())
    overlap = np.minimum(places.max() + shifts, length - 1) - np.maximum(places.min() + shifts, 0) + 1
    total = np.zeros(len(shifts))
    counted = np.zeros(len(shifts))
    for place, errors in zip(places[probes], unlike, strict=True):
        inside = slice(places.max() - place, places.max() - place + length)
        total[inside] += errors
        counted[inside] += 1
    mean = np.where((overlap >= least_overlap) & (counted > 0), total / counted.clip(1), np.inf)
    equals = mean <= as_good_as(mean.min())
    longest = equals & (overlap == overlap[equals].max())
    best = np.where(longest, mean, np.inf).argmin()
    rows = places + shifts[best]
    kept = np.flatnonzero((rows >= 0) & (rows < length))
    return float(mean[best]), _Match(kept.tolist(), rows[kept].tolist(), pace)


def _as_the_cast_sees(clip: Clip, cast: Cast) -> Clip:
    origin = cast.origin
    if clip.size == cast.size and not origin.is_cropped:
        return clip
    # Footage of the cast's own size, and not of its source's, has been cropped already.
    if origin.prints is None and clip.size != origin.size:
        return clip
    boxes = (origin.views * torch.tensor(clip.size).repeat(2)).tolist()

    def read(rows: Sequence[int]) -> Iterator[Tensor]:
        for row, picture in zip(rows, clip.frames(rows), strict=True):
            yield cropped_picture(picture, boxes[row], cast.size)

    return replace(clip, size=cast.size, read=read)


def spread(count: int, most: int) -> list[int]:
    """Up to `most` of `count` frames, evenly from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def _described(count: int, size: Size) -> str:
    return f"{count} frames of {size}" if count > 1 else f"a picture of {size}"
