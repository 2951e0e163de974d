"""The probability of a text under an extended model, which can write it in many ways.

It may write ` of the` as one token or as two, and the text's probability is the sum over all such ways.
A short continuation has few, and `expanded` follows each. For a long text, `bits` estimates the sum.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from os.path import commonprefix
from random import Random

import numpy as np
import torch

from ion_engine.models.covers import Covers, Distributions, reached
from ion_engine.models.loading import Model
from ion_engine.models.predicting import Run
from ion_engine.models.scoring import Row, predictions, total_bits
from ion_engine.runtime.events import Job

_FEW_WAYS, _MOST_WAYS = 16, 256


class Ways:
    """`parts` are the old ids that each phrase can be written as. Every text here is in old ids."""

    def __init__(self, parts: Mapping[int, Sequence[int]]) -> None:
        self._phrases = {tuple(each): id for id, each in parts.items()}
        self._longest = max(map(len, self._phrases))

    def _lattice(self, run: Run) -> Iterator[list[tuple[int, int]]]:
        """For each place in `run`, each token that could start there, with the place where it ends."""
        for at, id in enumerate(run):
            ends = range(at + 1, min(at + self._longest, len(run)) + 1)
            phrases = [(self._phrases[run[at:end]], end) for end in ends if run[at:end] in self._phrases]
            yield [(id, at + 1), *phrases]

    def bits(self, model: Model, rows: Sequence[Row], job: Job) -> float:
        """The bits for the scored ids of `rows`.

        One pass over the old ids gives the sum, as if the model read each phrase exactly like its parts. A
        way is then drawn by its probability, and a second pass adds what reading the phrases really costs.
        This is importance sampling with one sample, so on average it gives too many bits, and never too few.
        """
        random, drawn, correction = Random(0), [], 0.0
        for (given, ids), logits, _ in predictions(model, rows, job):
            logs, lattice = logits.log_softmax(-1).cpu().numpy(), list(self._lattice(tuple(ids)))
            rest = np.zeros(len(ids) + 1)  # the log-probability of the text from each place on
            for at in reversed(range(len(ids))):
                rest[at] = np.logaddexp.reduce([logs[at, id] + rest[end] for id, end in lattice[at]])
            way, at = [], 0
            while at < len(ids):
                chances = {
                    (id, end): math.exp(logs[at, id] + rest[end] - rest[at]) for id, end in lattice[at]
                }
                id, at = random.choices(lattice[at], list(chances.values()))[0]
                way.append(id)
                correction += math.log2(chances[id, at])
            drawn.append(Row(given, way))
        return total_bits(model, drawn, job) + correction

    def expanded(
        self, covers: Covers, logs_after: Callable[[list[Run]], Distributions]
    ) -> tuple[Covers, float]:
        """`covers` with their runs written in every way, and a log to add to their total.

        The ways multiply along a text. Where they get too many, only the likeliest goes on, and the added
        log gives it the probability of all.
        """
        head: Run = ()
        added = 0.0
        while covers and (cut := self._cut(list(covers))):
            ways = [head + way for way in self._of(next(iter(covers))[:cut])]
            found = reached(ways, logs_after(ways))
            head = max(ways, key=found.__getitem__)
            added += torch.tensor([found[way] - found[head] for way in ways]).logsumexp(0).nan_to_num().item()
            covers = {run[cut:]: last for run, last in covers.items()}
        return {head + way: last for run, last in covers.items() for way in self._of(run)}, added

    def _of(self, run: Run) -> list[Run]:
        ways: list[list[Run]] = [[()], *([] for _ in run)]  # those that reach each place
        for at, tokens in enumerate(self._lattice(run)):
            for id, end in tokens:
                ways[end] += [(*way, id) for way in ways[at]]
        return ways[-1]

    def _cut(self, runs: list[Run]) -> int:
        """The first place that all runs reach in too many ways, between phrases if it can be. Else 0."""
        shared = len(commonprefix(runs))  # noqa: RUF071 (ids are meant)
        counts = Counter([0])  # of the ways that reach each place
        for cut, tokens in enumerate(islice(self._lattice(max(runs, key=len)), shared), 1):
            for _, end in tokens:
                counts[end] += counts[cut - 1]
            is_inside_phrase = max(counts) > cut
            if counts[cut] > (_MOST_WAYS if is_inside_phrase else _FEW_WAYS):
                return cut
        return 0
