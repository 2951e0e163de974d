"""Trying one build at many sizes, and beside other tokenizers, without reading its corpus again."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from ion_engine.errors import IonError
from ion_engine.events import Event, Job
from ion_engine.settings import Settings

if TYPE_CHECKING:
    from ion_engine.base import BaseTokenizer, Token
    from ion_engine.building import Candidates
    from ion_engine.sampling import Sample
    from ion_engine.tokenizer import Tokenizer

LARGEST_ESTIMATE = 200_000
EXCERPT_CHARACTERS = 2**23
_SHORT_TEXT = 2_000
_KEPT_RIVALS = 12
_SMALL_CHARACTERS = 2**20
_SMALL_SIZE = 5_000


class Excerpt(NamedTuple):
    """A bounded, even sample of a corpus, and whether that is all of it."""

    texts: list[str]
    whole: bool

    @classmethod
    def of(cls, sample: Sample) -> Excerpt:
        part = sample.copy()
        part.words, part.budget = None, max(EXCERPT_CHARACTERS, *(block.size for block in sample.blocks))
        part.shrink()
        return cls(part.texts(), part.kept_bytes == sample.total_bytes)


@dataclass(frozen=True)
class RungMeasured(Event):
    """Estimates now reach as far as this size."""

    size: int


class Explorer:
    """A tokenizer at other sizes: estimates come at once, and `exact` takes a selection.

    Made from a tokenizer alone, with no corpus, it can only cut that tokenizer down.
    """

    def __init__(self, tokenizer: BaseTokenizer) -> None:
        from ion_engine.tokenizer import Tokenizer

        self.tokenizer = tokenizer
        self.size = tokenizer.vocab_size
        self.excerpt = Excerpt([], False)
        self.settings: Settings | None = None
        self.prepared = True  # with no corpus, there is nothing to prepare
        self._ion = tokenizer if isinstance(tokenizer, Tokenizer) else None
        self._candidates: Candidates | None = None
        self._selecting = threading.Lock()
        self._latest = 0, tokenizer
        self._large: Tokenizer | None = None
        self._rungs: list[tuple[int, float]] = []

    @classmethod
    def build(cls, texts: Iterable[str], settings: Settings, job: Job) -> Explorer:
        from ion_engine.building import count_sample, read_sample

        sample = read_sample(texts, settings, job)
        candidates, excerpt = count_sample(sample, settings, job=job), Excerpt.of(sample)
        del sample
        explorer = cls(candidates.select(progress=job.progress, cancel=job.cancel))
        explorer.excerpt, explorer.settings, explorer._candidates = excerpt, settings, candidates
        explorer.prepared = False
        explorer.size = explorer.size if settings.take_needed else settings.max_vocab
        return explorer

    @property
    def resizable(self) -> bool:
        return self._ion is not None

    @property
    def largest(self) -> int:
        """The largest size that can be estimated."""
        return self.size if self._candidates is None else max(self.size, LARGEST_ESTIMATE)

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
        if self._candidates is None and size > self.size:
            raise IonError(f"This file has {self.size:,} tokens. For more, build from a corpus.")

    def exact(self, size: int, job: Job) -> BaseTokenizer:
        """What a build capped at `size` writes or, with no corpus, the tokenizer's best `size` tokens."""
        if size == self.size:
            return self.tokenizer
        self.check(size)
        with self._selecting:
            if self._latest[0] != size:
                if self._candidates is None:
                    self._latest = size, self.stand_in(size)
                else:
                    self._latest = size, self._candidates.select(size, cancel=job.cancel)
            return self._latest[1]

    def prepare(self, job: Job) -> None:
        """Make one large build on nine tenths of the excerpt, and measure it on the rest at many sizes.

        This ladder of sizes grows outwards from the built size, and `job` hears of each rung.
        """
        from ion_engine.building import count
        from ion_engine.corpus.split import hold_out
        from ion_engine.evaluation import measure

        if self.settings is None:
            return
        with suppress(IonError):  # too little text to split: estimates go without their figure
            train, held_out = hold_out(self.excerpt.texts)
            candidates = count(train, replace(self.settings, take_needed=False), cancel=job.cancel)
            large = self._large = candidates.select(self.largest, cancel=job.cancel)
            for size in _ladder(self.size, large.vocabulary.fixed, large.vocab_size):
                rate = measure(large.truncated(size), held_out, cancel=job.cancel).tokens_per_word
                self._rungs = sorted([*self._rungs, (size, rate)])
                job.emit(RungMeasured(size))
        self.prepared = True

    def stand_in(self, size: int) -> BaseTokenizer:
        """At once, a tokenizer much like `exact(size)`: a larger one, cut down."""
        self.check(size)
        assert self._ion is not None
        return (self._large if self._large is not None and size > self.size else self._ion).truncated(size)

    def split(self, text: str, size: int) -> tuple[list[Token], int]:
        """The tokens of `text` under `stand_in(size)`, and that tokenizer's real size."""
        from ion_engine.tokenizer import Tokenizer
        from ion_engine.units.rule import mark, to_bytes

        tokenizer = self.stand_in(size)
        if type(tokenizer) is not Tokenizer or len(text) > _SHORT_TEXT:
            return tokenizer.tokens(text), tokenizer.vocab_size
        # Setting up an encoder takes far longer than a short text, so it gets only the tokens that occur.
        whole = tokenizer.vocabulary
        marked = to_bytes(mark(whole.rules.prepare(text)))
        ids = [id for id, piece in enumerate(whole.pieces) if marked.find(piece) >= 0]
        columns = {name: [getattr(whole, name)[id] for id in ids] for name in ("names", "pieces", "classes")}
        tokens = Tokenizer(replace(whole, **columns)).tokens(text)  # type: ignore[arg-type]
        return [token._replace(id=ids[token.id]) for token in tokens], len(whole)

    def tokens_per_word(self, size: int) -> float | None:
        """On held-out text, read off the curve through the rungs; None where they do not reach yet."""
        import numpy as np

        rungs = self._rungs
        if not rungs or not (self.prepared or rungs[0][0] <= size <= rungs[-1][0]):
            return None
        return float(np.exp(np.interp(np.log(size), *np.log(rungs).T)))


def _ladder(start: int, low: int, high: int) -> list[int]:
    """Halvings and doublings of `start` in turn, as far as `low` and `high`."""
    steps = range(high.bit_length())
    return list(
        dict.fromkeys(min(max(size, low), high) for step in steps for size in (start >> step, start << step))
    )


class Rivals:
    """Other tokenizers trained on one corpus. Each is made once, however many threads ask for it."""

    def __init__(self, open_corpus: Callable[[], Iterable[str]]) -> None:
        self._open_corpus = open_corpus
        self._trained: dict[tuple[str, int], BaseTokenizer] = {}
        self._training: defaultdict[tuple[str, int], threading.Lock] = defaultdict(threading.Lock)

    def trained(self, family: str, size: int, job: Job) -> BaseTokenizer:
        from ion_engine.families import train

        return self._once(
            (family, size), lambda: train(family, self._open_corpus(), size, cancel=job.cancel), job
        )

    def small(self, family: str, job: Job) -> BaseTokenizer:
        """One that is quick to make, from the corpus's start, to show how a family or "ion" works."""

        def make() -> BaseTokenizer:
            from ion_engine.building import build
            from ion_engine.families import train

            texts = beginning(self._open_corpus(), _SMALL_CHARACTERS)
            if family == "ion":
                return build(texts, max_vocab=_SMALL_SIZE, cancel=job.cancel)
            return train(family, texts, _SMALL_SIZE, cancel=job.cancel)

        return self._once((family, 0), make, job)

    def _once(self, key: tuple[str, int], make: Callable[[], BaseTokenizer], job: Job) -> BaseTokenizer:
        with self._training[key]:
            job.check()
            tokenizer = self._trained.get(key)
            if tokenizer is None:
                tokenizer = make()
                self._trained = dict([*self._trained.items(), (key, tokenizer)][-_KEPT_RIVALS:])
            return tokenizer


def beginning(texts: Iterable[str], characters: int) -> list[str]:
    """The texts up to that many characters in all. The rest is not read."""
    taken = []
    for text in texts:
        taken.append(text[:characters])
        characters -= len(text)
        if characters <= 0:
            break
    return taken
