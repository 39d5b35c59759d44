"""Refusing an output that cannot fit, before the work that makes it."""

import psutil

from ..structvid_core.errors import InputError
from ..structvid_core.saving import in_units
from ..structvid_core.size import Size


def check_memory(frames: int, size: Size, channels: int, remedy: str) -> None:
    """`channels` counts the float planes of all outputs together."""
    needed = frames * size.width * size.height * channels * 4
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    if needed > free:
        raise InputError(f"{frames} frames of {size} need {in_units(needed)}, and {in_units(free)} is free. {remedy}")
