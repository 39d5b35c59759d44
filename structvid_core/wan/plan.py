"""The plan of a SCAIL-2 job, in words and pictures, for the artist to check before anything is rendered."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from PIL import ImageDraw
from torch import Tensor

from ..cast.roles import people
from ..draw.preview import font, resized, to_image, to_picture
from ..scene.staging import half_hidden, left_to_right
from .scail import COLOURS, ScailJob
from .segments import Segment

_MOST_SHOWN = 24  # segments
_PANEL = 448  # pixels on the long side
_TINT = 0.35
_QUICK_STEPS = 12  # no more than these, at a cfg near 1, means a distilled model
_QUICK_CFG = 1.5
_CROWD = 3


def summary(job: ScailJob, segments: Sequence[Segment]) -> str:
    generated = [segment for segment in segments if job.generates(segment)]
    frames = sum(len(segment.rows) for segment in generated)
    return (
        f"{_counted(len(job.numbers), 'frame')} of {job.shot.size}. SCAIL-2 generates {_counted(frames, 'frame')}, "
        f"overlaps included, in {_counted(len(generated), 'segment')}."
    )


def describe(job: ScailJob, segments: Sequence[Segment]) -> Iterator[str]:
    """A line for the whole job, and one for each segment."""
    yield summary(job, segments)
    hidden = [person for person in half_hidden(job.shot.photo.cast) if person in job.shot.driving.people]
    if job.staging and hidden:
        yield f"The photo hides part of {people(hidden)} behind someone. One in which all stand clear works better."
    if job.views:
        yield f"{_counted(len(job.views), 'extra view')}, for the segments whose characters they show."
    if len(segments) > _MOST_SHOWN:
        yield f"{_MOST_SHOWN} of the segments are shown. A trial shows those of any other frames."
    for segment in _shown(segments):
        after_cut = ", after a cut" if 0 < segment.frames.start == segment.shot.start else ""
        yield f"{job.named(segment.frames).capitalize()}{after_cut}: {_staged(job, segment)}."


def pictures(job: ScailJob, segments: Sequence[Segment]) -> Tensor:
    """uint8 `[S,H,W,3]`: each segment's reference beside its first frame, with people in the colours that pair them."""
    panels = []
    for segment in _shown(segments):
        first = segment.frames[:1]
        (picture,) = job.shot.pictures(first)
        (mask,) = job.driving_masks(first, segment.people)
        reference = torch.zeros_like(picture)
        if job.generates(segment):
            still, *_ = job.references(segment.rows, segment.people)
            reference = _tinted(still.picture, job.reference_mask(still, segment.people))
        halves = [resized(half, job.shot.size.within(_PANEL)) for half in (reference, _tinted(picture, mask))]
        panel = to_image(torch.cat(halves, 1))
        caption = job.named(segment.frames)
        ImageDraw.Draw(panel).text((4, 2), caption, "white", font(16), stroke_width=2, stroke_fill="black")
        panels.append(to_picture(panel))
    return torch.stack(panels)


def crowd_warning(segments: Sequence[Segment], steps: int, cfg: float) -> str | None:
    most = max(len(segment.people) for segment in segments)
    if most < _CROWD or steps > _QUICK_STEPS or cfg > _QUICK_CFG:
        return None
    return (
        f"{most} people share a pass of {_counted(steps, 'step')}. Users report that the six-step recipe often "
        "replaces only one or two of three or more people. They advise 40 steps at cfg 5 without the speed LoRA, "
        "or passes of fewer people, which Close Up makes."
    )


def _staged(job: ScailJob, segment: Segment) -> str:
    if not job.generates(segment):
        return "nobody is replaced, so the clip's own frames are kept"
    order = left_to_right(job.shot.driving.at(segment.rows).only(segment.people))
    colours = dict(zip(job.coloured(segment.people), COLOURS, strict=False))
    who = ", ".join(f"{person} ({colours[person]})" for person in order)
    who = f"character{'s' * (len(order) > 1)} {who}" if order else "nobody"
    if not job.staging:
        return f"{who}; the photo is not staged"
    if job.shot.replace:
        return f"{who}, stood where the performers are"
    in_photo = left_to_right(job.shot.framed_photo.cast)
    changes = []
    if order != [person for person in in_photo if person in order]:
        changes.append("moved into that order")
    if absent := sorted(set(in_photo) - set(order)):
        changes.append(f"{people(absent)} taken out of the photo")
    return f"{who}; {', and '.join(changes) or 'the photo as it is'}"


def _shown(segments: Sequence[Segment]) -> list[Segment]:
    places = np.linspace(0, len(segments) - 1, min(len(segments), _MOST_SHOWN))
    return [segments[round(place)] for place in places]


def _tinted(picture: Tensor, mask: Tensor) -> Tensor:
    """Black and white, the masks' backgrounds, do not tint."""
    person = mask.amax(-1, keepdim=True) > mask.amin(-1, keepdim=True)
    return picture.float().lerp(mask.float(), _TINT * person).round().byte()


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
