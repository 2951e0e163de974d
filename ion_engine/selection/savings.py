"""Selection by the tokens that candidates really save: seed a vocabulary, then swap worst for best."""

from concurrent.futures import Executor

import numpy as np

from ion_engine.events import Job, SelectionProgress
from ion_engine.selection.contest import Contest, highest
from ion_engine.selection.market import Market

ROUNDS = 24
FIRST_SWAP = 0.2  # of the budget; later swaps shrink quadratically
LAST_SWAP = 0.003
SLACK = 0.5  # early on, a swap may look this much worse than it gains: it shakes the search loose
ENTRY_ODDS = 0.6  # only some candidates may enter in a round, so overlapping ones do not enter together
MEMORY = 0.6  # the weight of earlier rounds, when a round measures only part of the text
FIRST_UNITS, LAST_UNITS = 1_400_000, 5_500_000  # how much text a round measures
RANKING_UNITS = 700_000
RANKED_ALONE = 500  # the best tokens are ordered by one last measurement


def select(contest: Contest, budget: int, pool: Executor, threads: int, job: Job) -> np.ndarray:
    """Up to `budget` candidates, the most valuable first."""
    market = Market(contest, budget, pool, threads)
    free = ~market.fixed
    chosen = market.fixed.copy()
    chosen[highest(market.promise, free, budget)] = True
    rounds = ROUNDS if 0 < budget < np.count_nonzero(free) else 1
    random = np.random.PCG64(0)  # its raw stream is the same in every NumPy
    values = None
    for turn in range(rounds):
        left = 1 - turn / rounds
        every = market.stride(LAST_UNITS + (FIRST_UNITS - LAST_UNITS) * left) if turn < rounds - 2 else 1
        fresh, tokens = market.price(chosen, every, turn)
        values = fresh if values is None or every == 1 else MEMORY * values + (1 - MEMORY) * fresh
        job.emit(SelectionProgress(turn + 1, rounds, float(tokens) / max(contest.words, 1)))

        count = int(budget * max(FIRST_SWAP * left * left, LAST_SWAP)) + 1
        lucky = random.random_raw(len(free) // 8 + 1).view(np.uint8)[: len(free)] < 256 * ENTRY_ODDS
        entering = _descending(values, highest(values, ~chosen & lucky, count))
        leaving = _descending(-values, highest(-values, chosen & free, count))
        count = min(len(entering), len(leaving))
        count = int(np.count_nonzero(values[entering[:count]] > values[leaving[:count]] * (1 - SLACK * left)))
        chosen[entering[:count]], chosen[leaving[:count]] = True, False
    assert values is not None
    return market.candidates[_rank(market, chosen, values, job)]


def _rank(market: Market, chosen: np.ndarray, values: np.ndarray, job: Job) -> np.ndarray:
    """Order by elimination, a third at a time, so that every prefix is a good vocabulary of its size."""
    ranked: list[np.ndarray] = []
    while True:
        job.check()
        order = _descending(values, np.flatnonzero(chosen & ~market.fixed))
        staying = len(order) * 2 // 3 if len(order) > RANKED_ALONE else 0
        ranked.append(order[staying:])
        if not staying:
            return np.concatenate(ranked[::-1])
        chosen[order[staying:]] = False
        fresh, _ = market.price(chosen, market.stride(RANKING_UNITS), len(ranked))
        values = np.maximum(fresh, (values + fresh) / 2)


def _descending(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return indices[np.argsort(-values[indices], kind="stable")]
