"""Putting a cast right by clicks, redoing only the people and frames that they affect."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ....cast.cast import Cast
from ....cast.clicks import Click, check_frames
from ....errors import InputError
from ....host import Host
from ....media.clip import Clip
from ..cuts import find_shots
from ..follow import PATIENCE, SAME_BODY
from ..regions import mask_iou
from ..retrace import Seed, retrace
from ..sam import FULL_SIZE, Sam, View
from ..tracks import Track, cast_of, tracks_of
from .clicked import clicked_mask
from .props import clicked_props

LEAST_TOLERANCE, MOST_TOLERANCE = 0.05, 0.2  # see `Seed`


@torch.inference_mode()
def correct(clip: Clip, cast: Cast, clicks: Sequence[Click], host: Host, size: int = FULL_SIZE) -> Cast:
    """`cast` with each clicked person followed from the click, both ways, until they rejoin their old masks.

    `clip` has a picture for each frame of `cast`.
    """
    if not clicks:
        return cast
    check_clicks(clicks, cast)
    if len(clip) == 1:
        size = max(size, FULL_SIZE)
    tracks = tracks_of(cast)
    for click in clicks:
        tracks.setdefault(click.person, Track(clip.size))

    sam = Sam.load(host, size)
    patience = round(PATIENCE * cast.fps)
    seeds = []
    frames = sorted({click.frame for click in clicks})
    for frame, picture in zip(frames, clip.frames(frames), strict=True):
        here = [click for click in clicks if click.frame == frame]
        seeds += _apply(sam, sam.see(picture), here, tracks, patience, host)
    props = clicked_props(clip, cast, clicks, tracks, host)

    sam = Sam.load(host, size)  # The detector may have taken its place.
    for shot in find_shots(clip.frames(), lambda done: host.tick(done, len(clip) - 1)):
        for way in (shot, shot[::-1]):
            retrace(sam, clip, way, seeds, list(tracks.values()), host)
    host.tick(len(clip), len(clip))

    new = cast_of(tracks, clip)
    corrected = replace(cast, ids=new.ids, masks=new.masks, keypoints=new.keypoints, doubts=new.doubts, unmoved=None)
    return _with_old_poses(replace(corrected, props=props), cast, host).with_props(props)


def check_clicks(clicks: Sequence[Click], cast: Cast) -> None:
    check_frames(clicks, len(cast))
    known = {*cast.ids, *(click.person for click in clicks if click.positive)}
    for click in clicks:
        if click.person not in known:
            raise InputError(f"The clicks only say where person {click.person} is not. Click on them too.")


def _apply(
    sam: Sam, view: View, clicks: Sequence[Click], tracks: dict[int, Track], patience: int, host: Host
) -> list[Seed]:
    """Set the masks that one frame's clicks ask for."""
    frame = clicks[0].frame
    before = {person: track.mask(frame) for person, track in tracks.items()}
    wanted = {}
    for person in dict.fromkeys(click.person for click in clicks):
        own = [click for click in clicks if click.person == person]
        others = [mask for other, mask in before.items() if other != person]
        wanted[person] = clicked_mask(sam, view, own, before[person], others, known=bool(tracks[person].masks))

    for person, mask in list(wanted.items()):
        has_moved = before[person].any() and not _same(mask, before[person])
        for other in before.keys() - wanted.keys():
            if has_moved and _same(mask, before[other]):
                wanted[other] = before[person] & ~mask
                host.say(f"On frame {frame}, person {person} is who was numbered {other}, so the two were exchanged.")

    seeds = []
    for person, mask in wanted.items():
        tracks[person].claim(frame, mask, list(tracks.values()))
        tracks[person].doubts.pop(frame, None)
        change = float((mask ^ before[person]).sum() / mask.sum().clamp(min=1))
        tolerance = min(max(change / 2, LEAST_TOLERANCE), MOST_TOLERANCE)
        seeds.append(Seed(tracks[person], frame, patience, tolerance, insist=True))
    return seeds


def _same(first: Tensor, second: Tensor) -> bool:
    return bool((first & second).sum() > SAME_BODY * (first | second).sum())


def _with_old_poses(new: Cast, old: Cast, host: Host) -> Cast:
    """A pose stays with its body, whatever number that has now. The ids of `old` come first in `new`."""
    if not old.keypoints.any():
        return new
    count = len(old.ids)
    keypoints = new.keypoints.clone()
    keypoints[:, :count] = old.keypoints
    unposed_frames = set()
    for column, person in enumerate(new.ids):
        for frame in range(len(new)):
            if column < count and torch.equal(new.masks[frame, column], old.masks[frame, column]):
                continue
            mask = new.unpacked(frame)[[column]]
            overlap, source = mask_iou(mask, old.unpacked(frame))[0].max(0)
            keypoints[frame, column] = old.keypoints[frame, source] * (overlap > SAME_BODY)
            if mask.any() and overlap <= SAME_BODY and person not in new.props:
                unposed_frames.add(frame)
    if unposed_frames:
        frames = f"{len(unposed_frames)} frame{'s' * (len(unposed_frames) > 1)}"
        host.say(f"On {frames} the clicks found someone who has no pose yet. Put Add Poses after the clicks.")
    return replace(new, keypoints=keypoints)
