"""What the cast editor in the browser reads: small pages of frames and masks, fetched as the artist scrubs."""

import base64
import io
import json
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..cast.cast import Cast
from ..cast.edit import Edit, kept_frames, numbering, prop_names
from ..cast.masks import sampled
from ..media.clip import Clip
from ..size import Size
from .preview import PALETTE, colour, resized, to_image

LONG_SIDE = 480
STILL_SIDE = 960  # one picture costs little, and a box is drawn on it with more care
PAGE = 16  # frames in one file


def frame_pages(clip: Clip, cast: Cast, tick: Callable[[int, int], None]) -> dict[str, bytes]:
    """`0.jpg`, `1.jpg`...: each a page of frames, one below the other."""
    size = _page_size(cast)
    frames = clip.frames()
    pages = {}
    for page, start in enumerate(range(0, len(cast), PAGE)):
        pages[f"{page}.jpg"] = _jpeg(torch.cat([resized(picture, size) for picture in islice(frames, PAGE)]))
        tick(min(start + PAGE, len(cast)), len(cast))
    return pages


def mask_pages(cast: Cast) -> dict[str, bytes]:
    """`0.json`, `1.json`...: for each frame and person, the row, first column and length of every run of pixels."""
    size = _page_size(cast)
    pages = {}
    for page, start in enumerate(range(0, len(cast), PAGE)):
        frames = (sampled(packed, cast.size, size).numpy() for packed in cast.masks[start : start + PAGE])
        runs = [[_runs(mask) for mask in masks] for masks in frames]
        pages[f"{page}.json"] = json.dumps(runs, separators=(",", ":")).encode()
    return pages


def timeline(cast: Cast, edits: Sequence[Edit]) -> dict[str, Any]:
    """The cast before its edits, with the ids that they lead to. Spans are `[first, last, value]`."""
    present = cast.present()
    ids = numbering(cast, edits)
    kept = kept_frames(cast, edits)
    tracks = [
        {
            "id": person,
            "becomes": _spans(ids[:, column].tolist()),
            "present": [span for span in _spans(present[:, column].tolist()) if span[2]],
            "doubts": [span for span in _spans(_reasons(cast, person)) if span[2]],
        }
        for column, person in enumerate(cast.ids)
    ]
    width, height = _page_size(cast)
    return {
        "frames": len(cast),
        "kept": [kept[0], kept[-1]],
        "fps": cast.fps,
        "width": width,
        "height": height,
        "page": PAGE,
        "tracks": tracks,
        "props": prop_names(cast, edits),
        "palette": PALETTE,
    }


def cards(thumbnails: Mapping[int, Tensor]) -> list[dict[str, Any]]:
    """People to choose from, each with a JPEG of a few kilobytes."""
    return [
        {"id": person, "colour": colour(person), "jpeg": base64.b64encode(_jpeg(picture)).decode()}
        for person, picture in sorted(thumbnails.items())
    ]


def _page_size(cast: Cast) -> Size:
    return cast.size.within(LONG_SIDE if len(cast) > 1 else STILL_SIDE)


def _jpeg(picture: Tensor) -> bytes:
    data = io.BytesIO()
    to_image(picture).save(data, "JPEG", quality=80)
    return data.getvalue()


def _runs(mask: np.ndarray) -> list[int]:
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    rows, columns = np.divmod(changes, mask.shape[1] + 1)
    return np.stack([rows[::2], columns[::2], columns[1::2] - columns[::2]], 1).ravel().tolist()


def _reasons(cast: Cast, person: int) -> list[str]:
    reasons = {doubt.frame: doubt.reason or "unsure" for doubt in cast.doubts if doubt.person == person}
    return [reasons.get(frame, "") for frame in range(len(cast))]


def _spans(values: list[Any]) -> list[list[Any]]:
    spans = []
    first = 0
    for value, run in groupby(values):
        length = len(list(run))
        spans.append([first, first + length - 1, value])
        first += length
    return spans
