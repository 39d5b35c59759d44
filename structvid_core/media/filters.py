"""FFmpeg's filters, joined in a row."""

import gc
from collections.abc import Iterable, Iterator

import av
from av.filter.context import FilterContext


def picture_source(graph: av.filter.Graph, like: av.VideoFrame) -> FilterContext:
    """Where frames of this kind enter a graph."""
    return graph.add(
        "buffer",
        f"video_size={like.width}x{like.height}:pix_fmt={like.format.name}:time_base=1/1000"
        f":colorspace={like.colorspace}:range={like.color_range}",
    )


def joined(graph: av.filter.Graph, first: FilterContext, *filters: str) -> FilterContext:
    """Add filters, written `name=options`, after `first`. Returns the last."""
    added = [graph.add(*text.split("=", 1)) for text in filters]
    graph.link_nodes(first, *added)
    return added[-1]


def filtered(graph: av.filter.Graph, frames: Iterable) -> Iterator:
    """All that a graph with one way in makes of `frames`, including what it holds back until their end."""
    graph.configure()
    try:
        for frame in frames:
            graph.push(frame)
            yield from _ready(graph)
        graph.push(None)
        yield from _ready(graph)
    finally:
        release(graph)


def release(graph: av.filter.Graph) -> None:
    """Let a graph go at once. It and its filters refer to each other, and so would hold their frames, which Python
    does not count, until a full garbage collection that may be hours away."""
    for part in gc.get_referents(graph):
        if isinstance(part, dict | list):
            part.clear()


def _ready(graph: av.filter.Graph) -> Iterator:
    while True:
        try:
            yield graph.pull()
        except (BlockingIOError, EOFError):
            return
