"""Gradient descent on the new rows alone, suited to having few examples of each.

Adam moves a row that was seen once as far as one that was seen a thousand times, which in a short run makes
the model worse. Here a step follows the gradient's size, and is shared among phrases with similar parts: what
` of the` teaches about ending in ` the` also reaches ` into the`.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.functional import embedding, linear, normalize, pad

from ion_engine.models.loading import Model
from ion_engine.models.tuning.embeddings import Head, is_tied, whitened

# The size of a step, as a share of the rows' own: of one row's first step, and of the step that all share.
INPUT_RATE, SHARED_RATE = 0.12, 0.02
OUTPUT_RATE = 1.5  # under whitened hidden states, so that it suits any model
SHARING = 4.0  # how much of a step goes to a phrase with the same parts
MAX_SHARERS = 10
_LATEST_MOMENTS = 0.1


class RowDescent:
    """Copies of the rows stand in for them, so that no gradient of a whole table is computed.

    Unless `keep_old`, the output rows of the phrases' first parts are trained too.
    """

    def __init__(self, model: Model, parts: Mapping[int, Sequence[int]], head: Head, keep_old: bool) -> None:
        self.model, self.head, self.tied = model, head, is_tied(model)
        table, layer = model.get_input_embeddings().weight, model.get_output_embeddings().weight
        firsts = [] if keep_old or self.tied else sorted({each[0] for each in parts.values()})
        self._read = torch.tensor(list(parts), device=table.device)
        self._written = torch.tensor([*parts, *firsts], device=table.device)
        self.inputs = table[self._read].detach().float().requires_grad_()
        # If they are tied, the two share their values but gather their gradients apart.
        self.outputs = (self.inputs if self.tied else layer[self._written].float()).detach().requires_grad_()
        self.squares = self.inputs.new_zeros(len(parts), 1)  # of each input row's gradients so far
        self._size = (self.inputs - self.inputs.mean(0)).norm().item()
        self._input_features = _features(table, [each[::-1] for each in parts.values()])
        self._output_features = pad(_features(layer, list(parts.values())), (0, 0, 0, len(firsts)))
        self.moments = head.moments.clone()
        self._states: list[torch.Tensor] = []  # the last hidden states of this step

    @contextmanager
    def standing_in(self) -> Iterator[None]:
        """Inside the block the model uses the copies, and at its end it takes their values."""
        table, layer = self.model.get_input_embeddings(), self.model.get_output_embeddings()
        slots = self._read.new_full((len(table.weight),), -1)
        slots[self._read] = torch.arange(len(self._read), device=slots.device)

        def read(_: Any, arguments: tuple[torch.Tensor], vectors: torch.Tensor) -> None:
            slot = slots[arguments[0]]
            scale = getattr(table, "embed_scale", 1)  # as Gemma has
            vectors[slot >= 0] = (embedding(slot[slot >= 0], self.inputs) * scale).to(vectors)

        def predict(_: Any, arguments: tuple[torch.Tensor], logits: torch.Tensor) -> None:
            self._states.append(arguments[0].detach().flatten(0, -2).float())
            bias = None if getattr(layer, "bias", None) is None else layer.bias[self._written]
            logits[..., self._written] = linear(arguments[0], self.outputs, bias).to(logits)

        with table.register_forward_hook(read), layer.register_forward_hook(predict):
            yield
        with torch.no_grad():
            layer.weight[self._written] = self.outputs.to(layer.weight)
            table.weight[self._read] = self.inputs.to(table.weight)

    @torch.no_grad()
    def step(self, scale: float) -> None:
        """Follow the gradients of the last batch, at `scale` times the rates."""
        # The moments include this step's states. Unusual ones would otherwise take a step far too long.
        states, self._states = torch.cat(self._states), []
        self.moments.lerp_(states.T @ states / len(states), _LATEST_MOMENTS)
        gradient: Any = self.inputs.grad
        if self.tied:  # keep to directions that hardly change what the row predicts
            gradient = whitened(gradient, self.moments)
        self.squares += gradient.square().sum(1, keepdim=True)
        own = gradient / self.squares.sqrt().clamp(min=1e-20)
        shared = normalize(self._input_features @ (self._input_features.T @ own), dim=(0, 1))
        self.inputs -= scale * self._size * (INPUT_RATE * own / len(own) ** 0.5 + SHARED_RATE * shared)
        gradient, features = self.outputs.grad, self._output_features
        direction = whitened(gradient + SHARING * features @ (features.T @ gradient), self.moments)
        self.outputs -= scale * OUTPUT_RATE / self.head.scale**2 * direction
        self.inputs.grad = self.outputs.grad = None


@torch.no_grad()
def _features(table: torch.Tensor, phrases: Sequence[Sequence[int]]) -> torch.Tensor:
    """A vector for each phrase, from its first part, its second, and the mean of all but the first.

    What many phrases have in common is scaled down, as their shared steps would add up and overshoot.
    """
    rows = (table[list(parts) * (1 if len(parts) > 1 else 2)].float() for parts in phrases)
    features = torch.stack([torch.cat([each[0], each[1], each[1:].mean(0)]) for each in rows])
    directions, sizes, _ = torch.linalg.svd(normalize(features - features.mean(0)), full_matrices=False)
    return directions * sizes / (1 + sizes**2 / MAX_SHARERS).sqrt()
