"""An even sample of a corpus, taken in one pass and in bounded memory.

Each block of text gets a random key, and the sample is the blocks with the lowest keys. They stay in the
corpus's order, from which a build tells a common word from the name of one book's hero.
"""

import heapq
import math
from collections.abc import Iterable
from random import Random

from xxhash import xxh3_64_intdigest

from ion_engine.corpus.pieces import Continuation
from ion_engine.corpus.split import blocks
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job, Notice, Reading
from ion_engine.runtime.text import check_documents, to_bytes

_REPORT_BYTES = 2**21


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
    kept: dict[float, str] = {}
    highest: list[float] = []  # the keys of `kept`, negated to make a heap
    draw, size, documents, total = Random(0).random, 0, 0, 0
    for text in texts:
        if not isinstance(text, str):
            raise IonError(f"A corpus is made of str, but it holds a {type(text).__name__}.")
        documents += not isinstance(text, Continuation)
        for block in blocks(text, block_length):
            job.check()
            data = to_bytes(block)
            total += len(data)
            if total % _REPORT_BYTES < len(data):
                job.emit(Reading(documents, total))
            key = xxh3_64_intdigest(data) if distinct else draw()
            if block and key not in kept:
                kept[key] = block
                heapq.heappush(highest, -key)
                size += len(block)
                while size - len(kept[-highest[0]]) >= characters:
                    size -= len(kept.pop(-heapq.heappop(highest)))
        if total > max_bytes:
            job.emit(Notice(f"The text is drawn from the first {total / 1e9:.1f} GB."))
            break
    return list(kept.values()), Reading(documents, total)
