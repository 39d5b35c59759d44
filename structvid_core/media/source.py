"""Where a picture or video comes from: a file, or its bytes in memory."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from ..errors import InputError
from .limits import check_bytes

Source = Path | bytes

# Before version 19, av refuses a file whose tags are not UTF-8, unless it is told not to.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}


def name_of(source: Source) -> str:
    return "The video" if isinstance(source, bytes) else str(source)


def open_file(source: Source) -> BinaryIO:
    """A reader with its own position, so that several may run at once."""
    if isinstance(source, bytes):
        return io.BytesIO(source)
    try:
        size = source.stat().st_size
        if not size:
            raise InputError(f"{source} is empty. Copy or export it again.")
        check_bytes(str(source), size)
        return source.open("rb")
    except OSError as error:
        raise InputError(f"Cannot open {source}: {error.strerror}.") from error


@contextmanager
def open_container(source: Source) -> Iterator[InputContainer]:
    """FFmpeg sees only the bytes: it reads no address into the name, and follows no playlist to other files."""
    with open_file(source) as file:
        try:
            container = av.open(file, "r", options={"protocol_whitelist": "none"}, **_ANY_TAGS)
        except (av.FFmpegError, OSError) as error:
            raise InputError(
                f"{name_of(source)} is not a picture or video that we know, or it is damaged or cut short. "
                "Copy it again, or export it as MP4 or PNG."
            ) from error
        with container:
            yield container


def decoded(packets: Iterable[av.Packet], decoder: av.CodecContext) -> Iterator:
    """A damaged packet is passed over, as players do."""
    for packet in packets:
        try:
            yield from decoder.decode(packet)  # type: ignore[attr-defined]
        except av.FFmpegError:
            continue


def is_jump(before: float | None, now: float) -> bool:
    """Whether a stream's clock, in seconds, was reset between two packets, as where recordings are joined."""
    return before is not None and not -0.25 < now - before < 10
