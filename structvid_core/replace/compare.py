"""What a generator did to a close-up, found by comparing its picture with the source's.

Pictures are float `[h,w,3]` in levels of 255, and masks are bool `[h,w]`.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import binary_erosion, binary_propagation, uniform_filter

ENOUGH = 64  # pixels of scenery, below which nothing is measured on it
MOST_GAIN = 1.25
FLAT = 25.0  # variance, in levels, of scenery that is too plain to show a gain
KEPT = 12.0  # levels by which scenery may differ, once its colour is matched, and still be the source's
MOST_SHIFT = 40.0  # levels; scenery that is further off than this is other scenery
VISIBLE = 8.0  # levels: the least difference that counts as a change
NEARBY = 0.2  # of a performer's height


class Grade(NamedTuple):
    """A gain and an offset `[3]`, for each channel."""

    gain: np.ndarray
    offset: np.ndarray

    def of(self, picture: np.ndarray) -> np.ndarray:
        return (picture * self.gain + self.offset).clip(0, 255)

    def applied(self, image: Image.Image) -> Image.Image:
        return image.point(self.of(np.arange(256)[:, None]).round().astype(int).T.ravel().tolist())


def colour_match(generated: np.ndarray, source: np.ndarray, scenery: np.ndarray) -> Grade:
    """The grade that undoes the generator's colour shift. Where it drew other scenery, no shift can be told."""
    made = generated[scenery]
    real = source[scenery]
    if len(made) < ENOUGH:
        return Grade(np.ones(3), np.zeros(3))
    shift = np.median(real - made, 0)
    grade = Grade(np.ones(3), shift)
    for _ in range(3):  # A character who is larger than their performer hides some of the scenery.
        errors = np.abs(grade.of(made) - real).max(-1)
        alike = errors <= 3 * np.median(errors)
        grade = _fitted(made[alike], real[alike])
    doubt = max(np.median(errors) / KEPT, np.abs(shift).max() / MOST_SHIFT)
    trust = np.clip(2 - doubt, 0, 1)
    return Grade(1 + trust * (grade.gain - 1), trust * grade.offset)


def _fitted(made: np.ndarray, real: np.ndarray) -> Grade:
    covariance = ((made - made.mean(0)) * (real - real.mean(0))).mean(0)
    gain = ((covariance + FLAT) / (made.var(0) + FLAT)).clip(1 / MOST_GAIN, MOST_GAIN)
    return Grade(gain, real.mean(0) - gain * made.mean(0))


def differences(generated: np.ndarray, source: np.ndarray) -> np.ndarray:
    """`[h,w]` in levels, blurred by a cell so that grain and sharpness do not count."""
    return np.abs(uniform_filter(generated - source, (3, 3, 1))).max(-1)


def changes(difference: np.ndarray, scenery: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Where the pictures differ by clearly more than in that half of the scenery which is farthest from anyone.

    `distance` is from the nearest performer, in their heights.
    """
    if scenery.sum() < 2 * ENOUGH:
        return difference > KEPT
    far = scenery & (distance >= np.median(distance[scenery]))
    usual, rare = np.quantile(difference[far], [0.75, 0.95])
    clear = min(2 * rare, 6 * usual)  # What is rare out there may be a wing.
    # Right by a performer, a change is more likely a cap or a shoe that their mask and joints missed.
    return difference > np.maximum(VISIBLE, clear * (distance / NEARBY).clip(0.6, 1))


def is_kept(difference: np.ndarray, person: np.ndarray) -> bool:
    """Whether the generator drew someone as they were, but for a part that a character may hide."""
    return bool(person.any() and (difference[person] < VISIBLE).mean() > 1 / 3)


def joined(seeds: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """The seeds and the changes that touch them, less the cell by which `differences` blurs an outline."""
    reached = binary_propagation(seeds, mask=changed | seeds)
    return seeds | binary_erosion(reached, np.ones((3, 3)), border_value=1)
