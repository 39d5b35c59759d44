"""Edits to a cast, written as lines of text that a workflow can store."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import InputError
from .cast import Cast
from .roles import Say, people

FORMS = "'swap 1 2 from 40', 'merge 3 into 1', 'drop 3 from 10 to 20', 'keep 1 2' or 'trim from 10 to 90'"
MAX_EDITS = 1000

_PEOPLE = {"swap": r"( \d+){2}", "merge": r" \d+ into \d+", "drop": r"( \d+)+", "keep": r"( \d+)+", "trim": ""}
_LINE = re.compile(r"(?P<verb>\w+)(?P<who>( \d{1,9}| into)*)( from (?P<first>\d{1,9}))?( to (?P<last>\d{1,9}))?")


@dataclass(frozen=True)
class Edit:
    """Frames count from 0 in the unedited cast, and `last` is included. People are as the earlier edits left them."""

    line: str
    verb: str
    people: tuple[int, ...]
    first: int
    last: int | None


def parse_edits(text: str) -> tuple[Edit, ...]:
    """Edits in one of the `FORMS`, parted by line breaks or semicolons. `#` starts a comment."""
    bare = [part for line in text.lstrip("\ufeff").splitlines() for part in line.partition("#")[0].split(";")]
    lines = [" ".join(words) for part in bare if (words := part.lower().replace(",", " ").split())]
    if len(lines) > MAX_EDITS:
        raise InputError(f"There are {len(lines)} edits, and the limit is {MAX_EDITS}. Use a second Edit Cast node.")
    return tuple(map(_parse, lines))


def _parse(line: str) -> Edit:
    found = _LINE.fullmatch(line)
    if not found or found["verb"] not in _PEOPLE or not re.fullmatch(_PEOPLE[found["verb"]], found["who"]):
        raise InputError(f"Cannot read the edit {line[:60]!r}. Write one on each line, such as {FORMS}.")
    named = tuple(map(int, re.findall(r"\d+", found["who"])))
    return Edit(line, found["verb"], named, int(found["first"] or 0), int(found["last"]) if found["last"] else None)


def apply_edits(cast: Cast, edits: Sequence[Edit], say: Say) -> Cast:
    if not edits:
        return cast
    edited = _regrouped(cast, numbering(cast, edits))
    if gone := [person for person in cast.ids if person not in edited.ids]:
        say(f"No longer in the cast: {people(gone)}.")
    if (frames := kept_frames(cast, edits)) != range(len(cast)):
        say(f"Frames {frames[0]} to {frames[-1]} are kept. Trim the clip and its sound alike.")
        return edited.at(frames)
    return edited


def numbering(cast: Cast, edits: Sequence[Edit]) -> Tensor:
    """`[F,N]`: the id that each person of `cast` has on each frame after the edits, or 0 where they are dropped."""
    table = torch.tensor(cast.ids, dtype=torch.int64).repeat(len(cast), 1)
    for edit in edits:
        _check(edit, table)
        rows = table[edit.first : None if edit.last is None else edit.last + 1]
        named = torch.isin(rows, torch.tensor(edit.people, dtype=torch.int64))
        if edit.verb == "swap":
            rows[named] = sum(edit.people) - rows[named]
        elif edit.verb == "merge":
            rows[named] = edit.people[1]
        elif edit.verb != "trim":
            rows[named if edit.verb == "drop" else ~named] = 0
    return table


def kept_frames(cast: Cast, edits: Sequence[Edit]) -> range:
    trims = [edit for edit in edits if edit.verb == "trim"]
    first = max([0, *(trim.first for trim in trims)])
    last = min([len(cast) - 1, *(trim.last for trim in trims if trim.last is not None)])
    if first > last:
        raise InputError("The trims leave no frame. Both count frames of the untrimmed clip: keep only one of them.")
    return range(first, last + 1)


def _check(edit: Edit, table: Tensor) -> None:
    if edit.first >= len(table) or (edit.last is not None and edit.last < edit.first):
        raise InputError(f"The edit {edit.line!r} covers no frame: the cast's run from 0 to {len(table) - 1}.")
    known = _ids(table)
    if unknown := [person for person in edit.people if person not in known]:
        raise InputError(
            f"The edit {edit.line!r} names {people(unknown)}, but the cast then has {people(known)}. "
            "Change the edit, or remove it if it was made for another clip."
        )


def _ids(table: Tensor) -> list[int]:
    return [person for person in table.unique().tolist() if person]


def _regrouped(cast: Cast, table: Tensor) -> Cast:
    """Merged people get the union of their masks and the most complete of their poses."""
    ids = _ids(table * cast.present())
    masks = cast.masks.new_zeros(len(cast), len(ids), *cast.masks.shape[2:])
    keypoints = cast.keypoints.new_zeros(len(cast), len(ids), *cast.keypoints.shape[2:])
    for frame, old in torch.isin(table, torch.tensor(ids, dtype=torch.int64)).nonzero().tolist():
        new = ids.index(int(table[frame, old]))
        masks[frame, new] |= cast.masks[frame, old]
        if cast.keypoints[frame, old, :, 2].sum() > keypoints[frame, new, :, 2].sum():
            keypoints[frame, new] = cast.keypoints[frame, old]
    doubts = (doubt._replace(person=int(table[doubt.frame, cast.index(doubt.person)])) for doubt in cast.doubts)
    return Cast(tuple(ids), masks, keypoints, cast.size, cast.fps, tuple(d for d in doubts if d.person in ids))
