"""Finding the phrases that a model is sure of, so that no token hides one of its decisions."""

import re
from collections.abc import Sequence
from statistics import fmean

import torch

from ion_engine.models.loading import Model
from ion_engine.models.scoring import Row, predictions
from ion_engine.runtime.events import Job

SURE = 0.9  # the probability of a phrase's least likely token, on average over the places where it matches
MIN_MATCHES = 5  # fewer show nothing


class Certainty:
    """`rows` are replies after their prompts, in the model's ids.

    Each reply is scored after the prompt of another. The model is then still sure of fixed text, such as the
    keys of a JSON object, but no longer of what it copies or infers from the prompt, such as a name.
    """

    def __init__(self, model: Model, rows: Sequence[Row], job: Job) -> None:
        swapped = [Row(rows[at - 1].given, row.scored) for at, row in enumerate(rows)]
        self._chances: list[float] = []
        ids: list[int] = []
        for row, logits, _ in predictions(model, swapped, job):
            self._chances += logits.softmax(-1)[torch.arange(len(logits)), row.scored].tolist()
            ids += row.scored
        # One character for each id that another follows, so that a regex finds runs of them.
        self._text = "".join(map(chr, ids[:-1]))

    def is_sure_of(self, parts: Sequence[int]) -> bool:
        """Whether it is sure of all parts but the first, which may be a decision.

        It must also be sure of what follows each beginning of the phrase, wherever that stands. So a phrase
        does not go on into `"near": "` if the model wavers where the text has `"near": null`.
        """
        least = [min(self._chances[start + 1 : end]) for start, end in self._spans(parts)]
        if len(least) < MIN_MATCHES or fmean(least) < SURE:
            return False
        beginnings = (self._spans(parts[:count]) for count in range(1, len(parts)))
        return all(fmean(self._chances[end] for _, end in spans) >= SURE for spans in beginnings)

    def _spans(self, ids: Sequence[int]) -> list[tuple[int, int]]:
        pattern = re.escape("".join(map(chr, ids)))
        return [match.span() for match in re.finditer(pattern, self._text)]
