"""One tokenizer described: its vocabulary and, given a corpus, what each token does there."""

import heapq
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ion_engine.evaluation.inventory import Inventory
from ion_engine.evaluation.measuring import Measurement, measure_texts
from ion_engine.evaluation.results import FORMAT_VERSION
from ion_engine.interface.base import BaseTokenizer, TokenClass
from ion_engine.runtime.events import CancelCheck, Job, Progress
from ion_engine.tokenizer.tokenizer import Tokenizer


class Catalogue(Inventory):
    """A vocabulary to search and sort. `measure` adds what each token does on a corpus.

    `saved[id]` is a token's uses times the further tokens that its text would take without it. It is an
    estimate: without the token, its neighbours might split differently too.
    """

    def __init__(self, tokenizer: BaseTokenizer) -> None:
        super().__init__(tokenizer)
        self.tokenizer = tokenizer
        self.names = list(map(tokenizer.id_to_token, range(tokenizer.vocab_size)))
        self.measurement: Measurement | None = None
        self.uses = self.saved = [0] * tokenizer.vocab_size

    def measure(self, texts: Iterable[str], job: Job) -> None:
        measurement = measure_texts(self.tokenizer, texts, job)
        uses, known = measurement.counts.tolist(), set(self.ordinary.values())
        saved = [0] * len(uses)
        for id, spelled in job.checked(self.ordinary.items()):
            if not uses[id]:
                continue
            if isinstance(self.tokenizer, Tokenizer):
                parts = self.tokenizer.codec.tokens_without(id)
            else:
                parts = _count_parts(spelled, known)
            saved[id] = uses[id] * max(parts - 1, 0)
        self.uses, self.saved, self.measurement = uses, saved, measurement

    def find(self, query: str = "", token_class: str | None = None, order: str = "id") -> list[int]:
        """The ids of the tokens that hold `query` in any letter case. `#12` puts id 12 first.

        `order` is "id" or, greatest first, "tokens saved", "uses" or "length".
        """
        query = query.casefold()
        wanted = int(query[1:]) if re.fullmatch(r"#\d{1,10}", query) else None
        matches = [
            id
            for id, name in enumerate(self.names)
            if (query in name.casefold() or id == wanted) and token_class in (None, self.classes[id])
        ]
        orders = {"tokens saved": self.saved, "uses": self.uses, "length": list(map(len, self.names))}
        if order != "id":
            matches.sort(key=orders[order].__getitem__, reverse=True)
        return sorted(matches, key=lambda id: id != wanted)


def _count_parts(token: bytes, known: set[bytes]) -> int:
    """How many other tokens spell `token`, taking the longest from the left."""
    parts, rest = 0, token
    while rest:
        lengths = range(min(len(rest), len(token) - 1), 1, -1)
        rest = rest[next((length for length in lengths if rest[:length] in known), 1) :]
        parts += 1
    return parts


class Saving(NamedTuple):
    id: int
    text: str
    uses: int
    saved: int


class LongToken(NamedTuple):
    id: int
    text: str


@dataclass(frozen=True)
class Stats:
    """`phrase_lengths` maps a number of words to how many phrases have it.

    `longest` is for review: text that a vocabulary has memorised shows there first.
    """

    name: str
    vocab_size: int
    classes: dict[TokenClass, int]
    phrase_lengths: dict[int, int]
    longest: tuple[LongToken, ...]
    lossy: bool
    measurement: Measurement | None
    top_phrases: tuple[Saving, ...]

    def to_dict(self) -> dict[str, Any]:
        corpus = self.measurement and self.measurement.to_dict() | {
            "lossy": self.lossy,
            "class_shares": self.measurement.class_shares,
            "top_phrases": [saving._asdict() for saving in self.top_phrases],
        }
        return {
            "version": FORMAT_VERSION,
            "name": self.name,
            "vocab_size": self.vocab_size,
            "classes": self.classes,
            "phrase_lengths": {str(words): count for words, count in self.phrase_lengths.items()},
            "longest": [token._asdict() for token in self.longest],
            "corpus": corpus,
        }


def stats(
    tokenizer: BaseTokenizer,
    texts: Iterable[str] | None = None,
    *,
    top: int = 15,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
) -> Stats:
    """Describe `tokenizer` and its `top` longest tokens. With `texts`, also its use and best phrases."""
    catalogue = Catalogue(tokenizer)
    if texts is not None:
        catalogue.measure(texts, Job(progress, cancel))
    measurement, uses, saved = catalogue.measurement, catalogue.uses, catalogue.saved

    def length(id: int) -> int:
        """In letters and digits, or rows of dashes and spaces would fill the list."""
        return sum(map(str.isalnum, catalogue.spellings[id].decode(errors="ignore")))

    longest = heapq.nlargest(top, catalogue.ordinary, key=length)
    best = catalogue.find(token_class="phrase", order="tokens saved")[:top]
    return Stats(
        tokenizer.name,
        tokenizer.vocab_size,
        catalogue.class_sizes(),
        catalogue.phrase_lengths(),
        tuple(LongToken(id, catalogue.text(id)) for id in longest),
        catalogue.lossy_by_design or (measurement is not None and measurement.round_trip_rate < 1),
        measurement,
        tuple(Saving(id, catalogue.text(id), uses[id], saved[id]) for id in best if saved[id]),
    )
