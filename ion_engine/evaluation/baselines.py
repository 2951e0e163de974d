"""Other tokenizers trained on the same corpus, each made once."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable

from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.events import Job
from ion_engine.runtime.text import beginning

_KEPT_TOKENIZERS = 12
_SMALL_CHARACTERS = 2**20
_SMALL_SIZE = 5_000


class Baselines:
    """Safe to share between threads."""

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
            from ion_engine.building.pipeline import build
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
                self._trained = dict([*self._trained.items(), (key, tokenizer)][-_KEPT_TOKENIZERS:])
            return tokenizer
