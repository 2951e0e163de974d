"""The bits that an extended model needs for a text, which it can write in many ways.

It may write ` of the` as one token or as two, and the text's probability is the sum over all such ways. One
pass over the text in old tokens gives that sum, as if the model read each phrase exactly like its parts. A
way is then drawn by its probability, and a second pass over it adds what reading the phrases really costs.
This is importance sampling with one sample, so on average it gives too many bits, and never too few.
"""

import math
import random
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch

from ion_engine.models.bits_per_byte import Row, total_bits
from ion_engine.models.loading import Model
from ion_engine.models.tuning.distilling import predict
from ion_engine.runtime.events import Job
from ion_engine.runtime.text import batched

_BATCH_TOKENS = 512


@torch.no_grad()
def bits_over_all_ways(
    model: Model, parts: Mapping[int, Sequence[int]], rows: Sequence[Row], job: Job
) -> float:
    """The bits for the scored ids of `rows`, which are old tokens. `parts` are those of each new token."""
    phrases = {tuple(each): id for id, each in parts.items()}
    starts = {each[:end] for each in phrases for end in range(1, len(each) + 1)}
    draw, drawn, correction = random.Random(0), [], 0.0

    def tokens_at(ids: Sequence[int], at: int) -> Iterator[tuple[int, int]]:
        """Each token that the text could go on with, and where it ends."""
        yield ids[at], at + 1
        end = at + 1
        while end <= len(ids) and (run := tuple(ids[at:end])) in starts:
            if run in phrases:
                yield phrases[run], end
            end += 1

    by_length = sorted(rows, key=lambda row: len(row.given) + len(row.scored))
    for batch in batched(by_length, _BATCH_TOKENS, lambda row: len(row.given) + len(row.scored)):
        job.check()
        tables = predict(model, batch).logits.log_softmax(-1).split([len(row.scored) for row in batch])
        for (given, ids), table in zip(batch, tables, strict=True):
            logs = table.cpu().numpy()
            options = [list(tokens_at(ids, at)) for at in range(len(ids))]
            rest = np.zeros(len(ids) + 1)  # the log probability of the text from each place on
            for at in reversed(range(len(ids))):
                rest[at] = np.logaddexp.reduce([logs[at, id] + rest[end] for id, end in options[at]])
            way, at = [], 0
            while at < len(ids):
                chances = [math.exp(logs[at, id] + rest[end] - rest[at]) for id, end in options[at]]
                ((id, end), chance), *_ = draw.choices(list(zip(options[at], chances, strict=True)), chances)
                way.append(id)
                correction += math.log2(chance)
                at = end
            drawn.append(Row(given, way))
    return total_bits(model, drawn, job) + correction
