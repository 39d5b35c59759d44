"""One picture that shows a cast all along its clip."""

from collections.abc import Callable, Iterable, Sequence
from math import ceil, sqrt

from PIL import Image, ImageDraw
from torch import Tensor

from ..cast.cast import Cast
from ..cast.footage import spread
from .preview import backdrop, font, overlay, resized, to_image, to_picture

PANELS = 9
LONG_SIDE = 1536  # of the whole sheet


def contact_sheet(cast: Cast, read: Callable[[Sequence[int]], Iterable[Tensor]] | None) -> Tensor:
    """uint8 `[H,W,3]`. `read` gives the footage's frames. Nobody is left off it, however briefly they appear."""
    frames = spread(len(cast), PANELS)
    for present in cast.present().T:
        if present.any() and not present[frames].any():
            frames = sorted([*frames, int(present.nonzero().median())])
    columns = ceil(sqrt(len(frames)))
    size = cast.size.within(LONG_SIDE // columns)
    sheet = Image.new("RGB", (columns * size.width, ceil(len(frames) / columns) * size.height))
    pictures = read(frames) if read else [backdrop(size)] * len(frames)
    for place, (frame, picture) in enumerate(zip(frames, pictures, strict=True)):
        panel = to_image(overlay(resized(picture, size), cast, frame))
        if len(cast) > 1:
            ImageDraw.Draw(panel).text((4, 2), f"frame {frame}", "white", font(16), stroke_width=2, stroke_fill="black")
        sheet.paste(panel, (place % columns * size.width, place // columns * size.height))
    return to_picture(sheet)
