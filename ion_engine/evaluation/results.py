"""A tokenizer's figures on a corpus, and what may fairly be said of two sets of them."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain
from typing import Any

from ion_engine.corpus import Mix
from ion_engine.evaluation.inventory import inventory
from ion_engine.evaluation.measuring import Measurement, encode_speed, measure
from ion_engine.interface.base import BaseTokenizer, TokenClass
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.tokenizer.tokenizer import VocabularyTokenizer

FORMAT_VERSION = 1
# Vocabularies this close count as the same size.
SIZE_TOLERANCE = 0.01


Sources = Mapping[str, Iterable[str]]


def same_size(size: int, wanted: int) -> bool:
    return abs(size - wanted) <= SIZE_TOLERANCE * wanted


def sources_of(texts: Iterable[str]) -> Sources:
    """The texts of each source by its name, in a form that can be read more than once."""
    if isinstance(texts, str):
        raise IonError("A corpus is a list of documents, not one string.")
    if isinstance(texts, Mix):
        return texts.by_source()
    sources = texts if isinstance(texts, Mapping) else {"": texts}
    return {name: list(part) if isinstance(part, Iterator) else part for name, part in sources.items()}


def is_lossy(tokenizer: BaseTokenizer, measurement: Measurement | None = None) -> bool:
    """Whether `tokenizer` is known to lose text: by its own rules, or as measured."""
    by_design = isinstance(tokenizer, VocabularyTokenizer) and not tokenizer.lossless
    return by_design or (measurement is not None and measurement.round_trip_rate < 1)


@dataclass(frozen=True)
class Result:
    """`requested_size` is what the tokenizer is held against: the size asked for, or the first one's.

    `by_source` divides `measurement`, if the text had several sources.
    """

    name: str
    requested_size: int
    vocab_size: int
    lossy: bool
    classes: dict[TokenClass, int]
    phrase_lengths: dict[int, int]
    measurement: Measurement
    encode_mb_per_second: float
    build_seconds: float | None
    by_source: dict[str, Measurement] = field(default_factory=dict)

    @property
    def other_size(self) -> bool:
        return not same_size(self.vocab_size, self.requested_size)

    @property
    def marks(self) -> list[str]:
        """Why this result cannot simply be ranked among others."""
        return ["lossy"] * self.lossy + ["other size"] * self.other_size

    def token_change(self, baseline: "Result") -> float:
        """-0.25 if this takes a quarter fewer tokens than `baseline`."""
        return self.measurement.tokens / max(baseline.measurement.tokens, 1) - 1

    def attention_change(self, baseline: "Result") -> float:
        """An estimate for the same text in one context, where attention grows as the square of the length."""
        return (1 + self.token_change(baseline)) ** 2 - 1

    def to_dict(self, baseline: "Result | None") -> dict[str, Any]:
        """A flat row."""
        own = ("name", "requested_size", "vocab_size", "lossy", "other_size")
        return {
            **{name: getattr(self, name) for name in own},
            **self.measurement.to_dict(),
            "build_seconds": self.build_seconds,
            "encode_mb_per_second": self.encode_mb_per_second,
            "baseline": baseline and baseline.name,
            "token_change": baseline and self.token_change(baseline),
            "estimated_attention_change": baseline and self.attention_change(baseline),
        }

    def sources_to_dict(self) -> dict[str, Any]:
        sources = {name: part.to_dict() for name, part in self.by_source.items()}
        return {"sources": sources} if sources else {}


def result_of(
    tokenizer: BaseTokenizer, sources: Sources, size: int, job: Job, build_seconds: float | None = None
) -> Result:
    by_source = {
        name: measure(tokenizer, texts, progress=job.progress, cancel=job.cancel)
        for name, texts in sources.items()
    }
    measurement = reduce(operator.add, by_source.values())
    held = inventory(tokenizer)
    return Result(
        name=tokenizer.name,
        requested_size=size,
        vocab_size=tokenizer.vocab_size,
        lossy=is_lossy(tokenizer, measurement),
        classes=held.classes,
        phrase_lengths=held.phrase_lengths,
        measurement=measurement,
        encode_mb_per_second=encode_speed(tokenizer, chain(*sources.values()), job),
        build_seconds=build_seconds,
        by_source=by_source if len(by_source) > 1 else {},
    )
