"""A tokenizer's figures on a corpus, and what may fairly be said of two sets of them."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain
from typing import Any

from ion_engine.corpus import Mix
from ion_engine.evaluation.inventory import Inventory
from ion_engine.evaluation.measuring import Measurement, encode_speed, measure_texts
from ion_engine.interface.base import BaseTokenizer, TokenClass
from ion_engine.runtime.events import Job
from ion_engine.runtime.text import check_documents

FORMAT_VERSION = 1
# Vocabularies this close count as the same size.
SIZE_TOLERANCE = 0.01


Sources = Mapping[str, Iterable[str]]


def for_json(value: Any) -> Any:
    """With each named tuple as a dict and each key as a string, at any depth."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {str(key): for_json(each) for key, each in value.items()}
    return list(map(for_json, value)) if isinstance(value, list) else value


def same_size(size: int, wanted: int) -> bool:
    return abs(size - wanted) <= SIZE_TOLERANCE * wanted


def sources_of(texts: Iterable[str]) -> Sources:
    """The texts of each source by its name, in a form that can be read more than once."""
    check_documents(texts)
    if isinstance(texts, Mix):
        return texts.by_source()
    sources = texts if isinstance(texts, Mapping) else {"": texts}
    return {name: list(part) if isinstance(part, Iterator) else part for name, part in sources.items()}


@dataclass(frozen=True)
class TokenizerResult:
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
        return [mark for mark, applies in (("lossy", self.lossy), ("other size", self.other_size)) if applies]

    def token_change(self, baseline: "TokenizerResult") -> float:
        """-0.25 if this takes a quarter fewer tokens than `baseline`."""
        return self.measurement.tokens / max(baseline.measurement.tokens, 1) - 1

    def attention_change(self, baseline: "TokenizerResult") -> float:
        """An estimate for the same text in one context, where attention grows as the square of the length."""
        return (1 + self.token_change(baseline)) ** 2 - 1

    def to_dict(self, baseline: "TokenizerResult | None") -> dict[str, Any]:
        """A flat row, but for its `sources`."""
        own = ("name", "requested_size", "vocab_size", "lossy", "other_size")
        row = {
            **{name: getattr(self, name) for name in own},
            **self.measurement.to_dict(),
            "build_seconds": self.build_seconds,
            "encode_mb_per_second": self.encode_mb_per_second,
            "baseline": baseline and baseline.name,
            "token_change": baseline and self.token_change(baseline),
            "estimated_attention_change": baseline and self.attention_change(baseline),
        }
        if self.by_source:
            row["sources"] = {name: part.to_dict() for name, part in self.by_source.items()}
        return row


def result_of(
    tokenizer: BaseTokenizer, sources: Sources, size: int, job: Job, build_seconds: float | None = None
) -> TokenizerResult:
    by_source = {name: measure_texts(tokenizer, texts, job) for name, texts in sources.items()}
    measurement, inventory = reduce(operator.add, by_source.values()), Inventory(tokenizer)
    return TokenizerResult(
        tokenizer.name,
        size,
        tokenizer.vocab_size,
        inventory.lossy_by_design or measurement.round_trip_rate < 1,
        inventory.class_sizes(),
        inventory.phrase_lengths(),
        measurement,
        encode_speed(tokenizer, chain(*sources.values()), job),
        build_seconds,
        by_source if len(by_source) > 1 else {},
    )
