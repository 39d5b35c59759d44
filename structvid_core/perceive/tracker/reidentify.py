"""Joining the tracks of one person: after an absence, across a cut, or where two took turns on one body."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor

from ...host import Host
from ...media.clip import Clip
from .appearance import looks
from .tracks import Track

VIEWS = 4  # of each track, the clearest
ALIKE = 0.8  # for someone to be a person who left earlier in the shot
ALIKE_WITH_CAUSE = 0.75  # across a cut, or where SAM took one for the other
MARGIN = 0.02
TOGETHER = 0.1  # tracks that are both in view for more than this share of the shorter one are two people


def reunite(tracks: Sequence[Track], shots: Sequence[range], clip: Clip, host: Host) -> list[Track]:
    pairs = list(combinations(range(len(tracks)), 2))
    apart = [(a, b) for a, b in pairs if not _together(tracks[a], tracks[b])]
    if not apart:
        return list(tracks)
    views = _views(tracks, clip, host)
    likeness = {(a, b): _likeness(views[a], views[b]) for a, b in pairs}
    # Among people who dress alike, a match must be closer than anyone who is known to be someone else.
    strangers = [0.0] * len(tracks)
    for pair in set(pairs) - set(apart):
        for row in pair:
            strangers[row] = max(strangers[row], likeness[pair])
    shot = [next(shot for shot in shots if min(track.masks) in shot) for track in tracks]
    people = list(tracks)
    for a, b in sorted(apart, key=likeness.__getitem__, reverse=True):
        twins = tracks[a] in tracks[b].twins or tracks[b] in tracks[a].twins
        needed = ALIKE_WITH_CAUSE if twins or shot[a] != shot[b] else ALIKE
        if shot[a] == shot[b]:
            needed = max(needed, strangers[a] + MARGIN, strangers[b] + MARGIN)
        kept, joined = people[a], people[b]
        if likeness[a, b] > needed and kept is not joined and not _together(kept, joined):
            _join(kept, joined)
            people = [kept if person is joined else person for person in people]
    return list(dict.fromkeys(people))


def _together(first: Track, second: Track) -> bool:
    return len(first.masks.keys() & second.masks.keys()) > TOGETHER * min(len(first.masks), len(second.masks))


def _views(tracks: Sequence[Track], clip: Clip, host: Host) -> list[Tensor]:
    """The `looks` `[V,D]` of each track where it is clearest."""
    wanted = defaultdict(list)
    for track in tracks:
        clearest = sorted(track.sightings, key=lambda sighting: -sighting.clarity)
        for frame in [s.frame for s in clearest if s.score and s.frame in track.masks][:VIEWS] or [min(track.masks)]:
            wanted[frame].append(track)
    views = defaultdict(list)
    frames = sorted(wanted)
    for done, (frame, picture) in enumerate(zip(frames, clip.frames(frames), strict=True), 1):
        masks = torch.stack([track.mask(frame) for track in wanted[frame]])
        for track, look in zip(wanted[frame], looks(picture, masks, host), strict=True):
            views[track].append(look)
        host.tick(done, len(frames))
    return [torch.stack(views[track]) for track in tracks]


def _likeness(first: Tensor, second: Tensor) -> float:
    table = first @ second.T
    return float(table.amax(0).mean() + table.amax(1).mean()) / 2


def _join(kept: Track, joined: Track) -> None:
    seam = max(min(kept.masks), min(joined.masks))
    for frame, mask in joined.masks.items():
        kept.masks[frame] = kept.masks[frame] | mask if frame in kept.masks else mask
    kept.doubts |= joined.doubts | {seam: "was recognised by looks"}
