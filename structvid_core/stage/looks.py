"""What figures look like: builds, clothes, and the colour of each point of a body."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .figures import EYE, HEAD_CENTRE, MOUTH, PARTS, SKULL, Paint

APART = 0.22  # the least distance in RGB between two people's overall colours, so that a swap can be seen
TWINS_APART = 0.4  # the same between the two colours that twins wear
TOP = [Paint.TOP, Paint.SLEEVE]
TROUSERS = [Paint.BOTTOM]
_CANDIDATES = 48
# Heights at rest to choose among: where sleeves, trousers and socks end, and hair at the back. 0 is full length.
_HEMS = np.array(
    [(0, 0, 1.22, 1.22, 1.5), (0, 0, 0, 0.56, 0.68), (0, 0, 0.2, 0.42, 0.42), (1.4, 1.4, 1.55, 1.58, 1.66)]
)
_SHARES = np.array([0.22, 0.3, 0.06, 0.32, 0, 0.04, 0.06, 0])  # of a typical figure's pixels, by paint
_PAINTS = np.array([*(part.paint for part in PARTS), Paint.SKIN])  # the last stands for a handled object


def colours(rng: Generator, *shape: int) -> np.ndarray:
    """`[*shape,3]` in 0..1: vivid, dull, nearly black and nearly white ones."""
    vivid = np.clip(rng.uniform(-0.15, 1.1, (*shape, 3)), 0, 1)
    kind, grey, amount = rng.random((3, *shape, 1))
    black = kind < 0.12
    black_or_white = kind < 0.24
    dull = kind < 0.5
    grey = np.select([black, black_or_white], [grey * 0.12, 1 - grey * 0.12], grey)
    amount = np.select([black_or_white, dull], [amount * 0.1, amount * 0.6], 1)
    return grey + (vivid - grey) * amount


class Painted(NamedTuple):
    colour: np.ndarray  # [K, 3]
    paint: np.ndarray  # [K]
    face: np.ndarray  # [K] bool


@dataclass(frozen=True, eq=False)
class Builds:
    stretch: np.ndarray  # [N, 3] of the body at rest
    radii: np.ndarray  # [N, P] of its parts

    @classmethod
    def draw(cls, rng: Generator, people: int) -> "Builds":
        stature, heft, head = rng.uniform((0.88, 0, 0.95), (1.06, 1, 1.12), (people, 3)).T[..., None]
        girth = (0.88 + 0.45 * heft) * rng.uniform(0.95, 1.05, (people, 1)).repeat(len(PARTS), 1)
        girth[:, SKULL] = head[:, 0]
        stretch = stature * (1 + (0.3 * heft - 0.08) * np.array([1, 0, 0]))
        return cls(stretch, stature * girth * [part.radius for part in PARTS])

    @classmethod
    def draw_twins(cls, rng: Generator) -> "Builds":
        one = cls.draw(rng, 1)
        return cls(one.stretch.repeat(2, 0), one.radii.repeat(2, 0))


@dataclass(frozen=True, eq=False)
class Looks:
    palette: np.ndarray  # [N, paints, 3]
    stripe: np.ndarray  # [N, 3] the top's second colour
    weave: np.ndarray  # [N, 3] the stripes' wave vector, zero on a plain top
    hems: np.ndarray  # [N, 4] heights at rest where sleeves, trousers and socks end, and hair at the back

    @classmethod
    def draw(cls, rng: Generator, people: int) -> "Looks":
        count = _CANDIDATES
        palette = colours(rng, count, len(Paint))
        stripe = colours(rng, count)
        odd, bare, matched, striped, upright, skin, hair = rng.random((7, count, 1))
        natural = (0.25, 0.15, 0.1) + skin * (0.75, 0.68, 0.62) + rng.normal(0, 0.025, (count, 3))
        palette[:, Paint.SKIN] = np.where(odd < 0.12, palette[:, Paint.SKIN], natural.clip(0, 1))
        palette[:, Paint.HAIR] = np.where(odd > 0.7, palette[:, Paint.HAIR], 0.03 + hair**2 * (0.8, 0.62, 0.35))
        palette[:, Paint.TOP] = np.where(bare < 0.05, palette[:, Paint.SKIN], palette[:, Paint.TOP])
        palette[:, Paint.BOTTOM] = np.where(matched < 0.25, palette[:, Paint.TOP], palette[:, Paint.BOTTOM])
        palette[:, Paint.SLEEVE] = palette[:, Paint.TOP]
        palette[:, Paint.SOCK] = np.where(matched > 0.7, palette[:, Paint.SOCK], palette[:, Paint.BOTTOM])
        palette[:, Paint.FEATURE] = palette[:, Paint.SKIN] * 0.3
        has_stripes = striped < 0.2
        weave = np.where(upright < 0.25, (1, 0, 0), (0, 1, 0)) * rng.uniform(20, 48, (count, 1)) * has_stripes
        hems = _HEMS[np.arange(4), rng.integers(5, size=(count, 4))]
        overall = _SHARES @ palette + has_stripes * (stripe - palette[:, Paint.TOP]) * _SHARES[Paint.TOP] / 2
        return cls(palette, stripe, weave, hems).of(_distinct(overall, people))

    @classmethod
    def draw_twins(cls, rng: Generator) -> "Looks":
        """Two in the same plain, full-length clothes, with the colours of top and trousers exchanged."""
        twins = cls.draw(rng, 1).of([0, 0])
        first, *others = colours(rng, _CANDIDATES)
        second = max(others, key=lambda colour: min(TWINS_APART, np.linalg.norm(colour - first)))
        twins.palette[:, TOP] = np.array([first, second])[:, None]
        twins.palette[:, TROUSERS] = np.array([second, first])[:, None]
        twins.weave[:] = 0
        twins.hems[:, :3] = 0
        return twins

    def of(self, rows: list[int]) -> "Looks":
        return Looks(*(getattr(self, field.name)[rows] for field in fields(self)))

    def paint(self, person: np.ndarray, part: np.ndarray, point: np.ndarray) -> Painted:
        """For points `[K,3]` on bodies at rest."""
        paint = _PAINTS[part]
        height = point[:, 1]
        sleeve, trouser, sock, nape = self.hems.take(person, 0).T
        paint[(paint == Paint.SLEEVE) & (height < sleeve)] = Paint.SKIN
        bare_leg = (paint == Paint.BOTTOM) & (height < trouser)
        paint[bare_leg] = np.where(height < sock, Paint.SOCK, Paint.SKIN)[bare_leg]
        head = np.flatnonzero(part == SKULL)
        face = np.zeros(len(part), bool)
        paint[head], face[head] = _head(point[head], nape[head])
        colour = self.palette.reshape(-1, 3).take(person * len(Paint) + paint, 0)
        phase = np.einsum("kc,kc->k", point, self.weave.take(person, 0))
        striped = (paint == Paint.TOP) & (np.sin(phase) > 0)
        colour[striped] = self.stripe[person[striped]]
        return Painted(colour, paint, face)


def _head(point: np.ndarray, nape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's paint, and whether it is on the face."""
    x, y, z = (point - HEAD_CENTRE).T
    face = (z > 0.03) & (y < 0.068)
    eyes = np.hypot(abs(x) - EYE[0], (y - EYE[1]) * 1.6) < 0.02
    mouth = np.hypot(x - MOUTH[0], (y - MOUTH[1]) * 3) < 0.033
    hair = ~face & (point[:, 1] > nape)
    return np.where(hair, Paint.HAIR, np.where(face & (eyes | mouth), Paint.FEATURE, Paint.SKIN)), face


def _distinct(overall: np.ndarray, people: int) -> list[int]:
    """The first candidates whose colours are `APART`, or else the farthest."""
    rows = []
    nearest = np.full(len(overall), APART)
    for _ in range(people):
        rows.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, np.linalg.norm(overall - overall[rows[-1]], axis=-1))
    return rows
