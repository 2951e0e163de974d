"""Growing a model's embeddings, and starting each new row from the tokens that it replaces."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from ion_engine.building.extending.extension import Extension
from ion_engine.models.loading import Model
from ion_engine.models.scoring import Row, predictions
from ion_engine.models.tuning.examples import spelled
from ion_engine.models.tuning.texts import spread
from ion_engine.runtime.events import Job

READ_LAST = 0.5  # of an input row; the rest is the mean of its parts
PREDICT_FIRST = 0.75  # of an output row, likewise
_COUNTED_CHARACTERS = 2_000_000
_RIDGE = 0.01
# vLLM, SGLang, MLX-LM and llama.cpp's converter each ignore or refuse a separate head in some of these.
_ALWAYS_TIED = "gemma|cohere|gpt2|lfm2"
LEAD = 1.5  # of a phrase's logit over its first token's, where it is right. More would win close decisions.
MARGIN = 8.0  # by which it stays under the best logit elsewhere
_MARGIN_WEIGHT, _DECAY = 0.1, 0.001
_SPELLED_EVERY = 5  # rows: the model may write a phrase as its parts, and must then go on rightly


class Head(NamedTuple):
    """What a model's output layer is given, and what becomes of its result."""

    moments: torch.Tensor  # the second moments of the last hidden states
    mean: torch.Tensor
    scale: float  # by which the model multiplies the layer's result, as Cohere and Granite do

    @property
    def bias(self) -> torch.Tensor:
        """What to add to an output row to raise its logit by about 1 everywhere."""
        return whitened(self.mean, self.moments) / self.scale


def whitened(rows: Any, moments: torch.Tensor) -> torch.Tensor:
    """`rows` divided by the second `moments` of the hidden states, which a few directions dominate."""
    ridge = _RIDGE * moments.diagonal().mean() * torch.eye(len(moments), device=moments.device)
    return torch.linalg.solve(moments + ridge, rows.T).T


def measure_head(base: Model, rows: Iterable[Row], job: Job) -> Head:
    layer, states, scale = base.get_output_embeddings(), [], 1.0
    for _, logits, hidden in predictions(base, rows, job):
        states.append(hidden)
        result = layer(hidden[-1].to(layer.weight)).float()[: logits.shape[1]]
        scale = (logits[-1] @ result / result.square().sum()).item()
    joined = torch.cat(states)
    return Head(joined.T @ joined / len(joined), joined.mean(0, keepdim=True), scale)


def is_tied(model: Model) -> bool:
    return model.get_input_embeddings().weight is model.get_output_embeddings().weight


def _blended(
    table: torch.Tensor, parts: Mapping[int, Sequence[int]], index: int, share: float
) -> torch.Tensor:
    """For each new token, `share` of the row of its part number `index`, and the rest of its parts' mean."""
    rows = (table[list(each)].float() for each in parts.values())
    return torch.stack([share * each[index] + (1 - share) * each.mean(0) for each in rows])


@torch.no_grad()
def grow(model: Model, extension: Extension, head: Head, *, keep_tied: bool) -> None:
    """Give `model` the new rows. If it stays tied, the input rows serve as both.

    A phrase is read like its end, and predicted like its start, but lower, as it is rarer.
    """
    parts, new = extension.parts, list(extension.parts)
    old_rows = len(model.get_input_embeddings().weight)
    if len(extension.tokenizer) > old_rows:  # some tables have spare rows
        model.resize_token_embeddings(len(extension.tokenizer), mean_resizing=False)
    table, layer = model.get_input_embeddings().weight, model.get_output_embeddings()
    for weight in (table, layer.weight):  # a special token that had no row must not get a random one
        weight[old_rows : min(new)] = weight[:old_rows].mean(0)
    if is_tied(model) and not (
        keep_tied or re.search(_ALWAYS_TIED, model.config.get_text_config().model_type)
    ):
        layer.weight = torch.nn.Parameter(layer.weight.clone())
        model.config.tie_word_embeddings = model.config.get_text_config().tie_word_embeddings = False
    model.requires_grad_(False)
    firsts = [each[0] for each in parts.values()]
    if getattr(layer, "bias", None) is not None:
        layer.bias[new] = layer.bias[firsts]
    table[new] = _blended(table, parts, -1, READ_LAST).to(table)
    if is_tied(model):
        return

    texts = spread(extension.training, _COUNTED_CHARACTERS, replies_only=extension.write_only)
    ids = np.concatenate(extension.with_phrases.encode_batch(texts))
    counts = np.bincount(ids, minlength=len(extension.tokenizer)) + 0.5
    # ` of` keeps its row and stays too likely, so its phrases aim between its counts with and without them.
    before = np.sqrt(counts * (counts + np.bincount(firsts, counts[new], len(counts))))
    lowering = torch.tensor(np.log(counts[new] / before[firsts])).to(head.mean)[:, None] * head.bias
    layer.weight[new] = (_blended(layer.weight, parts, 0, PREDICT_FIRST) + lowering).to(layer.weight)


def fit_output_rows(
    model: Model, parts: Mapping[int, list[int]], rows: Sequence[Row], head: Head, job: Job
) -> None:
    """Make `model` write the longest phrase that fits the text of `rows`, and no other.

    It is sure of these phrases, so each one's row is its first token's, plus a term that tells whether the
    rest follows. Finding that takes one pass through the model.
    """
    firsts, by_length = [each[0] for each in parts.values()], sorted(parts, key=lambda id: -len(parts[id]))
    rows = [*rows, *(Row(given, spelled(scored, parts)) for given, scored in rows[::_SPELLED_EVERY])]
    found, wanted = [], []
    for row, logits, states in predictions(model, rows, job):
        found.append((states, logits[:, firsts] - logits[:, : min(parts)].amax(1, keepdim=True)))
        for at in range(len(row.scored)):
            rest = spelled(row.scored[at:], parts)
            wanted.append(next((id for id in by_length if rest[: len(parts[id])] == parts[id]), -1))
    states, gaps = map(torch.cat, zip(*found, strict=True))
    right = (torch.tensor(wanted)[:, None] == torch.tensor(list(parts))).to(model.device)
    sizes, directions = torch.linalg.eigh(states.T @ states / len(states))
    whitening = directions * (sizes + _DECAY * sizes.mean()).rsqrt()
    states @= whitening
    terms = states.new_zeros(len(whitening), len(parts), requires_grad=True)
    optimizer = torch.optim.LBFGS([terms], max_iter=120, history_size=10, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        leads = states @ terms
        errors = torch.where(right, (leads - LEAD) ** 2, _MARGIN_WEIGHT * (leads + gaps + MARGIN).relu() ** 2)
        (total := errors.sum() / len(rows) + _DECAY * terms.square().sum()).backward()
        return total

    optimizer.step(loss)
    table = model.get_output_embeddings().weight.data
    table[list(parts)] = (table[firsts] + (whitening @ terms.detach()).T / head.scale).to(table)
