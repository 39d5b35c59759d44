"""The camera of a clip, from its background.

As in Structural Video Diffusion, people are masked out, a few focal lengths are tried, and metric depth gives the
scale. We depart from it in following corners in place of DROID-SLAM, which needs CUDA and its own weights.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from ...camera.path import CameraPath, centred, rigid, turn
from ...camera.timing import interpolated
from ...cast.cast import Cast
from ...cast.masks import sampled
from ...draw.preview import to_image, to_picture
from ...errors import InputError
from ...host import Host
from ...media.clip import Clip
from ...size import Size
from .points import Sightings, follow
from .solve import Fit, adjusted, cost, errors, located

FOCALS = (0.6, 1.0, 1.8)  # in long sides: where the search starts
SCENERY_METRES = 8.0  # the background's median distance, where no depth is given
SURE = 0.9

_SIDES = (320, 480)  # The long side that we work at lies between these.
_FASTEST = 30  # frames a second that are looked at
_OPENING, _RECENT, _SPAN = 10, 4, 40  # keyframes: that are searched over; that a new one may move; refined at once
_ENOUGH, _CLOSE = 30, 1.0  # A frame is placed by this many corners, within this many pixels.
_FEWEST = 10  # corners that say anything at all
_STILL = 0.004  # of the long side: the most that a fixed camera's background drifts


@dataclass(frozen=True)
class Estimate:
    path: CameraPath  # one pose per frame, relative to the first
    kind: Literal["static", "turning", "moving"]
    confidence: float  # the share of frames that the background places
    error: float  # the median miss, as a share of the long side
    lost: int | None = None  # the first frame with almost no corner left from before, as after a cut
    metric: bool = False

    @property
    def sure(self) -> bool:
        return self.confidence >= SURE and (self.lost is None or self.kind == "static")

    def __str__(self) -> str:
        kind = "turning on the spot" if self.kind == "turning" else self.kind
        text = f"The clip's camera is {kind} ({'sure' if self.sure else 'unsure'}: the background places "
        text += f"{self.confidence:.0%} of the frames, to {self.error:.2%} of the picture)."
        if self.lost is not None and self.confidence:
            text += f" It is lost at frame {self.lost}, where there may be a cut."
        guessed = f" With no metric depth, the background is taken to be {SCENERY_METRES:g} m away."
        return text + guessed * (self.kind == "moving" and not self.metric)


def estimate_camera(clip: Clip, cast: Cast | None, host: Host, depth: Tensor | None = None) -> Estimate:
    """`cast` has been matched with the clip. `depth` is the clip's: `[F,H,W]` in metres, at any size and rate."""
    if cast is not None:
        if len(cast) != len(clip):
            raise InputError(f"The clip has {len(clip)} frames and the cast {len(cast)}. Track this very clip.")
        cast = cast.everyone()
    still = CameraPath.static(len(clip), clip.size).timed(clip.fps)
    if len(clip) < 2:
        return Estimate(still, "static", 1.0, 0.0)
    rows = sorted({*range(0, len(clip), max(1, round(clip.fps / _FASTEST))), len(clip) - 1})
    side = min(max(*clip.size, _SIDES[0]), _SIDES[1])
    size = Size(*(max(2, round(length * side / max(clip.size))) for length in clip.size))
    seen, keys = follow(_pictures(clip, cast, rows, size, host), size)
    fit = Fit(*_at_rest(len(rows)), torch.ones(len(seen.born), dtype=torch.float64), side, side, slides=False)
    if _drift(seen, keys) < _STILL * side:
        return Estimate(still, "static", *_support(fit, seen, side, rows))
    fit = _between(_keyframes(fit, seen, keys, host.tick), seen, keys)
    if len(keys) < _SPAN // 2:  # Few keyframes leave room for more frames, whose noise averages out.
        keys = sorted({*keys, *torch.linspace(0, len(rows) - 1, 24).round().long().tolist()})
        fit = _between(_refined(fit, seen, keys), seen, keys)
    metres = None if depth is None else _measured_scale(fit, seen, size, depth, torch.tensor(rows) / len(clip))
    poses = rigid(fit.rotation, fit.position * (metres or SCENERY_METRES * float(fit.nearness[_ranged(seen)].median())))
    path = CameraPath(poses.float(), centred(torch.full((len(rows),), fit.focal), size), still.stamps[rows], "seconds")
    kind: Literal["moving", "turning"] = "moving" if fit.slides else "turning"
    return Estimate(interpolated(path, still.stamps), kind, *_support(fit, seen, side, rows), metric=metres is not None)


def _at_rest(frames: int) -> tuple[Tensor, Tensor]:
    return torch.eye(3, dtype=torch.float64).repeat(frames, 1, 1), torch.zeros(frames, 3, dtype=torch.float64)


def _pictures(
    clip: Clip, cast: Cast | None, rows: list[int], size: Size, host: Host
) -> Iterator[tuple[Tensor, Tensor]]:
    for done, (row, picture) in enumerate(zip(rows, clip.frames(rows), strict=True), 1):
        grey = to_picture(to_image(picture).convert("L").resize(size, reducing_gap=2)) / 255
        if cast is None:
            yield grey, torch.zeros_like(grey, dtype=torch.bool)
        else:
            masks = cast.masks[row]
            yield grey, torch.from_numpy(sampled(masks, cast.size, size).numpy().any(0))
        host.tick(done, len(rows))


def _drift(seen: Sightings, keys: list[int]) -> float:
    """How far the background ever gets from where it was found. A third of it may be traffic, leaves or water."""
    shifts = (seen.place - seen.origin[seen.point]).norm(dim=-1).split(seen.frame.bincount().tolist())
    return max((float(shift.quantile(0.65)) for shift in shifts if len(shift) >= _FEWEST), default=0.0)


def _among(seen: Sightings, frames: list[int]) -> Sightings:
    first, last = torch.searchsorted(seen.frame, torch.tensor([frames[0], frames[-1] + 1])).tolist()
    seen = seen.where(slice(first, last))
    return seen.where(torch.isin(seen.frame, torch.tensor(frames)))


def _keyframes(fit: Fit, seen: Sightings, keys: list[int], tick: Callable[[int, int], None]) -> Fit:
    """A camera that only turns, unless one that also slides explains clearly more."""
    seen = _among(seen, keys)
    turning = _refined(_extended(fit, seen, keys, 1, tick), seen, keys)
    opening = _searched(fit, turning, _among(seen, keys[:_OPENING]), keys[:_OPENING], tick)
    moving = _refined(_extended(opening, seen, keys, _OPENING, tick), seen, keys)
    return moving if cost(moving, seen) < 0.6 * cost(turning, seen) - 0.02 else turning


def _searched(rest: Fit, turning: Fit, seen: Sightings, keys: list[int], tick: Callable[[int, int], None]) -> Fit:
    """The best start over a few focal lengths, with the scene as a wall, as a floor, and inside out.

    With little parallax these look alike, and adjustment does not find its way from one to another.
    """
    fits = []
    for done, focal in enumerate(FOCALS, 1):
        start = located(replace(turning, focal=focal * rest.focal), seen.where(seen.born[seen.point] == 0))
        start = replace(adjusted(start, seen, keys, 3), slides=True)
        floor = replace(start, nearness=(1 + 2 * seen.origin[:, 1] / rest.focal).clamp(min=0.3))
        wall = adjusted(start, seen, keys, 10)
        fits += [wall, *(adjusted(fit, seen, keys, 10) for fit in (floor, _inside_out(wall, seen)))]
        tick(done, len(FOCALS))
    best = sorted(fits, key=lambda fit: cost(fit, seen))[:3]
    return min((adjusted(fit, seen, keys, 20, lens=True) for fit in best), key=lambda fit: cost(fit, seen))


def _inside_out(fit: Fit, seen: Sightings) -> Fit:
    middle = fit.nearness[seen.point].mean() if len(seen.point) else 1.0
    swing = 2 * middle * fit.position[:, [1, 0, 2]] * torch.tensor([-1, 1, 0])
    position, nearness = fit.position * torch.tensor([-1, -1, 1]), (2 * middle - fit.nearness).clamp(min=0)
    return replace(fit, rotation=turn(swing) @ fit.rotation, position=position, nearness=nearness)


def _extended(fit: Fit, seen: Sightings, keys: list[int], start: int, tick: Callable[[int, int], None]) -> Fit:
    """Place the keyframes from `start` on, one at a time, each from where the last one stood."""
    for index in range(start, len(keys)):
        last, new = keys[index - 1 : index + 1]
        fit = replace(fit, rotation=fit.rotation.clone(), position=fit.position.clone(), nearness=fit.nearness.clone())
        fit.rotation[new], fit.position[new] = fit.rotation[last], fit.position[last]
        here = _among(seen, [new])
        known = here.where(here.born[here.point] < last) if fit.slides else here
        fit.nearness[seen.born == last] = fit.nearness[known.point].median().nan_to_num(1)
        fit = located(fit, known)
        if fit.slides:
            recent = keys[max(0, index - _RECENT) : index + 1]
            fit = adjusted(fit, _among(seen, keys[max(0, index - 2 * _RECENT) : index + 1]), recent, 4)
        tick(index + 1, len(keys))
    return fit


def _refined(fit: Fit, seen: Sightings, keys: list[int]) -> Fit:
    """Adjust all keyframes, a span at a time, without the corners that moved on their own."""
    for start in range(0, max(1, len(keys) - _SPAN // 2), _SPAN // 2):
        span = keys[start : start + _SPAN]
        near = _among(seen, span)
        fit = adjusted(fit, near, span, 8, lens=start == 0)
        misses = errors(fit, near)
        strays = near.point[misses > max(1.0, 5 * float(misses.median().nan_to_num()))]
        fit = adjusted(fit, near.where(~torch.isin(near.point, strays)), span, 15, lens=start == 0)
    return fit


def _between(fit: Fit, seen: Sightings, keys: list[int]) -> Fit:
    """Pose the frames between the keyframes."""
    frames, poses = range(len(fit.position)), rigid(fit.rotation, fit.position)[keys]
    keyed = CameraPath(poses, torch.ones(len(keys), 4), torch.tensor(keys, dtype=torch.float64))
    poses = interpolated(keyed, torch.arange(len(frames), dtype=torch.float64)).to_world.double()
    fit, others = replace(fit, rotation=poses[:, :3, :3], position=poses[:, :3, 3]), sorted({*frames} - {*keys})
    seen = seen.where(torch.isin(seen.point, _among(seen, keys).point))
    for start in range(0, len(others), 64):
        fit = located(fit, _among(seen, others[start : start + 64]), 3)
    return fit


def _support(fit: Fit, seen: Sightings, side: int, rows: list[int]) -> tuple[float, float, int | None]:
    parts = [errors(fit, seen.where(slice(start, start + 2**16))) for start in range(0, len(seen.frame) + 1, 2**16)]
    misses, frames = torch.cat(parts), len(fit.position)
    close, tried = (seen.frame[kept].bincount(minlength=frames)[1:] for kept in (misses < _CLOSE, slice(None)))
    placed, lost = (close >= _ENOUGH) & (close >= tried / 2), (close < _FEWEST).nonzero()
    error = float(misses.median().nan_to_num()) / side
    return float(placed.float().mean()), error, rows[int(lost[0]) + 1] if len(lost) else None


def _ranged(seen: Sightings) -> Tensor:
    """The corners that were followed longest, whose depths are the best known."""
    sights = seen.point.bincount(minlength=len(seen.born))
    return (sights >= sights[sights > 0].median()).nonzero()[:, 0]


def _measured_scale(fit: Fit, seen: Sightings, size: Size, depth: Tensor, shares: Tensor) -> float | None:
    """Metres per unit of the fit. `shares` say how far into the clip each frame is."""
    points = _ranged(seen)
    x, y = ((seen.origin[points] / torch.tensor(size) + 0.5) * torch.tensor(depth.shape[:0:-1])).long().T
    frames = (shares[seen.born[points]] * len(depth)).round().long().clamp(max=len(depth) - 1)
    metres = depth[frames, y, x].cpu().double()
    known = metres.isfinite() & (metres > 0) & (fit.nearness[points] > 0)
    if not known.any():
        return None
    nearest = known & (metres <= metres[known].quantile(0.3))  # They show the most parallax.
    return float((metres * fit.nearness[points])[nearest].median())
