"""Photos, animated pictures and folders of frames, each as a `Clip`."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from PIL import ExifTags, Image, ImageSequence
from torch import Tensor

from ..errors import InputError
from ..size import Size
from .clip import Clip
from .image import SUFFIXES, open_image, pixels_of, read_image
from .limits import check_frames
from .source import Source, name_of
from .timing import steady

ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")  # the further pictures in a JPEG or TIFF are previews or pages


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """`2.png` before `10.png`, whatever the case. Hidden files, such as the `._` copies from a Mac, are left out."""

    def key(path: Path) -> tuple[list, str]:
        parts = re.split(r"(\d+)", path.stem.casefold())
        return [int(part) if place % 2 else part for place, part in enumerate(parts)], path.name

    return sorted((path for path in paths if not path.name.startswith(".")), key=key)


def frames_in(folder: Path) -> list[Path]:
    return in_natural_order(path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)


def open_folder(folder: Path, fps: float) -> Clip:
    if not 0 < fps < math.inf:
        raise InputError(f"A folder of frames cannot play at {fps:g} frames a second. Give a rate such as 24.")
    files = frames_in(folder)
    if not files:
        raise InputError(f"{folder} holds no frames. They must be pictures: {', '.join(SUFFIXES)}.")
    check_frames(str(folder), len(files))
    size = _shown_size(files[0])
    for file in files[1:]:
        if (other := _shown_size(file)) != size:
            raise InputError(f"{file} is {other}, but {files[0].name} is {size}. Keep only one clip in the folder.")
    return Clip(size, fps, len(files), lambda rows: (read_image(files[row]) for row in rows))


def _shown_size(path: Path) -> Size:
    with open_image(path) as image:
        # Pillow turns a TIFF's size by itself, and would decode a whole PNG to look for a late tag.
        tagged = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return Size(image.height, image.width) if tagged else Size(image.width, image.height)


def open_picture(source: Source) -> Clip:
    name = name_of(source)
    with open_image(source) as image:
        count = getattr(image, "n_frames", 1) if image.format in ANIMATED else 1
        check_frames(name, count)
        first = Clip.from_images(pixels_of(image, source)[None])
        if count == 1:
            return first
        delays = [_delay(frame) for frame in ImageSequence.Iterator(image)]
    fps, shown = steady(name, [0.0, *accumulate(delays[:-1])], delays[-1])

    def read(rows: Sequence[int]) -> Iterator[Tensor]:
        rows = [shown[row] for row in rows]
        # Pillow cannot always rewind an animated PNG, so each step back opens the file anew.
        starts = [place for place in range(len(rows)) if place == 0 or rows[place] < rows[place - 1]]
        for start, stop in pairwise([*starts, len(rows)]):
            with open_image(source) as image:
                for row in rows[start:stop]:
                    image.seek(row)
                    yield pixels_of(image, source)

    return Clip(first.size, fps, len(shown), read)


def _delay(frame: Image.Image) -> float:
    """Seconds. Browsers show a frame for a tenth of a second when it asks for a hundredth or less."""
    frame.load()  # WebP tells only then.
    milliseconds = frame.info.get("duration", 0)
    return milliseconds / 1000 if milliseconds > 10 else 0.1
