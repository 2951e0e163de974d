"""What a model predicts for rows of ids, and the bits that it needs for them.

Divided by the text's bytes, those compare models that have different tokenizers, as a loss per token cannot.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from ion_engine.interface.base import BaseTokenizer
from ion_engine.models.loading import Model, mixed_precision
from ion_engine.runtime.events import Job
from ion_engine.runtime.text import batched

WINDOW = 1024  # tokens
_BATCH_TOKENS = 512
_NOT_SCORED = -100


class Row(NamedTuple):
    """The model reads `given`, which may not be empty, and is scored on `scored`, which follows it."""

    given: Sequence[int]
    scored: Sequence[int]


def length_of(row: Row) -> int:
    return len(row.given) + len(row.scored)


def start_id(tokenizer: BaseTokenizer) -> int:
    """The token before a text. A first token cannot be scored without one, so a line break may stand in."""
    return (tokenizer.ids_before_text or tokenizer.encode("\n"))[-1]


def _padded(rows: Sequence[Row], device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids to read, and after each the id to score, if any. Padding at a row's end needs no mask."""
    ids = [torch.tensor([*given, *scored]) for given, scored in rows]
    targets = [torch.tensor([_NOT_SCORED] * len(given) + list(scored)) for given, scored in rows]
    return pad_sequence(ids, True)[:, :-1].to(device), pad_sequence(targets, True, _NOT_SCORED)[:, 1:].to(
        device
    )


def _batches(rows: Iterable[Row], job: Job) -> Iterator[list[Row]]:
    """Rows of like lengths go together, so that they need little padding."""
    return job.checked(batched(sorted(rows, key=length_of), _BATCH_TOKENS, length_of))


def predict(
    model: Model, rows: Sequence[Row], places: list[int] | slice = slice(None)
) -> tuple[torch.Tensor, torch.Tensor]:
    """The logits before the scored ids with these `places`, and the last hidden state before every one."""
    ids, targets = _padded(rows, model.device)
    states = []

    def select(_: Any, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        states.append(inputs[0][targets != _NOT_SCORED])
        return states[0][places][None]  # so that the head computes no other logits

    with model.get_output_embeddings().register_forward_pre_hook(select), mixed_precision(model.device):
        return model(ids, use_cache=False).logits[0].float(), states[0].float()


@torch.no_grad()
def predictions(
    model: Model, rows: Iterable[Row], job: Job
) -> Iterator[tuple[Row, torch.Tensor, torch.Tensor]]:
    """Each row, the shortest first, with what `predict` gives for it."""
    for batch in _batches(rows, job):
        sizes = [len(row.scored) for row in batch]
        yield from zip(batch, *(each.split(sizes) for each in predict(model, batch)), strict=True)


@torch.no_grad()
def total_bits(model: Model, rows: Iterable[Row], job: Job) -> float:
    """The bits that a model needs for the scored ids of all `rows`.

    `model` is one of `transformers`, or has a `device` and gives logits for ids, as a trial's does.
    """
    nats = 0.0
    for batch in _batches(rows, job):
        ids, targets = _padded(batch, model.device)
        with mixed_precision(model.device):
            logits = model(ids, use_cache=False).logits if hasattr(model, "config") else model(ids)
        nats += cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="sum").item()
    return nats / math.log(2)
