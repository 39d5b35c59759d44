"""Following corners of the background through a clip."""

from dataclasses import dataclass, fields, replace

import torch
from einops import einsum, rearrange
from torch import Tensor
from torch.nn.functional import max_pool2d, pad

from ...size import Size
from .patches import Pyramid, grid, pseudo_inverse, sampled, upright, with_gradients
from .sightings import Sightings

CELLS = 400  # The picture is cut into about this many, with a corner in each.
_COARSE, _FINE = 4, 6  # radii of the patches that find a corner again, and that pin it down
_ALIKE = 0.8  # correlation with a corner's first sight, below which it is lost
_EXACT = 0.04  # pixels: a place that the patch fixes better than this is trusted no further
_SETTLED = 0.03  # pixels: after a step this small, another would change nothing
_FORESEEN = 1.5  # pixels: a corner that settles this near to where it was heading needs no search
_SCOUTS = 32  # corners that are enough to find a jolt of the whole picture
_KEY_SHIFT, _KEY_KEPT, _KEY_GAP = 0.03, 0.7, 30  # A keyframe comes after this much motion or loss, or as many frames.


@dataclass(frozen=True)
class _Tracks:
    """The corners that are being followed."""

    corner: Tensor  # [P] each one's number
    warp: Tensor  # [P, 2, 3] from the first patch's axes to this frame's pixels
    speed: Tensor  # [P, 2] pixels a frame
    keyed: Tensor  # [P, 2] the place on the last keyframe
    patch: Tensor  # [P, S] as first seen, with no mean
    solver: Tensor  # [P, 6, S] from a difference of patches to a step of the warp
    gain: Tensor  # [P] pixels of error in the place, for each unit of noise in the patch
    error: Tensor  # [P] pixels by which the place is likely to be off

    def __len__(self) -> int:
        return len(self.corner)

    @property
    def place(self) -> Tensor:
        return self.warp[..., 2]

    def where(self, kept: Tensor) -> "_Tracks":
        rows = kept.nonzero()[:, 0]
        return _Tracks(*(getattr(self, field.name).index_select(0, rows) for field in fields(self)))

    def joined(self, other: "_Tracks") -> "_Tracks":
        return _Tracks(*(torch.cat([getattr(self, field.name), getattr(other, field.name)]) for field in fields(self)))


class Follower:
    """Is shown grey pictures `[H,W]` in 0..1 one by one, each with a bool mask of what to ignore."""

    def __init__(self, size: Size, grey: Tensor, people: Tensor) -> None:
        self._size = size
        self._frame = 0
        self._keyframes = [0]
        self._before = Pyramid(grey, people)
        self._tracks = _new_corners(self._before.full, torch.empty(0, 2), first_number=0)
        self._at_keyframe = len(self._tracks)
        self._anchors = torch.zeros_like(self._tracks.corner)
        self._origins = self._tracks.place
        self._sights: list[Sightings] = []

    def see(self, grey: Tensor, people: Tensor) -> Tensor:
        """Follow the corners into the next frame. Returns how far each is from where it was found, in pixels."""
        self._frame += 1
        now = Pyramid(grey, people)
        tracks = _advanced(self._tracks, self._before, now)
        frames = torch.full_like(tracks.corner, self._frame)
        weights = (1 + (tracks.error / _EXACT).square()).rsqrt()
        self._sights.append(Sightings(self._anchors, self._origins, frames, tracks.corner, tracks.place, weights))
        self._tracks = self._replenished(tracks, now) if self._needs_keyframe(tracks) else tracks
        self._before = now
        return (tracks.place - self._origins[tracks.corner]).norm(dim=-1)

    def keyframes(self) -> list[int]:
        return sorted({*self._keyframes, self._frame})

    def sightings(self) -> Sightings:
        centre = (torch.tensor(self._size).double() - 1) / 2
        return Sightings(
            self._anchors,
            self._origins - centre,
            torch.cat([sights.frame for sights in self._sights]),
            torch.cat([sights.corner for sights in self._sights]),
            torch.cat([sights.place for sights in self._sights]) - centre,
            torch.cat([sights.weight for sights in self._sights]).double(),
        )

    def _needs_keyframe(self, tracks: _Tracks) -> bool:
        if len(tracks) <= _KEY_KEPT * self._at_keyframe or self._frame - self._keyframes[-1] >= _KEY_GAP:
            return True
        return bool((tracks.place - tracks.keyed).norm(dim=-1).median() > _KEY_SHIFT * max(self._size))

    def _replenished(self, tracks: _Tracks, picture: Pyramid) -> _Tracks:
        """Make this frame a keyframe, with new corners wherever there are none."""
        fresh = _new_corners(picture.full, tracks.place, first_number=len(self._anchors))
        if len(tracks):
            fresh = replace(fresh, speed=tracks.speed.median(0).values.expand_as(fresh.speed))
        self._anchors = torch.cat([self._anchors, torch.full_like(fresh.corner, self._frame)])
        self._origins = torch.cat([self._origins, fresh.place])
        self._keyframes.append(self._frame)
        self._at_keyframe = len(tracks) + len(fresh)
        return replace(tracks, keyed=tracks.place).joined(fresh)


def _advanced(tracks: _Tracks, before: Pyramid, now: Pyramid) -> _Tracks:
    """The corners that are still there. Each is matched to its first sight, so that errors do not add up."""
    warp = _shifted(tracks.warp, tracks.speed)
    heading = warp[..., 2].clone()
    patch = torch.zeros_like(tracks.patch)
    # A sharp corner that settles where it was heading needs no search. A vague one would settle anywhere.
    _match(tracks, tracks.error < _EXACT, warp, patch, now.full, steps=3)
    surprise = (warp[..., 2] - heading).norm(dim=-1)
    found = _is_alike(patch, tracks) & (_likely_error(patch, tracks) < _EXACT) & (surprise < _FORESEEN)
    if not found.all():
        shifts = _searched(tracks.place[~found], tracks.speed[~found], before, now)
        warp[~found] = _shifted(tracks.warp[~found], shifts)
        _match(tracks, ~found, warp, patch, now.full, steps=5)
    moved = replace(tracks, warp=warp, speed=warp[..., 2] - tracks.place, error=_likely_error(patch, tracks))
    return moved.where(_is_alike(patch, tracks) & _is_in_the_clear(warp, now.full))


def _shifted(warps: Tensor, shifts: Tensor) -> Tensor:
    return warps + pad(shifts[..., None], (2, 0))


def _match(tracks: _Tracks, chosen: Tensor, warp: Tensor, patch: Tensor, picture: Tensor, steps: int) -> None:
    """Refine the `chosen` rows of `warp` until they settle, and fill those of `patch` with what is seen there."""
    moving = chosen.nonzero()[:, 0]
    for _ in range(steps):
        if not len(moving):
            break
        first_sight = tracks.patch.index_select(0, moving)
        warps = warp[moving]
        seen = sampled(picture[:1], warps, _FINE)[0]
        seen -= seen.mean(-1, keepdim=True)
        seen *= (first_sight.norm(dim=-1) / seen.norm(dim=-1).clamp(min=1e-6))[:, None]
        step = ((seen - first_sight)[:, None] @ tracks.solver.index_select(0, moving).mT).view(-1, 2, 3)
        warp[moving] = warps - warps[..., :2] @ step
        patch.index_copy_(0, moving, seen)
        moving = moving[step[..., 2].norm(dim=-1) > _SETTLED]


def _searched(places: Tensor, speeds: Tensor, before: Pyramid, now: Pyramid) -> Tensor:
    """Each corner's shift `[P,2]` since the last frame, from the smallest pictures down to the half-size one.

    In the smallest, a patch covers much of the picture, so a few scouts speak for all.
    """
    depth = len(before.levels)
    scouts = slice(None, None, len(places) // _SCOUTS + 1)
    scouted = speeds[scouts]
    for level in reversed(range(3, depth)):
        scouted = _aligned(places[scouts], scouted, before, now, level)
    shifts = speeds + (scouted - speeds[scouts]).median(0).values
    for level in reversed(range(min(1, depth - 1), min(3, depth))):
        shifts = _aligned(places, shifts, before, now, level)
    return shifts


def _aligned(places: Tensor, shifts: Tensor, before: Pyramid, now: Pyramid, level: int) -> Tensor:
    """Better shifts, by one level of the pyramids."""
    scale = 2**level
    centres = (places + 0.5) / scale - 0.5
    patch, gradients, background = with_gradients(before.levels[level], centres, _COARSE)
    solver = pseudo_inverse(gradients, background, torch.full((2,), 1e-4)) * scale
    for _ in range(3):
        seen = sampled(now.levels[level][:1], upright(centres + shifts / scale), _COARSE)[0]
        shifts = shifts - ((seen - patch)[:, None] @ solver.mT)[:, 0]
    return shifts


def _is_alike(patch: Tensor, tracks: _Tracks) -> Tensor:
    return (patch * tracks.patch).sum(-1) > _ALIKE * tracks.patch.square().sum(-1)


def _likely_error(patch: Tensor, tracks: _Tracks) -> Tensor:
    return (patch - tracks.patch).square().mean(-1).sqrt() * tracks.gain


def _is_in_the_clear(warps: Tensor, picture: Tensor) -> Tensor:
    """Whether each patch is inside the picture, on the background, and neither much stretched nor much squeezed."""
    _, height, width = picture.shape
    centre = warps[..., 2]
    reach = _FINE * warps[..., :2].abs().sum(-1)
    inside = (centre >= reach) & (centre + reach <= torch.tensor([width - 1, height - 1]))
    stretch = warps[..., :2].norm(dim=1)
    background = sampled(picture[1:], warps.nan_to_num(), _FINE, stride=2)[0]
    return (inside & (stretch > 0.55) & (stretch < 1.8)).all(-1) & (background > 0).all(-1)


def _new_corners(picture: Tensor, taken: Tensor, first_number: int) -> _Tracks:
    places = _best_places(picture, taken)
    patch, gradients, _ = with_gradients(picture, places, _FINE)
    jacobian = rearrange(einsum(gradients, grid(_FINE), "p xy s, s term -> p xy term s"), "p xy t s -> p (xy t) s")
    solver = pseudo_inverse(jacobian, torch.ones_like(patch), torch.tensor([0.05, 0.05, 1e-5] * 2))
    return _Tracks(
        corner=first_number + torch.arange(len(places)),
        warp=upright(places),
        speed=torch.zeros_like(places),
        keyed=places,
        patch=patch - patch.mean(-1, keepdim=True),
        solver=solver,
        gain=solver[:, [2, 5]].norm(dim=(1, 2)),
        error=torch.zeros(len(places)),
    )


def _best_places(picture: Tensor, taken: Tensor) -> Tensor:
    """`[P,2]`: the best corner (Shi and Tomasi) of each cell that holds none of the places `taken`."""
    grey, background = picture
    across = pad(grey.diff(dim=1), (0, 1))
    down = pad(grey.diff(dim=0), (0, 0, 0, 1))
    xx, yy, xy = _box_mean(torch.stack([across * across, down * down, across * down]), 3)
    strength = (xx + yy - ((xx - yy).square() + 4 * xy.square()).sqrt()) / 2

    free = background.clone()
    x, y = taken.round().long().T
    free[y, x] = 0
    strength *= _box_mean(free[None], _FINE + 2)[0] > 1 - 1e-4  # Zero padding rules out the border as well.

    cell = max(_FINE, round((grey.numel() / CELLS) ** 0.5))
    best, pixel = max_pool2d(strength[None], cell, ceil_mode=True, return_indices=True)
    column, row = (taken // cell).long().T
    best[0, row, column] = 0
    pixel = pixel[best > 4e-6]  # gradients of half a grey level per pixel
    width = grey.shape[1]
    return torch.stack([pixel % width, pixel // width], -1).float()


def _box_mean(planes: Tensor, radius: int) -> Tensor:
    """Of `[C,H,W]`, with zeros beyond the edges."""
    _, height, width = planes.shape
    side = 2 * radius + 1
    padded = pad(planes, (radius,) * 4)
    rows = padded[:, :height].clone()
    for shift in range(1, side):
        rows += padded[:, shift : shift + height]
    total = rows[..., :width].clone()
    for shift in range(1, side):
        total += rows[..., shift : shift + width]
    return total / side**2
