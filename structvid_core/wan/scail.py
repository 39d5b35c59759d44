"""SCAIL-2: its colour masks, and a clip of any length as a chain of its segments."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ..cast.cast import Cast
from ..cast.masks import exclusive, pack
from ..errors import InputError
from .shot import WanShot, padded

# The model was trained on exactly these, in this order.
COLOURS = {
    "blue": (0, 0, 1),
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "magenta": (1, 0, 1),
    "cyan": (0, 1, 1),
    "yellow": (1, 1, 0),
}
SEGMENT, ANCHOR = 81, 5  # frames that it was trained to make at once, and to carry over from the segment before

# From a segment's frame numbers, and the finished frames that it must begin with, to float frames `[T,H,W,3]`.
Render = Callable[[list[int], Tensor | None], Tensor]


def colour_key(driving: Cast) -> str:
    """Who has which colour. More people than colours are refused."""
    if len(driving.ids) > len(COLOURS):
        raise InputError(
            f"{len(driving.ids)} people have roles, but SCAIL-2 tells at most {len(COLOURS)} apart. "
            "Give roles to fewer of them in Assign Roles."
        )
    return "; ".join(f"person {person} is {name}" for person, name in zip(driving.ids, COLOURS, strict=False))


def driving_masks(shot: WanShot, frames: Sequence[int]) -> Iterator[Tensor]:
    return (_coloured(shot.people(frame), white=shot.replace) for frame in frames)


def reference_mask(shot: WanShot) -> Tensor:
    return _coloured(exclusive(shot.reference.unpacked(0)), white=not shot.replace)


def _coloured(people: Tensor, white: bool) -> Tensor:
    """Float `[H,W,3]` from exclusive bool `[N,H,W]`."""
    labels = (people * torch.arange(1, len(people) + 1, dtype=torch.uint8)[:, None, None]).amax(0)
    return torch.tensor([(float(white),) * 3, *COLOURS.values()])[labels.int()]


def sam3_tracks(shot: WanShot, frames: Sequence[int] | None) -> dict[str, Any]:
    """SAM3_TRACK_DATA of these driving frames, or with None of the reference. Both list people in the same order."""
    people = [exclusive(shot.reference.unpacked(0))] if frames is None else map(shot.people, frames)
    packed = torch.stack([pack(masks) for masks in people])
    scores = [1.0] * len(shot.driving.ids)
    return {"packed_masks": packed, "n_frames": len(packed), "scores": scores, "orig_size": shot.size[::-1]}


def chained(count: int, render: Render, segment: int = SEGMENT) -> Iterator[Tensor]:
    """`count` frames, each once, from segments that overlap by the anchor."""
    anchor = None
    for start in segment_starts(count, segment):
        frames = range(start, min(start + segment, count))
        made = render(padded(frames), anchor)[: len(frames)]
        if anchor is not None:
            made = _matched(made, anchor)[ANCHOR:]
        anchor = torch.cat([made[:0] if anchor is None else anchor, made[-ANCHOR:]])[-ANCHOR:]
        yield from made


def segment_starts(count: int, segment: int = SEGMENT) -> range:
    if segment <= ANCHOR or segment % 4 != 1:
        raise InputError(f"A segment of {segment} frames will not do. Use 4n+1 from 9 up, such as {SEGMENT}.")
    return range(0, max(1, count - ANCHOR), segment - ANCHOR)


def _matched(made: Tensor, anchor: Tensor) -> Tensor:
    """Undo the colour shift that the anchor took on its way through the VAE, which would add up over segments."""
    (spread, mean), (wanted_spread, wanted) = (torch.std_mean(x.float(), (0, 1, 2)) for x in (made[:ANCHOR], anchor))
    gain = ((wanted_spread + 0.01) / (spread + 0.01)).clamp(0.8, 1.25)
    return torch.addcmul(wanted - gain * mean, made, gain).clamp_(0, 1)
