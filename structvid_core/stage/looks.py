"""What figures look like: builds, clothes, and the colour of each point of a body."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.random import Generator

from .figures import EYE, HEAD_CENTRE, MOUTH, PARTS, SKULL, Paint

APART = 0.22  # the least distance in RGB between two people's overall colours, so that a swap can be seen
_CANDIDATES = 48
_SHARES = np.array([0.22, 0.3, 0.06, 0.32, 0, 0.04, 0.06, 0])  # of a typical figure's pixels, by paint
_PAINTS = np.array([*(part.paint for part in PARTS), Paint.SKIN])  # the last stands for a handled object


def colours(rng: Generator, *shape: int) -> np.ndarray:
    """`[*shape,3]` in 0..1: vivid, dull, nearly black and nearly white ones."""
    vivid = np.clip(rng.uniform(-0.15, 1.1, (*shape, 3)), 0, 1)
    kind, grey, amount = rng.random((3, *shape, 1))
    grey = np.where(kind < 0.12, grey * 0.12, np.where(kind < 0.24, 1 - grey * 0.12, grey))
    amount = np.where(kind < 0.24, amount * 0.1, np.where(kind < 0.5, amount * 0.6, 1))
    return grey + (vivid - grey) * amount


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


@dataclass(frozen=True, eq=False)
class Looks:
    palette: np.ndarray  # [N, paints, 3]
    stripe: np.ndarray  # [N, 3] the top's second colour
    weave: np.ndarray  # [N, 3] the stripes' wave vector, zero on a plain top
    hems: np.ndarray  # [N, 4] heights at rest where sleeves, trousers and socks end, and hair at the back

    @classmethod
    def draw(cls, rng: Generator, people: int) -> "Looks":
        count = _CANDIDATES
        palette, stripe = colours(rng, count, len(Paint)), colours(rng, count)
        odd, bare, matched, striped, upright, skin, hair = rng.random((7, count, 1))
        natural = (0.25, 0.15, 0.1) + skin * (0.75, 0.68, 0.62) + rng.normal(0, 0.025, (count, 3))
        palette[:, Paint.SKIN] = np.where(odd < 0.12, palette[:, Paint.SKIN], natural.clip(0, 1))
        palette[:, Paint.HAIR] = np.where(odd > 0.7, palette[:, Paint.HAIR], 0.03 + hair**2 * (0.8, 0.62, 0.35))
        palette[:, Paint.TOP] = np.where(bare < 0.05, palette[:, Paint.SKIN], palette[:, Paint.TOP])
        palette[:, Paint.BOTTOM] = np.where(matched < 0.25, palette[:, Paint.TOP], palette[:, Paint.BOTTOM])
        palette[:, Paint.SLEEVE] = palette[:, Paint.TOP]
        palette[:, Paint.SOCK] = np.where(matched > 0.7, palette[:, Paint.SOCK], palette[:, Paint.BOTTOM])
        palette[:, Paint.FEATURE] = palette[:, Paint.SKIN] * 0.3
        weave = np.where(upright < 0.25, (1, 0, 0), (0, 1, 0)) * rng.uniform(20, 48, (count, 1)) * (striped < 0.2)
        choices = (
            (0, 0, 1.22, 1.22, 1.5),
            (0, 0, 0, 0.56, 0.68),
            (0, 0, 0.2, 0.42, 0.42),
            (1.4, 1.4, 1.55, 1.58, 1.66),
        )
        hems = np.array(choices)[np.arange(4), rng.integers(5, size=(count, 4))]
        overall = _SHARES @ palette + (striped < 0.2) * (stripe - palette[:, Paint.TOP]) * _SHARES[Paint.TOP] / 2
        return cls(palette, stripe, weave, hems).of(_distinct(overall, people))

    def of(self, rows: list[int]) -> "Looks":
        return Looks(*(getattr(self, field.name)[rows] for field in fields(self)))

    def colour(self, person: np.ndarray, part: np.ndarray, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Colours `[K,3]` of points `[K,3]` on bodies at rest, and whether each is on a face."""
        paint, height = _PAINTS[part], point[:, 1]
        sleeve, trouser, sock, nape = self.hems.take(person, 0).T
        paint[(paint == Paint.SLEEVE) & (height < sleeve)] = Paint.SKIN
        leg = (paint == Paint.BOTTOM) & (height < trouser)
        paint[leg] = np.where(height < sock, Paint.SOCK, Paint.SKIN)[leg]
        head, face = np.flatnonzero(part == SKULL), np.zeros(len(part), bool)
        paint[head], face[head] = _head(point[head], nape[head])
        colour = self.palette.reshape(-1, 3).take(person * len(Paint) + paint, 0)
        striped = (paint == Paint.TOP) & (np.sin(np.einsum("kc,kc->k", point, self.weave.take(person, 0))) > 0)
        colour[striped] = self.stripe[person[striped]]
        return colour, face


def _head(point: np.ndarray, nape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, z = (point - HEAD_CENTRE).T
    face = (z > 0.03) & (y < 0.068)
    eyes = np.hypot(abs(x) - EYE[0], (y - EYE[1]) * 1.6) < 0.02
    mouth = np.hypot(x - MOUTH[0], (y - MOUTH[1]) * 3) < 0.033
    hair = ~face & (point[:, 1] > nape)
    return np.where(hair, Paint.HAIR, np.where(face & (eyes | mouth), Paint.FEATURE, Paint.SKIN)), face


def _distinct(overall: np.ndarray, people: int) -> list[int]:
    """The first candidates whose colours are `APART`, or else the farthest."""
    rows, nearest = [], np.full(len(overall), APART)
    for _ in range(people):
        rows.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, np.linalg.norm(overall - overall[rows[-1]], axis=-1))
    return rows
