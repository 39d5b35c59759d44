"""OpenEXR files with named channels: one part, scan lines, ZIP. ComfyUI's libraries can write only RGB."""

import struct
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

_MAGIC_AND_VERSION = struct.pack("<ii", 20000630, 2)
_PIXEL_TYPES = {2: 1, 4: 2}  # by a sample's bytes: half, float
_ZIP, _LINES = 3, 16  # the compression's code, and the lines in each of its blocks


@contextmanager
def exr_sequence(folder: Path, fps: float, last: int) -> Iterator[Callable[[int, Mapping[str, NDArray]], None]]:
    """Makes `folder`, and gives a function that writes a frame of it by number, up to `last`."""
    digits = max(4, len(str(last)))
    workers = min(torch.get_num_threads(), 8)
    jobs: deque[Future] = deque()

    def write(number: int, channels: Mapping[str, NDArray]) -> None:
        path = folder / f"frame.{number:0{digits}}.exr"
        jobs.append(pool.submit(lambda: path.write_bytes(exr_bytes(channels, fps))))
        if len(jobs) > workers:
            jobs.popleft().result()

    folder.mkdir()
    with ThreadPoolExecutor(workers) as pool:  # zlib lets go of the interpreter, so frames compress side by side.
        yield write
        for job in jobs:
            job.result()


def exr_bytes(channels: Mapping[str, NDArray], fps: float) -> bytes:
    """From float16 or float32 planes `[H,W]`, with names of up to 31 ASCII characters."""
    planes = dict(sorted(channels.items()))
    lines = np.concatenate([np.ascontiguousarray(plane).view(np.uint8) for plane in planes.values()], axis=1)
    header = _header(planes, fps)
    blocks = []
    for top in range(0, len(lines), _LINES):
        data = _zipped(lines[top : top + _LINES].ravel())
        blocks.append(struct.pack("<ii", top, len(data)) + data)
    offsets = accumulate(map(len, blocks[:-1]), initial=len(header) + 8 * len(blocks))
    return b"".join([header, struct.pack(f"<{len(blocks)}Q", *offsets), *blocks])


def _header(planes: Mapping[str, NDArray], fps: float) -> bytes:
    height, width = next(iter(planes.values())).shape
    listed = [name.encode() + struct.pack("<xi4xii", _PIXEL_TYPES[p.itemsize], 1, 1) for name, p in planes.items()]
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    rate = Fraction(fps).limit_denominator(10010)
    attributes = [
        ("channels", "chlist", b"".join(listed) + b"\0"),
        ("compression", "compression", bytes([_ZIP])),
        ("dataWindow", "box2i", window),
        ("displayWindow", "box2i", window),
        ("framesPerSecond", "rational", struct.pack("<iI", rate.numerator, rate.denominator)),
        ("lineOrder", "lineOrder", b"\0"),
        ("pixelAspectRatio", "float", struct.pack("<f", 1)),
        ("screenWindowCenter", "v2f", struct.pack("<2f", 0, 0)),
        ("screenWindowWidth", "float", struct.pack("<f", 1)),
    ]
    packed = (f"{name}\0{kind}\0".encode() + struct.pack("<i", len(value)) + value for name, kind, value in attributes)
    return _MAGIC_AND_VERSION + b"".join(packed) + b"\0"


def _zipped(raw: NDArray) -> bytes:
    """Even bytes, then odd ones, as differences. A block that would not shrink is stored as it is."""
    shuffled = np.concatenate([raw[::2], raw[1::2]])
    shuffled[1:] = np.diff(shuffled) + np.uint8(128)
    packer = zlib.compressobj(strategy=zlib.Z_RLE)  # Searching grain for longer matches costs time and finds none.
    packed = packer.compress(shuffled.tobytes()) + packer.flush()
    return packed if len(packed) < len(raw) else raw.tobytes()
