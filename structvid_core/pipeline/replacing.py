"""Replacing people with our own models: a take for each close-up, pasted into the clip."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from ..diffusion.sample import Sampling
from ..errors import InputError
from ..host import Host
from ..media.clip import Clip
from ..replace.close_up import CloseUp
from ..replace.crop import Crop, cropped_clip
from ..replace.paste import pasted_clip
from ..weights.model import Model
from .condition import Layout, ShotSetup, condition
from .encoders import Encoders
from .passes import passes_for
from .reference import Reference
from .take import check_earlier, retake, shoot


@dataclass(frozen=True, eq=False)
class Replacer:
    model: Model
    encoders: Encoders
    layout: Layout  # of each close-up's take
    sampling: Sampling
    host: Host

    def replaced(self, close_ups: Sequence[CloseUp]) -> Clip:
        """The clip with the characters in it. Its frames are decoded and pasted as they are read."""
        setups = [self._setup(close_up) for close_up in close_ups]  # so that none is refused after long work
        takes = [shoot(self.model, setup, self.host, self.sampling) for setup in setups]
        return pasted_clip(close_ups, [passes_for(take, self.host).clip for take in takes])

    def retaken(self, close_ups: Sequence[CloseUp], earlier: Clip, frames: Collection[int]) -> Clip:
        """`earlier`, a result of `replaced`, with `frames` made anew. Its other frames are passed on untouched."""
        source = close_ups[0].source
        check_earlier(earlier, source.size.rounded_up(2), len(source))  # A video file has even sides.
        earlier = earlier.cropped(0, 0, source.size)
        concerned = [close_up for close_up in close_ups if _frames_of(close_up, frames)]
        if not concerned:
            raise InputError("Nobody who has a role is in the frames to redo. Choose other frames.")
        anew = pasted_clip(concerned, [self._retake(close_up, earlier, frames) for close_up in concerned])

        def read(rows: Sequence[int]) -> Iterator[Tensor]:
            redone = anew.frames([row for row in rows if row in frames])
            for row, old in zip(rows, earlier.frames(rows), strict=True):
                yield next(redone) if row in frames else old

        return replace(source, read=read)

    def _setup(self, close_up: CloseUp) -> ShotSetup:
        """The camera is the close-up's own, so a crop that moves is a pan. No model knows a lens that is off centre."""
        reference = Reference(close_up.photos[0], close_up.reference.at([0]))
        return condition(
            self.model, self.encoders, reference, close_up.driving, self.host, self.layout, clip=close_up.clip
        )

    def _retake(self, close_up: CloseUp, earlier: Clip, frames: Collection[int]) -> Clip:
        setup = self._setup(close_up)
        origin = setup.cast.origin
        numbers = [close_up.numbers[index] for index in origin.frames]
        crops = [close_up.crops[index].part(Crop(*origin.views[0].tolist())) for index in origin.frames]
        redo = {int(np.abs(np.subtract(numbers, frame)).argmin()) for frame in _frames_of(close_up, frames)}
        seen = cropped_clip(earlier.at(numbers, setup.fps), crops, setup.size)
        return retake(self.model, setup, self.host, self.sampling, seen, redo)


def _frames_of(close_up: CloseUp, frames: Collection[int]) -> list[int]:
    """Those of the result's `frames` that the close-up is pasted into."""
    return [frame for frame in frames if close_up.is_on(close_up.wanted[frame])]
