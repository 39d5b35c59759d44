"""What the cast editor in the browser reads: small pages of frames and masks, fetched as the artist scrubs."""

import base64
import io
import json
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..cast.cast import Cast
from ..cast.masks import sampled
from .preview import PALETTE, colour, resized, to_image

LONG_SIDE = 480
PAGE = 16  # frames in one file


def write_frames(folder: Path, frames: Iterator[Tensor], cast: Cast, tick: Callable[[int, int], None]) -> None:
    """`0.jpg`, `1.jpg`...: each a page of frames, one below the other."""
    size = cast.size.within(LONG_SIDE)
    for page, start in enumerate(range(0, len(cast), PAGE)):
        strip = torch.cat([resized(picture, size) for picture in islice(frames, PAGE)])
        to_image(strip).save(folder / f"{page}.jpg", quality=80)
        tick(min(start + PAGE, len(cast)), len(cast))


def write_masks(folder: Path, cast: Cast) -> None:
    """`0.json`, `1.json`...: for each frame and person, the row, first column and length of every run of pixels."""
    size = cast.size.within(LONG_SIDE)
    for page, start in enumerate(range(0, len(cast), PAGE)):
        frames = (sampled(packed, cast.size, size).numpy() for packed in cast.masks[start : start + PAGE])
        runs = [[_runs(mask) for mask in masks] for masks in frames]
        (folder / f"{page}.json").write_text(json.dumps(runs, separators=(",", ":")))


def _runs(mask: np.ndarray) -> list[int]:
    rows, columns = np.divmod(np.flatnonzero(np.diff(mask, prepend=False, append=False)), mask.shape[1] + 1)
    return np.stack([rows[::2], columns[::2], columns[1::2] - columns[::2]], 1).ravel().tolist()


def timeline(cast: Cast, numbering: Tensor, kept: range) -> dict[str, Any]:
    """The cast before its edits, with the `[F,N]` ids that they lead to. Spans are `[first, last, value]`."""
    present = cast.present()
    tracks = [
        {
            "id": person,
            "becomes": _spans(numbering[:, column].tolist()),
            "present": [span for span in _spans(present[:, column].tolist()) if span[2]],
            "doubts": [span for span in _spans(_reasons(cast, person)) if span[2]],
        }
        for column, person in enumerate(cast.ids)
    ]
    width, height = cast.size.within(LONG_SIDE)
    return {
        "frames": len(cast),
        "kept": [kept[0], kept[-1]],
        "fps": cast.fps,
        "width": width,
        "height": height,
        "page": PAGE,
        "tracks": tracks,
        "palette": PALETTE,
    }


def cards(thumbnails: Mapping[int, Tensor]) -> list[dict[str, Any]]:
    """People to choose from, each with a JPEG of a few kilobytes."""
    return [{"id": p, "colour": colour(p), "jpeg": _jpeg(picture)} for p, picture in sorted(thumbnails.items())]


def _jpeg(picture: Tensor) -> str:
    data = io.BytesIO()
    to_image(picture).save(data, "JPEG", quality=85)
    return base64.b64encode(data.getvalue()).decode()


def _reasons(cast: Cast, person: int) -> list[str]:
    reasons = {doubt.frame: doubt.reason or "unsure" for doubt in cast.doubts if doubt.person == person}
    return [reasons.get(frame, "") for frame in range(len(cast))]


def _spans(values: list[Any]) -> list[list[Any]]:
    runs = ((value, [frame for frame, _ in run]) for value, run in groupby(enumerate(values), lambda pair: pair[1]))
    return [[frames[0], frames[-1], value] for value, frames in runs]
