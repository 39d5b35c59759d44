"""The forward pass over one shot: follow everyone, and on keyframes check them against the detector."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from ..media.clip import Clip
from .detect import SURE, Detections
from .follow import SAME_BODY, SPECK, Runner, advance, enlarged, one_owner, remember, unit_boxes
from .sam import Guess, Sam, View
from .tracks import Sighting, Track, mask_iou, shared_pixels

PATIENCE = 2.0  # seconds that a hidden person is looked for; after that only their looks bring them back
CROWD = 24  # people followed at once
TAKEN = 0.35  # a detection with more of its mask on someone else is nobody new
CLEARER = 1.25  # a view this much clearer than any so far becomes the one that a person is known by
ASTRAY = 0.7  # IoU with a clean detection below which a mask has gone wrong


class Candidates(NamedTuple):
    """A keyframe's detections, with masks."""

    found: Detections
    guess: Guess
    clarity: Tensor  # [M]
    clean: Tensor  # bool [M]: sure, well outlined and away from everyone else


def discover(
    sam: Sam, clip: Clip, shot: range, detections: Mapping[int, Detections], tick: Callable[[int], None]
) -> list[Track]:
    """A track for each unbroken appearance that the detector confirms."""
    tracks: list[Track] = []
    runners: list[Runner] = []
    for frame, picture in zip(shot, clip.frames(shot), strict=True):
        tick(frame)
        if not runners and not (frame in detections and (detections[frame].scores >= SURE).any()):
            continue
        view = sam.see(picture)
        logits = torch.zeros(0, sam.size // 4, sam.size // 4, device=sam.device)
        if runners:
            guess = advance(sam, view, frame, runners)
            remember(sam, view, frame, runners, guess)
            logits = guess.logits
        if frame in detections:
            known = len(runners)
            logits = _check(sam, view, frame, runners, logits, detections[frame], clip)
            tracks += [runner.track for runner in runners[known:]]
        for runner, mask in zip(runners, enlarged(logits, clip.size), strict=True):
            runner.track.put(frame, mask)
        runners = [r for r in runners if not r.gone(round(PATIENCE * clip.fps)) and not _refuted(r.track)]
    return [track for track in tracks if track.masks and _confirmed(track, shot)]


def _check(
    sam: Sam, view: View, frame: int, runners: list[Runner], logits: Tensor, found: Detections, clip: Clip
) -> Tensor:
    """Vouch for runners, repair them and append new ones. Returns the logits of them all."""
    visible = ((logits > 0).sum((1, 2)) >= SPECK).tolist()
    pairs: dict[int, int] = {}
    if len(found.scores):
        candidates = _candidates(sam, view, found)
        pairs = _pair(logits > 0, candidates)
        masks = candidates.guess.logits > 0
        newcomers = _newcomers(logits > 0, candidates, pairs)[: CROWD - len(runners)]
        swallowed = shared_pixels(logits > 0, masks[newcomers]) > TAKEN * masks[newcomers].sum((1, 2)).cpu()
        logits = logits.clone()
        for row, column in pairs.items():
            track, clarity = runners[row].track, float(candidates.clarity[column])
            astray = mask_iou(logits[[row]] > 0, masks[[column]]) < ASTRAY
            clearer = clarity > CLEARER * max(sighting.clarity for sighting in track.sightings)
            if swallowed[row].any() or (candidates.clean[column] and (astray or clearer)):
                logits[row] = candidates.guess.logits[column]
                runners[row] = Runner.start(sam, view, track, logits[row], candidates.guess.pointers[column])
            track.sightings.append(Sighting(frame, float(found.scores[column]), clarity))
        logits = one_owner(torch.cat([logits, candidates.guess.logits[newcomers]])) if runners or newcomers else logits
        for column in newcomers:
            first = Sighting(frame, float(found.scores[column]), float(candidates.clarity[column]))
            track = Track(clip.size, sightings=[first])
            runners.append(Runner.start(sam, view, track, logits[len(runners)], candidates.guess.pointers[column]))
    for row, seen in enumerate(visible):
        if seen and row not in pairs:
            runners[row].track.sightings.append(Sighting(frame, 0.0, 0.0))
    return logits


def _candidates(sam: Sam, view: View, found: Detections) -> Candidates:
    from torchvision.ops import box_area

    guess = sam.outline(view, found.boxes)
    corners = found.boxes.view(-1, 2, 2)
    common = (corners[:, None, 1].minimum(corners[:, 1]) - corners[:, None, 0].maximum(corners[:, 0])).clamp(min=0)
    others = common.prod(-1).fill_diagonal_(0) * (found.scores >= SURE)
    crowding = (others.amax(1) / box_area(found.boxes).clamp(min=1e-6)).clamp(max=1)
    cut_off = (found.boxes[:, 0] < 0.01) | (found.boxes[:, 2] > 0.99)
    extent, quality = (guess.logits > 0).float().mean((1, 2)).sqrt().cpu(), guess.quality.cpu()
    clarity = found.scores * quality * extent * (1 - crowding / 2) * torch.where(cut_off, 0.7, 1.0)
    return Candidates(found, guess, clarity, (found.scores >= SURE) & (quality > 0.8) & (crowding < 0.15))


def _pair(masks: Tensor, candidates: Candidates) -> dict[int, int]:
    """The detection, if any, that shows each tracked mask."""
    from scipy.optimize import linear_sum_assignment
    from torchvision.ops import box_iou

    outlines = candidates.guess.logits > 0
    # A box round someone half hidden may be outlined as whoever hides them, so boxes count as well as masks.
    fit = torch.maximum(mask_iou(masks, outlines), box_iou(unit_boxes(masks), candidates.found.boxes).nan_to_num())
    inside = shared_pixels(masks, outlines) / masks.sum((1, 2)).cpu().clamp(min=1)[:, None]
    fit = torch.where((fit > SAME_BODY) | (inside > 0.7), (fit + inside / 4) * candidates.found.scores, 0)
    rows, columns = linear_sum_assignment(fit.numpy(), maximize=True)
    return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if fit[row, column] > 0}


def _newcomers(masks: Tensor, candidates: Candidates, pairs: dict[int, int]) -> list[int]:
    """The sure detections that nobody accounts for, clearest first."""
    outlines = candidates.guess.logits > 0
    taken = outlines[list(pairs.values())].any(0)
    for row, mask in enumerate(masks):
        # What a track holds beyond its own detection may be a second person, but only if that detection is sure.
        if row not in pairs or candidates.found.scores[pairs[row]] < SURE:
            taken |= mask
    newcomers = []
    for column in candidates.clarity.argsort(descending=True).tolist():
        outline = outlines[column]
        sure = candidates.found.scores[column] >= SURE and outline.sum() >= SPECK
        if sure and column not in pairs.values() and (outline & taken).sum() < TAKEN * outline.sum():
            newcomers.append(column)
            taken |= outline
    return newcomers


def _refuted(track: Track) -> bool:
    """A detection that was never repeated, or a track that has slid on to something that is nobody."""
    scores = [sighting.score for sighting in track.sightings[-6:]]
    return not any(scores) or (len(scores) == 3 and not any(scores[1:]))


def _confirmed(track: Track, shot: range) -> bool:
    scores = torch.tensor([sighting.score for sighting in track.sightings])
    if track.sightings[0].frame == shot[-1]:  # There was no later frame to ask.
        return len(shot) == 1 or bool(scores[0] > 0.98)
    return bool((scores >= SURE).sum() >= 2 and scores.mean() >= 0.5)
