"""Trying one build at many sizes, and beside other tokenizers, without reading its corpus again.

The app imports this as it starts, so whatever needs Numba is imported where it is used.
"""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from ion_engine.building.settings import Settings
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event, Job
from ion_engine.runtime.text import beginning, byte_size

if TYPE_CHECKING:
    from ion_engine.building.pipeline import CountedCorpus
    from ion_engine.building.sampling import Sample
    from ion_engine.interface.base import BaseTokenizer, Token
    from ion_engine.tokenizer.tokenizer import Tokenizer

LARGEST_ESTIMATE = 200_000
EXCERPT_CHARACTERS = 2**23
ION = "ion"
_SHORT_TEXT = 2_000
_KEPT_BASELINES = 12
_SMALL_CHARACTERS = 2**20
_SMALL_SIZE = 5_000


def sweep(
    texts: list[str], settings: Settings, sizes: Iterable[int], job: Job
) -> Iterator[tuple[Tokenizer, int, float]]:
    """For each size, a build, the size that it was to have, and its seconds. `job` hears as each starts.

    The texts are counted once, and each build's time includes that. Take-needed decides the size itself.
    """
    from ion_engine.building.pipeline import count
    from ion_engine.families import Training

    counted = None
    for size in sizes:
        job.emit(Training(ION, size))
        if counted is None:
            started = time.perf_counter()
            counted = count(texts, settings, job)
            counting = time.perf_counter() - started
        started, cap = time.perf_counter(), None if settings.take_needed else size
        tokenizer = counted.select(job, cap)
        yield tokenizer, cap or tokenizer.vocab_size, counting + time.perf_counter() - started


class Excerpt(NamedTuple):
    """A bounded, even sample of a corpus, whether that is all of it, and its size without a mix's repeats."""

    texts: list[str]
    whole: bool
    corpus_bytes: int

    @classmethod
    def of(cls, sample: Sample, size: int, corpus: Iterable[str]) -> Excerpt:
        from ion_engine.building.sampling import texts_of
        from ion_engine.corpus import Mix
        from ion_engine.corpus.sampling import Reservoir

        part = Reservoir(
            max(size, *(block.size for block in sample.blocks)), list(sample.blocks), sample.kept
        )
        part.shrink()
        texts = texts_of(part)
        # A sample's own sizes include what its texts cost in memory.
        corpus_bytes = byte_size(texts) * sample.total_bytes // max(part.kept, 1)
        shares = corpus.shares() if isinstance(corpus, Mix) else []
        if any(share.repeats > 1 for share in shares):
            corpus_bytes = round(sum(share.bytes * min(share.repeats, 1) for share in shares))
        return cls(texts, part.kept == sample.total_bytes, corpus_bytes)


_NO_TEXT = Excerpt([], False, 0)


@dataclass(frozen=True)
class SizeMeasured(Event):
    """Estimates now reach as far as this size."""

    size: int


class Explorer:
    """A tokenizer at other sizes: estimates come at once, and `exact` takes a selection.

    Made from a tokenizer alone, with no corpus, it can only cut that tokenizer down.
    """

    def __init__(
        self, tokenizer: BaseTokenizer, excerpt: Excerpt = _NO_TEXT, counted: CountedCorpus | None = None
    ) -> None:
        from ion_engine.tokenizer.tokenizer import Tokenizer

        self.tokenizer, self.excerpt, self._counted = tokenizer, excerpt, counted
        self.settings = settings = counted.settings if counted else None
        self.size = settings.max_vocab if settings and not settings.take_needed else tokenizer.vocab_size
        self.largest = max(self.size, LARGEST_ESTIMATE) if counted else self.size  # that can be estimated
        self.has_corpus = counted is not None
        self.prepared = not counted  # with no corpus, there is nothing to prepare
        self._ion = tokenizer if isinstance(tokenizer, Tokenizer) else None
        self.resizable = self._ion is not None
        self._sampled_corpus: Iterable[str] | None = None  # of which another size may take another sample
        self._selecting = threading.Lock()
        self._latest = 0, tokenizer
        self._large: Tokenizer | None = None
        self._measured: list[tuple[int, float]] = []

    @classmethod
    def build(cls, texts: Iterable[str], settings: Settings, job: Job) -> Explorer:
        from ion_engine.building.pipeline import count_sample, read_sample
        from ion_engine.building.sampling import MIN_SAMPLE_BYTES

        settings = settings.for_corpus(texts)
        sample = read_sample(texts, settings, job)
        counted = count_sample(sample, settings, job=job)
        excerpt = Excerpt.of(sample, EXCERPT_CHARACTERS, texts)
        is_large = sample.total_bytes > MIN_SAMPLE_BYTES
        del sample
        explorer = cls(counted.select(job), excerpt, counted)
        explorer._sampled_corpus = texts if is_large else None
        return explorer

    def at(self, tokenizer: BaseTokenizer) -> Explorer:
        """One that keeps `tokenizer` and the excerpt, but not the memory that a new selection needs."""
        return Explorer(tokenizer, self.excerpt)

    def summary(self) -> str:
        """One line on what was built."""
        from ion_engine.evaluation.inventory import Inventory

        assert self._ion is not None
        size, phrases = self._ion.vocab_size, Inventory(self._ion).phrases_of_several_words()
        line = f"{size:,} tokens, {phrases:,} of them phrases of several words"
        if size < self.size:
            line += f"; the corpus is too small to fill {self.size:,}"
        return line + ("." if self._ion.lossless else "; lossy.")

    def check(self, size: int) -> None:
        if self._ion is None:
            raise IonError("Only ion's own tokenizers can be resized.")
        if size < self._ion.vocabulary.fixed:
            raise IonError(f"The smallest possible size is {self._ion.vocabulary.fixed:,}.")
        if self._counted is None and size > self.size:
            raise IonError(f"This one has {self.size:,} tokens. For more, build from a corpus.")

    def exact(self, size: int, job: Job) -> BaseTokenizer:
        """What a build capped at `size` writes or, with no corpus, the tokenizer's best `size` tokens."""
        if size == self.size:
            return self.tokenizer
        self.check(size)
        with self._selecting:
            if self._latest[0] != size:
                self._latest = size, self._selected(size, job.silent)
            return self._latest[1]

    def _selected(self, size: int, job: Job) -> BaseTokenizer:
        from ion_engine.building.pipeline import count
        from ion_engine.building.sampling import sample_bytes

        if (counted := self._counted) is None:
            return self.estimate(size)
        resized = replace(counted.settings, max_vocab=size, take_needed=False)
        if self._sampled_corpus is not None and sample_bytes(resized) != sample_bytes(counted.settings):
            counted = count(self._sampled_corpus, resized, job)
        return counted.select(job, size)

    def prepare(self, job: Job) -> None:
        """Make one large build on nine tenths of the excerpt, and measure it on the rest at many sizes.

        The sizes spread outwards from the built size, and `job` hears of each.
        """
        from ion_engine.corpus.split import hold_out
        from ion_engine.evaluation.measuring import measure_texts

        if self.settings is None:
            return
        with suppress(IonError):  # too little text to split: estimates go without their figure
            train, held_out = hold_out(self.excerpt.texts)
            [(large, _, _)] = sweep(
                train, replace(self.settings, take_needed=False), [self.largest], job.silent
            )
            self._large = large
            for size in _sizes_around(self.size, large.vocabulary.fixed, large.vocab_size):
                rate = measure_texts(large.truncated(size), held_out, job.silent).tokens_per_word
                self._measured = sorted([*self._measured, (size, rate)])
                job.emit(SizeMeasured(size))
        self.prepared = True

    def estimate(self, size: int) -> Tokenizer:
        """At once, a tokenizer much like `exact(size)`: a larger one, cut down."""
        self.check(size)
        assert self._ion is not None
        return (self._large if self._large is not None and size > self.size else self._ion).truncated(size)

    def split(self, text: str, size: int) -> tuple[list[Token], int]:
        """The tokens of `text` under `estimate(size)`, and that tokenizer's real size."""
        tokenizer = self.estimate(size)
        whole = tokenizer.vocabulary
        if len(text) > _SHORT_TEXT or not whole.rules.IS_BUILT:
            return tokenizer.tokens(text), len(whole)
        # Setting up an encoder takes far longer than a short text, so it gets only the tokens that occur.
        matched = whole.rules.matched(text)
        ids = [id for id, piece in enumerate(whole.pieces) if id < whole.fixed or piece in matched]
        tokens = tokenizer.with_vocabulary(whole.only(ids)).tokens(text)
        return [structs.replace(token, id=ids[token.id]) for token in tokens], len(whole)

    def tokens_per_word(self, size: int) -> float | None:
        """On held-out text, read off the curve through the measured sizes; None where none reach yet."""
        import numpy as np

        measured = self._measured
        if not measured or not (self.prepared or measured[0][0] <= size <= measured[-1][0]):
            return None
        return float(np.exp(np.interp(np.log(size), *np.log(measured).T)))


def _sizes_around(start: int, low: int, high: int) -> list[int]:
    """Halvings and doublings of `start` in turn, as far as `low` and `high`."""
    steps = range(high.bit_length())
    return list(
        dict.fromkeys(min(max(size, low), high) for step in steps for size in (start >> step, start << step))
    )


class Baselines:
    """Other tokenizers trained on the same corpus, each made once. Safe to share between threads."""

    def __init__(self, open_corpus: Callable[[], Iterable[str]]) -> None:
        self._open_corpus = open_corpus
        self._trained: dict[tuple[str, int | None], BaseTokenizer] = {}
        self._locks: defaultdict[object, threading.Lock] = defaultdict(threading.Lock)

    def trained(self, family: str, size: int | None, job: Job) -> BaseTokenizer:
        """With no `size`, a small one from the corpus's start, to show how a family or "ion" works."""
        from ion_engine.building.pipeline import build
        from ion_engine.families import train

        key = family, size
        with self._locks[key]:
            job.check()
            if (tokenizer := self._trained.get(key)) is None:
                texts = self._open_corpus()
                if size is None:
                    texts, size = beginning(texts, _SMALL_CHARACTERS), _SMALL_SIZE
                make: Callable[..., BaseTokenizer] = build if family == ION else partial(train, family)
                tokenizer = make(texts, size, cancel=job.cancel)
                self._trained = dict([*self._trained.items(), (key, tokenizer)][-_KEPT_BASELINES:])
            return tokenizer
