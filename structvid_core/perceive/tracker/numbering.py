"""Who the leads are, so that a bystander never takes the number that a role is meant for."""

from collections.abc import Sequence
from math import sqrt

import torch

from ...cast.masks import boxes
from .tracks import Track

LEAD = 0.45  # of the greatest prominence
SAMPLES = 24  # frames of a track that are measured
AT_THE_SIDE = 0.5  # what is left of someone's prominence at the picture's side, and again where it cuts them off


def prominence(track: Track) -> float:
    """High for someone who is large, central, whole and long in view."""
    frames = sorted(track.masks)
    merits = []
    for frame in frames[:: 1 + len(frames) // SAMPLES]:
        mask = track.mask(frame)
        left, _, right, _ = (boxes(mask) / track.size.width).tolist()
        size = sqrt(torch.count_nonzero(mask) / mask.numel())
        off_centre = abs(left + right - 1)
        place = 1 - (1 - AT_THE_SIDE) * off_centre**2
        # Someone in close-up reaches the side too, but also the middle.
        cut_off = (left < 0.01 or right > 0.99) and not left < 0.5 < right
        merits.append(size * place * (AT_THE_SIDE if cut_off else 1))
    # The upper quartile, since a lead too is cut off while entering.
    return float(torch.tensor(merits).quantile(0.75)) * sqrt(len(frames))


def most_prominent(tracks: Sequence[Track], count: int) -> list[Track]:
    return sorted(tracks, key=prominence, reverse=True)[:count]


def numbered(tracks: Sequence[Track]) -> dict[int, Track]:
    """Leads come first. Among leads, and among the rest: people before other subjects, then by entrance."""
    merit = {track: prominence(track) for track in tracks}
    least = LEAD * max(merit.values(), default=0)
    order = sorted(tracks, key=lambda track: (merit[track] < least, not track.is_person, *_entrance(track)))
    return dict(enumerate(order, 1))


def _entrance(track: Track) -> tuple[int, float]:
    """The first frame, and how far to the right on it."""
    frame = min(track.masks)
    left, _, right, _ = boxes(track.mask(frame)).tolist()
    return frame, (left + right) / 2
