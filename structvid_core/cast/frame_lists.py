"""Lists of frames as people write them: "40-60, 75". Frames count from 0, and both ends are included."""

import re
from collections.abc import Iterable

from ..errors import InputError

_STRETCH = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")


def parse_frames(text: str, count: int) -> list[int]:
    """The frames that `text` names in a clip of `count`, rising and each once. Empty text names none."""
    # Word processors turn a hyphen into a dash.
    tidy = re.sub(r"\s*(?:[-\u2010-\u2015\u2212]|\bto\b)\s*", "-", " ".join(text.lower().split()))
    stretches = sorted(_parse_stretch(word, count) for word in re.findall(r"[^\s,;\ufeff]+", tidy))
    frames: list[int] = []
    for first, last in stretches:
        frames += range(max(first, frames[-1] + 1) if frames else first, last + 1)
    return frames


def format_frames(frames: Iterable[int]) -> str:
    """What `parse_frames` reads back."""
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs(frames))


def runs(frames: Iterable[int]) -> list[range]:
    """The frames as rising stretches with no gaps in them."""
    found: list[range] = []
    for frame in sorted(set(frames)):
        if found and found[-1].stop == frame:
            found[-1] = range(found[-1].start, frame + 1)
        else:
            found.append(range(frame, frame + 1))
    return found


def _parse_stretch(word: str, count: int) -> tuple[int, int]:
    found = _STRETCH.fullmatch(word)
    if not found:
        raise InputError(f"Cannot read the frames {word[:40]!r}. Write them as in 40-60, 75, counting from 0.")
    first = int(found[1])
    last = int(found[2] or first)
    if last < first:
        raise InputError(f"The frames {word} run backwards. Write {last}-{first}.")
    if last >= count:
        raise InputError(f"There is no frame {last}: frames count from 0, and the last is {count - 1}.")
    return first, last
