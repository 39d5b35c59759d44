"""Finding each character in a result: SAM is prompted from the cast on every frame, and remembers them between."""

import torch
from torch import Tensor

from ..tracker.regions import one_owner
from ..tracker.sam import CERTAIN, Guess, Memory, Sam, View
from .prompts import prompts_for

CLEAR = 0.93  # SAM's rating from which a prompted mask needs no second opinion
WORTH_REMEMBERING = 0.8
IN_PLACE = 0.3  # the least IoU with the performer's mask: under it, SAM has found something else
NEAR_THE_CAST = 0.3  # what that IoU counts for, beside SAM's rating, in the choice between two masks


class Outliner:
    """Takes the frames of one result in order. A character keeps their row throughout."""

    def __init__(self, sam: Sam) -> None:
        self._sam = sam
        self._memories: dict[int, Memory] = {}

    def __call__(self, picture: Tensor, performers: Tensor) -> tuple[Tensor, list[int]]:
        """Logits `[N,h,w]` for the performers' masks `[N,h,w]`, and the rows that kept the performer's."""
        logits = (2 * performers.float() - 1) * CERTAIN
        present = performers.flatten(1).any(1).nonzero()[:, 0].tolist()
        if not present:
            return logits, []
        view = self._sam.see(picture)
        prompted = self._sam.segment(view, *prompts_for(performers[present]))
        guesses = dict(zip(present, _rows(prompted), strict=True))
        # Where people overlap, a box and points leave doubt about whose limb is whose. Their looks do not.
        doubtful = [row for row in present if guesses[row].quality < CLEAR and row in self._memories]
        if doubtful:
            followed = self._sam.follow(view, [self._memories[row] for row in doubtful], list(performers[doubtful]))
            for row, guess in zip(doubtful, _rows(followed), strict=True):
                guesses[row] = max(guesses[row], guess, key=lambda choice: _merit(choice, performers[row]))
        lost = [row for row in present if _overlap(guesses[row], performers[row]) < IN_PLACE]
        for row in present:
            if row in lost:
                logits[row] = logits[row].clamp(max=1)  # Whoever was found has the better claim.
            else:
                logits[row] = guesses[row].logits[0]
                self._remember(row, view, guesses[row])
        return one_owner(logits), lost

    def _remember(self, row: int, view: View, guess: Guess) -> None:
        if guess.quality < WORTH_REMEMBERING:
            return
        is_first = row not in self._memories
        cells = self._sam.memorise(view, guess.logits, prompted=is_first)[0]
        if is_first:
            self._memories[row] = Memory(cells, guess.pointers[0])
        else:
            self._memories[row].add(cells, guess.pointers[0])


def _rows(guess: Guess) -> list[Guess]:
    """A guess of one person for each of its people."""
    return [Guess(*(field[row : row + 1] for field in guess)) for row in range(len(guess.logits))]


def _overlap(guess: Guess, performer: Tensor) -> float:
    mask = guess.logits[0] > 0
    return float(torch.count_nonzero(mask & performer) / torch.count_nonzero(mask | performer))


def _merit(guess: Guess, performer: Tensor) -> float:
    return float(guess.quality) + NEAR_THE_CAST * _overlap(guess, performer)
