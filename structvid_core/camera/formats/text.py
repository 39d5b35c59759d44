"""Text as lines of words, however a spreadsheet has separated and quoted them."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
# A # after a separator starts a comment, unless it is a spreadsheet's error, such as #N/A or #DIV/0!.
_COMMENT = re.compile(r'(?<![^\s,;"])#(?!N/?[AV]\b|[A-Z/0]+[!?]|#+(?:[,;\t"]))')
_NAMED_LINES = 5


class Line(NamedTuple):
    number: int  # counted from 1
    words: tuple[str, ...]  # an empty cell between others is an empty word
    comment: tuple[str, ...]
    indent: int  # empty cells before the first word

    def __str__(self) -> str:
        return f"line {self.number} ({' '.join(self.words)[:40]!r})"


def are_numbers(words: Iterable[str]) -> bool:
    return all(_NUMBER.fullmatch(word) and math.isfinite(float(word)) for word in words)


def numbers_of(words: Iterable[str]) -> list[float]:
    return [float(word) for word in words]


def lines_of(text: str) -> list[Line]:
    parts = [_COMMENT.split(line.replace("\N{MINUS SIGN}", "-")) for line in text.splitlines()]
    rows = [_words(data) for data, *_ in parts]
    # Beside decimal points, a comma would group thousands, which no camera file does.
    if not any("." in word and _NUMBER.fullmatch(word) for row in rows for word in row):
        rows = [[re.sub(r"^([-+]?\d+),(\d+([eE][-+]?\d+)?)$", r"\1.\2", word) for word in row] for row in rows]
    empty = _empty_columns(rows)
    rows = [[word for column, word in enumerate(row) if column not in empty or word] for row in rows]
    comments = [re.findall(r'[^\s,;"]+', "".join(part[1:2])) for part in parts]
    return [_line(number, *both) for number, both in enumerate(zip(rows, comments, strict=True), 1)]


def _line(number: int, words: list[str], comment: list[str]) -> Line:
    filled = [place for place, word in enumerate(words) if word]
    if not filled:
        return Line(number, (), tuple(comment), 0)
    return Line(number, tuple(words[filled[0] : filled[-1] + 1]), tuple(comment), filled[0])


def _empty_columns(rows: list[list[str]]) -> set[int]:
    gaps = [{column for column, word in enumerate(row) if not word} for row in rows if sum(map(bool, row)) > 3]
    return set.intersection(*gaps) if gaps else set()


def _words(data: str) -> list[str]:
    """Cells, and the words in each. Where a line has no other separator, commas are separators."""
    if re.search(r"[;\t]", data.strip()):
        cells = re.split(r";" if ";" in data else r"\t+", data.strip())
    elif re.search(r"\d +[-+]?\d", data) and not re.search(r"\.\d+,", data):
        cells = [data]
    else:
        cells = re.findall(r'(?:^|,)(\s*"[^"]*"\s*|[^,]*)', data)
    cleaned = [cell.replace('"', " ").split() or [""] for cell in cells]
    return [word.strip(",") for cell in cleaned for word in cell]


def say_left_out(lines: Sequence[Line], holding: str, say: Callable[[str], None]) -> None:
    if lines:
        named = ", ".join(map(str, lines[:_NAMED_LINES]))
        more = f" and {len(lines) - _NAMED_LINES} more" if len(lines) > _NAMED_LINES else ""
        say(f"Left out {named}{more}, which {'holds' if len(lines) == 1 else 'hold'} {holding}.")
