"""A camera file's rows of numbers. A stray line is left out and named; what is ambiguous is refused."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...errors import InputError
from .text import Line, are_numbers, lines_of, numbers_of, say_left_out

# What a heading may call each column, in lower case and without punctuation or a unit.
_NAMES = {
    "time": r"t|ts|time|timestamps?|stamp|sec(ond)?s?|frames?(id|no|number|index)?",
    **{f"t{axis}": rf"(t|p|pos|position|trans|translate|translation|loc|location)?{axis}" for axis in "xyz"},
    **{f"q{axis}": rf"(q|quat|quaternion|orientation){axis}" for axis in "xyzw"},
    **{f"r{axis}": rf"(r|rot|rotate|rotation){axis}" for axis in "xyz"},
    **{name: name for name in ("fx", "fy", "scale")},
    "view": r"v?fovy?|angley",
}
_POSITION = ("time", "tx", "ty", "tz")
_TUM = (*_POSITION, "qx", "qy", "qz", "qw")
_CHAN = (*_POSITION, "rx", "ry", "rz")
_LAYOUTS = ((*_TUM, "fx", "fy", "scale"), (*_TUM, "fx", "fy"), _TUM, (*_CHAN, "view"), _CHAN)


@dataclass(frozen=True)
class Table:
    rows: Tensor  # [F, columns] float64, in the format's own order
    places: Tensor  # [F] float64: which row of the file each is, counting those that were left out
    line_numbers: list[int]
    lines: list[Line]  # all of the file's
    names_angles: bool  # a heading says that rotations are angles, and no quaternions

    @property
    def width(self) -> int:
        return self.rows.shape[1]

    def of_width(self, *widths: int) -> Tensor:
        if self.width not in widths:
            raise InputError(f"its rows have {self.width} numbers where {' or '.join(map(str, widths))} are needed.")
        return self.rows


def read_table(text: str, say: Callable[[str], None]) -> Table:
    lines = lines_of(text)
    first = next((line for line in lines if _is_row(line)), None)
    if first is None:
        raise InputError("it holds no poses.")
    opening = lines[: first.number - 1]
    heading, layout, columns = _heading(opening, first)
    # RealEstate10K begins with an address or a name, which is no news.
    titles = [line for line in opening if len(line.words) > 1 and line is not heading]
    body = [line for line in lines[first.number - 1 :] if line.words]

    picked = [_picked(line.words, columns) for line in body]
    width = Counter(map(len, picked)).most_common(1)[0][0]
    good = [place for place, words in enumerate(picked) if words and len(words) == width and are_numbers(words)]
    flawed = [body[place] for place in sorted({*range(len(body))} - {*good})]
    if sum(map(_is_row, flawed)) >= len(good):
        line = next(filter(_is_row, flawed))
        if are_numbers(line.words):
            raise InputError(f"line {line.number} has {len(line.words)} numbers where {width} are needed.")
        raise InputError(f"line {line.number} should hold only finite numbers: {' '.join(line.words)[:60]!r}.")
    say_left_out(titles + flawed, "no whole pose", say)

    rows = torch.tensor([numbers_of(picked[place]) for place in good], dtype=torch.float64)
    places = torch.tensor(good)
    repeated = _repeats(rows)
    say_left_out([body[place] for place in places[repeated]], "the same time as the line before", say)
    kept = places[~repeated]
    return Table(rows[~repeated], kept.double(), [body[place].number for place in kept], lines, "rx" in layout)


def _is_row(line: Line) -> bool:
    """Mostly numbers, unlike a title."""
    return len(line.words) > 3 and 2 * sum(are_numbers([word]) for word in line.words) > len(line.words)


def _picked(words: Sequence[str], columns: list[int]) -> Sequence[str]:
    if not columns:
        return words
    return [words[column] for column in columns] if max(columns) < len(words) else words[:0]


def _heading(opening: list[Line], first_row: Line) -> tuple[Line | None, tuple[str, ...], list[int]]:
    """The line or comment that names the columns, the layout that they make, and where each of its columns is."""
    for line in reversed(opening):
        names = _names(line.words or line.comment)
        known = [_column(name) for name in names]
        # Rows may begin with a number that has no name, as pandas writes them.
        unnamed = max(line.indent - first_row.indent, 0)
        fills_the_row = len(names) == len(first_row.words)
        for layout in _LAYOUTS if line.words or fills_the_row else ():
            if all(known.count(name) == 1 for name in layout):
                return line, layout, [unnamed + known.index(name) for name in layout]
        scalar = [place for place, name in enumerate(names) if re.fullmatch(r"(q|r|rot|rotation)?w", name)]
        if fills_the_row and scalar not in ([], [_TUM.index("qw")]):
            raise InputError(
                f"it is ambiguous. Line {line.number} puts the columns in an order of its own, and we do not know all "
                f"their names. Call them {' '.join(_TUM)}."
            )
    return None, (), []


def _names(words: Sequence[str]) -> list[str]:
    """`["time", "posx"]` of `Time (s), Pos X`."""
    text = re.sub(r"\(.*?\)|\[.*?\]", "", " ".join(words).lower())
    text = re.sub(r"\b(pos|position|quat|quaternion|rot|rotation|translate|location) ([xyzw])\b", r"\1\2", text)
    return [re.sub(r"[\W_]", "", name) for name in text.split()]


def _column(name: str) -> str | None:
    return next((column for column, pattern in _NAMES.items() if re.fullmatch(pattern, name)), None)


def _repeats(rows: Tensor) -> Tensor:
    """bool `[F]`: the few rows that have the time of the row before, and a pose no further from it than others are."""
    same_time = rows[:, 0].diff() == 0
    if 2 * same_time.sum() >= len(rows) or not same_time.any():
        return torch.zeros(len(rows), dtype=torch.bool)
    change = rows[:, 1:].diff(dim=0).abs().amax(-1)
    return torch.cat([torch.tensor([False]), same_time & (change <= change[~same_time].max())])
