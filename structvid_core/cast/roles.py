"""Who plays whom."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from ..errors import InputError
from .cast import Cast

Say = Callable[[str], None]
_SAMPLES = 48  # frames on which prominence is measured


def assign_roles(reference: Cast, driving: Cast, roles: str, say: Say) -> tuple[Cast, Cast]:
    """Both casts under the reference's ids. The reference keeps everyone; the clip keeps those who are played."""
    return with_roles(reference, driving, choose_roles(reference, driving, roles, say))


def paired(reference: Cast, driving: Cast, say: Say) -> tuple[Cast, Cast]:
    """Casts that have not been through Assign Roles get the default roles."""
    if driving.ids and set(driving.ids) <= set(reference.ids):
        return reference.at([0]), driving
    return assign_roles(reference, driving, "", say)


def with_roles(reference: Cast, driving: Cast, pairs: dict[int, int]) -> tuple[Cast, Cast]:
    return reference.at([0]), driving.only(list(pairs.values())).renumbered(list(pairs))


def choose_roles(reference: Cast, driving: Cast, roles: str, say: Say) -> dict[int, int]:
    """For each reference person with a role, in order of id, the driving person whom they play."""
    pairs = parse_roles(roles)
    if len(reference) > 1:
        say(f"The reference has {len(reference)} frames; the first is used.")
        reference = reference.at([0])
    actors, dancers = seen(reference, "the reference photo"), seen(driving, "the driving clip")
    if pairs:
        _check_known(pairs, actors, "the reference photo")
        _check_known(pairs.values(), dancers, "the driving clip")
        how = "Roles as given"
    elif actors == dancers:
        pairs, how = {person: person for person in actors}, "No roles given, so people are paired by number"
    else:
        count = min(len(actors), len(dancers))
        players = _left_to_right(reference, most_prominent(reference, actors, count))
        played = _left_to_right(driving, most_prominent(driving, dancers, count))
        pairs = dict(zip(players, played, strict=True))
        how = "No roles given, so the most prominent people are paired left to right"
    pairs = dict(sorted(pairs.items()))
    say(f"{how}: " + ", ".join(f"reference {actor} plays driving {dancer}" for actor, dancer in pairs.items()) + ".")
    if idle := [person for person in actors if person not in pairs]:
        say(f"Left out, with no role: reference {people(idle)}.")
    if unplayed := [person for person in dancers if person not in pairs.values()]:
        say(f"Left out, with no role: driving {people(unplayed)}.")
    return pairs


def parse_roles(roles: str) -> dict[int, int]:
    """`"1=2, 2=1"` as `{1: 2, 2: 1}`. Commas, semicolons, spaces and new lines all separate roles."""
    pairs: dict[int, int] = {}
    for role in re.findall(r"[^\s,;\ufeff]+", " ".join(roles.split()).replace(" =", "=").replace("= ", "=")):
        if not re.fullmatch(r"\d{1,9}=\d{1,9}", role):
            raise InputError(
                f"Cannot read the role {role[:40]!r}. Write roles as 1=2, 2=1, "
                "where 1=2 means that reference person 1 plays driving person 2."
            )
        actor, dancer = map(int, role.split("="))
        if pairs.get(actor) != dancer and (actor in pairs or dancer in pairs.values()):
            twice = f"reference person {actor}" if actor in pairs else f"driving person {dancer}"
            raise InputError(f"The roles name {twice} twice, but each person can have one role. Remove one of the two.")
        pairs[actor] = dancer
    return pairs


def people(ids: Iterable[int]) -> str:
    """As in "nobody", "person 1" or "people 1, 2 and 4"."""
    names = list(map(str, ids))
    if len(names) < 2:
        return f"person {names[0]}" if names else "nobody"
    return f"people {', '.join(names[:-1])} and {names[-1]}"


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
    area = {p: sum(np.count_nonzero(cast.masks[frame, cast.index(p)].numpy()) for frame in frames) for p in among}
    return sorted(among, key=lambda person: -area[person])[:count]


def _left_to_right(cast: Cast, chosen: list[int]) -> list[int]:
    """As they stand on the first frame that shows most of them; the others count from where they enter."""
    columns = [cast.index(person) for person in chosen]
    present = cast.present()[:, columns].int()
    together = int(present.sum(1).argmax())

    def centre(person: int) -> float:
        there = present[:, chosen.index(person)]
        left, _, right, _ = cast.at([together if there[together] else int(there.argmax())]).only([person]).boxes()[0, 0]
        return float(left + right) / 2

    return sorted(chosen, key=centre)
