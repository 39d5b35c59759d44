"""Camera moves by name. A move has no length or shape of its own: `timing.for_clip` gives it a clip's."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import torch
from torch import Tensor

from ..errors import InputError
from .path import SENSOR_MM, CameraPath, centred, rigid, turn
from .timing import interpolated

# Each move's usual amount. Positive is right, up, forward or clockwise.
MOVES = {
    "orbit": 30.0,
    "pan": 15.0,
    "tilt": 10.0,
    "roll": 15.0,
    "dolly": 1.0,
    "truck": 1.0,
    "crane": 0.5,
    "zoom": 1.5,
    "handheld": 1.0,
    "static": 0.0,
}
UNITS = {
    **dict.fromkeys(("orbit", "pan", "tilt", "roll", "handheld"), "degrees"),
    **dict.fromkeys(("dolly", "truck", "crane"), "metres"),
    "zoom": "times",
}
EASINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "ease in and out": lambda t: t * t * (3 - 2 * t),
    "linear": lambda t: t,
    "ease in": lambda t: t * t,
    "ease out": lambda t: t * (2 - t),
}
LARGEST = 3600.0  # amount; ten turns still leave the samples a few degrees apart

SAMPLES = 601  # Every whole percent is a sample.
_LONGEST_FRAME = 0.13  # seconds
_RIGHT, _DOWN, _FORWARD = torch.eye(3, dtype=torch.float64)

Keys = tuple[tuple[float, float], ...]  # (share of the move's time, amount reached by then)


@dataclass(frozen=True)
class Move:
    kind: str
    amount: float
    easing: str = "ease in and out"
    keys: Keys = ()  # in place of `amount`
    distance: float | None = None  # metres to the people, in place of the earlier path's
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind not in MOVES:
            raise InputError(f"There is no camera move called {self.kind!r}. The moves are {', '.join(MOVES)}.")
        for amount in [amount for _, amount in self.keys] or [self.amount]:
            if not abs(amount) <= LARGEST:
                raise InputError(f"The {self.kind} has an amount of {amount:g}. Keep it within {LARGEST:g} of zero.")
            if self.kind == "zoom" and amount <= 0:
                raise InputError(f"A zoom of {amount:g} is not a factor. Use 2 to zoom in, or 0.5 to zoom out.")

    def path(self, focal_mm: float = SENSOR_MM, share: float = 1.0) -> CameraPath:
        """This move alone, from a level camera at the origin."""
        lens = centred(torch.tensor([focal_mm / SENSOR_MM]))
        return self.after(CameraPath(torch.eye(4)[None], lens), share)

    def after(self, earlier: CameraPath, share: float = 1.0) -> CameraPath:
        """`earlier`, then this move. Chained moves divide the clip by their shares; any other path has a share of 1."""
        earlier = earlier if earlier.clock == "clip" else earlier.spanning()
        progress = torch.linspace(0, 1, SAMPLES, dtype=torch.float64)
        base = interpolated(earlier, torch.cat([earlier.stamps[:-1], earlier.stamps[-1] + progress * share]))
        if base.shake is not None:
            base.shake[len(earlier) :] = 0
        amounts = torch.cat([torch.zeros(len(earlier) - 1), self._amounts(progress)])
        return self._applied(base, amounts)

    def during(self, earlier: CameraPath) -> CameraPath:
        """This move on top of `earlier`, for all of its length."""
        if len(earlier) == 1:
            return self.after(earlier)
        times = earlier.stamps
        start = times[0]
        if earlier.clock != "seconds" or times.diff().max() > _LONGEST_FRAME:  # It has too few poses to hold a curve.
            extra = start + earlier.span * torch.linspace(0, 1, SAMPLES, dtype=torch.float64)
            is_new = (extra[:, None] - times).abs().amin(-1) > earlier.span * 1e-5
            times = torch.cat([times, extra[is_new]]).sort().values
        return self._applied(interpolated(earlier, times), self._amounts((times - start) / earlier.span))

    def _amounts(self, progress: Tensor) -> Tensor:
        """How much of the move is done at each moment. Zooms count in logarithms, so that they look steady."""
        if self.kind == "handheld" and not self.keys:
            return torch.full_like(progress, self.amount)
        keys = list(self.keys) or [(1.0, self.amount)]
        if self.kind == "zoom":
            keys = [(time, math.log(factor)) for time, factor in keys]
        if keys[0][0] != 0:
            keys.insert(0, (0.0, 0.0))
        amounts = torch.full_like(progress, keys[0][1])
        for (start, old), (end, new) in pairwise(keys):
            amounts += (new - old) * EASINGS[self.easing](((progress - start) / (end - start)).clamp(0, 1))
        return amounts

    def _applied(self, base: CameraPath, amounts: Tensor) -> CameraPath:
        base = replace(base, distance=self.distance or base.distance)
        if self.kind == "zoom":
            focal = base.intrinsics[:, :2] * amounts.exp().float()[:, None]
            return replace(base, intrinsics=torch.cat([focal, base.intrinsics[:, 2:]], -1))
        if self.kind == "handheld":
            return replace(base, shake=amounts.float() + (0 if base.shake is None else base.shake), seed=self.seed)
        return replace(base, to_world=self._poses(base, amounts[:, None]).float())

    def _poses(self, base: CameraPath, amounts: Tensor) -> Tensor:
        """The first camera says which way is up and where the people are, so the horizon stays level."""
        rotation = base.rotations.double()
        position = base.positions.double()
        angle = amounts.deg2rad()
        up = -rotation[0] @ _DOWN
        people = position[0] + base.people_distance * rotation[0] @ _FORWARD
        match self.kind:
            case "orbit":
                swing = turn(angle * up)
                rotation = swing @ rotation
                position = people + (swing @ (position - people)[..., None])[..., 0]
            case "pan":
                rotation = turn(-angle * up) @ rotation
            case "tilt" | "roll":
                rotation = rotation @ turn(angle * (_RIGHT if self.kind == "tilt" else _FORWARD))
            case "dolly" | "truck":
                position = position + amounts * (rotation @ (_FORWARD if self.kind == "dolly" else _RIGHT))
            case "crane":
                position = position + amounts * up
        return rigid(rotation, position)


def parse_keys(text: str) -> Keys:
    """From `50%: 30, 100%: 0`, with commas or line ends between the keyframes."""
    keys: dict[float, float] = {}
    for entry in filter(None, map(str.strip, re.split(r"[,;\n]", text))):
        found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*%\s*[:=]\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+))", entry)
        if not found or float(found[1]) > 100:
            raise InputError(f"Cannot read the keyframe {entry[:40]!r}. Write percent and amount: 50%: 30, 100%: 0")
        time = float(found[1]) / 100
        if time in keys:
            raise InputError(f"There are two keyframes at {found[1]}%. Keep one.")
        keys[time] = float(found[2])
    return tuple(sorted(keys.items()))


def names_a_move(text: str) -> bool:
    return re.split(r"[:+,]", text)[0].strip().lower() in MOVES


def parse_moves(text: str) -> CameraPath:
    """From `orbit:30`. A `+` joins moves made together and a `,` moves made in turn: `orbit:30+dolly:1,pan:-10`."""
    stages = [[_parse_move(part) for part in re.split(r"(?<!:)\+", stage)] for stage in text.split(",")]
    path = Move("static", 0).path(share=len(stages))
    for index, moves in enumerate(stages):
        start = index / len(stages)
        end = (index + 1) / len(stages)
        for move in moves:
            rest = 1.0 if move.kind == "zoom" else 0.0
            keys = {start: rest, end: move.amount}
            if move.kind == "handheld":  # It is on for all of its turn. The clip's rate decides how it fades.
                keys = {max(start - 1e-3, 0): 0, start: move.amount, end: move.amount, end + 1e-3: 0}
            path = replace(move, keys=tuple(keys.items())).during(path)
    return path


def _parse_move(text: str) -> Move:
    kind, _, amount = (part.strip() for part in text.lower().partition(":"))
    try:
        number = float(amount) if amount else MOVES.get(kind, 0.0)
    except ValueError:
        raise InputError(f"Cannot read the move {text!r}. Write its name and an amount, such as orbit:30.") from None
    return Move(kind, number)
