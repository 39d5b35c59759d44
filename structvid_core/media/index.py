"""Finding a video's frames from its packets, without decoding any.

Packets are counted in the order of the file, and frames in the order in which they are shown.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import av
from av.container import InputContainer
from av.format import Flags
from av.video.stream import VideoStream

from ..errors import InputError
from ..size import Size
from .clip import STILL_FPS
from .limits import check_frames, check_pixels
from .source import Source, is_jump, name_of, open_container
from .timing import steady

HIDDEN = -1  # in place of a frame's number, for a packet that is decoded but not shown
MISSING_SECONDS = 0.25  # how much shorter than it claims a whole file may be


class Entry(NamedTuple):
    """A keyframe that decoding can start from."""

    packet: int
    frame: int  # the first that is right when decoding starts here
    position: int  # bytes into the file
    stamp: int | None  # what to seek to, or None to seek to `position`


@dataclass(frozen=True)
class Index:
    fps: float
    shown: Sequence[int]  # the frame to show at each tick of `fps`
    earliest: list[int]  # for each packet, the least number that its frame can have; the very number in most formats
    entries: list[Entry]  # besides the file's start
    shifts: list[float]  # for each recording that the file joins, the seconds to add to its clock to start at 0

    def entry_for(self, frame: int) -> Entry | None:
        """The last place from which `frame` can be decoded, or None for the file's start."""
        passed = bisect_right(self.entries, frame, key=lambda entry: entry.frame)
        return self.entries[passed - 1] if passed else None


class _Packet(NamedTuple):
    shown_at: float | None  # seconds, on a clock that runs on through joins
    decoded_at: float | None
    seconds: float
    stamp: int | None
    position: int | None
    key: bool
    discarded: bool


def picture_stream(container: InputContainer, name: str) -> VideoStream:
    stream = container.streams.best("video")
    if container.metadata.get("major_brand") in ("heic", "heix", "mif1"):  # FFmpeg would give one tile of it.
        raise InputError(f"{name} is a HEIC photo, which we cannot read. Export it as JPEG or PNG.")
    if not isinstance(stream, VideoStream) or stream.codec_context is None or container.format.name == "tty":
        raise InputError(f"{name} holds no picture that we can decode. Export it as an H.264 MP4.")
    return stream


def index_video(source: Source) -> Index:
    name = name_of(source)
    with open_container(source) as container:
        stream = picture_stream(container, name)
        check_pixels(name, Size(stream.codec_context.width, stream.codec_context.height))
        check_frames(name, stream.frames)
        try:
            packets, shifts, end = _scan(container, stream, name)
        except av.FFmpegError as error:
            raise InputError(f"{name} is damaged ({error.strerror}). Copy or export it again.") from error
        visible = _visible(packets)
        if not visible:
            raise InputError(f"{name} has no whole frame: it is damaged or cut short. Copy or export it again.")
        claimed = _claimed_seconds(container, stream)
        if end < claimed - MISSING_SECONDS:
            raise InputError(f"{name} is cut short: it ends after {end:.1f} of {claimed:.1f} s. Copy it again.")
        stated = [float(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]

    shown_at = [time for packet in visible if (time := packets[packet].shown_at) is not None]
    decoded_at = [time for packet in visible if (time := packets[packet].decoded_at) is not None]
    if len(shown_at) == len(visible):
        times = shown_at
        visible = [packet for _, packet in sorted(zip(shown_at, visible, strict=True))]
        earliest, entries = _numbered_by_time(packets, visible)
    else:
        times = decoded_at
        earliest, entries = _numbered_by_group(packets, visible)
    if len(times) < len(visible):  # A bare stream has no clock.
        return Index(stated[0] if stated else STILL_FPS, range(len(visible)), earliest, entries, shifts)
    fps, shown = steady(name, sorted(times), packets[visible[-1]].seconds, stated)
    start = min(times)
    return Index(fps, shown, earliest, entries, [shift - start for shift in shifts])


def _scan(container: InputContainer, stream: VideoStream, name: str) -> tuple[list[_Packet], list[float], float]:
    """The picture's packets, the shift of each recording's clock, and the second at which the data ends."""
    kind = container.format.name
    # These formats have no index, and their clock may be reset anywhere.
    broadcast = Flags(container.format.flags) & (Flags.ts_discont | Flags.no_timestamps)
    packets: list[_Packet] = []
    shifts = [0.0]
    end = 0.0
    before = None
    # Matroska states one length for all its streams, and the sound may be the longest.
    for packet in container.demux() if "matroska" in kind else container.demux(stream):
        if not packet.size:
            continue
        tick = float(packet.time_base)
        seconds = (packet.duration or 0) * tick
        stamp = packet.dts if kind == "avi" or packet.pts is None else packet.pts
        if packet.stream_index == stream.index:
            if broadcast and packet.dts is not None:
                if is_jump(before, packet.dts * tick):
                    shifts.append(end - (stamp or 0) * tick)
                before = packet.dts * tick
            # AVI has no times of showing, and those that FFmpeg makes up for it are no use.
            shown_at = None if kind == "avi" or packet.pts is None else packet.pts * tick + shifts[-1]
            decoded_at = None if packet.dts is None else packet.dts * tick + shifts[-1]
            target = None if broadcast else stamp
            packets.append(
                _Packet(shown_at, decoded_at, seconds, target, packet.pos, packet.is_keyframe, packet.is_discard)
            )
            check_frames(name, len(packets))
        end = max(end, (stamp or 0) * tick + shifts[-1] + seconds)
    return packets, shifts, end


def _claimed_seconds(container: InputContainer, stream: VideoStream) -> float:
    """The length that the file's header states, or 0 in a format that has none to trust."""
    tick = float(stream.time_base or 0)
    match container.format.name.split(",")[0]:
        case "mov":
            return (stream.duration or 0) * tick
        case "avi":
            return stream.frames * tick
        case "matroska":
            return (container.duration or 0) / av.time_base
    return 0.0


def _visible(packets: list[_Packet]) -> list[int]:
    """An edit list hides frames, and those before the first keyframe cannot be decoded."""
    first = next((number for number, packet in enumerate(packets) if packet.key), None)
    if first is None:
        return []
    opening = packets[first].shown_at

    def too_early(packet: _Packet) -> bool:
        return opening is not None and packet.shown_at is not None and packet.shown_at < opening

    return [n for n in range(first, len(packets)) if not packets[n].discarded and not too_early(packets[n])]


def _numbered_by_time(packets: list[_Packet], in_order_shown: list[int]) -> tuple[list[int], list[Entry]]:
    numbers = [HIDDEN] * len(packets)
    entries = []
    for frame, number in enumerate(in_order_shown):
        numbers[number] = frame
        packet = packets[number]
        if frame and packet.key and packet.position is not None:
            entries.append(Entry(number, frame, packet.position, packet.stamp))
    return numbers, entries


def _numbered_by_group(packets: list[_Packet], visible: list[int]) -> tuple[list[int], list[Entry]]:
    """Where only the decoder knows the order of showing, frames are counted from the start of their keyframe's group.

    A group's first frames may lean on the group before, so an entry serves only from the next keyframe on.
    """
    earliest = [HIDDEN] * len(packets)
    entries = []
    group_start = 0
    last_key = visible[0]
    for frame, number in enumerate(visible):
        if packets[number].key:
            key = packets[last_key]
            if group_start and key.position is not None:
                entries.append(Entry(last_key, frame, key.position, key.stamp))
            group_start = frame
            last_key = number
        earliest[number] = group_start
    return earliest, entries
