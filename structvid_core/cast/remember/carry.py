"""Moving corrections and roles to the cast of this run, or stopping where it is not certain whom they mean.

The canvas keeps a memo beside the text that it writes. It is JSON: `steps` lists each line with the name of its
input, oldest first, and `lineups` holds the casts that were on show. Text with no memo is taken as it stands.
"""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from ...errors import InputError
from ..cast import Cast
from ..clicks import parse_clicks
from ..edit import parse_edits
from ..roles import Say, format_roles, parse_roles, people
from .lineup import Comparison, Lineup

# In each statement, the part that holds people's numbers. Frames, places and names come before or after it.
_PEOPLE_IN_EDIT = re.compile(r"^(\W*prop[\s,]+)(\d+)|^(\W*[a-z]+)((?:[\s,]+(?:\d+|into))+)", re.IGNORECASE)
_PERSON_IN_CLICK = re.compile(r"^(\W*\d+[\s,]+)(\d+)")


class CastChangedError(InputError):
    """What the artist decided was about other people. They can clear it, or keep it as it stands."""

    def __init__(self, what: str, reason: str) -> None:
        super().__init__(
            f"The {what} were made on another cast: {reason}. "
            "Press Clear or Keep on this node. In an API prompt, empty 'memo' to keep them."
        )


class Corrections(NamedTuple):
    """The text of Edit Cast's two inputs."""

    edits: str
    clicks: str


def carried_corrections(cast: Cast, given: Corrections, memo: str, say: Say) -> Corrections:
    """The same corrections, under the numbers that their people have in `cast`."""
    lineups = _remembered(memo, given._asdict(), ["cast"], "corrections")
    if not lineups:
        return given
    comparison = Comparison(lineups["cast"], cast)
    edits = parse_edits(given.edits)
    clicks = parse_clicks(given.clicks)
    if not comparison.same_footage():
        raise CastChangedError("corrections", "the footage is not the same")
    if not comparison.same_timing and (clicks or any(edit.first or edit.last is not None for edit in edits)):
        raise CastChangedError("corrections", "its frames were counted differently")
    named = {person for edit in edits for person in edit.people} | {click.person for click in clicks}
    known = named & set(comparison.then.ids)
    numbers = _numbers(known, comparison.throughout, "corrections", "")
    if added := sorted(named - known):
        numbers |= _numbers_for_added(added, comparison)
    _say_moved(numbers, "corrections", "", say)
    return Corrections(
        _renumbered(given.edits, _PEOPLE_IN_EDIT, numbers), _renumbered(given.clicks, _PERSON_IN_CLICK, numbers)
    )


def carried_roles(reference: Cast, driving: Cast, roles: str, memo: str, say: Say) -> str:
    """The same roles, for the people whom the thumbnails showed when they were given."""
    lineups = _remembered(memo, {"roles": roles}, ["reference", "driving"], "roles")
    if not lineups:
        return roles
    pairs = parse_roles(roles)
    characters = _pictured(Comparison(lineups["reference"], reference), pairs.keys(), "photo", say)
    performers = _pictured(Comparison(lineups["driving"], driving), pairs.values(), "clip", say)
    moved = {characters[character]: performers[performer] for character, performer in pairs.items()}
    return roles if moved == pairs else format_roles(moved)


def _remembered(memo: str, texts: Mapping[str, str], casts: list[str], what: str) -> dict[str, Lineup]:
    """The memo's lineups, or none if all the lines that it speaks of have been typed over."""
    if not memo.strip():
        return {}
    try:
        stored = json.loads(memo)
        lines = {(name, line.strip()) for name, text in texts.items() for line in text.splitlines()}
        if not any((name, line) in lines for name, line in stored["steps"]) or not stored["lineups"]:
            return {}
        return {name: Lineup.decoded(stored["lineups"][name]) for name in casts}
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise CastChangedError(what, "the record of it cannot be read") from error


def _pictured(comparison: Comparison, named: Iterable[int], where: str, say: Say) -> dict[int, int]:
    if not comparison.same_footage():
        raise CastChangedError("roles", f"the {where} is not the same")
    known = set(named) & set(comparison.then.ids)
    numbers = _numbers(known, comparison.as_pictured, "roles", f" of the {where}")
    _say_moved(numbers, "roles", f" of the {where}", say)
    return {person: numbers.get(person, person) for person in named}


def _numbers(named: set[int], find: Callable[[int], int | None], what: str, where: str) -> dict[int, int]:
    """Each person's number now. No two may have become one."""
    found = {person: find(person) or 0 for person in sorted(named)}
    numbers = list(found.values())
    if unsure := [person for person, number in found.items() if not number or numbers.count(number) > 1]:
        raise CastChangedError(what, f"{people(unsure)}{where} cannot be found for certain in this one")
    return found


def _numbers_for_added(added: list[int], comparison: Comparison) -> dict[int, int]:
    """Those whom clicks add keep their numbers where these are still free."""
    taken = comparison.now.ids
    if len(taken) > len(comparison.then.ids):
        raise CastChangedError("corrections", "this one has more people, who may be those that the clicks add")
    free = (number for number in itertools.count(1) if number not in taken and number not in added)
    return {person: next(free) if person in taken else person for person in added}


def _say_moved(numbers: Mapping[int, int], what: str, where: str, say: Say) -> None:
    if changes := [f"person {old}{where} is now {new}" for old, new in numbers.items() if old != new]:
        say(f"The {what} follow their people: {', '.join(changes)}.")


def _renumbered(text: str, people_in: re.Pattern[str], numbers: Mapping[int, int]) -> str:
    """Line for line, with comments and spacing kept."""

    def person(found: re.Match[str]) -> str:
        return str(numbers.get(int(found[0]), found[0]))

    def statement(found: re.Match[str]) -> str:
        before, named = (group for group in found.groups() if group is not None)
        return before + re.sub(r"\d+", person, named)

    lines = []
    for line in text.splitlines(keepends=True):
        statements, mark, comment = line.partition("#")
        lines.append(";".join(people_in.sub(statement, part) for part in statements.split(";")) + mark + comment)
    return "".join(lines)
