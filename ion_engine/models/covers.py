"""Sums and draws over the covers of a text.

A *cover* is a sequence of ids that an encoding could start with, and whose last token reaches or passes the
text's end. The probability that a text starts so is the sum over them (ByteSampler, arXiv 2506.14123).
"""

from collections.abc import Iterable
from itertools import islice
from random import Random

import torch

from ion_engine.models.predicting import Run, beginnings
from ion_engine.runtime.errors import IonError
from ion_engine.tokenizer.formats.codec import Endings

Covers = Endings  # there are none where settled ids spell the whole text
Distributions = dict[Run, torch.Tensor]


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
