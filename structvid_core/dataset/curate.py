"""Cutting a video into clips, and choosing which to keep: Structural Video Diffusion, section 4."""

from collections.abc import Mapping
from itertools import pairwise

import torch

from ..cast import keypoints as joints
from ..cast.cast import Cast
from ..media.clip import Clip
from ..perceive.tracker.cuts import find_shots
from .recipe import Recipe

UPPER_BODY = [*range(joints.NOSE, joints.LEFT_WRIST + 1), *range(joints.RIGHT_EYE, joints.LEFT_EAR + 1)]


def pieces(video: Clip, recipe: Recipe) -> list[range]:
    """The video's frames that make each clip. No clip spans a cut, and a long shot is divided evenly."""
    step, found = max(1, round(video.fps / recipe.fps)), []
    for shot in find_shots(video.frames()):
        rows = shot[::step]
        count = -(-len(rows) // recipe.longest)
        found += [rows[start:stop] for start, stop in pairwise(len(rows) * part // count for part in range(count + 1))]
    return found


def measure(cast: Cast, posed: bool) -> dict[str, float]:
    """Means over the frames: the head count, and the largest person's box and upper-body confidence."""
    boxes, present = cast.boxes(), cast.present()
    area, largest = (boxes[..., 2:] - boxes[..., :2]).prod(-1).max(1)
    measures = {"people": present.sum(1), "area": area / (cast.size.width * cast.size.height)}
    if posed:
        measures["confidence"] = cast.keypoints[torch.arange(len(cast)), largest][:, UPPER_BODY, 2]
    return {name: round(values.double().mean().item(), 4) for name, values in measures.items()}


def objection(measures: Mapping[str, float], recipe: Recipe) -> str | None:
    """Why a clip is dropped, if it is."""
    people, area = measures["people"], measures["area"]
    if people > recipe.most:
        return f"Too crowded: {people:g} people on average, and the most is {recipe.most:g}."
    if people < recipe.fewest:
        return f"Too few people: {people:g} on average, and the fewest is {recipe.fewest:g}."
    if area <= recipe.area:
        return f"Too small: the largest person takes {area:g} of the frame, and must take over {recipe.area:g}."
    if (confidence := measures.get("confidence", 1)) <= recipe.confidence:
        return f"Unclear: the upper body's confidence is {confidence:g}, and must be over {recipe.confidence:g}."
    return None
