"""Fitting each dancer's motion to their character's build.

The scale rule: the group stays as large in the frame as the dancers are, and within it each character keeps the
height they have beside the others in the photo.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...errors import InputError
from .. import keypoints as k
from ..cast import Cast
from ..masks import pack
from ..roles import Say, people
from .build import Joints, likest, proportions, statures, unlikeness
from .rig import filled, join_hands, rebuilt
from .skin import skinned

Tick = Callable[[int, int], None]


def retarget(reference: Cast, driving: Cast, say: Say, tick: Tick = lambda done, total: None) -> Cast:
    """`driving` with the builds of `reference`, whose ids it shares. Whoever has no pose, such as a prop, is kept."""
    fitted = [p for p in driving.ids if all(_joints(cast, p).heights().any() for cast in (reference.at([0]), driving))]
    if not fitted:
        raise InputError(
            "Fitting needs poses in both the photo and the clip, and no role has them. Add poses, or turn fit off."
        )
    if kept := [person for person in driving.ids if person not in fitted]:
        say(f"Not fitted, for want of a pose: {people(kept)}.")
    characters, dancers = ([_joints(cast, person) for person in fitted] for cast in (reference.at([0]), driving))
    columns = [driving.index(person) for person in fitted]
    old = np.stack([filled(dancer) for dancer in dancers])
    heights = np.stack([_steady(dancer.heights()) for dancer in dancers])
    gains = _gains(characters, dancers, old, driving.boxes()[:, columns].numpy(), say)
    for person, gain in zip(fitted, gains, strict=True):
        legs, arms = ((gain[a] + gain[b]) / 2 for a, b in (("thigh", "shin"), ("arm", "forearm")))
        say(f"Person {person} is {gain['whole']:.0%} of their dancer's height (legs {legs:.0%}, arms {arms:.0%}).")
    has_feet = [bool(dancer.seen[:, [k.RIGHT_ANKLE, k.LEFT_ANKLE]].any()) for dancer in dancers]
    new = np.stack([rebuilt(*each) for each in zip(old, gains, heights, has_feet, strict=True)])
    join_hands(old, new, dancers, heights, driving.fps)

    masks, keypoints, edges = driving.masks.clone(), driving.keypoints.clone(), driving.boxes().int().tolist()
    for frame in range(len(driving)):
        tick(frame + 1, len(driving))
        for n, column in enumerate(columns):
            if (box := edges[frame][column])[2]:
                mask = driving.at([frame]).only([fitted[n]]).unpacked(0)[0].numpy()
                moved = skinned(mask, box, old[n, frame], new[n, frame], gains[n], heights[n, frame])
                masks[frame, column] = pack(torch.from_numpy(moved))
    keypoints[:, columns, :, :2] = _shifted(keypoints[:, columns], new - old)
    return replace(driving, masks=masks, keypoints=keypoints)


def say_scale(reference: Cast, driving: Cast, say: Say) -> None:
    """The scale rule without fitting, for casts that share ids."""
    rules = []
    for person in driving.ids:
        photo, clip = (_share_of_height(cast.only([person])) for cast in (reference, driving))
        rules.append(f"person {person} fills {photo:.0%} of the photo's height and will fill {clip:.0%} of the video's")
    say(f"Characters take their dancer's size and build unless fit is on: {'; '.join(rules)}.")


def _share_of_height(one: Cast) -> float:
    _, top, _, bottom = one.boxes()[one.present()].T
    return float((bottom - top).median()) / one.size.height


def _gains(
    characters: Sequence[Joints], dancers: Sequence[Joints], old: np.ndarray, boxes: np.ndarray, say: Say
) -> list[dict[str, float]]:
    """Per person, what each part is multiplied by, and under "whole" their height."""
    pairs = list(zip(characters, dancers, strict=True))
    unlike = np.stack([unlikeness(*pair) for pair in pairs])
    # Heights compare best within a frame. Dancers who never share one are measured apart.
    together = (unlike < 2).all(0)
    frames = [likest(np.where(together, unlike.mean(0), 2) if together.any() else own) for own in unlike]
    scales = statures(characters, [np.array([0])] * len(pairs)) / statures(dancers, frames)
    room = min(1.0, *(_headroom(old[n], boxes[:, n]) / scale for n, scale in enumerate(scales)))
    rule = "is as large in the frame as the dancers"
    if room < 0.995:
        rule = f"is {room:.0%} of the dancers' size, so that every head stays in the frame"
    say(f"Fit: the group {rule}, and each character keeps their height beside the others in the photo.")
    return [
        {part: room * scale * ratio for part, ratio in (proportions(*pair) | {"whole": 1}).items()}
        for scale, pair in zip(scales, pairs, strict=True)
    ]


def _headroom(joints: np.ndarray, boxes: np.ndarray) -> float:
    """How much a dancer may grow from the ground up. Frames on which they already reach the top do not count."""
    ground, top = joints[:, : k.FEET.stop].imag.max(1), boxes[:, 1]
    inside = (top > 0) & (ground > top)
    # A quantile, so that one leap or raised arm does not shrink everyone.
    return float(np.quantile(ground[inside] / (ground - top)[inside], 0.2)) if inside.any() else np.inf


def _joints(cast: Cast, person: int) -> Joints:
    return Joints.of(cast.keypoints[:, cast.index(person)])


def _steady(heights: np.ndarray) -> np.ndarray:
    """Frames with no measurable height take the usual one."""
    return np.where(heights > 0, heights, np.median(heights[heights > 0])).clip(1)


def _shifted(keypoints: Tensor, shift: np.ndarray) -> Tensor:
    """x and y of `[F,N,134,3]` after a complex `shift` `[N,F,134]`. Joints with no score stay as they are."""
    return keypoints[..., :2] + torch.view_as_real(torch.from_numpy(shift)).transpose(0, 1).float() * (
        keypoints[..., 2:] > 0
    )
