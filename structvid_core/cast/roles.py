"""Who plays whom."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from ..errors import InputError
from .cast import Cast
from .masks import packed_boxes

Say = Callable[[str], None]
_SAMPLES = 48  # frames on which prominence is measured


def assign_roles(reference: Cast, driving: Cast, roles: str, say: Say) -> tuple[Cast, Cast]:
    """Both casts under the photo's ids. The photo keeps everyone; the clip keeps its props and those who are played."""
    return with_roles(reference, driving, choose_roles(reference, driving, roles, say))


def paired(reference: Cast, driving: Cast, say: Say) -> tuple[Cast, Cast]:
    """Casts that have not been through Assign Roles get the roles that it would give them."""
    same_numbers = not driving.props and not reference.props and set(driving.ids) == set(reference.ids)
    if not (driving.ids and (same_numbers or _has_roles(reference, driving))):
        reference, driving = assign_roles(reference, driving, "", say)
    return reference.at([0]), driving


def in_photo(reference: Cast, driving: Cast) -> list[int]:
    """The ids of a paired clip that the photo shows too: all but the props that only the clip has."""
    return [person for person in driving.ids if person in reference.ids]


def with_roles(reference: Cast, driving: Cast, pairs: Mapping[int, int]) -> tuple[Cast, Cast]:
    """`pairs` gives each character's performer. Props come last: one that the photo lacks takes a free number."""
    pairs = {**pairs, **_prop_pairs(reference, driving, pairs)}
    played = driving.keeping(list(pairs.values())).renumbered(list(pairs))
    return reference, replace(played, roles=pairs)


def choose_roles(reference: Cast, driving: Cast, roles: str, say: Say) -> dict[int, int]:
    """For each character with a role, in order of id, the performer whom they play."""
    pairs = parse_roles(roles)
    if len(reference) > 1:
        say(f"The first of {len(reference)} pictures is the photo. Only SCAIL-2 uses the others, as extra views.")
        reference = reference.at([0])
    characters = _castable(reference, "the photo")
    performers = _castable(driving, "the clip")
    if pairs:
        _check_known(pairs, seen(reference, "the photo"), "the photo")
        _check_known(pairs.values(), seen(driving, "the clip"), "the clip")
        _check_kinds(reference, driving, pairs)
        how = "Roles as given"
    elif characters == performers or _has_roles(reference, driving):
        pairs = {person: person for person in performers}
        how = "No roles given, so people are paired by number"
    else:
        count = min(len(characters), len(performers))
        playing = _left_to_right(reference, most_prominent(reference, characters, count))
        played = _left_to_right(driving, most_prominent(driving, performers, count))
        pairs = dict(zip(playing, played, strict=True))
        how = "No roles given, so the most prominent people are paired left to right"
    pairs = dict(sorted(pairs.items()))
    told = (f"character {character} plays performer {performer}" for character, performer in pairs.items())
    say(f"{how}: {', '.join(told)}.")
    if idle := [person for person in characters if person not in pairs]:
        say(f"Left out, with no role: {people(idle)} of the photo.")
    if unplayed := [person for person in performers if person not in pairs.values()]:
        say(f"Left out, with no role: {people(unplayed)} of the clip.")
    return pairs


def _has_roles(reference: Cast, driving: Cast) -> bool:
    return bool(driving.roles) and set(driving.people) <= set(reference.people)


def _prop_pairs(reference: Cast, driving: Cast, pairs: Mapping[int, int]) -> dict[int, int]:
    """A prop of the clip is the photo's if they share a name, or if each has only the one."""
    spare = {prop: name for prop, name in reference.props.items() if prop not in pairs}
    loose = {prop: name for prop, name in driving.props.items() if prop not in pairs.values()}
    only_one = len(spare) == len(loose) == 1
    found: dict[int, int] = {}
    for prop, name in loose.items():
        alike = [own for own in spare if own not in found and (only_one or spare[own].casefold() == name.casefold())]
        free = (number for number in itertools.count(prop) if number not in (*reference.ids, *found))
        found[alike[0] if alike else next(free)] = prop
    return found


def _castable(cast: Cast, where: str) -> list[int]:
    found = [person for person in seen(cast, where) if person not in cast.props]
    if not found:
        raise InputError(f"There are only props in {where}. In Edit Cast, mark whoever should have a role as a person.")
    return found


def _check_kinds(reference: Cast, driving: Cast, pairs: Mapping[int, int]) -> None:
    for character, performer in pairs.items():
        if (character in reference.props) != (performer in driving.props):
            which = f"{character} of the photo" if character in reference.props else f"{performer} of the clip"
            raise InputError(
                f"The role {character}={performer} pairs a person with a prop: number {which}. "
                "Remove that role, or mark the prop as a person in Edit Cast."
            )


def parse_roles(roles: str) -> dict[int, int]:
    """`"1=2, 2=1"` as `{1: 2, 2: 1}`. Commas, semicolons, spaces and new lines all separate roles."""
    pairs: dict[int, int] = {}
    for role in re.findall(r"[^\s,;\ufeff]+", " ".join(roles.split()).replace(" =", "=").replace("= ", "=")):
        if not re.fullmatch(r"\d{1,9}=\d{1,9}", role):
            raise InputError(
                f"Cannot read the role {role[:40]!r}. Write roles as 1=2, 2=1, "
                "where 1=2 means that character 1 of the photo plays performer 2 of the clip."
            )
        character, performer = map(int, role.split("="))
        if pairs.get(character) != performer and (character in pairs or performer in pairs.values()):
            twice = f"character {character}" if character in pairs else f"performer {performer}"
            raise InputError(f"The roles name {twice} twice, but each person can have one role. Remove one of the two.")
        pairs[character] = performer
    return pairs


def format_roles(pairs: Mapping[int, int]) -> str:
    return ", ".join(f"{character}={performer}" for character, performer in sorted(pairs.items()))


def people(ids: Iterable[int]) -> str:
    """As in "nobody", "person 1" or "people 1, 2 and 4"."""
    names = list(map(str, ids))
    if len(names) < 2:
        return f"person {names[0]}" if names else "nobody"
    return f"people {', '.join(names[:-1])} and {names[-1]}"


def summary(cast: Cast) -> str:
    """As in "People 1 and 2; prop 3 (ball); 854x480; 90 frames at 30 fps."."""
    props = [f"prop {prop} ({name})" for prop, name in cast.props.items()]
    length = f"{len(cast)} frames at {cast.fps:g} fps" if len(cast) > 1 else "one frame"
    return "; ".join([people(cast.people).capitalize(), *props, str(cast.size), length]) + "."


def seen(cast: Cast, where: str) -> list[int]:
    """The ids of those who have a mask somewhere. There must be one."""
    found = sorted(person for person, there in zip(cast.ids, cast.present().any(0), strict=True) if there)
    if not found:
        raise InputError(
            f"Nobody was found in {where}. Use one in which people are clearly visible, "
            "or mark each character with a click or a text prompt in the tracker."
        )
    return found


def _check_known(named: Iterable[int], known: list[int], where: str) -> None:
    for person in named:
        if person not in known:
            raise InputError(
                f"A role names person {person} of {where}, which shows only {people(known)}. "
                "Use the numbers in the tracker's preview, or add the person with a click."
            )


def most_prominent(cast: Cast, among: list[int], count: int) -> list[int]:
    """The `count` people who cover the most of the picture over the clip."""
    frames = range(0, len(cast), -(-len(cast) // _SAMPLES))

    def area(person: int) -> int:
        """In bytes of the packed masks, which is near enough."""
        return sum(int(np.count_nonzero(cast.masks[frame, cast.index(person)].numpy())) for frame in frames)

    return sorted(among, key=area, reverse=True)[:count]


def clearest(cast: Cast) -> list[int]:
    """For each person, the frame on which they are tall and least covered by the others."""
    edges = cast.boxes()
    sides = edges[..., 2:] - edges[..., :2]
    shared = edges[:, :, None, 2:].minimum(edges[:, None, :, 2:]) - edges[:, :, None, :2].maximum(edges[:, None, :, :2])
    crowding = shared.clamp(min=0).prod(-1).sum(-1) / sides.prod(-1).clamp(min=1)  # 1 for someone who stands alone
    return (sides[..., 1] / crowding.clamp(min=1) ** 2).argmax(0).tolist()


def _left_to_right(cast: Cast, chosen: list[int]) -> list[int]:
    """As they stand on the first frame that shows most of them; the others count from where they enter."""
    columns = [cast.index(person) for person in chosen]
    present = cast.present()[:, columns].int()
    together = int(present.sum(1).argmax())

    def centre(person: int) -> float:
        there = present[:, chosen.index(person)]
        frame = together if there[together] else int(there.argmax())
        left, _, right, _ = packed_boxes(cast.masks[frame, cast.index(person)])
        return float(left + right) / 2

    return sorted(chosen, key=centre)
