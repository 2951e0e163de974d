"""The loss that teaches an extended model, the student, to write as its base, the teacher, does.

The teacher reads the same text with each new token spelled as its parts. Before each of the student's tokens,
the two should have the same last hidden state, and should expect the same old token next.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import torch
from torch.nn.functional import cross_entropy, kl_div

from ion_engine.models.loading import Model
from ion_engine.models.scoring import Row, predict
from ion_engine.models.tuning.examples import spelled

HIDDEN_WEIGHT = 1.0  # of the squared difference between the two models' last hidden states
# A task model is nearly always sure, and its runners-up count for nothing unless a temperature lifts them.
TEMPERATURE, RUNNERS_UP = 3.0, 8


class Distiller:
    """`parts` are those of each new token, and the ids below the first of those are the teacher's.

    If `reading_only`, the student learns to read phrases, and `fit_output_rows` later makes it write them.
    `scale` is that of the teacher's head.
    """

    def __init__(
        self,
        teacher: Model,
        parts: Mapping[int, Sequence[int]],
        scale: float,
        *,
        adapt: bool,
        reading_only: bool,
    ) -> None:
        self.teacher, self.parts, self.adapt, self.reading_only = teacher, parts, adapt, reading_only
        self.scale, self.first_id = scale, min(parts)
        starts = [*range(self.first_id), *(each[0] for each in parts.values())]
        self._starts = torch.tensor(starts, device=teacher.device)  # the old token that each id starts with

    def loss(self, student: Model, rows: Sequence[Row]) -> torch.Tensor:
        """The sum over the scored ids of `rows`."""
        old = [Row(spelled(given, self.parts), spelled(scored, self.parts)) for given, scored in rows]
        ids = [id for row in rows for id in row.scored]
        places = [0, *accumulate(len(self.parts.get(id, (id,))) for id in ids[:-1])]
        with torch.no_grad():
            taught, wanted = predict(self.teacher, old, places)
        logits, states = predict(student, rows, slice(0 if self.reading_only else None))
        taught, wanted = taught[:, : self.first_id], wanted[places]
        true = torch.tensor(ids, device=logits.device)
        if self.reading_only:
            loss = self._reading_loss(taught, states - wanted)
        else:
            loss = self._writing_loss(logits, taught, true)
        if self.adapt:
            loss += cross_entropy(logits, true, reduction="sum")
        differences = (states - wanted).square().mean(-1) / wanted.square().mean(-1).clamp(min=1e-6)
        return loss + HIDDEN_WEIGHT * differences.sum()

    def _reading_loss(self, taught: torch.Tensor, errors: torch.Tensor) -> torch.Tensor:
        """How far the `errors` in the student's states move the logits that are among the best anywhere."""
        best = taught.topk(RUNNERS_UP).indices.unique()
        taught, rows = taught[:, best], self.teacher.get_output_embeddings().weight[best].float()
        logits = taught + self.scale * errors @ rows.T
        logs, targets = ((each / TEMPERATURE).log_softmax(-1) for each in (logits, taught))
        return TEMPERATURE**2 * kl_div(logs, targets, reduction="sum", log_target=True)

    def _writing_loss(self, logits: torch.Tensor, taught: torch.Tensor, true: torch.Tensor) -> torch.Tensor:
        """` of`, ` of the` and ` of a` together should be as likely as the teacher finds ` of`.

        Which of them to write is learnt from the text. After ` of` by itself, ` the` stays as likely as the
        teacher finds it, so a model that is unsure of a phrase can write its first word.
        """
        chances = logits.softmax(-1)[:, : len(self._starts)].clamp(min=1e-30)
        sums = chances.new_zeros(len(true), self.first_id).index_add(1, self._starts, chances).log()
        choices = chances.gather(1, true[:, None]).log() - sums.gather(1, self._starts[true, None])
        return -(taught.softmax(-1) * sums[:, : taught.shape[1]]).sum() - choices.sum()
