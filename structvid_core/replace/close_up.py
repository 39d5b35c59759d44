"""`CloseUp`: one group of people in one shot, as a small job that any generator can do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from ..cast.cast import Cast
from ..cast.frame_lists import format_frames, parse_frames, runs
from ..cast.roles import paired, people
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip
from ..perceive.tracker.cuts import find_shots
from ..size import same_shape
from .crop import Crop, cropped_clip, size_of
from .groups import Group, groups_in
from .photo import empty_scene, staged_photos
from .plate import Plate

SHORT_SIDE = 512  # of the canvases that SCAIL-2 was trained on
LARGEST_GROUP = 3  # what its six-step recipe is reported to manage


@dataclass(frozen=True, eq=False)
class CloseUp:
    """A generator takes the first four. Pasting its result back takes the rest."""

    photos: Tensor  # uint8 [V,H,W,3]: the group's characters stood in the clip's scene, then any extra views
    reference: Cast  # of those photos
    driving: Cast  # the group, on the canvas
    clip: Clip  # a picture for each frame of `driving`
    plate: Plate
    shot: range  # the plate's frames from one cut to the next
    wanted: range  # the plate's frames that the result is to have: all that the cast covers, or a trial's
    rows: tuple[int, ...]  # the plate's row for each frame of `driving`
    crops: tuple[Crop, ...]  # and its crop

    @property
    def source(self) -> Clip:
        """The frames of the plate that the result is made from."""
        return self.plate.clip.at(self.wanted)

    @cached_property
    def numbers(self) -> list[int]:
        """Which frame of the pasted result each of its frames becomes."""
        return [self.plate.frames[row] - self.wanted.start for row in self.rows]

    def is_on(self, frame: int) -> bool:
        """Whether someone of the group may be in view on a frame of the plate."""
        return frame in self.shot and not self._row_set.isdisjoint(self.plate.rows_around(frame, self.shot))

    @cached_property
    def _row_set(self) -> set[int]:
        return set(self.rows)

    def __str__(self) -> str:
        first = self.plate.frames[self.rows[0]]
        last = self.plate.frames[self.rows[-1]]
        crop = self.crops[0].size_in(self.plate.clip.size)
        motion = "holds still" if len(set(self.crops)) == 1 else "follows them"
        return (
            f"{people(self.driving.ids)}, frames {first}-{last}: {_counted(len(self.rows), 'frame')} "
            f"of {self.driving.size}, from a {crop} crop that {motion}"
        )


def close_ups(
    photos: Tensor,
    reference: Cast,
    driving: Cast,
    clip: Clip,
    host: Host,
    trial: str = "",
    largest_group: int = LARGEST_GROUP,
    short_side: int = SHORT_SIDE,
) -> list[CloseUp]:
    """One for each group in each shot. `photos` are uint8 `[V,H,W,3]`: the photo, then any extra views.

    `trial` names the only frames to make, as in 40-60. Groups and crops are those of the whole clip all the same.
    """
    size = size_of(photos[0])
    if not same_shape(reference.size, size):
        raise InputError(f"The photo is {size}, but its cast is {reference.size}. Connect the photo that was tracked.")
    _, driving = paired(reference, driving, host.say)
    plate = Plate.of(driving, clip, host.say)
    wanted = _wanted(trial, plate)
    made = []
    for shot in _shots(plate, host):
        needed = sorted({row for frame in _overlap(shot, wanted) for row in plate.rows_around(frame, shot)})
        groups = groups_in(plate, shot, needed, largest_group, short_side) if needed else []
        made += [_close_up(photos, reference, plate, shot, wanted, group) for group in groups]
    if not made:
        raise InputError(f"Nobody who has a role is in frames {format_frames(wanted)}. Choose other frames.")
    _report(made, host)
    return made


def parse_trial(trial: str, count: int) -> range:
    """The frames that a trial names in a clip of `count`, or else all of them."""
    stretches = runs(parse_frames(trial, count)) or [range(count)]
    if len(stretches) > 1:
        raise InputError(f"A trial is one stretch of frames, as in 40-60, but {trial[:40]!r} has {len(stretches)}.")
    return stretches[0]


def _wanted(trial: str, plate: Plate) -> range:
    if wanted := _overlap(parse_trial(trial, len(plate.clip)), plate.span):
        return wanted
    raise InputError(
        f"The cast covers only frames {format_frames(plate.span)} of the clip. Choose a trial within them."
    )


def _shots(plate: Plate, host: Host) -> list[range]:
    span = plate.span
    shots = find_shots(plate.clip.frames(span), lambda done: host.tick(done, len(span) - 1))
    return [span[shot.start : shot.stop] for shot in shots]


def _close_up(photos: Tensor, reference: Cast, plate: Plate, shot: range, wanted: range, group: Group) -> CloseUp:
    boxes = torch.tensor([crop.edges(plate.cast.size) for crop in group.crops], dtype=torch.float64)
    driving = plate.cast.at(group.rows).cropped(boxes, group.canvas).keeping(group.people)
    driving = replace(driving, record=None)  # A close-up is footage of its own.
    frames = plate.clip.at([plate.frames[row] for row in group.rows], plate.cast.fps)
    clip = cropped_clip(frames, group.crops, group.canvas)
    scene = empty_scene(plate, range(group.rows[0], plate.rows_in(shot).stop), group.crops[0], group.canvas)
    photos, reference = staged_photos(photos, reference, driving, scene)
    return CloseUp(photos, reference, driving, clip, plate, shot, wanted, group.rows, group.crops)


def _report(made: Sequence[CloseUp], host: Host) -> None:
    for number, close_up in enumerate(made, 1):
        host.say(f"Close-up {number} has {close_up}.")
    clip = made[0].plate.clip
    host.say(
        f"{_counted(sum(len(close_up.rows) for close_up in made), 'frame')} to generate, "
        f"for a result with {_counted(len(made[0].wanted), 'frame')} of {clip.size} at {clip.fps:.4g} fps."
    )


def _overlap(a: range, b: range) -> range:
    return range(max(a.start, b.start), min(a.stop, b.stop))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
