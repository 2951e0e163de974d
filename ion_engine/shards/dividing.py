"""Which ids of each chunk go to training, and which to validation."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ion_engine.corpus import Continuation, Corpus, Mix
from ion_engine.corpus.parts import Part
from ion_engine.corpus.split import MIN_BLOCK, TextHash, lot, passages
from ion_engine.corpus.weighting import cut_length
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.shards.chunks import Chunk

METHODS = ("passage", "document", "tail")
_MAX_DOCUMENT = 2**22  # characters, all of which are held in memory
_PIPE_DOCUMENT = 2**15  # the size of a pipe's text is not known in advance
# A stretch that stands twice in a long document is cut alike, except at its two ends. Shorter passages leave
# less there, but each one costs training an end mark.
_PASSAGES_IN_VALIDATION = 16
_SHORT_PASSAGE = 2000
_TRIED_TO_FILL = 1000


@dataclass(frozen=True)
class Validation:
    share: float
    method: str
    seed: int

    def __post_init__(self) -> None:
        if not 0 <= self.share < 1:
            raise IonError(Setting("validation"), f" must be from 0 to below 1, not {self.share}.")
        if self.method not in METHODS:
            raise IonError(Setting("validation_by"), f" takes {' or '.join(METHODS)}, not {self.method!r}.")

    @property
    def by_hash(self) -> bool:
        return self.method != "tail" and self.share > 0

    def parts_of(self, corpus: Corpus) -> list[Part]:
        """By passage, a document that would not fit in the validation text is cut into several."""
        parts, sources = corpus.parts(), corpus.shares() if isinstance(corpus, Mix) else []
        if self.share and self.method == "tail" and (repeated := [s.name for s in sources if s.repeats > 1]):
            raise IonError(
                f"The mix repeats {repeated[0]}, so with ",
                Setting("validation_by", "tail"),
                " its text would be in both training and validation. Use ",
                Setting("validation_by", "passage"),
                ".",
            )
        if not self.share or self.method != "passage":
            return parts
        # A mix's repeats are set aside together, so they count once.
        once = sum(each.bytes * min(each.repeats, 1) for each in sources) or sum(part.size for part in parts)
        size = min(once * min(max(self.share, 0.01), 0.25), _MAX_DOCUMENT)
        longest = max(int(size), MIN_BLOCK) if all(part.stamp for part in parts) else _PIPE_DOCUMENT
        files = list(map(os.path.realpath, corpus.files())) if sources else []
        length = max(longest // _PASSAGES_IN_VALIDATION, min(longest, _SHORT_PASSAGE))
        cuts = list(filter(None, (cut_length(each.bytes, each.repeats) for each in sources)))
        if cuts and len(set(files)) < len(files):  # a file is in two sources: cut it as finely as either does
            longest = length = min(length, *cuts)
        return [_Passages(part.size, part.stamp, part, longest, length) for part in parts]


@dataclass(frozen=True)
class _Passages(Part):
    """The documents of `part`. One that is over `longest` becomes several, of at most `length`."""

    part: Part
    longest: int
    length: int

    def __iter__(self) -> Iterator[str]:
        held, is_long = "", False  # the last passage waits, since the next piece may carry it on
        for text in self.part:
            if isinstance(text, Continuation):
                text = held + text
            elif held:
                yield held
                is_long = False
            is_long = is_long or len(text) > self.longest
            *done, held = passages(text, self.length) if is_long else [text]
            yield from done
        if held:
            yield held


class ChunkSpan(NamedTuple):
    """The first `length` ids of a chunk: all but the last end mark, if the last document `goes_on`."""

    chunk: Chunk
    length: int
    goes_on: bool

    def ends(self) -> np.ndarray:
        """The place after each document that ends here."""
        return self.chunk.table()["end"][: -1 if self.goes_on else None]


class Division(NamedTuple):
    """Training has the ids between the first two `edges`, validation the next stretch, and so on in turn.

    A `split` is 0 for training and 1 for validation.
    """

    edges: np.ndarray

    def count(self, split: int) -> int:
        return int(np.diff(self.edges)[split::2].sum())

    def take(self, split: int, array: np.ndarray) -> np.ndarray:
        lengths = np.diff(self.edges)
        if (count := self.count(split)) in (0, len(array)):
            return array[:count]
        return array[np.repeat(np.arange(len(lengths)) % 2 == split, lengths)]

    def splits_of(self, ends: np.ndarray) -> np.ndarray:
        """The split of the id before each of these places."""
        return np.maximum(np.searchsorted(self.edges, ends) - 1, 0) % 2

    def ends(self, split: int, ends: np.ndarray) -> np.ndarray:
        """Those of the span's `ends` that fall to this split, as places among its ids."""
        stretch = np.searchsorted(self.edges, ends) - 1
        lengths = np.diff(self.edges)
        others = np.cumsum(lengths * (np.arange(len(lengths)) % 2 != split), dtype=np.int64)
        return (ends - others[stretch])[stretch % 2 == split]


def divide(spans: list[ChunkSpan], validation: Validation) -> list[Division]:
    if validation.by_hash:
        return _by_document(spans, validation)
    starts = np.cumsum([0, *(span.length for span in spans)], dtype=np.int64).tolist()
    cut = _tail_start(spans, starts, validation.share) if validation.share else starts[-1]
    return [
        Division(np.array([0, min(max(cut - start, 0), span.length), span.length], np.int64))
        for span, start in zip(spans, starts, strict=False)
    ]


def _lots(spans: list[ChunkSpan], seed: int) -> Iterator[tuple[int, int]]:
    """Each document's lot and bytes."""
    begun = TextHash()
    for span in spans:
        hashes = span.chunk.table()[["text_bytes", "remainder"]].tolist()
        hashes[0] = begun.then(*hashes[0])
        begun = TextHash(*hashes.pop()) if span.goes_on else TextHash()
        yield from ((lot(hashed, seed), hashed[0]) for hashed in hashes)


def _lowest(lots: np.ndarray, sizes: np.ndarray, share: float) -> np.ndarray:
    """Which documents to hold out: the lowest lots, with all their copies, as near to `share` as they get."""
    _, ranks = np.unique(lots, return_inverse=True)
    sizes = np.bincount(ranks, sizes)
    taken = np.cumsum(sizes) <= sizes.sum() * share
    room, first = sizes.sum() * share - sizes[taken].sum(), int(taken.sum())
    for rank in range(first, min(first + _TRIED_TO_FILL, len(sizes) - 1)):
        if sizes[rank] < 2 * room:
            taken[rank], room = True, room - sizes[rank]
    if not taken.any():
        taken[sizes.argmin()] = True
    return taken[ranks]  # type: ignore[no-any-return]


def _by_document(spans: list[ChunkSpan], validation: Validation) -> list[Division]:
    lots, sizes = np.fromiter(_lots(spans, validation.seed), (np.uint64, 2)).T
    by_passage = validation.method == "passage"
    taken = _lowest(lots, sizes, validation.share) if by_passage else lots < int(validation.share * 2**64)
    if taken.all() or not taken.any():
        raise IonError(
            f"The corpus has too few different documents to set {validation.share:g} of it aside. Use ",
            Setting("validation_by", "tail" if by_passage else "passage"),
            ", or cut a text file into documents with ",
            Setting("document_separator"),
            ".",
        )
    divisions, document = [], 0
    for span in spans:
        ends = span.ends()
        changes = np.diff(taken[document : document + span.chunk.rows], prepend=False)
        cuts = np.append(0, ends)[np.flatnonzero(changes)]
        divisions.append(Division(np.concatenate([[0], cuts, [span.length]])))
        document += len(ends)
    return divisions


def _tail_start(spans: list[ChunkSpan], starts: list[int], share: float) -> int:
    """Where the last `share` of the ids begins: at the nearest document's start, if one is near."""
    total = starts[-1]
    wanted = round(total * share)
    if not 0 < wanted < total:
        raise IonError(f"The corpus has {total:,} tokens, too few to set {share:g} of them aside.")
    target, best = total - wanted, 0
    for span, start in zip(spans, starts, strict=False):
        places = np.append(best, span.ends() + start)
        best = int(places[np.abs(places - target).argmin()])
    return best if abs(best - target) <= min(wanted, target) // 2 else target
