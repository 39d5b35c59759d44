"""`Lineup`: enough of a cast to know its people again, small enough to be stored in a workflow."""

import base64
import json
import zlib
from dataclasses import dataclass

import torch
from einops import reduce
from torch import Tensor

from ..cast import Cast
from ..fingerprint import same_frames
from ..footage import spread
from ..roles import clearest

SAMPLES = 256  # frames on which everyone's box is kept
PRINTS = 4  # frames whose fingerprint is kept, at half its side
GRID = 500  # boxes are kept in these parts of the picture
MAX_BYTES = 2**22  # of a stored lineup, once inflated

SAME_PLACE = 0.5  # the overlap of one person's boxes in two casts
MOSTLY = 0.9  # the share of frames on which they must have it
CLEARLY = 0.2  # how much more one box must overlap than another to be preferred


@dataclass(frozen=True, eq=False)
class Lineup:
    """Frames are those of the cast's source, so a trim or another `every` leaves them as they are."""

    ids: tuple[int, ...]
    source_count: int
    timing: tuple[int, ...]  # the cast's first frame, step and length
    frames: tuple[int, ...]  # S samples
    boxes: Tensor  # [S, N, 4] int64
    pictured: tuple[int, ...]  # for each person, the frame that their thumbnail shows
    print_frames: tuple[int, ...]
    prints: Tensor  # [P, 256] int64

    @classmethod
    def of(cls, cast: Cast) -> "Lineup":
        origin = cast.origin
        pictured = clearest(cast)
        rows = sorted({*spread(len(cast), SAMPLES), *pictured})
        print_rows = [] if origin.prints is None else spread(len(cast), PRINTS)
        return cls(
            cast.ids,
            origin.count,
            _timing(cast),
            tuple(origin.frames[row] for row in rows),
            _boxes(cast, rows),
            tuple(origin.frames[row] for row in pictured),
            tuple(origin.frames[row] for row in print_rows),
            _prints(cast, print_rows),
        )

    def encoded(self) -> str:
        plain = {name: value.tolist() if isinstance(value, Tensor) else value for name, value in vars(self).items()}
        return base64.b64encode(zlib.compress(json.dumps(plain, separators=(",", ":")).encode())).decode()

    @classmethod
    def decoded(cls, text: str) -> "Lineup":
        """Raises ValueError if `text` is not what `encoded` wrote."""
        try:
            plain = json.loads(zlib.decompressobj().decompress(base64.b64decode(text), MAX_BYTES))
            lists = {name: tuple(map(int, plain[name])) for name in ("ids", "timing", "frames", "print_frames")}
            pictured = tuple(int(frame) for frame, _ in zip(plain["pictured"], lists["ids"], strict=True))
            boxes = torch.tensor(plain["boxes"]).long().view(len(lists["frames"]), len(lists["ids"]), 4)
            prints = torch.tensor(plain["prints"]).long().view(len(lists["print_frames"]), 256)
            return cls(**lists, source_count=int(plain["source_count"]), boxes=boxes, pictured=pictured, prints=prints)
        except (KeyError, OverflowError, RuntimeError, TypeError, zlib.error) as error:
            raise ValueError("This is not a lineup.") from error


class Comparison:
    """A lineup beside a cast, on the source frames that both have."""

    def __init__(self, then: Lineup, now: Cast) -> None:
        self.then = then
        self.now = now
        self._rows = {frame: row for row, frame in enumerate(now.origin.frames)}
        shared = [sample for sample, frame in enumerate(then.frames) if frame in self._rows]
        self._frames = [then.frames[sample] for sample in shared]
        self._old = then.boxes[shared]
        self._new = _boxes(now, [self._rows[frame] for frame in self._frames])
        self._overlap = _overlap(self._old, self._new)

    @property
    def same_timing(self) -> bool:
        """Whether a frame number means what it did."""
        return self.then.timing == _timing(self.now)

    def same_footage(self) -> bool:
        origin = self.now.origin
        if origin.count != self.then.source_count or not self._frames:
            return False
        shared = [sample for sample, frame in enumerate(self.then.print_frames) if frame in self._rows]
        if shared and origin.prints is not None:
            rows = [self._rows[self.then.print_frames[sample]] for sample in shared]
            return same_frames(self.then.prints[shared], _prints(self.now, rows))
        # With no pictures to go by, nearly everyone in the smaller of the two must stand where somebody did.
        placed = (self._overlap >= SAME_PLACE).any(2).sum()
        return bool(placed >= MOSTLY * min(self._old.any(-1).sum(), self._new.any(-1).sum()))

    def throughout(self, person: int) -> int | None:
        """The number of whoever is where `person` was on every frame, if exactly one is."""
        column = self.then.ids.index(person)
        old = self._old[:, column, None]
        found = (old == self._new).all(-1).all(0)
        # Between the samples of a long clip, two runs of the tracker may have mixed people up differently.
        if not found.any() and len(self.now) <= SAMPLES and self.now.ids:
            overlap = self._overlap[:, column]
            either = old.any(-1) | self._new.any(-1)
            mostly = (overlap >= SAME_PLACE).sum(0) >= MOSTLY * either.sum(0)
            never_another = (overlap + CLEARLY >= overlap.amax(1, keepdim=True)).all(0)
            found = mostly & never_another
        numbers = [number for number, same in zip(self.now.ids, found.tolist(), strict=True) if same]
        return numbers[0] if len(numbers) == 1 else None

    def as_pictured(self, person: int) -> int | None:
        """The number of whoever is where the thumbnail of `person` showed them."""
        column = self.then.ids.index(person)
        frame = self.then.pictured[column]
        if frame in self._frames and self.now.ids:
            overlaps = self._overlap[self._frames.index(frame), column].tolist()
            (best, number), (second, _), *_ = sorted([*zip(overlaps, self.now.ids, strict=True), (0, 0)], reverse=True)
            # A click may change a box a good deal, and it changes no number.
            if best - second > CLEARLY and (best >= SAME_PLACE or number == person):
                return number
        return self.throughout(person)


def _timing(cast: Cast) -> tuple[int, ...]:
    return cast.origin.frames[0], cast.origin.step, len(cast)


def _boxes(cast: Cast, rows: list[int]) -> Tensor:
    boxes = cast.boxes()[rows] * GRID / torch.tensor(cast.size).repeat(2)
    return torch.cat([boxes[..., :2].floor(), boxes[..., 2:].ceil()], -1).long()


def _prints(cast: Cast, rows: list[int]) -> Tensor:
    prints = cast.origin.prints
    if prints is None:
        return torch.zeros(0, 256, dtype=torch.int64)
    return reduce(prints[rows].float(), "p (h 2) (w 2) -> p (h w)", "mean").round().long()


def _overlap(first: Tensor, second: Tensor) -> Tensor:
    """`[S,N,M]` intersection over union of `[S,N,4]` and `[S,M,4]` boxes."""
    first = first[:, :, None]
    second = second[:, None]
    shared = _area(torch.cat([first.maximum(second)[..., :2], first.minimum(second)[..., 2:]], -1))
    return shared / (_area(first) + _area(second) - shared).clamp(min=1)


def _area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=0).prod(-1)
