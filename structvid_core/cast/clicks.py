"""`Click`: the artist pointing at a person or a prop."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import InputError
from .edit import PROP_NAME, UNNAMED_PROP, statements

FORMS = (
    "'FRAME PERSON X Y', 'FRAME PERSON X Y no' or, for a box, 'FRAME PERSON LEFT TOP RIGHT BOTTOM', "
    "with 'person' or 'prop NAME' at the end to say which it is"
)
MAX_CLICKS = 1000

_ENDING = re.compile(rf" (?:(?P<no>no)|(?P<person>person)|(?P<prop>prop)(?: (?P<name>{PROP_NAME}))?)$")


@dataclass(frozen=True)
class Click:
    """On `frame`, counted from 0, this point is (or is not) part of `person`. A number not yet in use adds someone."""

    frame: int
    person: int
    x: float  # x and y are fractions of the frame, from its top left
    y: float
    positive: bool = True
    corner: tuple[float, float] | None = None  # makes it a box round the person, from (x, y) to here
    prop: str | None = None  # the name of the prop that it is; empty for a person; None to let the tracker judge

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
    """Clicks in one of the `FORMS`, parted by line breaks or semicolons. `#` starts a comment."""
    lines = statements(text)
    if len(lines) > MAX_CLICKS:
        raise InputError(
            f"There are {len(lines)} clicks, and the limit is {MAX_CLICKS}. A few for each person will do."
        )
    return tuple(map(_parse, lines))


def parse_rounds(text: str) -> list[tuple[Click, ...]]:
    """A blank line ends a round of clicks. Each round corrects the result of the one before."""
    parse_clicks(text)  # The limit is on all rounds together.
    rounds = (parse_clicks(part) for part in re.split(r"\n\s*\n", text))
    return [clicks for clicks in rounds if clicks]


def check_frames(clicks: Sequence[Click], count: int) -> None:
    for click in clicks:
        if click.frame >= count:
            raise InputError(
                f"A click is on frame {click.frame}, but the frames run from 0 to {count - 1}. Move or remove it."
            )


def _parse(line: str) -> Click:
    # Only a comma that ends a word parts numbers: "0,5" is refused, not read as two of them.
    tidy = " ".join(word.rstrip(",") for word in line.lower().split())
    ending = _ENDING.search(tidy)
    words = tidy[: ending.start() if ending else None].split()
    try:
        frame, person = map(int, words[:2])
        x, y, *rest = map(float, words[2:])
        if len(rest) not in (0, 2):
            raise ValueError(line)
    except ValueError as error:
        raise InputError(f"Cannot read the click {line[:60]!r}. Write {FORMS}, such as '0 1 0.4 0.6'.") from error
    click = Click(frame, person, x, y, corner=(rest[0], rest[1]) if rest else None)
    if ending is None:
        return click
    if ending["no"]:
        return replace(click, positive=False)
    return replace(click, prop="" if ending["person"] else ending["name"] or UNNAMED_PROP)
