"""Putting a cast right by clicks, redoing only the people and frames that they affect."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from ..errors import InputError
from ..host import Host
from ..media.clip import Clip
from ..scene.cast import Cast
from ..scene.clicks import Click, check_frames
from .cuts import find_shots
from .discover import PATIENCE
from .follow import SAME_BODY, enlarged
from .retrace import Seed, retrace
from .sam import BOTTOM_RIGHT, INSIDE, OUTSIDE, TOP_LEFT, Sam, View
from .tracks import Track, cast_of, footage_of, mask_iou, tracks_of

PART = 0.25  # of a person's pixels: a clicked thing that is smaller may be a hand or a bag of whoever it touches
NEARLY_AS_GOOD = 0.1  # in SAM's rating of the things that a click may mean


@torch.inference_mode()
def correct(clip: Clip, cast: Cast, clicks: Sequence[Click], host: Host, size: int = 1024) -> Cast:
    """`cast` with each clicked person followed from the click, both ways, until they rejoin their old masks."""
    if not clicks:
        return cast
    clip = footage_of(cast, clip)
    check_frames(clicks, len(clip))
    sam = Sam.load(host, size)
    tracks = defaultdict(lambda: Track(clip.size), tracks_of(cast))
    seeds = []
    frames = sorted({click.frame for click in clicks})
    for frame, picture in zip(frames, clip.frames(frames), strict=True):
        here = [click for click in clicks if click.frame == frame]
        seeds += _apply(sam, sam.see(picture), here, tracks, round(PATIENCE * clip.fps), host)
    for shot in find_shots(clip.frames()):
        for way in (shot, shot[::-1]):
            retrace(sam, clip, way, seeds, list(tracks.values()), lambda frame: host.tick(frame, len(clip)))
    host.tick(len(clip), len(clip))
    return _with_old_poses(cast_of(tracks, clip), cast, host)


def _apply(
    sam: Sam, view: View, clicks: Sequence[Click], tracks: dict[int, Track], patience: int, host: Host
) -> list[Seed]:
    """Set the masks that one frame's clicks ask for."""
    frame = clicks[0].frame
    before = {person: track.mask(frame) for person, track in tracks.items()}
    wanted = {}
    for person in dict.fromkeys(click.person for click in clicks):
        own = [click for click in clicks if click.person == person]
        if person not in before and not any(click.positive for click in own):
            raise InputError(f"The clicks on frame {frame} only say where person {person} is not. Click on them too.")
        old = before.setdefault(person, tracks[person].mask(frame))
        others = [mask for other, mask in before.items() if other != person] if tracks[person].masks else []
        wanted[person] = _clicked_mask(sam, view, own, old, others, tracks[person])
    for person, mask in list(wanted.items()):
        for other in before.keys() - wanted.keys():
            moved = before[person].any() and not _same(mask, before[person])
            if moved and _same(mask, before[other]):
                wanted[other] = before[person] & ~mask
                host.say(f"On frame {frame}, person {person} is who was numbered {other}, so the two were exchanged.")
    seeds = []
    for person, mask in wanted.items():
        tracks[person].claim(frame, mask, list(tracks.values()))
        tracks[person].doubts.pop(frame, None)
        change = float((mask ^ before[person]).sum() / mask.sum().clamp(min=1))
        seeds.append(Seed(tracks[person], frame, patience, min(max(change / 2, 0.05), 0.2), insist=True))
    return seeds


def _clicked_mask(
    sam: Sam, view: View, clicks: Sequence[Click], old: Tensor, others: Sequence[Tensor], track: Track
) -> Tensor:
    """Clicks outline a person afresh, unless they only add a part to the old mask or take one away."""

    def things(click: Click) -> list[tuple[Tensor, float]]:
        choices = sam.choices(view, torch.tensor([click.x, click.y]))
        return [(enlarged(choice.logits, track.size)[0], float(choice.quality)) for choice in choices]

    positive = [click for click in clicks if click.positive]
    if old.any() and not any(click.corner for click in clicks):
        parts = [_likeliest(things(click), below=PART * int(old.sum())) for click in clicks]
        grown = F.max_pool2d(old[None].float(), 5, 1, 2)[0] > 0
        added = [part for part, click in zip(parts, clicks, strict=True) if click.positive]
        if all((part & grown).any() and (part & ~old).sum() < PART * old.sum() for part in added):
            for part, click in zip(parts, clicks, strict=True):
                old = old | part if click.positive else old & ~part
            return old
    if not positive:
        return old
    for other in others:  # Pointing at someone who has another number means all of them.
        rows, columns = other.shape
        if all(not c.corner and other[int(c.y * (rows - 1)), int(c.x * (columns - 1))] for c in positive):
            return other
    if len(clicks) == 1 and not clicks[0].corner:
        return _likeliest(things(clicks[0]))
    return enlarged(sam.segment(view, *_prompt(clicks)).logits, track.size)[0]


def _likeliest(things: Sequence[tuple[Tensor, float]], below: float = torch.inf) -> Tensor:
    """The largest of the masks that SAM rates about best; those of fewer than `below` pixels go first."""
    best = max(quality for _, quality in things)
    good = [mask for mask, quality in things if quality >= best - NEARLY_AS_GOOD]
    return max(good, key=lambda mask: (int(mask.sum()) < below, int(mask.sum())))


def _prompt(clicks: Sequence[Click]) -> tuple[Tensor, Tensor]:
    points, kinds = [], []
    for box in [click for click in clicks if click.corner][-1:]:  # SAM takes one box, before any points.
        points += torch.tensor([(box.x, box.y), box.corner]).sort(0).values.tolist()
        kinds += [TOP_LEFT, BOTTOM_RIGHT]
    for click in clicks:
        if not click.corner:
            points.append([click.x, click.y])
            kinds.append(INSIDE if click.positive else OUTSIDE)
    return torch.tensor([points], dtype=torch.float32), torch.tensor([kinds])


def _same(first: Tensor, second: Tensor) -> bool:
    return bool((first & second).sum() > SAME_BODY * (first | second).sum())


def _with_old_poses(new: Cast, old: Cast, host: Host) -> Cast:
    """A pose stays with its body, whatever number that has now."""
    keypoints, count = new.keypoints.clone(), len(old.ids)
    if not old.keypoints.any():
        return new
    keypoints[:, :count] = old.keypoints
    bare = 0
    for frame in range(len(new)):
        if new.masks[frame, count:].any() or not torch.equal(new.masks[frame, :count], old.masks[frame]):
            now, then = new.unpacked(frame), old.unpacked(frame)
            overlap, source = mask_iou(now, then).max(1)
            for column in range(len(now)):
                if column >= count or not torch.equal(now[column], then[column]):
                    keypoints[frame, column] = old.keypoints[frame, source[column]] * (overlap[column] > SAME_BODY)
            bare += bool((now.flatten(1).any(1) & (overlap <= SAME_BODY)).any())
    if bare:
        host.say(f"On {bare} frames the clicks found someone who has no pose yet. Put Add Poses after the clicks.")
    return replace(new, keypoints=keypoints)
