"""An identity check in words and pictures."""

from itertools import groupby
from typing import NamedTuple

import torch
from PIL import Image, ImageDraw
from torch import Tensor

from ..cast.frame_lists import format_frames
from ..draw.preview import colour, font, resized, to_image, to_picture
from ..media.clip import Clip
from ..size import Size
from .identity import NOBODY, Verdict

SHOWN = 6  # frames in the strip, and stretches named for each person
_SIDE = 320  # pixels along a frame's long side
_LINE = 22  # pixels for a line of a caption


class Slip(NamedTuple):
    """A stretch of frames, counted from 0, on which a person has other looks."""

    first: int
    last: int
    person: int
    wears: int

    @property
    def what(self) -> str:
        return "like nobody in the photo" if self.wears == NOBODY else f"like character {self.wears}"


def slips(verdict: Verdict) -> list[Slip]:
    """In order of time. Frames that hide a person do not end their slip."""
    found = []
    for column, person in enumerate(verdict.cast.ids):
        judged = verdict.judged[:, column].nonzero()[:, 0].tolist()
        for wears, run in groupby(judged, verdict.wears[:, column].tolist().__getitem__):
            if wears != person:
                frames = list(run)
                found.append(Slip(frames[0], frames[-1], person, wears))
    return sorted(found)


def doubtful_frames(verdict: Verdict) -> str:
    """Such as "40-60, 75", which is how a sampler takes the frames to redo."""
    return format_frames(sorted({frame for slip in slips(verdict) for frame in range(slip.first, slip.last + 1)}))


def report(verdict: Verdict) -> str:
    found = slips(verdict)
    clean = "Everyone keeps their own looks." if verdict.judged.any() else "Nobody could be checked."
    lines = [f"Identities are in doubt from frame {found[0].first}." if found else clean]
    for column, (person, score) in enumerate(verdict.scores().items()):
        judged = verdict.judged[:, column]
        if not judged.any():
            lines.append(f"Character {person}: never in view.")
            continue
        likeness = verdict.likeness[judged, column].mean()
        lines.append(
            f"Character {person}: themselves on {score:.0%} of {judged.sum()} frames, likeness {likeness:.2f}."
        )
        own = [slip for slip in found if slip.person == person]
        lines += [f"  Frames {slip.first}-{slip.last}: looks {slip.what}." for slip in own[:SHOWN]]
        if len(own) > SHOWN:
            lines.append(f"  And {len(own) - SHOWN} more stretches.")
    if found:
        lines.append(f"Frames to redo: {doubtful_frames(verdict)}")
    return "\n".join(lines)


def strip(verdict: Verdict, clip: Clip) -> Tensor:
    """uint8 `[H,W,3]`: the start, middle and end of the longest slips, or the least alike frame of a clean video."""
    longest = sorted(slips(verdict), key=lambda slip: slip.first - slip.last)
    wanted = [slip.first + round(part * (slip.last - slip.first)) for part in (0, 0.5, 1) for slip in longest]
    weakest = int(verdict.likeness.where(verdict.judged, torch.inf).amin(1).argmin())
    frames = sorted(list(dict.fromkeys(wanted))[:SHOWN]) or [weakest]
    size = Size(*(max(1, round(side * _SIDE / max(clip.size))) for side in clip.size))
    step = max(size.width, 230) + 6
    lines = 1 + int(verdict.doubtful[frames].sum(1).max())
    sheet = Image.new("RGB", (step * len(frames), size.height + _LINE * lines + 4))
    for place, (frame, picture) in enumerate(zip(frames, clip.frames(frames), strict=True)):
        sheet.paste(_panel(verdict, frame, resized(picture, size), Size(step, sheet.height)), (place * step, 0))
    return to_picture(sheet)


def _panel(verdict: Verdict, frame: int, picture: Tensor, size: Size) -> Image.Image:
    height, width, _ = picture.shape
    panel = Image.new("RGB", size, (22, 22, 22))
    panel.paste(to_image(picture))
    draw = ImageDraw.Draw(panel)
    doubtful = verdict.doubtful[frame].nonzero()[:, 0].tolist()
    edges = verdict.cast.at([frame]).boxes()[0] * width / verdict.cast.size.width
    draw.text((4, height + 2), f"Frame {frame}" + ("" if doubtful else ": the least alike"), "white", font(16))
    for line, column in enumerate(doubtful, 1):
        slip = Slip(frame, frame, verdict.cast.ids[column], int(verdict.wears[frame, column]))
        draw.rectangle(edges[column].tolist(), outline=colour(slip.person), width=2)
        draw.text((4, height + 2 + line * _LINE), f"{slip.person} looks {slip.what}", colour(slip.person), font(16))
    return panel
