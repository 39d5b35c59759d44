"""Following some people again, from a frame on which their mask is known, past everyone else's finished masks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from torch import Tensor

from ...host import Host
from ...media.clip import Clip
from .follow import SAME_BODY, ActiveTrack, advance, remember
from .regions import enlarged, mask_iou, reduced, unit_boxes
from .sam import CERTAIN, Sam, View
from .tracks import Track

BLOCK = 12  # frames decoded at a time: a video can only be read forwards
HELD = 3.0  # the logit needed to take a pixel from someone else
AGREED = 3  # frames running on which a new mask must match the old one for the rest to be left alone


class Seed(NamedTuple):
    """A track whose mask on `frame` is right."""

    track: Track
    frame: int
    patience: int  # frames for which the person is looked for once unseen
    tolerance: float = 0.0  # stop where old and new masks differ by less than this share of their pixels
    insist: bool = False  # take a body even from a track that has it


@dataclass(eq=False)
class _Run:
    """A seed, on its way."""

    seed: Seed
    active: ActiveTrack
    agreed: int = 0  # frames running on which it has matched the old masks

    def is_over(self, next_frame: int) -> bool:
        # Old masks that are known to be wrong are cleared for as long as they go on.
        clearing = self.seed.insist and next_frame in self.seed.track.masks
        return self.agreed >= AGREED or (self.active.is_gone(self.seed.patience) and not clearing)


def retrace(sam: Sam, clip: Clip, frames: range, seeds: Sequence[Seed], everyone: Sequence[Track], host: Host) -> None:
    """Rewrite each seed's track along `frames`, which are one shot, forwards or backwards."""

    @lru_cache(maxsize=1)
    def block(start: int) -> list[Tensor]:
        return list(clip.frames(range(start, min(start + BLOCK, len(clip)))))

    runs: list[_Run] = []
    for frame in frames:
        here = [seed for seed in seeds if seed.frame == frame]
        fixed = [seed.track for seed in here]
        runs = [run for run in runs if run.seed.track not in fixed]
        starting = [seed for seed in here if frame in seed.track.masks and frame != frames[-1]]
        if not runs and not starting:
            continue
        host.tick(frame if frames.step > 0 else len(clip) - 1 - frame, len(clip))
        view = sam.see(block(frame - frame % BLOCK)[frame % BLOCK])
        if runs:
            masks = _step(sam, view, frame, runs, everyone, fixed)
            for run, mask in zip(runs, masks, strict=True):
                _rewrite(run, frame, mask, everyone, fixed)
        runs = [run for run in runs if not run.is_over(frame + frames.step)]
        runs += _started(sam, view, starting)


def _started(sam: Sam, view: View, seeds: Sequence[Seed]) -> Iterator[_Run]:
    for seed in seeds:
        mask = seed.track.mask(seed.frame)
        pointer = sam.outline(view, unit_boxes(mask[None])).pointers[0]
        yield _Run(seed, ActiveTrack.start(sam, view, reduced(mask, sam.size // 4), pointer, seed.track))


def _step(
    sam: Sam, view: View, frame: int, runs: Sequence[_Run], everyone: Sequence[Track], fixed: Sequence[Track]
) -> list[Tensor]:
    active = [run.active for run in runs]
    moving = [run.seed.track for run in runs]
    for run in runs:
        if run.seed.insist:
            run.seed.track.doubts.pop(frame, None)
    guess = advance(sam, view, frame, active)
    for other in everyone:
        if other not in moving and frame in other.masks:
            held = reduced(other.mask(frame), sam.size // 4) > 0
            for run, logits in zip(runs, guess.logits, strict=True):
                _give_way(run, logits, other, held, other in fixed)
    remember(sam, view, frame, active, guess)
    return enlarged(guess.logits, moving[0].size)


def _give_way(run: _Run, logits: Tensor, other: Track, held: Tensor, is_fixed: bool) -> None:
    """Lower `logits` in place where the `other` track has its mask, `held`."""
    mask = logits[None] > 0
    if mask_iou(mask, held[None]) <= SAME_BODY:
        logits[held] -= HELD
        return
    # Someone who was in view a frame ago has a better right to a body than someone who was hidden.
    continues = not run.active.unseen and mask_iou(mask, run.active.last[None]) > 0.1
    if is_fixed or not (run.seed.insist and continues):
        run.seed.track.twins.add(other)
        logits.fill_(-CERTAIN)


def _rewrite(run: _Run, frame: int, mask: Tensor, everyone: Sequence[Track], fixed: Sequence[Track]) -> None:
    track = run.seed.track
    unchanged = (mask ^ track.mask(frame)).sum() < run.seed.tolerance * mask.sum()
    run.agreed = run.agreed + 1 if unchanged else 0
    for other in fixed:
        mask &= ~other.mask(frame)
    if run.seed.insist or mask.any():
        track.claim(frame, mask, everyone)
