"""A matte for each character and prop, on every frame of a result."""

from collections import Counter
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from ...cast.cast import Cast
from ...cast.masks import boxes, exclusive
from ...errors import InputError
from ...host import Host
from ...media.clip import to_bytes
from ...size import Size
from ..tracker.sam import Sam
from .edges import edge_reach, soft_edge
from .outlines import Outliner

SIZES = (256, 512, 768, 1024)  # of SAM's input
ROOM = 0.12  # round all the performers together, as a share of their longer side
SAME_COLOUR = 0.04  # a pixel whose surroundings change by less shows the same thing as before
SETTLING = 0.7  # how much of such a pixel's last alpha it keeps
STEP = 2**-10  # alpha is rounded down to these, so that the mattes' sum stays within 1 in half precision too

Window = tuple[slice, slice]  # rows and columns


def result_mattes(frames: Iterable[Tensor], cast: Cast, host: Host, largest: int = SIZES[-1]) -> Iterator[Tensor]:
    """float `[N,H,W]` for each of a result's `frames`, in the order of `cast.ids`. They sum to at most 1.

    `cast` is the driving cast at the result's size and frames, and `largest` limits SAM's input size. Where a character
    cannot be followed, their matte is the performer's mask, and the host is told.
    """
    if not cast.present().any():
        yield from cast_mattes(cast)
        return
    window = _round(cast.boxes()[cast.present()], cast.size)
    longest = max(part.stop - part.start for part in window)
    try:
        sam = Sam.load(host, min(largest, next((size for size in SIZES if size >= 1.5 * longest), SIZES[-1])))
    except InputError as error:
        host.say(f"The mattes are the performers' own outlines, since the result could not be followed. {error}")
        yield from cast_mattes(cast)
        return

    everyone = (slice(None), *window)
    outline = Outliner(sam)
    steady = _Steadier()
    losses = Counter[int]()
    for frame, picture in enumerate(map(to_bytes, frames)):
        host.load(sam.model)  # Whoever reads the mattes may have used another model since the last frame.
        with torch.no_grad():
            performers = exclusive(cast.unpacked(frame))[everyone]
            logits, lost = outline(picture[window], _on_grid(performers, sam.size // 4))
        colours = picture[window] / 255
        found = _refined(colours, logits)
        found[lost] = performers[lost].float()
        mattes = torch.zeros(len(cast.ids), *picture.shape[:2])
        mattes[everyone] = _shared_out(steady(colours, found))
        losses.update(cast.ids[row] for row in lost)
        yield mattes
    for person, count in sorted(losses.items()):
        host.say(
            f"Character {person} could not be followed on {count} of {len(cast)} frames. "
            "There, the matte is the performer's outline."
        )


def cast_mattes(cast: Cast) -> Iterator[Tensor]:
    """The cast's own masks as mattes, with only the values 0 and 1."""
    return (exclusive(cast.unpacked(frame)).float() for frame in range(len(cast)))


def _round(edges: Tensor, size: Size, margin: float | None = None) -> Window:
    """The part of a picture that holds all the boxes `[K,4]`, with a margin in pixels, or else with `ROOM`."""
    left, top = edges[:, :2].amin(0).tolist()
    right, bottom = edges[:, 2:].amax(0).tolist()
    margin = margin or ROOM * max(right - left, bottom - top)
    rows = slice(max(0, int(top - margin)), min(size.height, int(bottom + margin)))
    return rows, slice(max(0, int(left - margin)), min(size.width, int(right + margin)))


def _on_grid(masks: Tensor, side: int) -> Tensor:
    return F.interpolate(masks[None].byte() * 255, (side, side), mode="bilinear", antialias=True)[0] > 127


def _refined(colours: Tensor, logits: Tensor) -> Tensor:
    """Soft mattes `[N,H,W]` of a float picture, from logits on SAM's grid."""
    height, width, _ = colours.shape
    reach = edge_reach(max(height, width) / logits.shape[-1])
    mattes = torch.zeros(len(logits), height, width)
    for matte, coarse in zip(mattes, logits, strict=True):
        fine = F.interpolate(coarse[None, None], (height, width), mode="bilinear")[0, 0]
        if (fine > 0).any():
            near = _round(boxes(fine[None] > 0), Size(width, height), margin=2 * reach + 2)
            matte[near] = soft_edge(colours[near], fine[near], reach)
    return mattes


def _shared_out(mattes: Tensor) -> Tensor:
    return (mattes / mattes.sum(0).clamp(min=1) / STEP).floor() * STEP


class _Steadier:
    """Smooths mattes over time where the picture stands still, and leaves them alone where it moves."""

    def __init__(self) -> None:
        self._last: tuple[Tensor, Tensor] | None = None

    def __call__(self, colours: Tensor, mattes: Tensor) -> Tensor:
        if self._last is not None:
            last_colours, last_mattes = self._last
            change = (colours - last_colours).abs().amax(-1)
            still = F.avg_pool2d(change[None], 5, 1, 2, count_include_pad=False) < SAME_COLOUR / 2
            still &= change < SAME_COLOUR
            mattes = mattes.lerp(last_mattes, SETTLING * still)
        self._last = colours, mattes
        return mattes
