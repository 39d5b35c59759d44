"""The forward pass over one shot: follow everyone, and on keyframes check them against the detector."""

from collections.abc import Mapping

import torch
from torch import Tensor

from ...draw.preview import overlay, resized
from ...host import Host
from ...media.clip import Clip
from ...size import Size
from .association import Candidates, candidates_for, newcomers, pair, repaired
from .detect import SURE, Detections
from .follow import PATIENCE, SPECK, Runner, advance, enlarged, one_owner, remember
from .sam import Sam, View
from .tracks import Sighting, Track, cast_of

CROWD = 24  # people followed at once
CLEARER = 1.25  # a view this much clearer than any so far becomes the one that a person is known by
CONVINCING, BEYOND_DOUBT = 0.95, 0.98  # detector scores: two of the first confirm someone who is then mostly hidden


def discover(sam: Sam, clip: Clip, shot: range, detections: Mapping[int, Detections], host: Host) -> list[Track]:
    """A track for each unbroken appearance, whether `confirmed` or not."""
    tracks: list[Track] = []
    runners: list[Runner] = []
    for frame, picture in zip(shot, clip.frames(shot), strict=True):
        host.tick(frame, len(clip))
        found = detections.get(frame)
        if not runners and not (found and (found.scores >= SURE).any()):
            continue
        view = sam.see(picture)
        logits = torch.zeros(0, sam.size // 4, sam.size // 4, device=sam.device)
        if runners:
            guess = advance(sam, view, frame, runners)
            remember(sam, view, frame, runners, guess)
            logits = guess.logits
        if found and len(found.scores):
            logits = _check(sam, view, frame, runners, logits, candidates_for(sam, view, found), clip.size)
            tracks += [runner.track for runner in runners if runner.track.sightings[0].frame == frame]
        for runner, mask in zip(runners, enlarged(logits, clip.size), strict=True):
            runner.track.put(frame, mask)
            if found and frame in runner.track.masks and runner.track.sightings[-1].frame < frame:
                runner.track.sightings.append(Sighting(frame, 0.0, 0.0))
        if found:
            host.tick(frame, len(clip), _preview(picture, frame, tracks, clip))
        runners = [r for r in runners if not r.gone(round(PATIENCE * clip.fps)) and not _refuted(r.track, shot)]
    return [_without_ghost(track) for track in tracks if track.masks]


def _check(
    sam: Sam, view: View, frame: int, runners: list[Runner], logits: Tensor, candidates: Candidates, size: Size
) -> Tensor:
    """Vouch for runners, repair them and append new ones. Returns the logits of them all."""
    pairs = pair(logits > 0, candidates)
    new = newcomers(logits > 0, candidates, pairs)[: CROWD - len(runners)]
    if not runners and not new:
        return logits
    repairs = {row: repaired(logits, row, candidates, column, new) for row, column in pairs.items()}
    pairs |= dict(enumerate(new, len(runners)))
    rows = [old if (better := repairs.get(row)) is None else better for row, old in enumerate(logits)]
    logits = one_owner(torch.stack([*rows, *candidates.guess.logits[new]]))
    for row, column in pairs.items():
        sighting = Sighting(frame, float(candidates.found.scores[column]), float(candidates.clarity[column]))
        start = sam, view, logits[row], candidates.guess.pointers[column]
        if row == len(runners):
            runners.append(Runner.start(*start, Track(size)))
        elif repairs[row] is not None and (logits[row] > 0).sum() >= SPECK:
            runners[row].track.repairs.append(frame)
            runners[row] = Runner.start(*start, runners[row].track)
        elif sighting.clarity > CLEARER * max(earlier.clarity for earlier in runners[row].track.sightings):
            runners[row] = Runner.start(*start, runners[row].track)
        runners[row].track.sightings.append(sighting)
    return logits


def _preview(picture: Tensor, frame: int, tracks: list[Track], clip: Clip) -> Tensor:
    here = {n: Track(clip.size, {0: track.masks[frame]}) for n, track in enumerate(tracks, 1) if frame in track.masks}
    small = resized(picture, clip.size.within(512))
    return overlay(small, cast_of(here, clip.at([frame])), 0) if here else small


def confirmed(track: Track, shot: range) -> bool:
    scores = torch.tensor([sighting.score for sighting in track.sightings])
    if track.sightings[0].frame == shot[-1]:  # There was no later frame to ask.
        return len(shot) == 1 or bool(scores[0] > BEYOND_DOUBT)
    return bool((scores > CONVINCING).sum() >= 2 or ((scores >= SURE).sum() >= 2 and scores.mean() >= 0.5))


def _refuted(track: Track, shot: range) -> bool:
    """The detector has stopped seeing someone of whom it was never convinced."""
    return len(track.sightings) > 3 and not any(s.score for s in track.sightings[-3:]) and not confirmed(track, shot)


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
