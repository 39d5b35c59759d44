"""The camera of a clip, from its background.

As in Structural Video Diffusion, people are masked out, a few focal lengths are tried, and metric depth gives the
scale. We depart from it in following corners in place of DROID-SLAM, which needs CUDA and its own weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from ...camera.path import CameraPath, centred, rigid
from ...camera.timing import interpolated
from ...cast.cast import Cast
from ...cast.masks import sampled
from ...draw.preview import to_image, to_picture
from ...errors import InputError
from ...host import Host
from ...media.clip import Clip
from ...size import Size
from .follow import Follower
from .projection import Fit, cost, errors
from .reconstruct import on_every_frame, sliding_fit, turning_fit
from .sightings import Sightings

SCENERY_METRES = 8.0  # the background's median distance, where no depth is given
SURE = 0.9

_SIDES = (320, 480)  # The long side that we work at lies between these.
_FASTEST, _GLANCES = 30, 6  # frames a second that are looked at: for a path, and to see whether there is one
_ENOUGH, _CLOSE = 30, 1.0  # A frame is placed by this many corners, within this many pixels.
_FEWEST = 10  # corners that say anything at all
_STILL = 0.004  # of the long side: the most that a fixed camera's background drifts
_CLEAR_PARALLAX = 0.009  # of the long side: with less, a slide and a turn look too much alike


@dataclass(frozen=True)
class Estimate:
    path: CameraPath  # one pose per frame, relative to the first
    kind: Literal["static", "turning", "moving"]
    placed: float = 1.0  # the share of frames on which the background agrees with the path
    lost: int | None = None  # the first frame with almost no corner left from before, as after a cut
    parallax: float = 1.0  # as a share of what is needed to be sure of a slide, up to 1
    metric: bool = False
    turns_only: CameraPath | None = None  # what is still certain when only the parallax is too little

    @property
    def confidence(self) -> float:
        return min(self.placed, self.parallax, 0.0 if self._is_broken else 1.0)

    @property
    def sure(self) -> bool:
        return self.confidence >= SURE

    @property
    def _is_broken(self) -> bool:
        return self.lost is not None and self.kind != "static"

    def __str__(self) -> str:
        does = {"static": "stand{} still", "turning": "turn{} on the spot", "moving": "move{}"}[self.kind]
        if self.sure:
            text = f"The clip's camera {does.format('s')}."
            if self.kind == "moving" and not self.metric:
                text += f" Its distances assume that the background is {SCENERY_METRES:g} m away."
            return text
        if self._is_broken and self.placed:
            reason = f"the background is lost at frame {self.lost}, where there may be a cut"
        elif self.placed < SURE:
            reason = f"too little of the background can be followed on {1 - self.placed:.0%} of the frames"
        else:
            reason = "near and far things shift too much alike (too little parallax) to tell a slide from a turn"
        return f"The clip's camera seems to {does.format('')}, but this is unsure: {reason}."


def estimate_camera(clip: Clip, cast: Cast | None, host: Host, depth: Tensor | None = None) -> Estimate:
    """`cast` has been matched with the clip. `depth` is the clip's: `[F,H,W]` in metres, at any size and rate."""
    if cast is not None and len(cast) != len(clip):
        raise InputError(f"The clip has {len(clip)} frames and the cast {len(cast)}. Track this very clip.")
    still = CameraPath.static(len(clip), clip.size).timed(clip.fps)
    view = _View(clip, None if cast is None else cast.everyone(), host)
    if len(clip) < 2 or _plainly_stands_still(view):
        return Estimate(still, "static")

    rows = view.rows(_FASTEST)
    pictures = view.pictures(rows)
    follower = Follower(view.size, *next(pictures))
    drift = max(_drift(follower.see(*picture)) for picture in pictures)
    seen, keys = follower.sightings(), follower.keyframes()
    rest = Fit.at_rest(len(rows), len(seen.anchor), focal=view.side)
    if drift < _STILL * view.side:
        return Estimate(still, "static", *_support(rest, seen, rows))

    def path_of(fit: Fit, metres: float = 1.0) -> CameraPath:
        poses = rigid(fit.rotation, fit.position * metres).float()
        lenses = centred(torch.full((len(rows),), fit.focal), view.size)
        return interpolated(CameraPath(poses, lenses, still.stamps[rows], "seconds"), still.stamps)

    on_keys = seen.on(keys)
    turning = turning_fit(rest, on_keys, keys, host.tick)
    sliding = sliding_fit(turning, on_keys, keys, host.tick)
    if not cost(sliding, on_keys) < 0.6 * cost(turning, on_keys) - 0.02:  # A slide has to explain clearly more.
        fit = on_every_frame(turning, seen, keys)
        return Estimate(path_of(fit), "turning", *_support(fit, seen, rows))

    fit = on_every_frame(sliding, seen, keys)
    measured = None if depth is None else _metres(fit, seen, view.size, depth, torch.tensor(rows) / len(clip))
    assumed = SCENERY_METRES * float(fit.inverse_depth[seen.longest_followed()].median())
    parallax = _parallax(turning, on_keys) / (_CLEAR_PARALLAX * view.side)
    estimate = Estimate(path_of(fit, measured or assumed), "moving", *_support(fit, seen, rows), metric=bool(measured))
    if estimate.sure and parallax < SURE:
        estimate = replace(estimate, turns_only=path_of(on_every_frame(turning, seen, keys)))
    return replace(estimate, parallax=min(parallax, 1.0))


@dataclass(frozen=True)
class _View:
    """A clip as the follower sees it: small and grey, with a mask of everyone in it."""

    clip: Clip
    cast: Cast | None
    host: Host

    @property
    def side(self) -> int:
        return min(max(*self.clip.size, _SIDES[0]), _SIDES[1])

    @property
    def size(self) -> Size:
        return Size(*(max(2, round(length * self.side / max(self.clip.size))) for length in self.clip.size))

    def rows(self, fps: float) -> list[int]:
        """Frames at about this rate, with the first and the last."""
        return sorted({*range(0, len(self.clip), max(1, round(self.clip.fps / fps))), len(self.clip) - 1})

    def pictures(self, rows: list[int]) -> Iterator[tuple[Tensor, Tensor]]:
        for done, (row, picture) in enumerate(zip(rows, self.clip.frames(rows), strict=True), 1):
            grey = to_picture(to_image(picture).convert("L").resize(self.size, reducing_gap=2)) / 255
            if self.cast is None:
                yield grey, torch.zeros_like(grey, dtype=torch.bool)
            else:
                yield grey, torch.from_numpy(sampled(self.cast.masks[row], self.cast.size, self.size).numpy().any(0))
            self.host.tick(done, len(rows))


def _plainly_stands_still(view: _View) -> bool:
    """From a few frames a second, ending at the first that leaves any doubt."""
    pictures = view.pictures(view.rows(_GLANCES))
    follower = Follower(view.size, *next(pictures))
    for picture in pictures:
        shifts = follower.see(*picture)
        in_place = int((shifts < _CLOSE).sum())
        if in_place < max(_ENOUGH, len(shifts) / 2) or _drift(shifts) > _STILL * view.side / 2:
            return False
    return True


def _drift(shifts: Tensor) -> float:
    """How far the background is from where it was found. A third of it may be traffic, leaves or water."""
    return float(shifts.quantile(0.65)) if len(shifts) >= _FEWEST else 0.0


def _parallax(turning: Fit, seen: Sightings) -> float:
    """Pixels by which the background shifts in ways that no turn explains, on the keyframe where that is most."""
    by_frame = errors(turning, seen).split(seen.frame.unique_consecutive(return_counts=True)[1].tolist())
    return max(map(_drift, by_frame))


def _support(fit: Fit, seen: Sightings, rows: list[int]) -> tuple[float, int | None]:
    """`Estimate.placed` and `Estimate.lost`."""
    parts = [seen.where(slice(start, start + 2**16)) for start in range(0, len(seen) + 1, 2**16)]
    is_close = torch.cat([errors(fit, part) < _CLOSE for part in parts])
    followed = seen.frame.bincount(minlength=len(rows))[1:]
    close = seen.frame[is_close].bincount(minlength=len(rows))[1:]
    placed = (close >= _ENOUGH) & (close >= followed / 2)
    lost = (close < _FEWEST).nonzero()
    return float(placed.float().mean()), rows[int(lost[0]) + 1] if len(lost) else None


def _metres(fit: Fit, seen: Sightings, size: Size, depth: Tensor, progress: Tensor) -> float | None:
    """Metres per unit of the fit. `progress` says how far into the clip each of the fit's frames is."""
    corners = seen.longest_followed()
    frames, height, width = depth.shape
    frame = (progress[seen.anchor[corners]] * frames).round().long().clamp(max=frames - 1)
    x, y = ((seen.origin[corners] / torch.tensor(size) + 0.5) * torch.tensor([width, height])).long().T
    metres = depth[frame, y, x].cpu().double()
    inverse_depth = fit.inverse_depth[corners]
    known = metres.isfinite() & (metres > 0) & (inverse_depth > 0)
    if not known.any():
        return None
    nearest = known & (metres <= metres[known].quantile(0.3))  # They show the most parallax.
    return float((metres * inverse_depth)[nearest].median())
