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


def changes(generated: np.ndarray, source: np.ndarray, far_scenery: np.ndarray) -> np.ndarray:
    """Where the pictures differ by clearly more than they do in scenery that is far from the performers."""
    difference = np.abs(uniform_filter(generated - source, (3, 3, 1))).max(-1)
    far = difference[far_scenery]
    usual = np.quantile(far, 0.95) if len(far) >= ENOUGH else np.median(difference)
    return difference > max(VISIBLE, 2 * usual)


def joined(seeds: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """The seeds, and the changes that hang together with them, less the cell by which `changes` blurs an outline."""
    reached = binary_propagation(seeds, mask=changed | seeds)
    return seeds | binary_erosion(reached, np.ones((3, 3)), border_value=1)
