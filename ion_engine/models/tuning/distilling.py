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

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ion_engine.models.loading import Model
from ion_engine.models.predicting import Run
from ion_engine.models.scoring import Row, predict
from ion_engine.models.tuning.examples import spelled

HIDDEN_WEIGHT = 1.0  # of the squared difference between the two models' last hidden states


class Distiller:
    """`parts` are those of each new token. The ids below `first_id` are the teacher's."""

    def __init__(self, teacher: Model, parts: Mapping[int, Sequence[int]], adapt: bool) -> None:
        self.teacher, self.parts, self.adapt, self.first_id = teacher, parts, adapt, min(parts)
        self._phrases = {tuple(each): id for id, each in parts.items()}
        # For each run that a phrase goes on from, each part that would complete a phrase, and that phrase.
        self._endings: dict[Run, list[tuple[int, int]]] = {}
        above: dict[int, list[int]] = {}  # the tokens that each phrase lies under
        by_length = sorted(self._phrases, key=len)
        for run in by_length:
            id, parent = self._phrases[run], self._first_token(run[:-1] or run)
            above[id] = [parent, *above.get(parent, [])]
            for end in range(1, len(run)):
                self._endings.setdefault(run[:end], [])
            self._endings.setdefault(run[:-1], []).append((run[-1], id))
        self.roots = dict.fromkeys(run[0] for run in by_length)
        self._column = {id: column for column, id in enumerate([*self.roots, *parts])}
        self._ids = torch.tensor(list(self._column), device=teacher.device)
        pairs = [(self._column[id], self._column[each]) for id in parts for each in above[id]]
        self._lower, self._upper = torch.tensor(pairs, device=teacher.device).T

    def _first_token(self, run: Run) -> int:
        """The longest token that `run` starts with."""
        while len(run) > 1 and run not in self._phrases:
            run = run[:-1]
        return self._phrases[run] if len(run) > 1 else run[0]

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
            text, start = tuple(spelled(row.scored, self.parts)), 0
            for id in row.scored:
                for end in range(start + 1, len(text)):
                    if (run := text[start:end]) not in self._endings:
                        break
                    fork = forks.setdefault((len(places), self._column[self._first_token(run)]), len(forks))
                    for part, phrase in self._endings[run]:
                        branches.append((fork, offset + end, part, self._column[phrase]))
                places.append(offset + start)
                start += len(self.parts.get(id, (id,)))
            offset += len(text)

        def columns(table: Any, width: int) -> torch.Tensor:
            return torch.tensor(table, dtype=torch.long, device=self.teacher.device).view(-1, width).T

        return columns(places, 1)[0], columns(list(forks), 2), columns(branches, 4)
