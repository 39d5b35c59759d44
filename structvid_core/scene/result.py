"""Laying a cast on a video that was generated from it, which may be thinner, longer or of another shape."""

from collections.abc import Callable

import torch

from ..cast.cast import Cast
from ..cast.footage import spread
from ..errors import InputError
from ..media.clip import Clip
from .framing import Framing

SLACK = 3  # Wan takes 4n+1 frames: we repeat the last up to three times, and the stock nodes drop up to three
PROBES = 6  # frames on which two framings are compared
CLEARLY = 1.15  # how much better another framing must fit the picture to be taken for the true one


def laid_on(cast: Cast, result: Clip, say: Callable[[str], None] = lambda _: None, *, has_rate: bool = True) -> Cast:
    """`cast` with the frames and size of `result`, and its true rate. Padding repeats the last frame.

    Without `has_rate`, as for a batch of images, the result's rate is only a hint.
    """
    timed = _retimed(cast, result, has_rate)
    if len(timed) != len(cast):
        say(f"The cast's {len(cast)} frames were laid on the video's {len(result)}, at {timed.fps:g} fps.")
    ours = Framing.around(timed, result.size)
    centred = Framing.cover(cast.size, result.size)
    if ours != centred and _fit(timed, centred, result) > CLEARLY * _fit(timed, ours, result):
        say(f"The video is cut from the centre of the cast's {cast.size} picture.")
        return centred.cast(timed)
    return ours.cast(timed)


def _retimed(cast: Cast, result: Clip, has_rate: bool) -> Cast:
    step = _step(cast, result, has_rate)
    if step is None:
        raise InputError(
            f"The video has {len(result)} frames at {result.fps:g} fps, and the cast {len(cast)} at {cast.fps:g} fps. "
            "They must last equally long: give the frames' true rate, or trim the cast with Edit Cast."
        )
    last = len(cast) - 1
    if step == round(step):
        last -= last % round(step)
    rows = [min(round(frame * step), last) for frame in range(len(result))]
    fps = result.fps if has_rate else cast.fps / step
    return cast if (len(rows), step, fps) == (len(cast), 1, cast.fps) else cast.at(rows, fps)


def _step(cast: Cast, result: Clip, has_rate: bool) -> float | None:
    """Frames of the cast for each frame of the result."""
    count = len(result)
    if count == len(cast):
        return 1
    by_rate = cast.fps / result.fps
    if abs(by_rate - round(by_rate)) < 0.01 and by_rate > 0.5:
        by_rate = round(by_rate)
    rate_fits = abs(len(cast) / by_rate - count) < SLACK + 1
    if has_rate:
        return by_rate if rate_fits else None
    lengths = {step: len(range(0, len(cast), step)) for step in range(1, len(cast) + 1)}
    exact = [step for step, length in lengths.items() if length == count]
    to_wan = [step for step, length in lengths.items() if count % 4 == 1 and abs(length - count) <= SLACK]
    padded = [step for step in to_wan if lengths[step] < count]
    candidates = [*exact, *padded, *([by_rate] if rate_fits else []), *to_wan]
    return by_rate if by_rate in exact + padded else next(iter(candidates), None)


def _fit(cast: Cast, framing: Framing, result: Clip) -> float:
    """How sharply the picture changes across the outlines of the framed cast."""
    rows = spread(len(cast), PROBES)
    probes = framing.cast(cast.at(rows))
    reach = max(1, max(result.size) // 200)
    contrasts = []
    for probe, picture in enumerate(result.frames(rows)):
        inside = probes.unpacked(probe).any(0)
        outline = inside[:, 2 * reach :] != inside[:, : -2 * reach]
        change = picture[:, 2 * reach :].float() - picture[:, : -2 * reach].float()
        contrasts.append(change.abs().mean(-1)[outline])
    return float(torch.cat(contrasts).mean().nan_to_num())
