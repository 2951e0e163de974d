"""Trying one build at many sizes, and beside other tokenizers, without reading its corpus again."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from ion_engine.building.settings import Settings
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event, Job
from ion_engine.runtime.text import byte_size

if TYPE_CHECKING:
    from ion_engine.building.pipeline import CountedCorpus
    from ion_engine.building.sampling import Sample
    from ion_engine.interface.base import BaseTokenizer, Token
    from ion_engine.tokenizer.tokenizer import Tokenizer

LARGEST_ESTIMATE = 200_000
EXCERPT_CHARACTERS = 2**23
_SHORT_TEXT = 2_000


class Excerpt(NamedTuple):
    """A bounded, even sample of a corpus, whether that is all of it, and its size without a mix's repeats."""

    texts: list[str]
    whole: bool
    corpus_bytes: int
    has_repeats: bool = False

    @classmethod
    def of(cls, sample: Sample, size: int, corpus: Iterable[str]) -> Excerpt:
        from ion_engine.corpus import Mix

        part = sample.copy()
        part.words, part.budget = None, max(size, *(block.size for block in sample.blocks))
        part.shrink()
        texts = part.texts()
        # A sample's own sizes include what its texts cost in memory.
        corpus_bytes = byte_size(texts) * sample.total_bytes // max(part.kept_bytes, 1)
        shares = corpus.shares() if isinstance(corpus, Mix) else []
        if has_repeats := any(share.repeats > 1 for share in shares):
            corpus_bytes = round(sum(share.bytes * min(share.repeats, 1) for share in shares))
        return cls(texts, part.kept_bytes == sample.total_bytes, corpus_bytes, has_repeats)


@dataclass(frozen=True)
class SizeMeasured(Event):
    """Estimates now reach as far as this size."""

    size: int


class Explorer:
    """A tokenizer at other sizes: estimates come at once, and `exact` takes a selection.

    Made from a tokenizer alone, with no corpus, it can only cut that tokenizer down.
    """

    def __init__(self, tokenizer: BaseTokenizer) -> None:
        from ion_engine.tokenizer.tokenizer import VocabularyTokenizer

        self.tokenizer = tokenizer
        self.size = tokenizer.vocab_size
        self.excerpt = Excerpt([], False, 0)
        self.settings: Settings | None = None
        self.prepared = True  # with no corpus, there is nothing to prepare
        self._ion = tokenizer if isinstance(tokenizer, VocabularyTokenizer) else None
        self._counted: CountedCorpus | None = None
        self._selecting = threading.Lock()
        self._latest = 0, tokenizer
        self._large: Tokenizer | None = None
        self._measured: list[tuple[int, float]] = []

    @classmethod
    def build(cls, texts: Iterable[str], settings: Settings, job: Job) -> Explorer:
        from ion_engine.building.pipeline import count_sample, read_sample

        settings = settings.for_corpus(texts)
        sample = read_sample(texts, settings, job)
        counted = count_sample(sample, settings, job=job)
        excerpt = Excerpt.of(sample, EXCERPT_CHARACTERS, texts)
        del sample
        explorer = cls(counted.select(job))
        explorer.excerpt, explorer.settings, explorer._counted = excerpt, settings, counted
        explorer.prepared = False
        explorer.size = explorer.size if settings.take_needed else settings.max_vocab
        return explorer

    def at(self, tokenizer: BaseTokenizer) -> Explorer:
        """One that keeps `tokenizer` and the excerpt, but not the memory that a new selection needs."""
        explorer = Explorer(tokenizer)
        explorer.excerpt = self.excerpt
        return explorer

    @property
    def has_corpus(self) -> bool:
        return self._counted is not None

    @property
    def resizable(self) -> bool:
        return self._ion is not None

    @property
    def largest(self) -> int:
        """The largest size that can be estimated."""
        return self.size if self._counted is None else max(self.size, LARGEST_ESTIMATE)

    def summary(self) -> str:
        """One line on what was built."""
        assert self._ion is not None
        size, phrases = self._ion.vocab_size, self._ion.vocabulary.classes.count("phrase")
        line = f"{size:,} tokens, {phrases:,} of them phrases"
        line += f"; the corpus is too small to fill {self.size:,}" * (size < self.size)
        return line + "; lossy" * (not self._ion.lossless) + "."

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
                if self._counted is None:
                    self._latest = size, self.estimate(size)
                else:
                    self._latest = size, self._counted.select(Job(cancel=job.cancel), size)
            return self._latest[1]

    def prepare(self, job: Job) -> None:
        """Make one large build on nine tenths of the excerpt, and measure it on the rest at many sizes.

        The sizes spread outwards from the built size, and `job` hears of each.
        """
        from ion_engine.building.pipeline import count
        from ion_engine.corpus.split import hold_out
        from ion_engine.evaluation import measure

        if self.settings is None:
            return
        with suppress(IonError):  # too little text to split: estimates go without their figure
            train, held_out = hold_out(self.excerpt.texts)
            counted = count(train, replace(self.settings, take_needed=False), Job(cancel=job.cancel))
            large = self._large = counted.select(Job(cancel=job.cancel), self.largest)
            for size in _sizes_around(self.size, large.vocabulary.fixed, large.vocab_size):
                rate = measure(large.truncated(size), held_out, cancel=job.cancel).tokens_per_word
                self._measured = sorted([*self._measured, (size, rate)])
                job.emit(SizeMeasured(size))
        self.prepared = True

    def estimate(self, size: int) -> BaseTokenizer:
        """At once, a tokenizer much like `exact(size)`: a larger one, cut down."""
        self.check(size)
        assert self._ion is not None
        return (self._large if self._large is not None and size > self.size else self._ion).truncated(size)

    def split(self, text: str, size: int) -> tuple[list[Token], int]:
        """The tokens of `text` under `estimate(size)`, and that tokenizer's real size."""
        from ion_engine.tokenizer.tokenizer import Tokenizer

        tokenizer = self.estimate(size)
        if not isinstance(tokenizer, Tokenizer) or len(text) > _SHORT_TEXT:
            return tokenizer.tokens(text), tokenizer.vocab_size
        # Setting up an encoder takes far longer than a short text, so it gets only the tokens that occur.
        whole = tokenizer.vocabulary
        matched = whole.rules.matched(text)
        ids = [id for id, piece in enumerate(whole.pieces) if matched.find(piece) >= 0]
        columns = {name: [getattr(whole, name)[id] for id in ids] for name in ("names", "pieces", "classes")}
        tokens = Tokenizer(replace(whole, **columns)).tokens(text)  # type: ignore[arg-type]
        return [token._replace(id=ids[token.id]) for token in tokens], len(whole)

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
