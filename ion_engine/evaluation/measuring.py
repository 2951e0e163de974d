"""What a tokenizer makes of a corpus."""

import math
import operator
import re
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ion_engine.evaluation.inventory import CLASSES, Inventory
from ion_engine.evaluation.splits import unknown_id
from ion_engine.interface.base import BaseTokenizer, TokenClass
from ion_engine.runtime.compiled.kernels import announcing
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import CancelCheck, Event, Job, Progress
from ion_engine.runtime.text import batched, beginning, byte_size, check_documents
from ion_engine.tokenizer.tokenizer import WARM_UP

# Characters between two looks at the cancel check.
_BATCH = 2**18
_SPEED_SAMPLE = 2**20
_RATE_SAMPLE = 2**21
_WORD_END = re.compile(r"\S\s")
_LINE_START = re.compile(r"\n[^\r\n]")


@dataclass(frozen=True)
class Measuring(Event):
    """Running total of the text that the tokenizer called `name` has encoded."""

    name: str
    bytes: int


@dataclass(frozen=True)
class Measurement:
    """Words are what white space separates. `counts[id]` is how often a token was used.

    `word_ends` and `line_starts` count those that have more text after them in their document, and the
    `spanned` ones those that are inside a token.
    """

    documents: int
    bytes: int
    words: int
    tokens: int
    class_tokens: Counter[TokenClass]
    unknown_tokens: int
    exact_documents: int
    counts: np.ndarray = field(repr=False, compare=False)
    word_ends: int
    spanned_word_ends: int
    line_starts: int
    spanned_line_starts: int

    @property
    def tokens_per_word(self) -> float:
        return self.tokens / self.words

    @property
    def words_per_token(self) -> float:
        return self.words / max(self.tokens, 1)

    @property
    def bytes_per_token(self) -> float:
        return self.bytes / max(self.tokens, 1)

    @property
    def class_shares(self) -> dict[TokenClass, float]:
        return {kind: self.class_tokens[kind] / max(self.tokens, 1) for kind in CLASSES}

    @property
    def fallback_share(self) -> float:
        return self.class_shares["fallback"]

    @property
    def unknown_share(self) -> float:
        return self.unknown_tokens / max(self.tokens, 1)

    @property
    def word_ends_inside(self) -> float:
        """The share of word ends that a token goes on past, as ` of the` does after `of`."""
        return self.spanned_word_ends / max(self.word_ends, 1)

    @property
    def line_starts_inside(self) -> float:
        return self.spanned_line_starts / max(self.line_starts, 1)

    @property
    def round_trip_rate(self) -> float:
        """The share of documents that decode to exactly themselves."""
        return self.exact_documents / self.documents

    @property
    def unused_tokens(self) -> int:
        return int((self.counts == 0).sum())

    @property
    def vocabulary_used(self) -> float:
        return float((self.counts > 0).mean())

    def __add__(self, other: "Measurement") -> "Measurement":
        """The measurement of both texts together: every field is a total."""
        return Measurement(*map(operator.add, vars(self).values(), vars(other).values()))

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _REPORTED}


_REPORTED = (
    *("documents", "bytes", "words", "tokens", "tokens_per_word", "words_per_token", "bytes_per_token"),
    *("fallback_share", "unknown_share", "round_trip_rate", "vocabulary_used", "unused_tokens"),
    *("word_ends_inside", "line_starts_inside"),
)


def measure(
    tokenizer: BaseTokenizer,
    texts: Iterable[str],
    *,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
) -> Measurement:
    """Encode and decode `texts`, as a stream."""
    return measure_texts(tokenizer, texts, Job(progress, cancel))


def measure_texts(
    tokenizer: BaseTokenizer, texts: Iterable[str], job: Job, encode: Callable[[list[str]], Any] | None = None
) -> Measurement:
    check_documents(texts)
    counts = np.zeros(tokenizer.vocab_size, np.int64)
    documents = size = words = exact = last_words = lines = 0
    for batch in batched(filter(None, texts), _BATCH):
        with announcing(job):
            rows = (encode or tokenizer.encode_batch)(batch)
        counts += np.bincount(np.concatenate(rows), minlength=len(counts))
        documents += len(batch)
        size += byte_size(batch)
        for text, ids in zip(batch, rows, strict=True):
            exact += tokenizer.decode(ids) == text
            words += len(text.split())
            last_words += not text[-1].isspace()
            lines += len(_LINE_START.findall(text))
        job.emit(Measuring(tokenizer.name, size))
    if not words:
        raise IonError("The corpus is empty: there are no words to measure on.")
    inventory, by_class = Inventory(tokenizer), Counter(dict.fromkeys(CLASSES, 0))
    word_ends_inside = line_starts_inside = 0
    used: dict[Any, int] = {id: uses for id, uses in enumerate(counts.tolist()) if uses}
    for id, uses in used.items():
        token = inventory.text(id)
        by_class[inventory.classes[id]] += uses
        word_ends_inside += uses * len(_WORD_END.findall(token))
        line_starts_inside += uses * len(_LINE_START.findall(token))
    return Measurement(
        documents,
        size,
        words,
        by_class.total(),
        by_class,
        used.get(unknown_id(tokenizer), 0),
        exact,
        counts,
        words - last_words,
        word_ends_inside,
        lines,
        line_starts_inside,
    )


def bytes_per_token(tokenizer: BaseTokenizer, texts: Iterable[str]) -> float:
    """A quick figure, from the first two million characters."""
    start = beginning(texts, _RATE_SAMPLE)
    return byte_size(start) / max(sum(map(len, tokenizer.encode_batch(start))), 1)


def encode_speed(tokenizer: BaseTokenizer, texts: Iterable[str], job: Job) -> float:
    """MB/s on one thread: the median of three passes over the first million characters, after a warm-up."""
    sample = beginning(filter(None, texts), _SPEED_SAMPLE)
    # A short sample is repeated, or ion would be timed on the plain encoder that serves small jobs.
    batches = list(batched(sample * math.ceil((WARM_UP + 1) / sum(map(len, sample))), _BATCH))
    seconds = []
    with announcing(job):
        for _ in range(4):
            started = time.perf_counter()
            for batch in job.checked(batches):
                tokenizer.encode_batch(batch, threads=1)
            seconds.append(time.perf_counter() - started)
    return sum(map(byte_size, batches)) / statistics.median(seconds[1:]) / 1e6
