"""Parts that repeat, thin and interleave other parts, so that each source has its share of the text."""

import heapq
import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

from ion_engine.corpus.parts import Group, Part, runs
from ion_engine.corpus.pieces import Continuation
from ion_engine.corpus.split import passages
from ion_engine.runtime.text import byte_size, to_bytes

_MEASURED_PARTS = 16
_BLOCKS = 100
_MIN_BLOCK = 2000
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly over [0, 1), and repeat no pattern in the documents


def measure(parts: Sequence[Part]) -> list[int]:
    """Each part's bytes of text. Of many parts only some are read, and the others are taken to be alike."""
    chosen = sorted({len(parts) * step // _MEASURED_PARTS for step in range(_MEASURED_PARTS) if parts})
    read = {index: byte_size(parts[index]) for index in chosen}
    ratio = sum(read.values()) / max(sum(parts[index].size for index in chosen), 1)
    return [read.get(index, round(part.size * ratio)) for index, part in enumerate(parts)]


@dataclass(frozen=True)
class Pass(Part):
    """One reading of `part` that keeps an even `share` of it, or a range of that share's bytes.

    Other sources' texts will come between the pieces of a long file, so each piece is a document.
    """

    part: Part
    share: float
    longest: int | None  # documents are cut to this length
    start: int = 0
    end: float = math.inf

    def __iter__(self) -> Iterator[str]:
        texts = (str(text) if isinstance(text, Continuation) else text for text in self.part)
        cut = (block for text in texts for block in passages(text, self.longest or len(text)))
        kept = (text for index, text in enumerate(cut) if index * _GOLDEN % 1 < self.share)
        for position, text in _positions(kept):
            if position >= self.end:
                return
            if position >= self.start:
                yield text


def _positions(texts: Iterable[str], unit: int = 1) -> Iterator[tuple[float, str]]:
    """Each text after the bytes that come before it, counted in `unit`s."""
    done = 0
    for text in texts:
        yield done / unit, text
        done += len(to_bytes(text))


def cut_length(size: int, repeats: float) -> int | None:
    """To take half of a book, it must be cut. Its whole passes are cut too, so that repeats are copies."""
    return None if repeats == int(repeats) else max(size // _BLOCKS, _MIN_BLOCK)


def passes(parts: Sequence[Part], sizes: Sequence[int], repeats: float) -> list[Pass]:
    """A source `repeats` times over: for 2.5, all of it twice and then half of it."""
    longest = cut_length(sum(sizes), repeats)
    shares = [min(repeats - done, 1) for done in range(math.ceil(repeats))]
    return [
        Pass(max(round(size * share), 1), part.stamp, part, share, longest)
        for share in shares
        for part, size in zip(parts, sizes, strict=True)
    ]


@dataclass(frozen=True)
class Interleaved(Group):
    """The members' texts, taken in turn so that all of them end together."""

    contents = Part.contents

    def __iter__(self) -> Iterator[str]:
        timed = (_positions(member, member.size) for member in self.members)
        return (text for _, text in heapq.merge(*timed, key=lambda item: item[0]))


def interleave(sources: Sequence[list[Pass]]) -> list[Part]:
    """Parts that each hold every source in its share.

    To read the second half of a pass, a worker must read and skip the first. So the source with the largest
    passes is not cut, and the others are cut to match it.
    """
    lead = max(sources, key=lambda source: max(each.part.size for each in source))
    groups = [lead[start:end] for start, end in runs([each.size for each in lead])]
    ends = list(accumulate(sum(each.size for each in group) for group in groups))
    divided = [groups if source is lead else _cut(source, ends) for source in sources]
    return [Interleaved.of([Group.of(group) for group in row if group]) for row in zip(*divided, strict=True)]


def _cut(source: list[Pass], ends: list[int]) -> list[list[Pass]]:
    """The passes in groups that end in proportion to `ends`."""
    total = sum(each.size for each in source)
    cuts = [end * total // ends[-1] for end in ends[:-1]]
    groups: list[list[Pass]] = [[] for _ in ends]
    offset = 0
    for each in source:
        first, last = bisect_right(cuts, offset), bisect_right(cuts, offset + each.size - 1)
        edges: list[Any] = [0, *(cut - offset for cut in cuts[first:last]), math.inf]
        for index, (start, end) in enumerate(pairwise(edges), first):
            if start < end:
                groups[index].append(replace(each, size=min(end, each.size) - start, start=start, end=end))
        offset += each.size
    return groups
