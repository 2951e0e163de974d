"""Sums and draws over the covers of a text.

A *cover* is a sequence of ids that an encoding could start with, and whose last token reaches or passes the
text's end. The probability that a text starts so is the sum over them (ByteSampler, arXiv 2506.14123).
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from os.path import commonprefix
from random import Random

import torch

from ion_engine.models.predicting import Run, beginnings
from ion_engine.runtime.errors import IonError
from ion_engine.tokenizer.formats.codec import Endings

Covers = Endings  # there are none where settled ids spell the whole text
Distributions = dict[Run, torch.Tensor]

_FEW_WAYS, _MOST_WAYS = 16, 256


def reached(runs: Iterable[Run], logs: Distributions) -> dict[Run, float]:
    """The log-probability of each run, and of its beginnings."""
    found: dict[Run, float] = {(): 0.0}
    for run in beginnings(runs)[1:]:
        found[run] = found[run[:-1]] + logs[run[:-1]][run[-1]].item()
    return found


def weights(covers: Covers, logs: Distributions) -> torch.Tensor:
    """The log-probability of each cover."""
    before = reached(covers, logs)
    return torch.cat([before[run] + logs[run][last].cpu().double() for run, last in covers.items()])


def total(covers: Covers, logs: Distributions) -> float:
    return weights(covers, logs).logsumexp(0).item() if covers else 0.0


def draw_cover(covers: Covers, logs: Distributions, temperature: float, random: Random) -> Run:
    if not covers:
        return ()
    at = draw(weights(covers, logs), temperature, random)
    return next(islice(((*run, id) for run, last in covers.items() for id in last), at, None))


def draw(logs: torch.Tensor, temperature: float, random: Random) -> int:
    if logs.max() == -torch.inf:
        raise IonError("The model gives this text no probability, so it cannot tell what follows.")
    if not temperature:
        return int(logs.argmax())
    sums = (logs.cpu().double() / temperature).softmax(0).cumsum(0)  # `multinomial` is far slower
    return int(torch.searchsorted(sums, sums[-1] * (1 - random.random())))


def leads_to(covers: Covers, start: Run, logs: Distributions) -> bool:
    """Whether `start` and the likeliest ids after it begin with one of `covers`."""
    run: Run = ()
    while covers and run in logs:
        id = start[len(run)] if len(run) < len(start) else int(logs[run].argmax())
        if id in covers.get(run, ()):
            return True
        run += (id,)
    return not covers


class Ways:
    """A write-only model may write each phrase as one token or as its `parts`, so a text has many covers."""

    def __init__(self, parts: Mapping[int, Sequence[int]]) -> None:
        self.parts, self._phrases = parts, {tuple(each): id for id, each in parts.items()}
        self._longest = max(map(len, self._phrases))

    def expanded(self, covers: Covers, predict: Callable[[list[Run]], Distributions]) -> tuple[Covers, float]:
        """`covers` with their runs written in every way, and a log to add to their total.

        The ways multiply along a text. Where they get too many, only the likeliest goes on, and the added
        log gives it the probability of all.
        """
        head: Run = ()
        added = 0.0
        while covers and (cut := self._cut(list(covers))):
            ways = [head + way for way in self._of(next(iter(covers))[:cut])]
            found = reached(ways, predict(ways))
            head = max(ways, key=found.__getitem__)
            added += torch.tensor([found[way] - found[head] for way in ways]).logsumexp(0).nan_to_num().item()
            covers = {run[cut:]: last for run, last in covers.items()}
        return {head + way: last for run, last in covers.items() for way in self._of(run)}, added

    def _last_tokens(self, run: Run, end: int) -> list[tuple[int, int]]:
        """Each token that could end at `end`, and where it starts."""
        starts = range(max(end - self._longest, 0), end)
        phrases = [(self._phrases[run[at:end]], at) for at in starts if run[at:end] in self._phrases]
        return [(run[end - 1], end - 1), *phrases]

    def _of(self, run: Run) -> list[Run]:
        ways: list[list[Run]] = [[()]]
        for end in range(1, len(run) + 1):
            ways.append([(*way, id) for id, start in self._last_tokens(run, end) for way in ways[start]])
        return ways[-1]

    def _cut(self, runs: list[Run]) -> int:
        """The first place that all runs reach in too many ways, between phrases if it can be. Else 0."""
        run, counts = max(runs, key=len), [1]
        for end in range(1, len(commonprefix(runs)) + 1):  # noqa: RUF071 (ids are meant)
            counts.append(sum(counts[start] for _, start in self._last_tokens(run, end)))
            later = range(end + 1, min(end + self._longest, len(run)) + 1)
            crossed = any(start < end for stop in later for _, start in self._last_tokens(run, stop))
            if counts[-1] > (_MOST_WAYS if crossed else _FEW_WAYS):
                return end
        return 0
