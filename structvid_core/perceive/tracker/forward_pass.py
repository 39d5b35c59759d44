"""The forward pass over one shot: follow everyone, and check them wherever the detector has looked."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ...cast.masks import boxes
from ...draw.preview import resized
from ...host import Host
from ...media.clip import Clip
from ...size import Size
from .association import in_a_couple, match, newcomers, repairs
from .figures.candidates import WELL_RATED, Candidates, candidates_for
from .figures.detect import LIKELY, SURE, Detections
from .follow import PATIENCE, ActiveTrack, advance, remember
from .regions import SPECK, enlarged, heights, one_owner
from .sam import CERTAIN, Sam, View
from .tracks import Sighting, Track

CROWD = 24  # people followed at once
CLEARER = 1.25  # a view this much clearer than any so far becomes the one that a person is known by
CONVINCING, BEYOND_DOUBT = 0.95, 0.98  # detector scores: two of the first confirm someone who is then mostly hidden
UNMISTAKABLE = 0.985  # which a real person reaches at some time
LOOKS = 4  # sightings in which to reach it
SMALL = 0.25  # of the frame's height


def forward_pass(sam: Sam, clip: Clip, shot: range, detections: Mapping[int, Detections], host: Host) -> list[Track]:
    """A track for each unbroken appearance, whether `is_confirmed` or not."""
    tracks: list[Track] = []
    active: list[ActiveTrack] = []
    patience = round(PATIENCE * clip.fps)
    for frame, picture in zip(shot, clip.frames(shot), strict=True):
        host.tick(frame, len(clip))
        found = detections.get(frame)
        if not active and not (found and (found.scores >= SURE).any()):
            continue
        view = sam.see(picture)
        logits = torch.zeros(0, sam.size // 4, sam.size // 4)
        if active:
            guess = advance(sam, view, frame, active)
            remember(sam, view, frame, active, guess)
            logits = guess.logits
        if found and len(found.scores):
            known = len(active)
            candidates = candidates_for(sam, view, picture, found, logits > 0)
            logits = _associate(sam, view, frame, active, logits, candidates, clip.size)
            tracks += [each.track for each in active[known:]]
        for each, mask in zip(active, enlarged(logits, clip.size), strict=True):
            each.track.put(frame, mask)
        if found:
            _note_undetected(active, frame)
            host.tick(frame, len(clip), _progress_picture(picture, logits))
        active = [each for each in active if not each.is_gone(patience) and not _is_refuted(each.track, shot)]
    return [_without_ghost(track) for track in tracks if track.masks]


def is_confirmed(track: Track, shot: range) -> bool:
    scores = torch.tensor([sighting.score for sighting in track.sightings])
    if track.sightings[0].frame == shot[-1]:  # There was no later frame to ask.
        return len(shot) == 1 or bool(scores[0] > BEYOND_DOUBT)
    twice_convincing = (scores > CONVINCING).sum() >= 2
    mostly_seen = (scores >= SURE).sum() >= 2 and scores.mean() >= LIKELY
    never_denied = len(scores) >= 3 and scores.max() > CONVINCING and scores.min() >= LIKELY
    return bool(twice_convincing or mostly_seen or never_denied)


def lookalikes(tracks: Sequence[Track]) -> list[Track]:
    """Small figures of which the detector is never certain, in footage where it is of others: shadows, reflections."""
    uncertain = [track for track in tracks if max(sighting.score for sighting in track.sightings) < UNMISTAKABLE]
    if len(uncertain) == len(tracks):
        return []
    return [track for track in uncertain if len(track.sightings) >= LOOKS and _usual_height(track) < SMALL]


def _usual_height(track: Track) -> float:
    edges = torch.stack([boxes(track.mask(sighting.frame)) for sighting in track.sightings])
    return float(heights(edges).median()) / track.size.height


def _associate(
    sam: Sam, view: View, frame: int, active: list[ActiveTrack], logits: Tensor, candidates: Candidates, size: Size
) -> Tensor:
    """Vouch for the `active` tracks, repair them and append new ones. Returns the logits of them all."""
    masks = logits > 0
    matches = match(masks, candidates)
    new = newcomers(masks, candidates, matches)[: CROWD - len(active)]
    if not active and not new:
        return logits
    for row in in_a_couple(masks, candidates).nonzero().flatten().tolist():
        if row not in matches:
            active[row].track.sightings.append(Sighting(frame, LIKELY, 0.0))

    better = repairs(logits, candidates, matches, new)
    for row in range(len(logits)):
        if row in better:
            logits[row] = better[row]
        else:  # What a repair gives to someone, nobody else keeps.
            for repaired in better.values():
                logits[row].masked_fill_(repaired > 0, -CERTAIN)
    logits = one_owner(torch.cat([logits, candidates.guess.logits[new]]))

    matches |= dict(enumerate(new, len(active)))
    for row, column in matches.items():
        sighting = Sighting(frame, float(candidates.found.scores[column]), float(candidates.clarity[column]))
        is_new = row == len(active)
        track = Track(size) if is_new else active[row].track
        is_repaired = row in better and (logits[row] > 0).sum() >= SPECK
        is_clearer = not is_new and sighting.clarity > CLEARER * max(earlier.clarity for earlier in track.sightings)
        if is_new or is_repaired or is_clearer:
            restarted = ActiveTrack.start(sam, view, logits[row], candidates.guess.pointers[column], track)
            active[row : row + 1] = [restarted]
        if is_repaired:
            track.repairs.append(frame)
        if is_new and candidates.guess.quality[column] < WELL_RATED:
            track.doubts[frame] = "has an uncertain outline"
        track.sightings.append(sighting)
    return logits


def _note_undetected(active: list[ActiveTrack], frame: int) -> None:
    for track in (each.track for each in active):
        if frame in track.masks and track.sightings[-1].frame < frame:
            track.sightings.append(Sighting(frame, 0.0, 0.0))


def _progress_picture(picture: Tensor, logits: Tensor) -> Tensor:
    """Everyone who is being followed, in a dimmed frame. Numbers and colours are not known until the end."""
    height, width, _ = picture.shape
    size = Size(width, height).within(512)
    small = resized(picture, size)
    if not len(logits):
        return small // 4
    [anyone] = enlarged(logits.amax(0)[None], size)
    return small.where(anyone[..., None], small // 4)


def _is_refuted(track: Track, shot: range) -> bool:
    """The detector has stopped seeing someone of whom it was never convinced."""
    lately = track.sightings[-3:]
    return len(track.sightings) > 3 and not any(sighting.score for sighting in lately) and not is_confirmed(track, shot)


def _without_ghost(track: Track) -> Track:
    """Drop a return after the last sighting that the detector denies: SAM has settled on something else."""
    end = max(sighting.frame for sighting in track.sightings if sighting.score)
    while end + 1 in track.masks:
        end += 1
    if track.sightings[-1].frame > end and min(track.masks) <= end:
        for frame in [frame for frame in track.masks if frame > end]:
            del track.masks[frame]
        track.doubts = {frame: why for frame, why in track.doubts.items() if frame <= end}
    return track
