"""The text of a trial: distinct passages to train on, and others to score."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from math import ceil
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from ion_engine.corpus import Mix
from ion_engine.corpus.sampling import even_sample
from ion_engine.corpus.split import hold_out, unseen
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.text import byte_size, to_bytes

MIN_TRAINING_BYTES = 40_000
MIN_SCORED_BYTES = 2_000
SCORED_CHARACTERS = 250_000
_PASSAGE = 6_000  # characters at most
_CHAPTER = 30_000  # a longer document may lie on both sides of the split
_MAX_READ = 10**9  # bytes of a source to draw from; more if the sample is over half of that


class Passages(NamedTuple):
    """`sources` has the name of each test passage's source, which is "" unless it is from a mix."""

    train: list[str]
    test: list[str]
    sources: list[str]

    @classmethod
    def of(
        cls, texts: Iterable[str], test: Iterable[str] | None, wanted: int, job: Job, *, built: bool = False
    ) -> "Passages":
        """About `wanted` characters to train on, if there are so many. Without `test`, some are held out.

        A passage that is on both sides is dropped from training. But if a tokenizer is already `built`, it
        may have seen that passage, which is then dropped from the test instead.
        """
        train: list[str] = []
        tests = [] if test is None else _sources(test)
        for source in _sources(texts):
            room = round(SCORED_CHARACTERS * source.weight)
            sample = _sample(source.texts, _CHAPTER, round(wanted * source.distinct) + room + 1, job)
            if test is None:
                with suppress(IonError):  # a source that is too small to split is only trained on
                    sample, held_out = hold_out(sample, max_characters=room + 1)
                    tests.append(source._replace(texts=held_out))
            train += sample
        scored = {
            name: _sample(each, _PASSAGE, ceil(SCORED_CHARACTERS * weight), job.silent)
            for name, each, weight, _ in tests
        }
        dropped = set() if built else set(chain(*scored.values()))
        train = [text for text in _sample(train, _PASSAGE, wanted, Job()) if text not in dropped]
        if (size := byte_size(train)) < MIN_TRAINING_BYTES:
            raise IonError(
                f"A trial needs at least {MIN_TRAINING_BYTES:,} bytes of distinct text to train on, besides "
                f"the text to score, and 2 MB to tell much. This has {size:,}."
            )
        sources = {passage: name for name, each in scored.items() for passage in unseen(each, train)}
        if (size := byte_size(sources)) < MIN_SCORED_BYTES:
            raise IonError(
                f"A trial needs at least {MIN_SCORED_BYTES:,} bytes to score that are not in the training "
                f"text. This has {size:,}."
            )
        return cls(train, list(sources), list(sources.values()))

    @property
    def digest(self) -> int:
        return xxh3_64_intdigest(
            repr([[xxh3_64_intdigest(to_bytes(text)) for text in side] for side in self]).encode()
        )

    def for_building(self, size: int) -> list[str]:
        """The text on which every tokenizer of `size` tokens is built."""
        return _sample(self.train, _PASSAGE, building_characters(size), Job())


def building_characters(size: int) -> int:
    return max(8_000_000, 900 * size)


class _Source(NamedTuple):
    name: str
    texts: Iterable[str]
    weight: float  # its share of the mix, and so of the text to score
    distinct: float  # its share if repeats count once, and so of the text to train on


def _sources(texts: Iterable[str]) -> list[_Source]:
    if not isinstance(texts, Mix):
        return [_Source("", texts, 1, 1)]
    by_name, shares = texts.by_source(), texts.shares()
    sizes = [share.bytes * min(1, share.repeats) for share in shares]
    return [
        _Source(share.name, by_name[share.name], share.share, size / sum(sizes))
        for share, size in zip(shares, sizes, strict=True)
    ]


def _sample(texts: Iterable[str], length: int, wanted: int, job: Job) -> list[str]:
    return even_sample(texts, wanted, length, job, distinct=True, max_bytes=max(_MAX_READ, 2 * wanted))[0]
