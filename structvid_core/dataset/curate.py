"""Cutting a video into clips, and choosing which to keep: Structural Video Diffusion, section 4."""

import math
from dataclasses import asdict, dataclass
from itertools import pairwise

import torch
from torch import Tensor

from ..cast import keypoints as joints
from ..cast.cast import Cast
from ..media.clip import Clip
from ..perceive.tracker.cuts import find_shots
from .settings import DatasetSettings

UPPER_BODY = [*range(joints.NOSE, joints.LEFT_WRIST + 1), *range(joints.RIGHT_EYE, joints.LEFT_EAR + 1)]


@dataclass(frozen=True)
class Measures:
    """Means over a clip's frames."""

    people: float
    area: float  # of the largest person's box, as a share of the frame
    confidence: float | None = None  # of their upper body; unknown until there are poses

    def known(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def pieces(video: Clip, settings: DatasetSettings) -> list[range]:
    """The video's frames that make each clip. No clip spans a cut, and a long run is divided evenly."""
    step = max(1, round(video.fps / settings.fps))
    found = []
    for between_cuts in find_shots(video.frames()):
        rows = between_cuts[::step]
        count = math.ceil(len(rows) / settings.longest)
        bounds = [len(rows) * part // count for part in range(count + 1)]
        found += [rows[start:stop] for start, stop in pairwise(bounds)]
    return found


def measure(cast: Cast, posed: bool) -> Measures:
    people = cast.only(cast.people)
    left, top, right, bottom = people.boxes().unbind(-1)
    area, largest = ((right - left) * (bottom - top)).max(1)
    upper_body = people.keypoints[torch.arange(len(people)), largest][:, UPPER_BODY, 2]
    return Measures(
        people=_mean(people.present().sum(1)),
        area=_mean(area / (cast.size.width * cast.size.height)),
        confidence=_mean(upper_body) if posed else None,
    )


def _mean(values: Tensor) -> float:
    return round(values.double().mean().item(), 4)


def objection(measures: Measures, settings: DatasetSettings) -> str | None:
    """Why a clip is dropped, if it is."""
    people = measures.people
    area = measures.area
    confidence = measures.confidence
    if people > settings.most:
        return f"Too crowded: {people:g} people on average, and the most is {settings.most:g}."
    if people < settings.fewest:
        return f"Too few people: {people:g} on average, and the fewest is {settings.fewest:g}."
    if area <= settings.area:
        return f"Too small: the largest person takes {area:g} of the frame, and must take over {settings.area:g}."
    if confidence is not None and confidence <= settings.confidence:
        return f"Unclear: the upper body's confidence is {confidence:g}, and must be over {settings.confidence:g}."
    return None
