"""Pairing a cast with the footage that it belongs to."""

from ..errors import InputError
from ..media.clip import Clip
from .cast import Cast


def footage_of(cast: Cast, clip: Clip) -> Clip:
    """The frames of `clip` that `cast` was tracked on: all of them, or every Nth."""
    step = 1 if len(clip) == len(cast) else max(1, round(clip.fps / cast.fps))
    if (len(clip.every(step)), clip.size) != (len(cast), cast.size):
        raise InputError(
            f"The cast has {len(cast)} frames of {cast.size}, but the footage has {len(clip)} of {clip.size}. "
            "Connect the footage that the cast was tracked on."
        )
    return clip.every(step)
