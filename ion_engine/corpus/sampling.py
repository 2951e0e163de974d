"""An even sample of a corpus, taken in one pass and in bounded memory.

Each block of text gets a random key, and the sample is the blocks with the lowest keys that fit a budget.
That does not depend on the order in which blocks arrive, so one machine and a cluster keep the same sample.
"""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from random import Random
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest

from ion_engine.corpus.pieces import Continuation
from ion_engine.corpus.split import blocks
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job, Notice, Reading
from ion_engine.runtime.text import check_documents, to_bytes

_REPORT_BYTES = 2**21


class Block(NamedTuple):
    """Consecutive texts. The key is negated so that a heap gives the block with the highest key first."""

    negative_key: float
    position: Any  # blocks sort by it as they stand in the corpus
    size: int
    texts: list[Any]


@dataclass
class Reservoir:
    """The blocks kept so far, whose sizes add up to `kept`, and how much has been read."""

    budget: int
    blocks: list[Block] = field(default_factory=list)
    kept: int = 0
    documents: int = 0
    total_bytes: int = 0
    # The dropped block with the lowest key. Every block with a higher key is dropped too, even a small one
    # that would fit. Otherwise the sample would depend on the order of reading.
    cutoff: Block = Block(-math.inf, 0, 0, [])  # noqa: RUF009  it is never changed

    def count(self, documents: int, size: int, job: Job) -> None:
        """Note that this much more was read."""
        self.documents += documents
        self.total_bytes += size
        job.check()
        if self.total_bytes % _REPORT_BYTES < size:
            job.emit(Reading(self.documents, self.total_bytes))

    def add(self, block: Block) -> list[Block]:
        """Returns the blocks that are dropped, as `shrink` does."""
        heapq.heappush(self.blocks, block)
        self.kept += block.size
        return self.shrink()

    def shrink(self) -> list[Block]:
        dropped = []
        while self.blocks and (self.kept > self.budget or self.blocks[0][0] <= self.cutoff[0]):
            dropped.append(block := heapq.heappop(self.blocks))
            self.kept -= block.size
            if block.negative_key > self.cutoff.negative_key:
                self.cutoff = block
        return dropped


def in_corpus_order(blocks: Iterable[Block]) -> list[Any]:
    """Their texts. By this order a build tells a common word from the name of one book's hero."""
    return [text for block in sorted(blocks, key=attrgetter("position")) for text in block.texts]


def starts_document(text: object) -> bool:
    if not isinstance(text, str):
        raise IonError(f"A corpus is made of str, but it holds a {type(text).__name__}.")
    return not isinstance(text, Continuation)


def even_sample(
    texts: Iterable[str],
    characters: int,
    block_length: int,
    job: Job,
    *,
    distinct: bool = False,
    max_bytes: float = math.inf,
) -> tuple[list[str], Reading]:
    """The fewest blocks that have so many `characters`, or else all; and how much was read.

    If `distinct`, a block's key is its hash, so its copies count once. Reading stops after `max_bytes`.

    >>> even_sample(["one", "two", "one"], 100, 10, Job(), distinct=True)
    (['one', 'two'], Reading(documents=3, bytes=9))
    """
    check_documents(texts)
    sample, draw = Reservoir(characters - 1), Random(0).random
    kept: set[float] = set()
    for text in texts:
        sample.documents += starts_document(text)
        for block in blocks(text, block_length):
            data = to_bytes(block)
            sample.count(0, len(data), job)
            key = -(xxh3_64_intdigest(data) if distinct else draw())
            if block and key > sample.cutoff.negative_key and key not in kept:
                kept.add(key)
                dropped = sample.add(Block(key, sample.total_bytes, len(block), [block]))
                kept.difference_update(each.negative_key for each in dropped)
        if sample.total_bytes > max_bytes:
            job.emit(Notice(f"The text is drawn from the first {sample.total_bytes / 1e9:.1f} GB."))
            break
    # The blocks that fit have too few characters, and the cutoff brings them to enough.
    return in_corpus_order([*sample.blocks, sample.cutoff]), Reading(sample.documents, sample.total_bytes)
