"""CPU seconds and peak memory of reading and writing clips.

OMP_NUM_THREADS=1 python tools/benchmarks/reading.py [containers] [hdr] [hd]
"""

import resource
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import av
import numpy as np
import torch

from structvid_core.media.encode import write_video
from structvid_core.media.video import open_clip

CONTAINERS = {"mp4": "libx264", "avi": "mpeg4", "mts": "libx264"}
QUICK = {"libx264": {"preset": "veryfast"}, "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"}}
PIECE = 50  # frames, as a dataset or the tracker's backward pass asks for them


def seconds(work: Callable[..., object], *args: object) -> float:
    start = time.process_time()
    work(*args)
    return time.process_time() - start


def picture(width: int, height: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 255, (height // 8, width // 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)


def film(path: Path, frames: int, width: int, height: int, codec: str, hlg: bool = False) -> None:
    """A picture that slides, with a keyframe each second."""
    still = picture(width, height)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=30, width=width, height=height, options={"g": "30"})
        stream.codec_context.max_b_frames = 2
        stream.options |= QUICK.get(codec, {})
        if hlg:
            stream.pix_fmt = "yuv420p10le"
            stream.colorspace, stream.color_primaries, stream.color_trc = 9, 9, 18
        for frame in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(still, 2 * frame, 1))))
        container.mux(stream.encode())


def read_every_way(path: Path) -> list[float]:
    """Seconds forwards, in pieces from the end, and backwards; then the process's peak in MiB."""

    def read(order: Callable[[range], list[range]]) -> None:
        clip = open_clip(path)
        for rows in order(range(len(clip))):
            deque(clip.frames(rows), 0)

    open_clip(path).frame(0)  # The first read pays for the imports.
    return [
        seconds(read, lambda rows: [rows]),
        seconds(read, lambda rows: [rows[start : start + PIECE] for start in rows[::PIECE][::-1]]),
        seconds(read, lambda rows: [rows[::-1]]),
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    ]


def containers(folder: Path) -> None:
    for suffix, codec in CONTAINERS.items():
        results = []
        for frames in (300, 3000):
            path = folder / f"{frames}.{suffix}"
            film(path, frames, 256, 144, codec)
            with ProcessPoolExecutor(1, get_context("fork")) as fresh:
                results.append(fresh.submit(read_every_way, path).result())
        names = ("forwards, s", "pieces from the end, s", "backwards, s", "peak MiB")
        for name, short, long in zip(names, *results, strict=True):
            print(f"{suffix} {name}: {short:.2f} for 300 frames, {long:.2f} for 3,000 (x{long / short:.1f})")


def hdr(folder: Path) -> None:
    frames = 20
    for name, hlg in {"standard range": False, "HLG": True}.items():
        film(path := folder / f"{name}.mov", frames, 3840, 2160, "libx265", hlg)  # HEVC, as phones record it
        clip = open_clip(path)
        clip.frame(0)
        print(f"4K {name}: {seconds(deque, clip.frames(), 0) / frames:.3f} s a frame")


def hd(folder: Path) -> None:
    still, path = torch.from_numpy(picture(1920, 1080)), folder / "1080p.mp4"
    frames = (still.roll(4 * frame, 1) for frame in range(30))
    print(f"write 30 frames of 1080p: {seconds(write_video, path, frames, 30):.2f} s")
    print(f"open them: {seconds(open_clip, path):.2f} s")
    print(f"read them: {seconds(deque, open_clip(path).frames(), 0):.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (containers, hdr, hd)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
