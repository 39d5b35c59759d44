"""Finding a video's frames from its packets, without decoding any."""

from dataclasses import dataclass

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from ..errors import InputError
from ..size import Size
from .clip import STILL_FPS
from .limits import check_frames, check_pixels
from .source import Source, name_of, open_container
from .timing import steady

INDEXED = ("mov", "matroska")  # formats that seek exactly and state their true length
MISSING_SECONDS = 0.25  # how much shorter than it claims a whole file may be


@dataclass(frozen=True)
class Index:
    fps: float
    stamps: list[int]  # the timestamp of the frame to show at each tick of `fps`
    keys: list[int]  # the timestamps that decoding can start from, besides the file's start
    counted: bool  # the file's timestamps are no use, so stamps count decoded frames
    start: float  # seconds on the file's clock at which the picture starts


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
        stream, kind = picture_stream(container, name), container.format.name.split(",")[0]
        check_pixels(name, Size(stream.width, stream.height))
        check_frames(name, stream.frames)
        try:
            shown, keys, end = _scan(container, stream, name)
        except av.FFmpegError as error:
            raise InputError(f"{name} is damaged ({error.strerror}). Copy or export it again.") from error
        if not shown:
            raise InputError(f"{name} has no whole frame: it is damaged or cut short. Copy or export it again.")
        tick = float(stream.time_base or 1)
        claimed = (stream.duration or 0) * tick if kind == "mov" else (container.duration or 0) / 1e6
        if kind in INDEXED and end < claimed - MISSING_SECONDS:
            raise InputError(f"{name} is cut short: it ends after {end:.1f} of {claimed:.1f} s. Copy it again.")
        stated = [float(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]
    if any(stamp is None for stamp, _ in shown):  # A bare stream has no clock.
        return Index(next(iter(stated), STILL_FPS), list(range(len(shown))), [], True, 0.0)
    shown.sort()
    fps, rows = steady(name, [stamp * tick for stamp, _ in shown], shown[-1][1] * tick, stated)
    counted = kind == "avi"  # It stamps frames in the order of decoding.
    stamps = [row if counted else shown[row][0] for row in rows]
    return Index(fps, stamps, sorted(keys)[1:] if kind in INDEXED else [], counted, shown[0][0] * tick)


def _scan(container: InputContainer, stream: VideoStream, name: str) -> tuple[list[tuple], list[int], float]:
    """The stamp and duration of each frame that is shown, the keyframes' stamps, and the second the data ends at."""
    shown: list[tuple] = []
    keys: list = []
    end, avi = 0.0, container.format.name == "avi"
    # Matroska states one length for all its streams, and the sound may be the longest.
    for packet in container.demux() if "matroska" in container.format.name else container.demux(stream):
        if not packet.size:
            continue
        stamp = packet.dts if avi or packet.pts is None else packet.pts
        end = max(end, ((stamp or 0) + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream.index != stream.index:
            continue
        if packet.is_keyframe:
            keys.append(stamp)
        # An edit list hides frames, and those before the first keyframe cannot be decoded.
        if keys and not packet.is_discard and (stamp or 0) >= (keys[0] or 0):
            shown.append((stamp, packet.duration or 0))
            check_frames(name, len(shown))
    return shown, keys, end
