"""Selection by the tokens that candidates really save: start large, shrink to fit, then swap."""

from concurrent.futures import Executor

import numpy as np

from ion_engine.events import Job, SelectionProgress
from ion_engine.selection.contest import Contest, highest
from ion_engine.selection.market import Market

ROUNDS = 24


def select(contest: Contest, budget: int, pool: Executor, threads: int, job: Job) -> np.ndarray:
    """Up to `budget` candidates, the most valuable first."""
    market = Market(contest, budget, pool, threads)
    trust = np.maximum(1 - 1.5 / market.frequency, 0.05)
    free = ~market.fixed
    chosen = market.fixed.copy()
    chosen[highest(market.promise, free, 2 * budget)] = True
    values = np.zeros(len(free))
    every = max(1, min(8, len(market.phrases.edges) // 200))
    for turn in range(ROUNDS):
        sums, rate = market.price(chosen, every, turn)
        job.emit(
            SelectionProgress(turn + 1, ROUNDS, rate * len(contest.stream.symbols) / max(contest.words, 1))
        )
        values = (sums + np.sqrt(market.frequency) / 100) * trust
        size = np.count_nonzero(chosen & free)
        added = highest(values, ~chosen, budget * (ROUNDS - 1 - turn) // ROUNDS // 12 if turn > 5 else 0)
        chosen[highest(-values, chosen & free, min(size - budget, size // 7 + (turn > 5) * size))] = False
        chosen[added] = True
    taken = np.flatnonzero(chosen & free)
    return market.candidates[taken[np.argsort(-values[taken], kind="stable")]]
