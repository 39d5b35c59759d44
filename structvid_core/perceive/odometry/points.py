"""Following corners of the background through a clip, by Lucas-Kanade."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample, interpolate, max_pool2d, pad

from ...size import Size

CELLS = 400  # The picture is cut into about this many, with a corner in each.
_COARSE, _FINE = 4, 6  # radii of the patches that find a corner again, and that pin it down
_ALIKE = 0.8  # correlation with a corner's first sight, below which it is lost
_EXACT = 0.04  # pixels: a place that the patch fixes better than this is trusted no further
_KEY_SHIFT, _KEY_KEPT, _KEY_GAP = 0.03, 0.7, 30  # A keyframe comes after this much motion or loss, or as many frames.


@dataclass(frozen=True)
class Sightings:
    """P corners and O later sights of them, ordered by frame. Places are pixels from the picture's centre."""

    born: Tensor  # [P] the keyframe on which each was found
    origin: Tensor  # [P, 2]
    frame: Tensor  # [O]
    point: Tensor  # [O]
    place: Tensor  # [O, 2]
    trust: Tensor  # [O] from 0 to 1: how well the patch fixes the place

    def where(self, kept: Tensor | slice) -> "Sightings":
        return Sightings(self.born, self.origin, self.frame[kept], self.point[kept], self.place[kept], self.trust[kept])


@dataclass(frozen=True)
class _Live:
    point: Tensor  # [P]
    warp: Tensor  # [P, 2, 3] from the first patch's axes to this frame's pixels
    speed: Tensor  # [P, 2]
    keyed: Tensor  # [P, 2] the place on the last keyframe
    patch: Tensor  # [P, S] as first seen, with no mean
    solver: Tensor  # [P, 6, S] from a difference of patches to a step of the warp
    doubt: Tensor  # [P] pixels

    def where(self, kept: Tensor) -> "_Live":
        return _Live(*(values[kept] for values in vars(self).values()))


def follow(frames: Iterable[tuple[Tensor, Tensor]], size: Size) -> tuple[Sightings, list[int]]:
    """From grey pictures `[H,W]` in 0..1 with bool masks of what to ignore. Also returns the keyframes."""
    live, before, keys, at_key = None, [], [0], 0
    births: list[tuple[Tensor, Tensor]] = []
    sights: list[tuple[Tensor, ...]] = []
    for frame, (grey, people) in enumerate(frames):
        levels = _pyramid(grey, people)
        if live is not None:
            live = _advanced(live, before, levels)
            sights.append((torch.full_like(live.point, frame), live.point, live.warp[..., 2], live.doubt))
        if live is None or _needs_key(live, at_key, frame - keys[-1], size):
            fresh = _found(levels[0], live, sum(len(born) for born, _ in births))
            births.append((torch.full_like(fresh.point, frame), fresh.keyed))
            live = fresh if live is None else _joined(live, fresh)
            keys, at_key = [*keys, frame], len(live.point)
        before = levels
    born, origin = map(torch.cat, zip(*births, strict=True))
    seen, point, place, doubt = map(torch.cat, zip(*sights, strict=True))
    centre, trust = (torch.tensor(size).double() - 1) / 2, (1 + (doubt / _EXACT).square()).rsqrt().double()
    return Sightings(born, origin - centre, seen, point, place - centre, trust), sorted({*keys, frame})


def _needs_key(live: _Live, at_key: int, gap: int, size: Size) -> bool:
    shift = (live.warp[..., 2] - live.keyed).norm(dim=-1).median()
    return len(live.point) <= _KEY_KEPT * at_key or gap >= _KEY_GAP or bool(shift > _KEY_SHIFT * max(size))


def _joined(old: _Live, new: _Live) -> _Live:
    speed = old.speed.median(0).values.expand_as(new.speed) if len(old.point) else new.speed
    parts = {**vars(old), "keyed": old.warp[..., 2]}, {**vars(new), "speed": speed}
    return _Live(**{name: torch.cat([part[name] for part in parts]) for name in parts[0]})


def _pyramid(grey: Tensor, people: Tensor) -> list[Tensor]:
    """Levels `[2,H,W]`, each half the size of the last: the picture, and how much of each pixel is background."""
    edged = pad(grey[None], (1, 1, 1, 1), mode="replicate")[0]
    rows = edged[:-2] + 2 * edged[1:-1] + edged[2:]
    levels = [torch.stack([(rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16, (~people).float()])]
    while min(levels[-1].shape[1:]) >= 32:
        levels.append(interpolate(levels[-1][None], scale_factor=0.5, mode="bilinear", antialias=True)[0])
    return levels


def _grid(radius: int) -> Tensor:
    steps = torch.arange(-radius, radius + 1.0)
    return torch.cartesian_prod(steps, steps).flip(-1)


def _sample(planes: Tensor, places: Tensor) -> Tensor:
    """`[C,P,S]` at `[P,S,2]`."""
    scale = 2 / (torch.tensor([planes.shape[2], planes.shape[1]]) - 1).clamp(min=1)
    return grid_sample(planes[None], (places * scale - 1)[None], padding_mode="border", align_corners=True)[0]


def _patches(level: Tensor, centres: Tensor, radius: int) -> tuple[Tensor, Tensor, Tensor]:
    """Values `[P,S]`, their slopes `[P,2,S]`, and how much of each is background."""
    grey, clear = _sample(level, centres[:, None] + _grid(radius + 1)).unflatten(-1, (2 * radius + 3, -1))
    slopes = torch.stack([grey[:, 1:-1, 2:] - grey[:, 1:-1, :-2], grey[:, 2:, 1:-1] - grey[:, :-2, 1:-1]], 1) / 2
    return grey[:, 1:-1, 1:-1].flatten(1), slopes.flatten(2), clear[:, 1:-1, 1:-1].flatten(1)


def _solver(slopes: Tensor, weights: Tensor, damping: Tensor) -> Tensor:
    """Least squares for `[P,D,S]`, blind to a change of brightness."""
    weights = weights[:, None] + 1e-6
    slopes = slopes - (slopes * weights).sum(-1, keepdim=True) / weights.sum(-1, keepdim=True)
    return torch.linalg.solve((slopes * weights) @ slopes.mT + damping.diag(), slopes * weights)


def _advanced(live: _Live, before: list[Tensor], after: list[Tensor]) -> _Live:
    """Find each corner from the last frame, then match it to its first sight, so that errors do not add up."""
    old, shift, grid = live.warp[..., 2], live.speed, _grid(_COARSE)
    for level in reversed(range(min(1, len(before) - 1), len(before))):
        centres = (old + 0.5) / 2**level - 0.5
        patch, slopes, clear = _patches(before[level], centres, _COARSE)
        solver = _solver(slopes, clear, torch.full((2,), 1e-4)) * 2**level
        for _ in range(4):
            seen = _sample(after[level][:1], (centres + shift / 2**level)[:, None] + grid)[0]
            shift = shift - (solver @ (seen - patch)[..., None])[..., 0]
    warp, grid = torch.cat([live.warp[..., :2], (old + shift)[..., None]], -1), pad(_grid(_FINE), (0, 1), value=1)
    for _ in range(5):
        seen = _sample(after[0][:1], grid @ warp.mT)[0]
        seen = seen - seen.mean(-1, keepdim=True)
        seen = seen * (live.patch.norm(dim=-1) / seen.norm(dim=-1).clamp(min=1e-6))[:, None]
        warp = warp - warp[..., :2] @ (live.solver @ (seen - live.patch)[..., None]).view(-1, 2, 3)
    alike = (seen * live.patch).sum(-1) > _ALIKE * live.patch.square().sum(-1)
    stretch, places = warp[..., :2].norm(dim=1), (grid @ warp.mT).nan_to_num()
    inside = ((places >= 0) & (places <= torch.tensor(after[0].shape[:0:-1]) - 1)).flatten(1).all(-1)
    kept = (
        alike & inside & ((stretch > 0.55) & (stretch < 1.8)).all(-1) & (_sample(after[0][1:], places)[0] > 0).all(-1)
    )
    doubt = (seen - live.patch).square().mean(-1).sqrt() * live.solver[:, [2, 5]].norm(dim=(1, 2))
    return _Live(live.point, warp, warp[..., 2] - old, live.keyed, live.patch, live.solver, doubt).where(kept)


def _found(level: Tensor, live: _Live | None, first: int) -> _Live:
    """The best corner (Shi and Tomasi) of each cell that has none yet."""
    grey, clear = level
    across, down = pad(grey.diff(dim=1), (0, 1)), pad(grey.diff(dim=0), (0, 0, 0, 1))
    xx, yy, xy = _box(torch.stack([across * across, down * down, across * down]), 3)
    strength = (xx + yy - ((xx - yy).square() + 4 * xy.square()).sqrt()) / 2
    allowed = clear.clone()
    if live is not None:
        allowed[tuple(live.warp[..., 2].round().long().flip(-1).T)] = 0
    strength *= _box(allowed[None], _FINE + 2)[0] > 1 - 1e-4  # Zero padding rules out the border as well.
    cell = max(_FINE, round((grey.numel() / CELLS) ** 0.5))
    best, index = (values.flatten() for values in max_pool2d(strength[None], cell, ceil_mode=True, return_indices=True))
    places = torch.stack([index % grey.shape[1], index // grey.shape[1]], -1).float()
    chosen = best > 4e-6  # slopes of half a grey level per pixel
    if live is not None:
        chosen &= ~(places[:, None] // cell == live.warp[..., 2] // cell).all(-1).any(-1)
    places = places[chosen]
    patch, slopes, _ = _patches(level, places, _FINE)
    slopes = (slopes[:, :, None] * pad(_grid(_FINE), (0, 1), value=1).T).flatten(1, 2)
    solver = _solver(slopes, torch.ones_like(patch), torch.tensor([0.05, 0.05, 1e-5] * 2))
    warp = torch.cat([torch.eye(2).expand(len(places), 2, 2), places[..., None]], -1)
    points = first + torch.arange(len(places))
    patch = patch - patch.mean(-1, keepdim=True)
    return _Live(points, warp, torch.zeros_like(places), places, patch, solver, torch.zeros(len(places)))


def _box(planes: Tensor, radius: int) -> Tensor:
    side = 2 * radius + 1
    return avg_pool2d(avg_pool2d(planes, (side, 1), 1, (radius, 0)), (1, side), 1, (0, radius))
