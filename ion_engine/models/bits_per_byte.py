"""Bits per byte. Unlike a loss per token, it compares models that have different tokenizers."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch.nn.functional import cross_entropy

from ion_engine.interface.base import BaseTokenizer
from ion_engine.models.loading import Model, mixed_precision
from ion_engine.runtime.events import Job

WINDOW = 1024  # tokens
_BATCH_TOKENS = 1024
_NOT_SCORED = -100


class Row(NamedTuple):
    """The model reads `given`, which may not be empty, and is scored on `scored`, which follows it."""

    given: Sequence[int]
    scored: Sequence[int]


def start_id(tokenizer: BaseTokenizer) -> int:
    """The token before a text. A first token cannot be scored without one, so a line break may stand in."""
    return (tokenizer.ids_before_text or tokenizer.encode("\n"))[-1]


@torch.no_grad()
def total_bits(model: Model, rows: Iterable[Row], job: Job) -> float:
    """The bits that a model needs for the scored ids of all `rows`.

    `model` is one of `transformers`, or has a `device` and gives logits for ids, as a trial's does.
    """
    nats, waiting = 0.0, sorted(rows, key=lambda row: len(row.given) + len(row.scored), reverse=True)
    while waiting:
        job.check()
        length = len(waiting[0].given) + len(waiting[0].scored)
        batch = waiting[: max(1, _BATCH_TOKENS // length)]
        del waiting[: len(batch)]
        ids = torch.zeros(len(batch), length, dtype=torch.long)  # padding at the end needs no mask
        targets = torch.full_like(ids, _NOT_SCORED)
        for at, (given, scored) in enumerate(batch):
            end = len(given) + len(scored)
            ids[at, :end] = torch.tensor([*given, *scored])
            targets[at, len(given) : end] = ids[at, len(given) : end]
        ids = ids[:, :-1].to(model.device)
        with mixed_precision(model.device):
            logits = model(ids, use_cache=False).logits if hasattr(model, "config") else model(ids)
        wanted = targets[:, 1:].flatten().to(logits.device)
        nats += cross_entropy(logits.flatten(0, 1).float(), wanted, reduction="sum").item()
    return nats / math.log(2)
