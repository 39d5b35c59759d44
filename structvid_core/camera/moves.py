"""Camera moves by name. A move has no length or shape of its own: `camera_time.for_clip` gives it a clip's."""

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

# Each move's usual amount. Turns are in degrees and slides in metres; positive is right, up, forward or clockwise.
MOVES = {
    "orbit": 30.0,
    "pan": 15.0,
    "tilt": 10.0,
    "roll": 15.0,
    "dolly": 1.0,
    "truck": 1.0,
    "crane": 0.5,
    "zoom": 1.5,  # times the focal length
    "handheld": 1.0,
    "static": 0.0,
}
EASINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "ease in and out": lambda t: t * t * (3 - 2 * t),
    "linear": lambda t: t,
    "ease in": lambda t: t * t,
    "ease out": lambda t: t * (2 - t),
}
DISTANCE = 4.0  # metres from the first camera to the people
LARGEST = 3600.0  # amount; ten turns still leave the samples a few degrees apart

SAMPLES = 601  # Every whole percent is a sample.
_RIGHT, _DOWN, _FORWARD = torch.eye(3, dtype=torch.float64)

Keys = tuple[tuple[float, float], ...]  # (share of the move's time, amount reached by then)


@dataclass(frozen=True)
class Move:
    kind: str
    amount: float
    easing: str = "ease in and out"
    keys: Keys = ()  # in place of `amount`
    distance: float = DISTANCE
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
        first, span = earlier.stamps[0], earlier.stamps[-1] - earlier.stamps[0]
        extra = first + span * torch.linspace(0, 1, SAMPLES, dtype=torch.float64)
        apart = (extra[:, None] - earlier.stamps).abs().amin(-1) > span * 1e-5
        times = torch.cat([earlier.stamps, extra[apart]]).sort().values
        return self._applied(interpolated(earlier, times), self._amounts((times - first) / span))

    def _amounts(self, progress: Tensor) -> Tensor:
        """How much of the move is done at each moment. Zooms count in logarithms, so that they look steady."""
        if self.kind == "handheld" and not self.keys:
            return torch.full_like(progress, self.amount)
        keys = [(t, math.log(v) if self.kind == "zoom" else v) for t, v in self.keys or ((1.0, self.amount),)]
        keys = keys if keys[0][0] == 0 else [(0.0, 0.0), *keys]
        amounts = torch.full_like(progress, keys[0][1])
        for (start, old), (end, new) in pairwise(keys):
            amounts += (new - old) * EASINGS[self.easing](((progress - start) / (end - start)).clamp(0, 1))
        return amounts

    def _applied(self, base: CameraPath, amounts: Tensor) -> CameraPath:
        if self.kind == "zoom":
            focal = base.intrinsics[:, :2] * amounts.exp().float()[:, None]
            return replace(base, intrinsics=torch.cat([focal, base.intrinsics[:, 2:]], -1))
        if self.kind == "handheld":
            return replace(base, shake=amounts.float() + (0 if base.shake is None else base.shake), seed=self.seed)
        return replace(base, to_world=self._poses(base.to_world.double(), amounts[:, None]).float())

    def _poses(self, poses: Tensor, amounts: Tensor) -> Tensor:
        """The first camera says which way is up and where the people are, so the horizon stays level."""
        rotation, position, angle = poses[:, :3, :3], poses[:, :3, 3], amounts.deg2rad()
        up, people = -rotation[0] @ _DOWN, position[0] + self.distance * rotation[0] @ _FORWARD
        match self.kind:
            case "orbit":
                swing = turn(angle * up)
                rotation, position = swing @ rotation, people + (swing @ (position - people)[..., None])[..., 0]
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
        if float(found[1]) / 100 in keys:
            raise InputError(f"There are two keyframes at {found[1]}%. Keep one.")
        keys[float(found[1]) / 100] = float(found[2])
    return tuple(sorted(keys.items()))


def names_a_move(text: str) -> bool:
    return re.split(r"[:+,]", text)[0].strip().lower() in MOVES


def parse_moves(text: str) -> CameraPath:
    """From `orbit:30`. A `+` joins moves made together and a `,` moves made in turn: `orbit:30+dolly:1,pan:-10`."""
    stages = [[_parse_move(part) for part in re.split(r"(?<!:)\+", stage)] for stage in text.split(",")]
    path = Move("static", 0).path(share=len(stages))
    for index, moves in enumerate(stages):
        for move in moves:
            rest = 1.0 if move.kind == "zoom" else 0.0
            start, end = index / len(stages), (index + 1) / len(stages)
            keys = {start: rest, end: move.amount}
            if move.kind == "handheld":  # It fades in and out within a sample.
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
