"""Which ids go to training, and which to validation."""

import os
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ion_engine.corpus import Continuation, Corpus, Mix
from ion_engine.corpus.batches import Batch, Contents, texts_in
from ion_engine.corpus.parts import Part
from ion_engine.corpus.split import MIN_BLOCK, lot, passages
from ion_engine.corpus.weighting import cut_length
from ion_engine.runtime.errors import IonError, Setting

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

    def divide(self, documents: np.ndarray) -> int:
        """Move the rows of the validation documents to the end. Returns how many ids are for training."""
        if not self.by_hash:
            return _tail_start(documents["position"], self.share)
        sizes = documents["text_bytes"]
        hashes = zip(map(int, sizes), map(int, documents["remainder"]), strict=True)
        lots = np.fromiter((lot(hashed, self.seed) for hashed in hashes), np.uint64, len(sizes))
        by_passage = self.method == "passage"
        taken = _lowest(lots, sizes, self.share) if by_passage else lots < int(self.share * 2**64)
        if taken.all() or not taken.any():
            raise IonError(
                f"The corpus has too few different documents to set {self.share:g} of it aside. Use ",
                Setting("validation_by", "tail" if by_passage else "passage"),
                ", or cut a text file into documents with ",
                Setting("document_separator"),
                ".",
            )
        cut = int(documents["length"][~taken].sum())
        documents[:] = documents[np.argsort(taken, kind="stable")]
        return cut


@dataclass(frozen=True)
class _Passages(Part):
    """The documents of `part`. One that is over `longest` becomes several, of at most `length`."""

    part: Part
    longest: int
    length: int

    def __iter__(self) -> Iterator[str]:
        return texts_in(self.contents())

    def contents(self, *, same_pieces: bool = False) -> Contents:
        held, is_long = "", False  # the last passage waits, since the next piece may carry it on
        for item in self.part.contents(same_pieces=True):
            is_short = isinstance(item, Batch) and item.sizes().max() <= self.longest
            for text in [""] if is_short else texts_in([item]):  # the empty text only ends what is held
                if isinstance(text, Continuation):
                    text = held + text
                elif held:
                    yield held
                    is_long = False
                is_long = is_long or len(text) > self.longest
                *done, held = passages(text, self.length) if is_long else [text]
                yield from done
            if is_short:
                yield item
        if held:
            yield held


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


def _tail_start(ends: np.ndarray, share: float) -> int:
    """Where the last `share` of the ids begins: at the nearest document's start, if one is near."""
    total = int(ends[-1])
    wanted = round(total * share)
    if share and not 0 < wanted < total:
        raise IonError(f"The corpus has {total:,} tokens, too few to set {share:g} of them aside.")
    target = total - wanted
    after = bisect_left(ends, target)
    best = min(ends[max(after - 1, 0) : after + 1].tolist(), key=lambda end: abs(end - target))
    return best if abs(best - target) <= min(wanted, target) // 2 else target
