"""The loss that teaches an extended model, the student, to write text as often as its base, the teacher.

The new tokens form a tree by their parts: ` of the` lies under ` of`, and ` of the year` under ` of the`.
A token's *mass* is the student's probability of it and of all that lie under it. The teacher reads the same
text with each new token spelled as its parts, and gives a target for each step down the tree:

1. Which old token comes next. The student's masses should be the teacher's probabilities.
2. Where the text goes on with ` of`, whether to stop there or to go down to ` of the` or ` of a`. The teacher
   has read ` of` too, so its next prediction trains every phrase under ` of` at once.

After ` of` by itself, ` the` stays as likely as the teacher finds it, though the tuning text never has that
pair. So a model that is unsure of a phrase can write its first word, and a prompt can end anywhere.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from ion_engine.models.bits_per_byte import Row
from ion_engine.models.loading import Model, mixed_precision
from ion_engine.models.tuning.examples import spelled

HIDDEN_WEIGHT = 1.0  # of the squared difference between the two models' last hidden states


@dataclass
class _Node:
    """A run of old tokens. `token` is the longest token that it starts with."""

    token: int
    children: dict[int, "_Node"] = field(default_factory=dict)
    endings: list[tuple[int, int]] = field(
        default_factory=list
    )  # each part that completes a phrase, and that


class Prediction(NamedTuple):
    logits: torch.Tensor
    states: torch.Tensor


@contextmanager
def only_at(model: Model, places: torch.Tensor) -> Iterator[list[torch.Tensor]]:
    """Inside the block, the head sees only the `places` of a batch. The list gets its input."""
    states: list[torch.Tensor] = []

    def select(_: Any, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        states.append(inputs[0][places])
        return states[0][None]

    with model.get_output_embeddings().register_forward_pre_hook(select):
        yield states


def predict(model: Model, rows: Sequence[Row]) -> Prediction:
    """What `model` makes of the text before each scored id of `rows`."""
    ids = torch.zeros(
        len(rows), max(len(given) + len(scored) for given, scored in rows) - 1, dtype=torch.long
    )
    places = torch.zeros_like(ids, dtype=torch.bool)
    for at, (given, scored) in enumerate(rows):
        end = len(given) + len(scored) - 1
        ids[at, :end] = torch.tensor([*given, *scored][:-1])
        places[at, len(given) - 1 : end] = True
    with only_at(model, places.to(model.device)) as states, mixed_precision(model.device):
        logits = model(ids.to(model.device), use_cache=False).logits[0]
    return Prediction(logits.float(), states[0].float())


class Distiller:
    """`parts` are those of each new token. The ids below `first_id` are the teacher's."""

    def __init__(self, teacher: Model, parts: Mapping[int, Sequence[int]], adapt: bool) -> None:
        self.teacher, self.parts, self.adapt, self.first_id = teacher, parts, adapt, min(parts)
        self.roots: dict[int, _Node] = {}
        above: dict[int, list[int]] = {}  # each token of the tree, and those that it lies under
        for id, (first, *rest) in sorted(parts.items(), key=lambda item: len(item[1])):
            node = self.roots.setdefault(first, _Node(first))
            for part in rest[:-1]:
                node = node.children.setdefault(part, _Node(node.token))
            above[id] = [node.token, *above.setdefault(node.token, [])]
            if rest:
                node.endings.append((rest[-1], id))
                node.children[rest[-1]] = _Node(id)
        self._column = {id: column for column, id in enumerate([*self.roots, *parts])}
        self._ids = torch.tensor(list(self._column), device=teacher.device)
        pairs = [(self._column[id], self._column[each]) for id in parts for each in above[id]]
        self._lower, self._upper = torch.tensor(pairs, device=teacher.device).T

    def loss(self, student: Model, rows: Sequence[Row]) -> torch.Tensor:
        """The sum over the scored ids of `rows`."""
        old = [Row(spelled(given, self.parts), spelled(scored, self.parts)) for given, scored in rows]
        places, (at, token), (fork, place, part, phrase) = self._walk(rows)
        # Names are reused so that each array of logits is freed early: they decide the peak of memory.
        with torch.no_grad():
            taught, wanted = predict(self.teacher, old)
            taught = taught[:, : self.first_id].softmax(-1)
            down, taught, wanted = taught[place, part], taught[places], wanted[places]
            total = down.new_zeros(len(at)).index_add(0, fork, down)
            down, stop = down / total.clamp(min=1)[fork], (1 - total).clamp(min=0)
        logs, states = predict(student, rows)
        logs = logs.log_softmax(-1)
        own = logs[:, self._ids].clamp(min=-60)
        masses = own.exp().index_add(1, self._upper, own.exp()[:, self._lower]).log()

        roots = len(self.roots)
        loss = -(taught * logs[:, : taught.shape[1]]).sum()
        loss -= (taught[:, self._ids[:roots]] * (masses - own)[:, :roots]).sum()
        loss -= (down * masses[at[fork], phrase]).sum() + (stop * own[at, token] - masses[at, token]).sum()
        differences = (states - wanted).square().mean(-1) / wanted.square().mean(-1).clamp(min=1e-6)
        loss += HIDDEN_WEIGHT * differences.sum()
        if self.adapt:
            true = torch.tensor([id for row in rows for id in row.scored], device=logs.device)
            loss -= logs.gather(1, true[:, None]).sum()
        return loss

    def _walk(self, rows: Sequence[Row]) -> tuple[torch.Tensor, ...]:
        """Follow the text down the tree from the start of each of the student's tokens.

        Returns, as columns:
        - the teacher's place for each of the student's;
        - each *fork*: a place of the student's, and a token there that has phrases under it;
        - each *branch*: its fork, the teacher's place and token that complete it, and its phrase.
        """
        places: list[int] = []
        forks: dict[tuple[int, int], int] = {}
        branches: list[tuple[int, int, int, int]] = []
        offset = 0
        for row in rows:
            text, starts, start = spelled(row.scored, self.parts), {}, 0
            for id in row.scored:
                starts[start] = len(places)
                places.append(offset + start)
                start += len(self.parts.get(id, (id,)))
            for start, at in starts.items():
                node, end = self.roots.get(text[start]), start + 1
                while node and end < len(text):
                    for part, phrase in node.endings:
                        fork = forks.setdefault((at, self._column[node.token]), len(forks))
                        branches.append((fork, offset + end, part, self._column[phrase]))
                    if node.children:
                        forks.setdefault((at, self._column[node.token]), len(forks))
                    node, end = node.children.get(text[end]), end + 1
            offset += len(text)

        def columns(table: Any, width: int) -> torch.Tensor:
            return torch.tensor(table, dtype=torch.long, device=self.teacher.device).view(-1, width).T

        return columns(places, 1)[0], columns(list(forks), 2), columns(branches, 4)
