"""Pasting the generated close-ups into the source, a frame at a time."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from torch import Tensor

from ..cast.cast import Cast
from ..cast.origin import Origin
from ..draw.preview import to_image, to_picture
from ..errors import InputError
from ..media.clip import Clip
from ..scene.framing import Framing
from ..scene.result import laid_on
from .close_up import CloseUp
from .crop import Crop, size_of
from .layer import Layer, layer, painting


@dataclass(frozen=True, eq=False)
class _Generated:
    """What a generator made of a close-up: maybe fewer frames, maybe padded, and at any size."""

    close_up: CloseUp
    clip: Clip
    indices: tuple[int, ...]  # the close-up's frame that each one shows, without the padding
    view: Crop  # what they show, in fractions of the close-up

    @classmethod
    def of(cls, close_up: CloseUp, result: Clip, has_rate: bool) -> "_Generated":
        origin = laid_on(replace(close_up.driving, bystanders=None), result, has_rate=has_rate).origin
        view = Crop(*origin.views[0].tolist())
        return cls(close_up, result, origin.frames[: origin.frames.index(origin.frames[-1]) + 1], view)

    def layers(self, frames: Sequence[int]) -> Iterator[Layer | None]:
        """For each of these frames of the plate; None where nobody of the group is in view."""
        close_up = self.close_up
        plate = close_up.plate
        rows = [close_up.rows[index] for index in self.indices]
        shown = [plate.frames[row] for row in rows]

        def nearest(frame: int) -> int | None:
            if not close_up.is_on(frame):
                return None
            after = bisect_left(shown, frame)
            return min(range(len(shown))[max(0, after - 1) : after + 1], key=lambda near: abs(shown[near] - frame))

        stretches = [(number, list(stretch)) for number, stretch in groupby(frames, nearest)]
        numbers = [number for number, _ in stretches if number is not None]
        pictures = self.clip.frames(numbers)
        sources = plate.clip.frames([shown[number] for number in numbers])
        for number, stretch in stretches:
            if number is None:
                yield from [None] * len(stretch)
                continue
            crop, picture = self._unpadded(close_up.crops[self.indices[number]], next(pictures))
            painted = painting(close_up, rows[number], crop, picture, next(sources))
            yield from (layer(painted, close_up, frame) for frame in stretch)

    def _unpadded(self, crop: Crop, picture: Tensor) -> tuple[Crop, Tensor]:
        """The part of a generated picture that shows the close-up, and its place in the source's frame."""
        left, top, right, bottom = self.view
        width = right - left
        height = bottom - top
        close_up = Crop(-left / width, -top / height, (1 - left) / width, (1 - top) / height)
        size = size_of(picture)
        kept = x0, y0, x1, y1 = Crop(*(min(max(edge, 0), 1) for edge in close_up)).whole_pixels(size)
        return crop.part(self.view.part(Crop.of_pixels(kept, size))), picture[y0:y1, x0:x1]


def pasted_clip(close_ups: Sequence[CloseUp], clips: Sequence[Clip], has_rate: bool = True) -> Clip:
    """The source at its own size, rate and sound, with the characters in it. Frames are made as they are read.

    `clips` are what a generator made of each close-up. Without `has_rate`, their rate is unknown.
    """
    if len(clips) != len(close_ups):
        raise InputError(
            f"Each close-up needs one result, but there are {len(close_ups)} of the first and {len(clips)} of the "
            "second. Feed the generator from all four outputs of Close Up, so that it runs once for each."
        )
    results = [_Generated.of(close_up, clip, has_rate) for close_up, clip in zip(close_ups, clips, strict=True)]
    wanted = close_ups[0].wanted
    source = close_ups[0].source

    def read(indices: Sequence[int]) -> Iterator[Tensor]:
        streams = [result.layers([wanted[index] for index in indices]) for result in results]
        for picture, *layers in zip(source.frames(indices), *streams, strict=True):
            yield _composite(picture, list(filter(None, layers)))

    return replace(source, read=read)


def pasted_cast(close_ups: Sequence[CloseUp]) -> Cast:
    """Those who have roles, and props, at the size and frames of the pasted clip."""
    plate = close_ups[0].plate
    rows = [plate.rows_around(frame, plate.span)[0] for frame in close_ups[0].wanted]
    cast = Framing.stretch(plate.cast.size, plate.clip.size).cast(plate.cast.at(rows, plate.clip.fps))
    whole = Origin.whole(len(plate.clip), plate.clip.fps, plate.clip.size)
    return replace(cast, record=whole.at(close_ups[0].wanted))


def _composite(picture: Tensor, layers: list[Layer]) -> Tensor:
    """All the patches are laid before any character, so that no group's scenery hides another group."""
    if not layers:
        return picture
    image = to_image(picture)
    layers = sorted(layers, key=lambda one: one.nearness)
    for one in layers:
        image.paste(one.image, one.box, one.patch)
    for one in layers:
        image.paste(one.image, one.box, one.characters)
    return to_picture(image)
