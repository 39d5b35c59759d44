"""Giving a moving skeleton other bone lengths without losing what it touches.

Joints are complex `[F,134]`, x + iy in pixels.
"""

from collections.abc import Sequence

import numpy as np

from .. import keypoints as k
from .build import Gains
from .joints import Joints, Part

_FEET = {k.LEFT_ANKLE: range(k.FEET.start, k.FEET.start + 3), k.RIGHT_ANKLE: range(k.FEET.start + 3, k.FEET.stop)}
_HANDS = {k.LEFT_WRIST: range(k.JOINTS)[k.LEFT_HAND], k.RIGHT_WRIST: range(k.JOINTS)[k.RIGHT_HAND]}
_ENDS = _FEET | _HANDS
_ARM = (Part.UPPER_ARM, Part.FOREARM)
_SIDE = (Part.TORSO, Part.THIGH, Part.SHIN)
_LIMB_PARTS = (Part.SHOULDER, Part.SHOULDER, *_ARM, *_ARM, *_SIDE, *_SIDE, Part.NECK, *[Part.HEAD] * 4)  # of k.LIMBS
# Parent, child and the part whose gain applies; parents come first.
_TREE: list[tuple[int, int, Part | None]] = [
    *((parent, child, part) for (parent, child), part in zip(k.LIMBS, _LIMB_PARTS, strict=True)),
    *((k.NOSE, child, Part.HEAD) for child in range(k.JOINTS)[k.FACE]),
    *((parent, child, None) for parent, children in _ENDS.items() for child in children),
]
_TRUNK = [k.NECK, k.RIGHT_HIP, k.LEFT_HIP, k.RIGHT_KNEE, k.LEFT_KNEE]

# In heights of the performer: a contact counts fully within the first distance, and fades out by the second.
_PLANTED = (0.04, 0.12)
_TOUCHING = (0.12, 0.16)  # between wrists, which are a hand's length apart when people hold hands
_NEARING = (0.12, 0.35)
_STRADDLE = 0.12  # the most that a foot is pulled sideways to stay on its spot
_QUICK, _SLOW = 0.4, 3.0  # seconds over which hands are led to each other, and let go


def filled(person: Joints) -> np.ndarray:
    """Unseen joints follow their parent as they did before and after, so that the body does not jump when one hides."""
    at = np.zeros_like(person.at)
    necks = person.seen[:, k.NECK]
    middle = (person.at * person.seen).sum(1) / person.seen.sum(1).clip(1)
    at[:, k.NECK] = _bridged(middle, person.seen.max(1))
    at[:, k.NECK] += _bridged(person.at[:, k.NECK] - at[:, k.NECK], necks)
    for parent, child, _ in _TREE:
        at[:, child] = at[:, parent] + _bridged(person.at[:, child] - at[:, parent], person.seen[:, child])
    return at


def rebuilt(old: np.ndarray, gains: Gains, height: np.ndarray, has_feet: bool) -> np.ndarray:
    """Each bone keeps its direction and is multiplied by its part's gain. The lowest point stays where it was."""
    new = old.copy()
    for parent, child, part in _TREE:
        new[:, child] = new[:, parent] + gains.of(part) * (old[:, child] - old[:, parent])
    # With the legs out of the picture, a swinging hand would be the lowest point.
    support = list(range(k.FEET.stop)) if has_feet else _TRUNK
    ground = old[:, support].imag.max(1)
    sideways = (old - new)[:, [k.RIGHT_HIP, k.LEFT_HIP]].real.mean(1)
    new += (sideways + 1j * (ground - new[:, support].imag.max(1)))[:, None]
    if has_feet:
        _plant_feet(old, new, ground, height)
    return new


def _plant_feet(old: np.ndarray, new: np.ndarray, ground: np.ndarray, height: np.ndarray) -> None:
    """Bend the legs of `new` until a foot that is on the ground in `old` is on the same spot."""
    for ankle, toes in _FEET.items():
        old_sole = old[:, [ankle, *toes]].imag.max(1)
        new_sole = new[:, [ankle, *toes]].imag.max(1)
        slide = (old - new)[:, ankle].real.clip(-_STRADDLE * height, _STRADDLE * height)
        planted = _contact((ground - old_sole) / height, _PLANTED)
        _reach(new, ankle, planted * (slide + 1j * (old_sole - new_sole)))


def join_hands(old: np.ndarray, new: np.ndarray, group: Sequence[Joints], heights: np.ndarray, fps: float) -> None:
    """Bend the arms of `new` `[N,F,134]` until wrists that are close in `old` are as close again."""
    hands = [(person, wrist) for person in range(len(group)) for wrist in _HANDS]
    was = np.stack([old[person, :, wrist] for person, wrist in hands])
    now = np.stack([new[person, :, wrist] for person, wrist in hands])
    size = heights[[person for person, _ in hands]]
    # A held hand is often hidden, so it is enough that its owner is there.
    there = np.stack([group[person].seen.any(1) & group[person].seen[:, wrist].any() for person, wrist in hands])
    both = there * there[:, None]
    apart = abs(was - was[:, None]) / np.sqrt(size * size[:, None])
    touch = _contact(apart, _TOUCHING) * both
    # Slow hands are led together as they near each other, and quick ones just before. Those that never meet are not.
    slow = np.minimum(_contact(apart, _NEARING), _spread(touch, _SLOW * fps))
    pull = np.maximum(slow, _spread(touch, _QUICK * fps)) * both
    moved = now - was
    shifts = (pull * (moved - moved[:, None])).sum(1) / pull.sum(1).clip(2)  # two hands meet half way
    for (person, wrist), shift in zip(hands, shifts, strict=True):
        _reach(new[person], wrist, shift)


def _reach(joints: np.ndarray, end: int, shift: np.ndarray) -> None:
    """Move a wrist or ankle by `shift`. The limb bends or straightens, and stretches as it runs out of reach."""
    root, middle, tip = joints[:, end - 2 : end + 1].T
    before = _not_zero(tip - root)
    after = _not_zero(tip + shift - root)
    upper = abs(middle - root)
    lower = abs(tip - middle)
    span = abs(after)
    bend = (middle - root) * abs(before) / before  # the middle joint, with the limb laid along the x axis
    # An elbow would snap straight over the last of its slack, so the slack is used up only gradually.
    slack = (upper + lower - abs(before)).clip(1e-6)
    eased = np.minimum(span, abs(before) + slack * np.tanh((span - abs(before)).clip(0) / slack))
    along = ((upper**2 - lower**2 + eased**2) / (2 * eased)).clip(-upper, upper)
    solved = (along + 1j * np.sign(bend.imag) * np.sqrt(upper**2 - along**2)) * span / eased
    # A straight limb has no side to bend to, and would flap between the two. It shortens, as if turned in depth.
    slid = bend + (span - abs(before)) * upper / (upper + lower).clip(1e-6)
    bent = (abs(bend.imag) / (0.15 * upper).clip(1e-6)).clip(max=1)
    joints[:, end - 1] = root + (bent * solved + (1 - bent) * slid) * after / span
    joints[:, [end, *_ENDS[end]]] += shift[:, None]


def _not_zero(vectors: np.ndarray) -> np.ndarray:
    return np.where(abs(vectors) < 1e-6, 1e-6, vectors)


def _contact(distance: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    return np.interp(distance, limits, (1, 0))


def _spread(weights: np.ndarray, frames: float) -> np.ndarray:
    """Weights `[...,F]` that rise to each peak, and fall from it, over at least `frames`."""
    ramp = np.arange(weights.shape[-1]) / frames
    falling = np.maximum.accumulate(weights + ramp, -1) - ramp
    backwards = np.maximum.accumulate(falling[..., ::-1] + ramp, -1) - ramp
    return backwards[..., ::-1]


def _bridged(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.interp(np.arange(len(values)), known.nonzero()[0], values[known]) if known.any() else 0 * values
