"""Putting a cast right by clicks, redoing only the people and frames that they affect."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ...cast.cast import Cast
from ...cast.clicks import Click, check_frames
from ...cast.footage import footage_of
from ...errors import InputError
from ...host import Host
from ...media.clip import Clip
from .clicked import clicked_mask
from .cuts import find_shots
from .follow import PATIENCE, SAME_BODY
from .retrace import Seed, retrace
from .sam import Sam, View
from .tracks import Track, cast_of, mask_iou, tracks_of


@torch.inference_mode()
def correct(clip: Clip, cast: Cast, clicks: Sequence[Click], host: Host, size: int = 1024) -> Cast:
    """`cast` with each clicked person followed from the click, both ways, until they rejoin their old masks."""
    if not clicks:
        return cast
    clip = footage_of(cast, clip)
    check_frames(clicks, len(clip))
    for person in {click.person for click in clicks} - {*cast.ids, *(c.person for c in clicks if c.positive)}:
        raise InputError(f"The clicks only say where person {person} is not. Click on them too.")
    sam = Sam.load(host, size)
    tracks = defaultdict(lambda: Track(clip.size), tracks_of(cast))
    seeds = []
    frames = sorted({click.frame for click in clicks})
    for frame, picture in zip(frames, clip.frames(frames), strict=True):
        here = [click for click in clicks if click.frame == frame]
        seeds += _apply(sam, sam.see(picture), here, tracks, round(PATIENCE * clip.fps), host)
    for shot in find_shots(clip.frames(), lambda done: host.tick(done, len(clip) - 1)):
        for way in (shot, shot[::-1]):
            retrace(sam, clip, way, seeds, list(tracks.values()), host)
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
        old = before.setdefault(person, tracks[person].mask(frame))
        others = [mask for other, mask in before.items() if other != person]
        wanted[person] = clicked_mask(sam, view, own, old, others, known=bool(tracks[person].masks))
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
