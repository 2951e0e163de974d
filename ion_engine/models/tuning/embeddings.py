"""Growing a model's embeddings, and starting each new row from the tokens that it replaces."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from ion_engine.building.extending.extension import Extension
from ion_engine.models.loading import Model
from ion_engine.models.scoring import Row, predictions
from ion_engine.models.tuning.texts import spread
from ion_engine.runtime.events import Job

READ_LAST = 0.5  # of an input row; the rest is the mean of its parts
PREDICT_FIRST = 0.75  # of an output row, likewise
_COUNTED_CHARACTERS = 2_000_000
_RIDGE = 0.01
# vLLM, SGLang, MLX-LM and llama.cpp's converter each ignore or refuse a separate head in some of these.
_ALWAYS_TIED = "gemma|cohere|gpt2|lfm2"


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
