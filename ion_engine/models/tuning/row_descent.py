"""Gradient descent on the new rows alone, suited to having few examples of each.

Adam moves a row that was seen once as far as one that was seen a thousand times, which in a short run makes
the model worse. Here a step follows the gradient's size.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.functional import embedding, linear

from ion_engine.models.loading import Model
from ion_engine.models.tuning.embeddings import Head, is_tied, whitened

INPUT_RATE = 0.12  # of a row's first step, as a share of the rows' own size
OUTPUT_RATE = 1.5  # under whitened hidden states, so that it suits any model
_LATEST_MOMENTS = 0.1


class RowDescent:
    """Copies of the rows stand in for them, so that no gradient of a whole table is computed."""

    def __init__(self, model: Model, parts: Mapping[int, Sequence[int]], head: Head) -> None:
        self.model, self.head, self.tied = model, head, is_tied(model)
        table, layer = model.get_input_embeddings().weight, model.get_output_embeddings().weight
        self._ids = torch.tensor(list(parts), device=table.device)
        self.inputs = table[self._ids].detach().float().requires_grad_()
        # If they are tied, the two share their values but gather their gradients apart.
        self.outputs = (self.inputs if self.tied else layer[self._ids].float()).detach().requires_grad_()
        self.squares = self.inputs.new_zeros(len(parts), 1)  # of each input row's gradients so far
        self._size = (self.inputs - self.inputs.mean(0)).norm().item() / len(parts) ** 0.5
        self.moments = head.moments.clone()
        self.states: list[torch.Tensor] = []  # the last hidden states of this step

    @contextmanager
    def standing_in(self) -> Iterator[None]:
        """Inside the block the model uses the copies, and at its end it takes their values."""
        table, layer = self.model.get_input_embeddings(), self.model.get_output_embeddings()
        slots = self._ids.new_full((len(table.weight),), -1)
        slots[self._ids] = torch.arange(len(self._ids), device=slots.device)

        def read(_: Any, arguments: tuple[torch.Tensor], vectors: torch.Tensor) -> None:
            slot = slots[arguments[0]]
            scale = getattr(table, "embed_scale", 1)  # as Gemma has
            vectors[slot >= 0] = (embedding(slot[slot >= 0], self.inputs) * scale).to(vectors)

        def predict(_: Any, arguments: tuple[torch.Tensor], logits: torch.Tensor) -> None:
            self.states.append(arguments[0].detach().flatten(0, -2).float())
            bias = None if getattr(layer, "bias", None) is None else layer.bias[self._ids]
            logits[..., self._ids] = linear(arguments[0], self.outputs, bias).to(logits)

        with table.register_forward_hook(read), layer.register_forward_hook(predict):
            yield
        with torch.no_grad():
            layer.weight[self._ids] = self.outputs.to(layer.weight)
            table.weight[self._ids] = self.inputs.to(table.weight)

    @torch.no_grad()
    def step(self, scale: float) -> None:
        """Follow the gradients of the last batch, at `scale` times the rates."""
        # The moments include this step's states. Unusual ones would otherwise take a step far too long.
        states = torch.cat(self.states)
        self.moments.lerp_(states.T @ states / len(states), _LATEST_MOMENTS)
        gradient: Any = self.inputs.grad
        if self.tied:  # keep to directions that hardly change what the row predicts
            gradient = whitened(gradient, self.moments)
        self.squares += gradient.square().sum(1, keepdim=True)
        self.inputs -= scale * INPUT_RATE * self._size * gradient / self.squares.sqrt().clamp(min=1e-20)
        self.outputs -= scale * OUTPUT_RATE / self.head.scale**2 * whitened(self.outputs.grad, self.moments)
        self.inputs.grad = self.outputs.grad = None
