"""A clip of any length as a chain of SCAIL-2's passes, each of which is kept on disk as soon as it is made."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import torch
from torch import Tensor

from ..cast.frame_lists import parse_frames, runs
from ..errors import InputError
from ..media.clip import Clip
from .colour import Scene, matched_to_clip, matched_to_opening, matched_to_pins
from .digest import digest
from .scail import ScailJob
from .segments import ANCHOR, LENGTH, Segment
from .store import SegmentStore, StoredFrame, read_frames, stored_bytes

_METHOD = 1  # part of every key: raise it when the same pass would be stored as other frames


@dataclass(frozen=True, eq=False)
class Pass:
    """All that the model is shown for one segment. Pictures and masks are uint8, and the pinned frames float."""

    pictures: Tensor  # [T,H,W,3] of the clip
    masks: Tensor  # [T,H,W,3]
    references: Tensor  # [V,H,W,3]: the staged reference, then the extra views
    reference_masks: Tensor  # [V,H,W,3]
    before: Tensor | None  # finished frames that it must begin with
    after: Tensor | None  # and end with
    replace: bool
    seed: int


class Generator(Protocol):
    @property
    def recipe(self) -> str:
        """A digest of all else that shapes its frames: models, prompt and settings."""

    def __call__(self, shown: Pass) -> Tensor:
        """Float `[T,H,W,3]`."""


@dataclass(frozen=True)
class Step:
    segment: Segment
    seed: int


def plan_steps(job: ScailJob, seed: int, length: int = LENGTH, redo: str = "") -> list[Step]:
    """The clip's segments, and then those of each line of `redo`, which has a seed of its own."""
    steps = [Step(segment, seed) for segment in job.segments(length)]
    for attempt, numbers in enumerate(parse_redo(redo, job.limit), 1):
        frames = [frame for frame, number in enumerate(job.numbers) if number in numbers]
        for run in runs(frames):
            steps += [Step(segment, (seed + attempt) % 2**64) for segment in job.segments(length, run)]
    return steps


def parse_redo(redo: str, count: int) -> list[set[int]]:
    """The frames of each line that is not blank."""
    lines = [set(parse_frames(line, count)) for line in redo.splitlines()]
    return [frames for frames in lines if frames]


class Rendering:
    """A job's result, as far as it has been made. Only one segment is ever in memory."""

    def __init__(self, job: ScailJob, store: SegmentStore, hold_colour: bool = True) -> None:
        self.job = job
        self.store = store
        self.hold_colour = hold_colour
        self.frames: dict[int, StoredFrame] = {}

    def run(
        self, steps: Sequence[Step], generator: Generator, announce: Callable[[int, bool], None] = lambda *_: None
    ) -> None:
        """Before each step, `announce` is told its index and whether the store has it."""
        size = self.job.shot.size
        for index, step in enumerate(steps):
            frames = step.segment.frames
            key, make = self._prepared(step, generator)
            stored = self.store.find(key, len(frames), size)
            announce(index, stored is not None)
            if stored is None:
                self.store.make_room(stored_bytes(sum(len(later.segment.frames) for later in steps[index:]), size))
                stored = self.store.add(key, make())
            self.frames.update(zip(frames, stored, strict=True))

    def clip(self) -> Clip:
        """The result at 16 bits, read from the store when it is asked for, with the clip's rate and sound."""
        return replace(self.job.shot.clip, size=self.job.shot.size, read=self._floats)

    def is_whole(self) -> bool:
        """Whether the store still has all of it."""
        return all(path.is_file() for path in {frame.path for frame in self.frames.values()})

    def _prepared(self, step: Step, generator: Generator) -> tuple[str, Callable[[], Tensor]]:
        """A segment's key, and the way to make its frames."""
        segment = step.segment
        if not self.job.generates(segment):
            pictures = torch.stack(list(self.job.shot.pictures(segment.frames)))
            return digest([_METHOD, pictures]), lambda: pictures / 255
        shown = self._pass(step)
        opening = self._opening(segment)
        key = digest([_METHOD, generator.recipe, shown, segment.made_rows, self.hold_colour, opening])
        return key, lambda: self._finished(generator(shown).float().cpu(), shown, segment, opening)

    def _pass(self, step: Step) -> Pass:
        job = self.job
        rows = step.segment.rows
        people = step.segment.people
        references = job.references(rows, people)
        return Pass(
            pictures=torch.stack(list(job.shot.pictures(rows))),
            masks=torch.stack(list(job.driving_masks(rows, people))),
            references=torch.stack([reference.picture for reference in references]),
            reference_masks=torch.stack([job.reference_mask(reference, people) for reference in references]),
            before=self._read(step.segment.before),
            after=self._read(step.segment.after),
            replace=job.shot.replace,
            seed=step.seed,
        )

    def _opening(self, segment: Segment) -> tuple[Tensor, Scene] | None:
        """The finished frame whose colours an animated shot is held to, with the clip's. None until it is made."""
        frame = _opening_frame(segment)
        if self.job.shot.replace or frame not in self.frames:
            return None
        (picture,) = self._floats([frame])
        (source,) = self.job.shot.pictures([frame])
        return picture, Scene.of(source, self.job.shot.masks(frame))

    def _finished(self, made: Tensor, shown: Pass, segment: Segment, opening: tuple[Tensor, Scene] | None) -> Tensor:
        """The segment's own frames of a pass, with their colours put right."""
        if not made.isfinite().all():
            raise InputError(
                f"The model gave no picture for {self.job.named(segment.frames)}: its numbers overflowed. "
                "Check that its files are whole, and lower cfg or the strength of any LoRA."
            )
        rows = segment.made_rows
        pictures = made[rows]
        if pins := [frames for frames in (shown.before, shown.after) if frames is not None]:
            returned = torch.cat([made[: len(segment.before)], made[len(made) - len(segment.after) :]])
            pictures = matched_to_pins(pictures, returned, torch.cat(pins))
        if not self.hold_colour:
            return pictures
        scenes = [
            Scene.of(shown.pictures[row], self.job.shot.masks(frame))
            for row, frame in zip(rows, segment.frames, strict=True)
        ]
        if shown.replace:
            for picture, scene in zip(pictures, scenes, strict=True):
                picture.copy_(matched_to_clip(picture, scene))
            return pictures
        if opening is None:
            index = min(_opening_frame(segment) - segment.frames.start, len(pictures) - 1)
            opening = pictures[index].clone(), scenes[index]
        for picture, scene in zip(pictures, scenes, strict=True):
            picture.copy_(matched_to_opening(picture, scene, *opening))
        return pictures

    def _read(self, frames: Sequence[int]) -> Tensor | None:
        return torch.stack(list(self._floats(frames))) if frames else None

    def _floats(self, frames: Sequence[int]) -> Iterator[Tensor]:
        return read_frames([self.frames[frame] for frame in frames], self.job.shot.size)


def _opening_frame(segment: Segment) -> int:
    """Not the very first, which has a latent to itself and often a tone of its own."""
    return segment.shot[:ANCHOR][-1]
