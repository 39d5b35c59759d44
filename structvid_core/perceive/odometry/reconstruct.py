"""From sightings to a pose for each frame: keyframes one at a time, then all together, then the frames between."""

from collections.abc import Callable
from dataclasses import replace

import torch

from ...camera.path import CameraPath, rigid, turn
from ...camera.timing import interpolated
from .projection import Fit, cost, errors
from .sightings import Sightings
from .solve import adjusted, located

Tick = Callable[[int, int], None]

FOCALS = (0.6, 1.0, 1.8)  # in long sides: where the search starts
_OPENING, _RECENT, _SPAN = 10, 4, 40  # keyframes: that are searched over; that a new one may move; refined at once


def turning_fit(rest: Fit, seen: Sightings, keys: list[int], tick: Tick) -> Fit:
    """The keyframes of a camera that only turns."""
    return _refined(_extended(rest, seen, keys, 1, tick), seen, keys)


def sliding_fit(turning: Fit, seen: Sightings, keys: list[int], tick: Tick) -> Fit:
    """The keyframes of a camera that turns and slides."""
    opening = keys[:_OPENING]
    start = _searched(turning, seen.on(opening), opening, tick)
    return _refined(_extended(start, seen, keys, _OPENING, tick), seen, keys)


def on_every_frame(fit: Fit, seen: Sightings, keys: list[int]) -> Fit:
    fit = _between(fit, seen, keys)
    if len(keys) >= _SPAN // 2:
        return fit
    # Few keyframes leave room for more frames, whose noise averages out.
    keys = sorted({*keys, *torch.linspace(0, len(fit.position) - 1, 24).round().long().tolist()})
    return _between(_refined(fit, seen, keys), seen, keys)


def _searched(turning: Fit, seen: Sightings, keys: list[int], tick: Tick) -> Fit:
    """The best start over a few focal lengths, with the scene as a wall, as a floor, and inside out.

    With little parallax these look alike, and adjustment does not find its way from one to another.
    """
    first_corners = seen.where(seen.anchor[seen.corner] == 0)
    floor_depths = (1 + 2 * seen.origin[:, 1] / turning.usual_focal).clamp(min=0.3)
    fits = []
    for done, focal in enumerate(FOCALS, 1):
        start = located(replace(turning, focal=focal * turning.usual_focal), first_corners)
        start = replace(adjusted(start, seen, keys, 3), slides=True)
        wall = adjusted(start, seen, keys, 10)
        floor = adjusted(replace(start, inverse_depth=floor_depths), seen, keys, 10)
        fits += [wall, floor, adjusted(_inside_out(wall, seen), seen, keys, 10)]
        tick(done, len(FOCALS))
    best = sorted(fits, key=lambda fit: cost(fit, seen))[:3]
    return min((adjusted(fit, seen, keys, 20, lens=True) for fit in best), key=lambda fit: cost(fit, seen))


def _inside_out(fit: Fit, seen: Sightings) -> Fit:
    """Near and far exchanged, with the camera sliding the other way and turning to make up for it."""
    middle = fit.inverse_depth[seen.corner].mean() if len(seen) else 1.0
    swing = 2 * middle * fit.position[:, [1, 0, 2]] * torch.tensor([-1, 1, 0])
    return replace(
        fit,
        rotation=turn(swing) @ fit.rotation,
        position=fit.position * torch.tensor([-1, -1, 1]),
        inverse_depth=(2 * middle - fit.inverse_depth).clamp(min=0),
    )


def _extended(fit: Fit, seen: Sightings, keys: list[int], start: int, tick: Tick) -> Fit:
    """Place the keyframes from `start` on, one at a time, each from where the last one stood."""
    for index in range(start, len(keys)):
        last, new = keys[index - 1 : index + 1]
        known = seen.on([new])
        if fit.slides:  # The last keyframe's own corners have no depth yet.
            known = known.where(known.anchor[known.corner] < last)
        usual_depth = fit.inverse_depth[known.corner].median().nan_to_num(1)
        fit = replace(
            fit,
            rotation=fit.rotation.index_copy(0, torch.tensor([new]), fit.rotation[[last]]),
            position=fit.position.index_copy(0, torch.tensor([new]), fit.position[[last]]),
            inverse_depth=fit.inverse_depth.masked_fill(seen.anchor == last, usual_depth),
        )
        fit = located(fit, known)
        if fit.slides:
            recent = keys[max(0, index - _RECENT) : index + 1]
            fit = adjusted(fit, seen.on(keys[max(0, index - 2 * _RECENT) : index + 1]), recent, 4)
        tick(index + 1, len(keys))
    return fit


def _refined(fit: Fit, seen: Sightings, keys: list[int]) -> Fit:
    """Adjust all keyframes, a span at a time, without the corners that moved on their own."""
    for start in range(0, max(1, len(keys) - _SPAN // 2), _SPAN // 2):
        span = keys[start : start + _SPAN]
        near = seen.on(span)
        fit = adjusted(fit, near, span, 8, lens=start == 0)
        pixels = errors(fit, near)
        outliers = near.corner[pixels > max(1.0, 5 * float(pixels.median().nan_to_num()))]
        fit = adjusted(fit, near.where(~torch.isin(near.corner, outliers)), span, 15, lens=start == 0)
    return fit


def _between(fit: Fit, seen: Sightings, keys: list[int]) -> Fit:
    """Pose the frames between the keyframes."""
    frames = len(fit.position)
    times = torch.arange(frames, dtype=torch.float64)
    keyed = CameraPath(rigid(fit.rotation, fit.position)[keys], torch.ones(len(keys), 4), times[keys])
    guess = interpolated(keyed, times)
    fit = replace(fit, rotation=guess.rotations.double(), position=guess.positions.double())
    with_depth = seen.where(torch.isin(seen.corner, seen.on(keys).corner))
    others = sorted({*range(frames)} - {*keys})
    for start in range(0, len(others), 64):
        fit = located(fit, with_depth.on(others[start : start + 64]), 3)
    return fit
