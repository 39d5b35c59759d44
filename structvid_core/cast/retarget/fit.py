"""Fitting each performer's motion to their character's build.

The scale rule: the group stays as large in the frame as the performers are, and within it each character keeps the
height they have beside the others in the photo.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from ...errors import InputError
from .. import keypoints as k
from ..cast import Cast
from ..masks import pack, unpack
from ..roles import Say, people
from .build import UNKNOWN, Gains, Stance, height_noise, likest, proportions, stature_spread, statures, unlikeness
from .joints import Joints, Part
from .rig import filled, join_hands, rebuilt
from .skin import skinned

Tick = Callable[[int, int], None]

FARTHEST = 10  # picture sizes: no estimator puts a joint farther out


def retarget(reference: Cast, driving: Cast, say: Say, tick: Tick = lambda done, total: None) -> Cast:
    """`driving` with the builds of `reference`, whose ids it shares. Props, and performers with no pose, are kept."""
    reference = reference.at([0])
    _check_joints(reference, "photo")
    _check_joints(driving, "clip")
    fitted = [person for person in driving.people if Joints.really_seen(driving, person).heights().any()]
    if not fitted:
        raise InputError("Fitting needs poses in the clip, and no performer has one. Add poses, or turn fit off.")
    unposed = [person for person in driving.people if person not in fitted]
    if unposed:
        say(f"Not fitted, for want of a pose: {people(unposed)}.")

    columns = [driving.index(person) for person in fitted]
    boxes = driving.boxes()[:, columns].int().numpy()
    performers = [Joints.of(driving.keypoints[:, column]) for column in columns]
    old = np.stack([filled(performer) for performer in performers])
    heights = np.stack([_steady(performer.heights()) for performer in performers])
    gains = _gains(reference, driving, fitted, old, boxes, say)
    for person, gain in zip(fitted, gains, strict=True):
        legs = (gain.of(Part.THIGH) + gain.of(Part.SHIN)) / 2
        arms = (gain.of(Part.UPPER_ARM) + gain.of(Part.FOREARM)) / 2
        say(f"Character {person} is {gain.height:.0%} of their performer's height (legs {legs:.0%}, arms {arms:.0%}).")

    has_feet = [bool(performer.seen[:, [k.RIGHT_ANKLE, k.LEFT_ANKLE]].any()) for performer in performers]
    new = np.stack(list(map(rebuilt, old, gains, heights, has_feet)))
    join_hands(old, new, performers, heights, driving.fps)

    masks = driving.masks.clone()
    for frame in range(len(driving)):
        tick(frame + 1, len(driving))
        for row, column in enumerate(columns):
            box = boxes[frame, row].tolist()
            if any(box):
                mask = unpack(masks[frame, column], driving.size.width).numpy()
                moved = skinned(mask, box, old[row, frame], new[row, frame], gains[row], heights[row, frame])
                masks[frame, column] = pack(torch.from_numpy(moved))
    keypoints = driving.keypoints.clone()
    keypoints[:, columns, :, :2] = _shifted(keypoints[:, columns], new - old)
    return driving.moved(masks, keypoints)


def say_scale(reference: Cast, driving: Cast, say: Say) -> None:
    """The scale rule without fitting, for casts that share ids."""
    rules = [
        f"character {person} fills {_share_of_height(reference, person):.0%} of the photo's height "
        f"and will fill {_share_of_height(driving, person):.0%} of the result's"
        for person in driving.people
    ]
    say(f"Characters take their performer's size and build unless fit is on: {'; '.join(rules)}.")


def _check_joints(cast: Cast, where: str) -> None:
    near = (cast.keypoints[..., :2].abs() <= FARTHEST * max(cast.size)).all(-1)
    wild = ~near & (cast.keypoints[..., 2] > k.SEEN)
    if wild.any():
        frame, column, _ = wild.nonzero()[0].tolist()
        raise InputError(
            f"On frame {frame} of the {where}, person {cast.ids[column]} has a joint far outside the picture. "
            "Add their poses again, or turn fit off."
        )


def _share_of_height(cast: Cast, person: int) -> float:
    one = cast.only([person])
    _, top, _, bottom = one.boxes()[one.present()].T
    return float((bottom - top).median()) / one.size.height


def _gains(
    reference: Cast, driving: Cast, fitted: Sequence[int], old: np.ndarray, boxes: np.ndarray, say: Say
) -> list[Gains]:
    characters = [Joints.really_seen(reference, person) for person in fitted]
    performers = [Joints.really_seen(driving, person) for person in fitted]
    unlike = np.stack(list(map(unlikeness, characters, performers)))
    # Heights compare best within a frame. Performers who never share one are measured apart.
    together = (unlike < UNKNOWN).all(0)
    if together.any():
        unlike[:] = np.where(together, unlike.mean(0), UNKNOWN)
    frames = [likest(own) for own in unlike]

    in_photo = [_stance(reference, person, joints, say) for person, joints in zip(fitted, characters, strict=True)]
    scales = statures(in_photo) / statures(list(map(Stance.of, performers, frames)))
    noise = np.array(list(map(height_noise, characters, performers, frames)))
    noise += stature_spread(performers, np.flatnonzero(together))
    if (abs(np.log(scales)) <= noise).all():
        scales[:] = 1

    room = min(1.0, *(_headroom(old[row], boxes[:, row]) / scale for row, scale in enumerate(scales)))
    rule = "is as large in the frame as the performers"
    if room < 0.995:
        rule = f"is {room:.0%} of the performers' size, so that every head stays in the frame"
    say(f"Fit: the group {rule}, and each character keeps their height beside the others in the photo.")
    return list(map(Gains, room * scales, map(proportions, characters, performers)))


def _stance(reference: Cast, person: int, joints: Joints, say: Say) -> Stance:
    if joints.heights().any():
        return Stance.of(joints, np.array([0]))
    say(f"Character {person} has no pose, so they are scaled by their box.")
    _, top, _, bottom = reference.boxes()[0, reference.index(person)].tolist()
    return Stance.of_box(top, max(bottom, top + 1))


def _headroom(joints: np.ndarray, boxes: np.ndarray) -> float:
    """How much a performer may grow from the ground up. Frames on which they already reach the top do not count."""
    ground = joints[:, : k.FEET.stop].imag.max(1)
    top = boxes[:, 1]
    inside = (top > 0) & (ground > top)
    # A quantile, so that one leap or raised arm does not shrink everyone.
    return float(np.quantile(ground[inside] / (ground - top)[inside], 0.2)) if inside.any() else np.inf


def _steady(heights: np.ndarray) -> np.ndarray:
    """Frames with no measurable height take the usual one."""
    return np.where(heights > 0, heights, np.median(heights[heights > 0])).clip(1)


def _shifted(keypoints: Tensor, shift: np.ndarray) -> Tensor:
    """x and y of `[F,N,134,3]` after a complex `shift` `[N,F,134]`. Joints with no score stay as they are."""
    moves = rearrange(torch.view_as_real(torch.from_numpy(shift)).float(), "n f k xy -> f n k xy")
    return keypoints[..., :2] + moves * (keypoints[..., 2:] > 0)
