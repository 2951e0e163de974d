"""How many tokens each token saves on a corpus."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ion_engine.evaluation.inventory import classes_of, spellings
from ion_engine.evaluation.measuring import Measurement, measure
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.events import CancelCheck, Job, Progress
from ion_engine.tokenizer.tokenizer import Tokenizer


@dataclass(frozen=True)
class Usage:
    """`saved[id]` is a token's uses times the further tokens that its text would take without it.

    It is an estimate: without the token, its neighbours might split differently too.
    """

    measurement: Measurement
    saved: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return self.measurement.counts


def usage(
    tokenizer: BaseTokenizer,
    texts: Iterable[str],
    *,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
) -> Usage:
    job = Job(progress, cancel)
    measurement = measure(tokenizer, texts, progress=progress, cancel=cancel)
    classes, spelled = classes_of(tokenizer), spellings(tokenizer)
    by_pieces = _piece_counter(
        {text for text, kind in zip(spelled, classes, strict=True) if kind != "special"}
    )
    codec = tokenizer.codec if isinstance(tokenizer, Tokenizer) else None
    saved = np.zeros_like(measurement.counts)
    for id in np.flatnonzero(measurement.counts).tolist():
        job.check()
        if classes[id] != "special":
            without = codec.tokens_without(id) if codec else by_pieces(spelled[id])
            saved[id] = measurement.counts[id] * max(without - 1, 0)
    return Usage(measurement, saved)


def _piece_counter(known: set[bytes]) -> Callable[[bytes], int]:
    """For other families: the longest other tokens that spell a token, left to right."""

    def count(token: bytes) -> int:
        pieces, rest = 0, token
        while rest:
            lengths = range(len(rest) - (rest == token), 1, -1)
            rest = rest[next((length for length in lengths if rest[:length] in known), 1) :]
            pieces += 1
        return pieces

    return count
