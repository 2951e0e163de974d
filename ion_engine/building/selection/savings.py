"""Selection by the tokens that candidates really save: seed a vocabulary, then swap worst for best."""

from typing import Protocol

import numpy as np

from ion_engine.building.selection.candidates import descending, highest
from ion_engine.runtime.events import Job, SelectionProgress

ROUNDS = 24
FIRST_SWAP = 0.2  # of the budget; later swaps shrink quadratically
LATER_SWAP = 0.15  # the first swap of a later pass, which starts from a good vocabulary
LAST_SWAP = 0.001
SLACK = 0.5  # early on, a candidate may replace a token that is this much better, to escape local optima
ENTRY_ODDS = 0.6  # only some candidates may enter in a round, so overlapping ones do not enter together
SMOOTHING = 0.6  # the weight of earlier rounds, when a round measures only part of the text
FIRST_UNITS, LAST_UNITS = 1_400_000, 5_500_000  # how much text a round measures
REPLACING_ROUNDS = 16
RANKING_UNITS = 700_000
RANKED_ALONE = 500  # once `rank` has this few tokens left, it sorts them by their last values


class Shortlist(Protocol):
    """Candidates in one numbering. `fixed` ones are in every vocabulary, and only the others compete."""

    fixed: np.ndarray
    first_score: np.ndarray
    words: int  # in the text

    @property
    def units(self) -> float:
        """The text's size."""

    def gains(self, chosen: np.ndarray, every: int, turn: int) -> tuple[np.ndarray, float]:
        """The tokens that each candidate saves, or would save, on unseen text; and the tokens of this text.

        Only one segment in `every` is measured, a different one on each turn, and the result is scaled up.
        """

    def used(self, chosen: np.ndarray) -> np.ndarray:
        """Which of the `chosen` occur when they encode the text."""


def select(shortlist: Shortlist, budget: int, job: Job) -> np.ndarray:
    """The numbers of up to `budget` candidates, the most valuable first."""
    return rank(shortlist, *search(shortlist, budget, job, ROUNDS, 0, ROUNDS), job)


def search(
    shortlist: Shortlist, budget: int, job: Job, rounds: int, done: int, total: int
) -> tuple[np.ndarray, np.ndarray]:
    """Which candidates are chosen after these `rounds`, and their values. `done` of `total` came before."""
    free = ~shortlist.fixed
    chosen = shortlist.fixed.copy()
    chosen[highest(shortlist.first_score, free, budget)] = True
    first = 0 if 0 < budget < np.count_nonzero(free) else rounds - 1  # with no choice, one round does
    random = np.random.PCG64(0)  # its raw stream is the same in every NumPy
    first_swap, slack = (LATER_SWAP, SLACK / 2) if done else (FIRST_SWAP, SLACK)
    values = None
    for turn in range(first, rounds):
        left = 1 - turn / rounds
        every = _stride(shortlist, LAST_UNITS + (FIRST_UNITS - LAST_UNITS) * left) if turn < rounds - 2 else 1
        fresh, tokens = shortlist.gains(chosen, every, turn)
        values = fresh if values is None or every == 1 else SMOOTHING * values + (1 - SMOOTHING) * fresh
        job.emit(SelectionProgress(done + turn + 1, total, float(tokens) / max(shortlist.words, 1)))

        count = int(budget * max(first_swap * left * left, LAST_SWAP)) + 1
        admitted = random.random_raw(len(free) // 8 + 1).view(np.uint8)[: len(free)] < 256 * ENTRY_ODDS
        entering = descending(values, highest(values, ~chosen & admitted, count))
        leaving = descending(-values, highest(-values, chosen & free, count))
        count = min(len(entering), len(leaving))
        count = int(np.count_nonzero(values[entering[:count]] > values[leaving[:count]] * (1 - slack * left)))
        chosen[entering[:count]], chosen[leaving[:count]] = True, False
    assert values is not None
    return chosen, values


def rank(shortlist: Shortlist, chosen: np.ndarray, values: np.ndarray, job: Job) -> np.ndarray:
    """Order by elimination, a third at a time, so that every prefix is a good vocabulary of its size."""
    _replace_unused(shortlist, chosen, values, job)
    ranked: list[np.ndarray] = []
    while True:
        job.check()
        order = descending(values, np.flatnonzero(chosen & ~shortlist.fixed))
        staying = len(order) * 2 // 3 if len(order) > RANKED_ALONE else 0
        ranked.append(order[staying:])
        if not staying:
            return np.concatenate(ranked[::-1])
        chosen[order[staying:]] = False
        fresh, _ = shortlist.gains(chosen, _stride(shortlist, RANKING_UNITS), len(ranked))
        values = np.maximum(fresh, (values + fresh) / 2)


def _replace_unused(shortlist: Shortlist, chosen: np.ndarray, values: np.ndarray, job: Job) -> None:
    """A model would never learn a token that the text does not use, so the next best takes its place.

    That may leave others unused. If the last round still finds some, the vocabulary ends up smaller.
    """
    size, untried = np.count_nonzero(chosen), ~chosen
    for turn in range(REPLACING_ROUNDS + 1):
        job.check()
        chosen &= shortlist.fixed | shortlist.used(chosen)
        missing = int(size - np.count_nonzero(chosen))
        if not missing or not untried.any() or turn == REPLACING_ROUNDS:
            return
        # Longer tokens hide many of the next best too, so each round tries twice as many.
        tried = np.zeros_like(chosen)
        tried[highest(values, untried, missing * 2**turn)] = True
        usable = tried & shortlist.used(chosen | tried)
        chosen[highest(values, usable, missing)] = True
        untried &= ~chosen & (usable | ~tried)


def _stride(shortlist: Shortlist, units: float) -> int:
    """To measure about `units` of the text, take one segment in this many."""
    return max(1, round(shortlist.units / units))
