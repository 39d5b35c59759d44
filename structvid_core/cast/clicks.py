"""`Click`: the artist pointing at a person or a prop."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import InputError

FORMS = "'FRAME PERSON X Y', 'FRAME PERSON X Y no' or, for a box, 'FRAME PERSON LEFT TOP RIGHT BOTTOM'"
MAX_CLICKS = 1000


@dataclass(frozen=True)
class Click:
    """On `frame`, counted from 0, this point is (or is not) part of `person`. A number not yet in use adds someone."""

    frame: int
    person: int
    x: float  # x and y are fractions of the frame, from its top left
    y: float
    positive: bool = True
    corner: tuple[float, float] | None = None  # makes it a box round the person, from (x, y) to here

    def __post_init__(self) -> None:
        if self.frame < 0 or self.person < 1:
            raise InputError(
                f"A click names frame {self.frame} and person {self.person}. Frames count from 0, and people from 1."
            )
        place = (self.x, self.y, *(self.corner or ()))
        if not all(0 <= value <= 1 for value in place):
            raise InputError(f"A click lies at {place}. Give places as fractions of the frame, from 0 to 1.")
        if self.corner and (self.x == self.corner[0] or self.y == self.corner[1] or not self.positive):
            raise InputError(f"The box {place} holds nobody. Draw it round the person, between two opposite corners.")


def parse_clicks(text: str) -> tuple[Click, ...]:
    """Clicks in one of the `FORMS`, parted by line breaks or semicolons."""
    lines = [line for line in text.lstrip("\ufeff").replace(";", "\n").splitlines() if line.strip()]
    if len(lines) > MAX_CLICKS:
        raise InputError(
            f"There are {len(lines)} clicks, and the limit is {MAX_CLICKS}. A few for each person will do."
        )
    return tuple(map(_parse, lines))


def check_frames(clicks: Sequence[Click], count: int) -> None:
    for click in clicks:
        if click.frame >= count:
            raise InputError(
                f"A click is on frame {click.frame}, but the frames run from 0 to {count - 1}. Move or remove it."
            )


def _parse(line: str) -> Click:
    # Only a comma that ends a word parts numbers: "0,5" is refused, not read as two of them.
    words = [word.rstrip(",") for word in line.lower().split()]
    positive = words[-1] != "no"
    try:
        frame, person = map(int, words[:2])
        x, y, *rest = map(float, words[2:] if positive else words[2:-1])
        if len(rest) not in (0, 2):
            raise ValueError(line)
    except ValueError as error:
        raise InputError(
            f"Cannot read the click {line.strip()[:60]!r}. Write {FORMS}, such as '0 1 0.4 0.6'."
        ) from error
    return Click(frame, person, x, y, positive, (rest[0], rest[1]) if rest else None)
