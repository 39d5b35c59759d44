"""Edits to a cast, written as lines of text that a workflow can store."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..errors import InputError
from .cast import Cast
from .roles import Say, people

FORMS = (
    "'swap 1 2 from 40', 'merge 3 into 1', 'drop 3 from 10 to 20', 'keep 1 2', 'trim from 10 to 90', "
    "'prop 3 ball' or 'person 3'"
)
MAX_EDITS = 1000
PROP_NAME = r"[^\W\d][\w -]{0,39}"  # a letter, then letters, digits, spaces and hyphens
UNNAMED_PROP = "prop"

_NUMBER = r"\d{1,9}"
_FRAMES = rf"( from (?P<first>{_NUMBER}))?( to (?P<last>{_NUMBER}))?"
_PATTERNS = {
    "swap": rf"(?P<who>( {_NUMBER}){{2}}){_FRAMES}",
    "merge": rf"(?P<who> {_NUMBER} into {_NUMBER}){_FRAMES}",
    "drop": rf"(?P<who>( {_NUMBER})+){_FRAMES}",
    "keep": rf"(?P<who>( {_NUMBER})+){_FRAMES}",
    "trim": rf"(?P<who>){_FRAMES}",
    "prop": rf"(?P<who> {_NUMBER})( (?P<name>{PROP_NAME}))?",
    "person": rf"(?P<who> {_NUMBER})",
}


@dataclass(frozen=True)
class Edit:
    """Frames count from 0 in the unedited cast, and `last` is included. People are as the earlier edits left them."""

    line: str
    verb: str
    people: tuple[int, ...]
    first: int = 0
    last: int | None = None
    name: str = ""  # of a prop


def statements(text: str) -> list[str]:
    """The parts of a text between line breaks and semicolons, without `#` comments."""
    bare = (line.partition("#")[0] for line in text.lstrip("\ufeff").splitlines())
    return [part.strip() for line in bare for part in line.split(";") if part.strip()]


def parse_edits(text: str) -> tuple[Edit, ...]:
    """Edits in one of the `FORMS`, parted by line breaks or semicolons. `#` starts a comment."""
    lines = [" ".join(line.lower().replace(",", " ").split()) for line in statements(text)]
    if len(lines) > MAX_EDITS:
        raise InputError(f"There are {len(lines)} edits, and the limit is {MAX_EDITS}. Use a second Edit Cast node.")
    return tuple(_parse(line) for line in lines if line)


def _parse(line: str) -> Edit:
    verb = line.partition(" ")[0]
    found = re.fullmatch(verb + _PATTERNS[verb], line) if verb in _PATTERNS else None
    if not found:
        raise InputError(f"Cannot read the edit {line[:60]!r}. Write one on each line, such as {FORMS}.")
    parts = found.groupdict()
    named = tuple(map(int, re.findall(_NUMBER, parts["who"])))
    last = int(parts["last"]) if parts.get("last") else None
    return Edit(line, verb, named, int(parts.get("first") or 0), last, parts.get("name") or "")


def apply_edits(cast: Cast, edits: Sequence[Edit], say: Say) -> Cast:
    if not edits:
        return cast
    table = numbering(cast, edits)
    edited = _regrouped(cast, table)
    props = prop_names(cast, edits)
    edited = edited.with_props({prop: name for prop, name in props.items() if prop in edited.ids})
    dropped = _regrouped(cast.where_filmed(), torch.tensor(cast.ids, dtype=torch.int64) * (table == 0))
    if dropped.ids:
        edited = edited.with_bystanders(dropped)
    if gone := [person for person in cast.ids if person not in edited.ids]:
        say(f"No longer in the cast: {people(gone)}.")
    frames = kept_frames(cast, edits)
    if len(frames) == len(cast):
        return edited
    say(f"Frames {frames[0]} to {frames[-1]} are kept. The picture and the sound follow.")
    return edited.at(frames)


def numbering(cast: Cast, edits: Sequence[Edit]) -> Tensor:
    """`[F,N]`: the id that each person of `cast` has on each frame after the edits, or 0 where they are dropped."""
    table = torch.tensor(cast.ids, dtype=torch.int64).repeat(len(cast), 1)
    for edit in edits:
        # Dropping someone twice means what it says.
        _check(edit, len(cast), sorted(cast.ids) if edit.verb == "drop" else _ids(table))
        rows = table[edit.first : None if edit.last is None else edit.last + 1]
        named = torch.isin(rows, torch.tensor(edit.people, dtype=torch.int64))
        if edit.verb == "swap":
            rows[named] = sum(edit.people) - rows[named]
        elif edit.verb == "merge":
            rows[named] = edit.people[1]
        elif edit.verb == "drop":
            rows[named] = 0
        elif edit.verb == "keep":
            rows[~named] = 0
    return table


def prop_names(cast: Cast, edits: Sequence[Edit]) -> Mapping[int, str]:
    """Which ids are props after the edits."""
    props = dict(cast.props)
    for edit in edits:
        if edit.verb == "prop":
            props[edit.people[0]] = edit.name or props.get(edit.people[0], UNNAMED_PROP)
        elif edit.verb == "person":
            props.pop(edit.people[0], None)
    return props


def kept_frames(cast: Cast, edits: Sequence[Edit]) -> range:
    trims = [edit for edit in edits if edit.verb == "trim"]
    first = max([0, *(trim.first for trim in trims)])
    last = min([len(cast) - 1, *(trim.last for trim in trims if trim.last is not None)])
    if first > last:
        raise InputError("The trims leave no frame. Both count frames of the untrimmed clip: keep only one of them.")
    return range(first, last + 1)


def _check(edit: Edit, count: int, known: list[int]) -> None:
    if edit.first >= count or (edit.last is not None and edit.last < edit.first):
        raise InputError(f"The edit {edit.line!r} covers no frame: the cast's run from 0 to {count - 1}.")
    if unknown := [person for person in edit.people if person not in known]:
        raise InputError(
            f"The edit {edit.line!r} names {people(unknown)}, but the cast then has {people(known)}. "
            "Change the edit, or remove it if it was made for another clip."
        )


def _ids(table: Tensor) -> list[int]:
    return [person for person in table.unique().tolist() if person]


def _regrouped(cast: Cast, table: Tensor, ids: Sequence[int] | None = None) -> Cast:
    """Merged people get the union of their masks and the most complete of their poses."""
    ids = _ids(table * cast.present()) if ids is None else ids
    masks = cast.masks.new_zeros(len(cast), len(ids), *cast.masks.shape[2:])
    keypoints = cast.keypoints.new_zeros(len(cast), len(ids), *cast.keypoints.shape[2:])
    for frame, old in torch.isin(table, torch.tensor(ids, dtype=torch.int64)).nonzero().tolist():
        new = ids.index(int(table[frame, old]))
        masks[frame, new] |= cast.masks[frame, old]
        if cast.keypoints[frame, old, :, 2].sum() > keypoints[frame, new, :, 2].sum():
            keypoints[frame, new] = cast.keypoints[frame, old]
    doubts = (doubt._replace(person=int(table[doubt.frame, cast.index(doubt.person)])) for doubt in cast.doubts)
    return replace(
        cast,
        ids=tuple(ids),
        masks=masks,
        keypoints=keypoints,
        doubts=tuple(doubt for doubt in doubts if doubt.person in ids),
        props={prop: name for prop, name in cast.props.items() if prop in ids},
        roles={person: number for person, number in cast.roles.items() if person in ids},
        unmoved=None if cast.unmoved is None else _regrouped(cast.unmoved, table, ids),
    )
