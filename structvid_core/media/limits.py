"""How much a file may hold. Each limit is checked from the file's header or index, before any picture is decoded."""

from ..errors import InputError
from ..size import Size

PIXELS = 120_000_000  # in one picture: a phone's 108-megapixel photo fits
FRAMES = 250_000  # an hour at 60 frames a second fits
FILE_BYTES = 100 * 10**9


def check_pixels(name: str, size: Size) -> None:
    if size.width * size.height > PIXELS:
        raise InputError(f"{name} is {size}, and the limit is {PIXELS // 10**6} megapixels. Scale it down.")


def check_frames(name: str, count: int) -> None:
    if count > FRAMES:
        raise InputError(f"{name} has over {FRAMES:,} frames, which is the limit. Cut out the part that you need.")


def check_bytes(name: str, count: int) -> None:
    if count > FILE_BYTES:
        found, limit = count / 10**9, FILE_BYTES // 10**9
        raise InputError(f"{name} is {found:.0f} GB, and the limit is {limit} GB. Cut out the part that you need.")
