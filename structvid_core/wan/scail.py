"""What SCAIL-2 is shown: each performer in their character's colour, and a reference that agrees with the roles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from ..cast.cast import Cast
from ..cast.frame_lists import format_frames, parse_frames, runs
from ..cast.masks import exclusive, pack
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip
from ..media.limits import FRAMES
from ..perceive.tracker.cuts import find_shots
from ..scene.framing import Framing
from ..scene.staging import left_to_right, rearranged, stand_in
from ..size import Size
from .segments import LENGTH, MOST_PEOPLE, Segment, plan_segments
from .shot import Still, WanShot

# The model was trained on exactly these, in this order.
COLOURS = {
    "blue": (0, 0, 255),
    "red": (255, 0, 0),
    "green": (0, 255, 0),
    "magenta": (255, 0, 255),
    "cyan": (0, 255, 255),
    "yellow": (255, 255, 0),
}


@dataclass(frozen=True, eq=False)
class ScailJob:
    """A whole clip, ready to be rendered in segments."""

    shot: WanShot
    cuts: Sequence[range]  # the frames between each cut and the next
    numbers: Sequence[int]  # each frame's place in the result, as a player and Check Identities count it
    limit: int  # that those numbers stay below
    views: Sequence[Still] = ()  # further pictures of the characters, framed
    staging: bool = True
    background: Tensor | None = None  # the photo's scene with nobody in it, framed

    def segments(self, length: int = LENGTH, redo: range | None = None) -> list[Segment]:
        segments = plan_segments(self.shot.driving, self.cuts, length, redo)
        for segment in segments:
            if len(segment.people) > MOST_PEOPLE:
                raise InputError(
                    f"{len(segment.people)} people with roles are in view on frame {self.numbers[segment.frames[0]]}, "
                    f"but SCAIL-2 tells at most {MOST_PEOPLE} apart. To replace them all, put Close Up before this "
                    "node and Paste Back after the sampler. Otherwise give roles to fewer of them."
                )
        return segments

    def generates(self, segment: Segment) -> bool:
        """Where there is nobody to replace, the clip's own frames are kept."""
        return bool(segment.people) or not self.shot.replace

    def named(self, frames: Sequence[int]) -> str:
        """As in "frames 40-60"."""
        return f"frame{'s' * (len(frames) > 1)} {format_frames(self.numbers[frame] for frame in frames)}"

    def in_view(self, frames: Sequence[int]) -> list[int]:
        driving = self.shot.driving.at(frames)
        seen = driving.present().any(0)
        return [person for person in driving.people if seen[driving.index(person)]]

    def coloured(self, people: Sequence[int]) -> Sequence[int]:
        """Who has each of the colours when these people share a pass. Six or fewer keep theirs all through."""
        everyone = self.shot.driving.people
        return everyone if len(everyone) <= MOST_PEOPLE else people

    def references(self, frames: Sequence[int], people: Sequence[int]) -> list[Still]:
        """The reference for a pass over these frames, and then the extra views of the people in it."""
        performers = self.shot.driving.at(frames).only(people)
        order = left_to_right(performers)
        views = []
        for view in self.views:
            if shown := [person for person in order if person in left_to_right(view.cast)]:
                views.append(Still(*rearranged(view.picture, view.cast, shown)))
        return [self._reference(performers, order), *views]

    def _reference(self, performers: Cast, order: Sequence[int]) -> Still:
        shot = self.shot
        if not self.staging or (shot.replace and not order):
            return shot.framed_photo
        if shot.replace:
            black = torch.zeros(shot.size.height, shot.size.width, 3, dtype=torch.uint8)
            return Still(*stand_in(shot.photo.picture, shot.photo.cast, performers, black, shot.framing))
        return Still(*rearranged(shot.framed_photo.picture, shot.framed_photo.cast, order, self.background))

    def driving_masks(self, frames: Sequence[int], people: Sequence[int]) -> Iterator[Tensor]:
        """uint8 `[H,W,3]`. Someone who left before these frames' segment has no colour, as they have no reference."""
        coloured = self.coloured(people)
        shown = torch.tensor([person in people for person in coloured], dtype=torch.bool)[:, None, None]
        return (painted(self.shot.masks(frame, coloured) & shown, white=self.shot.replace) for frame in frames)

    def reference_mask(self, reference: Still, people: Sequence[int]) -> Tensor:
        return painted(_masks_of(reference.cast, self.coloured(people)), white=not self.shot.replace)

    def driving_tracks(self, frames: Sequence[int], people: Sequence[int]) -> dict[str, Any]:
        return _sam3_tracks([pack(self.shot.masks(frame, self.coloured(people))) for frame in frames], self.shot.size)

    def reference_tracks(self, references: Sequence[Still], people: Sequence[int]) -> dict[str, Any]:
        packed = [pack(_masks_of(reference.cast, self.coloured(people))) for reference in references]
        return _sam3_tracks(packed, self.shot.size)


def scail_job(shot: WanShot, host: Host, trial: str = "", numbers: Sequence[int] | None = None) -> ScailJob:
    """The clip, or the frames that `trial` names. It is read once, for its cuts.

    A clip that is a close-up has `numbers`: its frames' places in the clip that it will be pasted into.
    """
    count = len(shot.driving)
    if chosen := parse_frames(trial, count):
        host.say(
            f"This is a trial of {format_frames(chosen)}, which become the result's frames from 0 on. "
            "Clear `trial` to render the whole clip."
        )
        shot = shot.at(chosen)
    frames = chosen or range(count)
    jumps = [frames.index(run.start) for run in runs(frames)]
    if len(jumps) > 1:
        shot = replace(shot, clip=replace(shot.clip, sound=None))
    found = find_shots(shot.clip.frames(), lambda done: host.tick(done, len(frames)))
    starts = sorted({*jumps, *(cut.start for cut in found)})
    cuts = [range(start, stop) for start, stop in pairwise([*starts, len(frames)])]
    if numbers is None:
        return ScailJob(shot, cuts, range(len(frames)), len(frames))
    return ScailJob(shot, cuts, [numbers[frame] for frame in frames], FRAMES)


def extra_views(photos: Clip, reference: Cast, shot: WanShot, host: Host) -> list[Still]:
    """The pictures after the first, each of which shows a character from another side."""
    if len(photos) > len(reference):
        host.say(
            f"The photo is a batch of {len(photos)} pictures, but its cast covers {len(reference)}, so the others are "
            "not used. Track the whole batch to pass them on as extra views."
        )
    views = []
    for index in range(1, min(len(photos), len(reference))):
        view = Still.of(photos.frame(index), reference.at([index]))
        if set(left_to_right(view.cast)) & set(shot.driving.people):
            views.append(view.framed(view.framing(shot.driving.people, shot.size)))
        else:
            host.say(f"Picture {index + 1} of the photo's batch shows no character who has a role, so it is not used.")
    return views


def framed_background(background: Tensor, shot: WanShot) -> Tensor:
    """A uint8 picture of the photo's scene, framed as the photo is."""
    size = Size(background.shape[1], background.shape[0])
    return shot.photo_framing.picture(Framing.cover(size, shot.photo.cast.size).image(background))


def painted(masks: Tensor, white: bool) -> Tensor:
    """uint8 `[H,W,3]` on white or black, from exclusive bool `[N,H,W]` in the order of the colours."""
    labels = torch.zeros(masks.shape[1:], dtype=torch.int32)
    for label, mask in enumerate(masks, 1):
        labels.masked_fill_(mask, label)
    return torch.tensor([(255 * white,) * 3, *COLOURS.values()], dtype=torch.uint8)[labels]


def _masks_of(cast: Cast, people: Sequence[int]) -> Tensor:
    """Exclusive bool `[N,H,W]` of a still's cast, empty for those whom it lacks."""
    shown = dict(zip(cast.ids, exclusive(cast.unpacked(0)), strict=True))
    masks = torch.zeros(len(people), cast.size.height, cast.size.width, dtype=torch.bool)
    for index, person in enumerate(people):
        masks[index] = shown.get(person, False)
    return masks


def _sam3_tracks(packed: Sequence[Tensor], size: Size) -> dict[str, Any]:
    """ComfyUI's SAM3_TRACK_DATA, from each frame's packed masks."""
    masks = torch.stack(list(packed))
    frames, people, *_ = masks.shape
    return {"packed_masks": masks, "n_frames": frames, "scores": [1.0] * people, "orig_size": (size.height, size.width)}
