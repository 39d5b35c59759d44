"""Joining the tracks of one person: after an absence, across a cut, or where two took turns on one body."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor

from ...host import Host
from ...media.clip import Clip
from .appearance import appearance
from .tracks import Track

VIEWS = 4  # of each track, the clearest
ALIKE = 0.8  # for someone to be a person who left earlier in the shot
ALIKE_WITH_CAUSE = 0.75  # across a cut, or where SAM took one for the other
MARGIN = 0.02
TOGETHER = 0.1  # tracks that are both in view for more than this share of the shorter one are two people


def reidentify(tracks: Sequence[Track], shots: Sequence[range], clip: Clip, host: Host) -> list[Track]:
    """`tracks`, with those of one person joined. The likest pairs go first."""
    pairs = list(combinations(tracks, 2))
    apart = [pair for pair in pairs if not _together(*pair)]
    if not apart:
        return list(tracks)
    views = _views(tracks, clip, host)
    likeness = {(first, second): _likeness(views[first], views[second]) for first, second in pairs}
    likest_stranger = dict.fromkeys(tracks, 0.0)
    for pair in set(pairs) - set(apart):
        for track in pair:
            likest_stranger[track] = max(likest_stranger[track], likeness[pair])
    shot_of = {track: next(shot for shot in shots if min(track.masks) in shot) for track in tracks}

    person_of = {track: track for track in tracks}
    for first, second in sorted(apart, key=lambda pair: likeness[pair], reverse=True):
        needed = ALIKE_WITH_CAUSE
        if shot_of[first] == shot_of[second]:
            are_twins = first in second.twins or second in first.twins
            # Among people who dress alike, a match must be closer than anyone who is known to be someone else.
            stranger = max(likest_stranger[first], likest_stranger[second])
            needed = max(ALIKE_WITH_CAUSE if are_twins else ALIKE, stranger + MARGIN)
        kept = person_of[first]
        joined = person_of[second]
        if likeness[first, second] > needed and kept is not joined and not _together(kept, joined):
            _join(kept, joined)
            person_of = {track: kept if person is joined else person for track, person in person_of.items()}
    return list(dict.fromkeys(person_of.values()))


def _together(first: Track, second: Track) -> bool:
    return len(first.masks.keys() & second.masks.keys()) > TOGETHER * min(len(first.masks), len(second.masks))


def _views(tracks: Sequence[Track], clip: Clip, host: Host) -> dict[Track, Tensor]:
    """The `appearance` `[V,D]` of each track where it is clearest."""
    wanted = defaultdict(list)
    for track in tracks:
        for frame in _clearest_frames(track):
            wanted[frame].append(track)
    views = defaultdict(list)
    frames = sorted(wanted)
    for done, (frame, picture) in enumerate(zip(frames, clip.frames(frames), strict=True), 1):
        masks = torch.stack([track.mask(frame) for track in wanted[frame]])
        for track, view in zip(wanted[frame], appearance(picture, masks, host), strict=True):
            views[track].append(view)
        host.tick(done, len(frames))
    return {track: torch.stack(views[track]) for track in tracks}


def _clearest_frames(track: Track) -> list[int]:
    seen = [sighting for sighting in track.sightings if sighting.clarity and sighting.frame in track.masks]
    seen.sort(key=lambda sighting: sighting.clarity, reverse=True)
    return [sighting.frame for sighting in seen[:VIEWS]] or [min(track.masks)]


def _likeness(first: Tensor, second: Tensor) -> float:
    table = first @ second.T
    return float(table.amax(0).mean() + table.amax(1).mean()) / 2


def _join(kept: Track, joined: Track) -> None:
    seam = max(min(kept.masks), min(joined.masks))
    for frame, mask in joined.masks.items():
        kept.masks[frame] = kept.masks[frame] | mask if frame in kept.masks else mask
    kept.doubts |= joined.doubts | {seam: "was recognised by looks"}
