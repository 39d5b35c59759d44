"""Decoding a video from any of its keyframes, with each frame's number as its `pts`."""

from collections.abc import Generator, Iterator
from itertools import chain, dropwhile, groupby

import av
from av.container import InputContainer

from .filters import filtered, joined, picture_source
from .index import HIDDEN, Entry, Index, picture_stream
from .source import Source, decoded, name_of, open_container

_WITH_ALPHA = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own decoders drop a WebM's transparency


def frames_from(source: Source, index: Index, entry: Entry | None) -> Generator[av.VideoFrame, None, None]:
    """All whole frames from `entry`, or from the start, to the end of the file."""
    with open_container(source) as container:
        stream = picture_stream(container, name_of(source))
        packets = container.demux(stream) if entry is None else _packets_from(container, stream, entry)
        if packets is not None:
            stamped = _stamped(packets, index, entry.packet if entry else 0)
            yield from _deinterlaced(_numbered(decoded(stamped, _decoder(stream))))
            return
    yield from frames_from(source, index, None)  # The file's own index is wrong, or it has none.


def _packets_from(container: InputContainer, stream: av.VideoStream, entry: Entry) -> Iterator[av.Packet] | None:
    """None if seeking does not lead to the entry."""
    try:
        if entry.stamp is None:
            container.seek(entry.position, unsupported_byte_offset=True)
        else:
            container.seek(entry.stamp, stream=stream)
    except av.FFmpegError:
        return None
    packets = dropwhile(lambda packet: (packet.pos or 0) < entry.position, container.demux(stream))
    for first in packets:
        if first.pos != entry.position:
            break
        # Small packets may share a position.
        if first.is_keyframe and entry.stamp in (None, first.pts, first.dts):
            return chain([first], packets)
    return None


def _decoder(stream: av.VideoStream) -> av.CodecContext:
    decoder = stream.codec_context
    tags = {name.lower(): value for name, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and decoder.name in _WITH_ALPHA:
        return av.CodecContext.create(_WITH_ALPHA[decoder.name], "r")
    decoder.thread_type = "AUTO"
    return decoder


def _stamped(packets: Iterator[av.Packet], index: Index, number: int) -> Iterator[av.Packet]:
    """A decoder hands each packet's `pts` on to its frame. `number` is the first packet's."""
    for packet in packets:
        if packet.size:
            packet.pts = index.earliest[number] if number < len(index.earliest) else HIDDEN
            number += 1
        yield packet


def _numbered(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    number = -1
    for frame in frames:
        if frame.pts != HIDDEN:
            number = max(number + 1, frame.pts or 0)
            frame.pts = number
            yield frame


def _deinterlaced(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """One whole frame for each pair of fields, at the moment of the first."""
    for (interlaced, *_), alike in groupby(frames, lambda f: (f.interlaced_frame, f.width, f.height, f.format.name)):
        first = next(alike)
        run = chain([first], alike)  # noqa: B031
        if not interlaced:
            yield from run
            continue
        graph = av.filter.Graph()
        joined(graph, picture_source(graph, first), "yadif=mode=send_frame", "settb=1/1000", "buffersink")
        yield from filtered(graph, run)
