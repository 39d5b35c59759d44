"""Reading video files as a `Clip`, without holding their frames."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..scene.size import Size
from .clip import STILL_FPS, Clip


def open_clip(path: Path) -> Clip:
    try:
        with av.open(str(path)) as container:
            stream = container.streams.video[0]
            packets = [(p.pts, p.is_keyframe) for p in container.demux(stream) if p.pts is not None and p.size]
            fps = float(stream.average_rate or STILL_FPS)
    except (av.FFmpegError, IndexError) as error:
        raise InputError(f"Cannot read {path} as a video.") from error
    stamps = sorted(pts for pts, _ in packets)
    keys = sorted(pts for pts, key in packets if key)

    def read(indices: Sequence[int]) -> Iterator[Tensor]:
        return _decode(path, [stamps[index] for index in indices], keys)

    height, width, _ = next(read([0])).shape
    return Clip(Size(width, height), fps, len(stamps), read)


def _decode(path: Path, stamps: Sequence[int], keys: Sequence[int]) -> Iterator[Tensor]:
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        frames, frame = container.decode(stream), None
        for stamp in stamps:
            key = keys[max(bisect_right(keys, stamp) - 1, 0)]
            if frame is None or not key <= (frame.pts or 0) <= stamp:
                container.seek(key, stream=stream)
                frames, frame = container.decode(stream), None
            while frame is None or (frame.pts or 0) < stamp:
                frame = next(frames)
            yield torch.from_numpy(np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90).copy())
