"""Following some people again, from a frame on which their mask is known, past everyone else's finished masks."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from ...host import Host
from ...media.clip import Clip
from .follow import SAME_BODY, Runner, advance, enlarged, reduced, remember, unit_boxes
from .sam import CERTAIN, Guess, Sam, View
from .tracks import Track, mask_iou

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


def retrace(sam: Sam, clip: Clip, frames: range, seeds: Sequence[Seed], everyone: Sequence[Track], host: Host) -> None:
    """Rewrite each seed's track along `frames`, which are one shot, forwards or backwards."""
    block = lru_cache(maxsize=1)(lambda start: list(clip.frames(range(start, min(start + BLOCK, len(clip))))))
    running: dict[Runner, Seed] = {}
    agreed: dict[Runner, int] = {}
    for frame in frames:
        starting = [seed for seed in seeds if seed.frame == frame]
        fixed = [seed.track for seed in starting]
        running = {runner: seed for runner, seed in running.items() if runner.track not in fixed}
        starting = [seed for seed in starting if frame in seed.track.masks and frame != frames[-1]]
        if not running and not starting:
            continue
        host.tick(frame if frames.step > 0 else len(clip) - 1 - frame, len(clip))
        view = sam.see(block(frame - frame % BLOCK)[frame % BLOCK])
        masks = _step(sam, view, frame, running, everyone, fixed) if running else []
        for (runner, seed), mask in zip(list(running.items()), masks, strict=True):
            same = (mask ^ runner.track.mask(frame)).sum() < seed.tolerance * mask.sum()
            agreed[runner] = agreed.get(runner, 0) + 1 if same else 0
            for track in fixed:
                mask &= ~track.mask(frame)
            if seed.insist or mask.any():
                runner.track.claim(frame, mask, everyone)
            # Old masks that are known to be wrong are cleared for as long as they go on.
            lost = runner.gone(seed.patience) and not (seed.insist and frame + frames.step in runner.track.masks)
            if lost or agreed[runner] >= AGREED:
                del running[runner], agreed[runner]
        running |= {_resume(sam, view, seed): seed for seed in starting}


def _resume(sam: Sam, view: View, seed: Seed) -> Runner:
    mask = seed.track.mask(seed.frame)
    pointer = sam.outline(view, unit_boxes(mask[None])).pointers[0]
    return Runner.start(sam, view, reduced(mask, sam), pointer, seed.track)


def _step(
    sam: Sam, view: View, frame: int, running: dict[Runner, Seed], everyone: Sequence[Track], fixed: Sequence[Track]
) -> list[Tensor]:
    runners = list(running)
    moving = [runner.track for runner in runners]
    for runner, seed in running.items():
        if seed.insist:
            runner.track.doubts.pop(frame, None)
    guess = advance(sam, view, frame, runners)
    for other in everyone:
        if other not in moving and frame in other.masks:
            _give_way(guess, running, other, reduced(other.mask(frame), sam) > 0, other in fixed)
    remember(sam, view, frame, runners, guess)
    return enlarged(guess.logits, moving[0].size)


def _give_way(guess: Guess, running: dict[Runner, Seed], other: Track, held: Tensor, fixed: bool) -> None:
    overlaps = mask_iou(guess.logits > 0, held[None])[:, 0]
    for (runner, seed), logits, overlap in zip(running.items(), guess.logits, overlaps, strict=True):
        # Someone who was in view a frame ago has a better right to a body than someone who was hidden.
        if overlap > SAME_BODY and seed.insist and not fixed and _continues(runner, logits):
            continue
        if overlap > SAME_BODY:
            runner.track.twins.add(other)
            logits.fill_(-CERTAIN)
        else:
            logits.copy_(torch.where(held, logits - HELD, logits))


def _continues(runner: Runner, logits: Tensor) -> bool:
    return not runner.unseen and bool(mask_iou(runner.last[None], logits[None] > 0) > 0.1)
