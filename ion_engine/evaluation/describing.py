"""One tokenizer described: its vocabulary and, given a corpus, what each token does there."""

import heapq
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from ion_engine.building.review import Review, review
from ion_engine.evaluation.inventory import Inventory
from ion_engine.evaluation.measuring import Measurement, measure_texts
from ion_engine.evaluation.results import FORMAT_VERSION, for_json
from ion_engine.evaluation.usage import Occurrence, Usage
from ion_engine.families.spelling import readable
from ion_engine.interface.base import BaseTokenizer, TokenClass
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import CancelCheck, Job, Progress
from ion_engine.runtime.text import to_bytes
from ion_engine.tokenizer.tokenizer import Tokenizer

NEEDS_A_LOOK = "needs a look"


class TokenUse(NamedTuple):
    id: int
    text: str
    uses: int
    documents: int
    saved: int


class TokenDetail(NamedTuple):
    """All about one token. Its counts mean nothing unless it was `measured` on a corpus.

    `parts` would spell it if it were removed, and `holders` are the longer tokens that hold it, the most used
    first. These and `text` keep the space that starts a word.
    """

    id: int
    text: str
    token_class: TokenClass
    measured: bool
    uses: int
    documents: int
    saved: int
    reasons: list[str]
    parts: list[str]
    holders: list[str]
    passages: list[Occurrence]

    def to_dict(self) -> dict[str, Any]:
        return {"version": FORMAT_VERSION, **for_json(self)}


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
        self.uses = self.documents = self.saved = [0] * tokenizer.vocab_size
        self.review: Review = {}
        self._usage: Usage | None = None

    def measure(self, texts: Iterable[str], job: Job, corpus_bytes: int = 0) -> None:
        """If `texts` are only a sample, `corpus_bytes` lets the review judge rarity on the whole."""
        usage = Usage(self.tokenizer)
        measurement = measure_texts(self.tokenizer, texts, job, usage.encode)
        uses, documents = measurement.counts.tolist(), usage.documents.tolist()
        self.saved = [count and count * len(self.parts(id)[1:]) for id, count in job.checked(enumerate(uses))]
        self.review = review(self.ordinary, uses, documents, max(corpus_bytes / measurement.bytes, 1))
        self.uses, self.documents, self.measurement, self._usage = uses, documents, measurement, usage

    def find(self, query: str = "", token_class: str | None = None, order: str = "id") -> list[int]:
        """The ids of the tokens that hold `query` in any letter case. `#12` puts id 12 first.

        `order` is "id" or, greatest first, "tokens saved", "uses" or "length". With `NEEDS_A_LOOK` as the
        class, "worst first" takes the worst for each reason in turn.
        """
        query, wanted = query.casefold(), _id_in(query)
        if token_class == NEEDS_A_LOOK:
            in_turn = dict.fromkeys(chain(*zip_longest(*self.review.values())))
            ids = [id for id in in_turn if id is not None]
        else:
            ids = [id for id, kind in enumerate(self.classes) if token_class in (None, kind)]
        matches = [id for id in ids if query in self.names[id].casefold() or id == wanted]
        orders = {"tokens saved": self.saved, "uses": self.uses, "length": list(map(len, self.names))}
        if order == "id":
            matches.sort()
        elif order != "worst first":
            matches.sort(key=orders[order].__getitem__, reverse=True)
        return sorted(matches, key=lambda id: id != wanted)

    def id_of(self, text: str) -> int:
        """The token that is `#12`, or is named `text`, or spells it with or without a space before it."""
        spellings = (self.ids.get(to_bytes(each)) for each in (text, text and " " + text))
        for id in (_id_in(text), self.tokenizer.token_to_id(text), *spellings):
            if id is not None:
                self.tokenizer.id_to_token(id)  # raises if it is out of range
                return id
        split = [text[token.start : token.end] for token in self.tokenizer.tokens(text[:80])]
        holders = [f"#{id} {self.text(id)!r}" for id in self.find(text)[:3]]
        raise IonError(
            f"{text!r:.80} is not a token, and is split as {split}. "
            + (f"Tokens that hold it include {', '.join(holders)}." if holders else "No token holds it.")
        )

    def reasons(self, id: int) -> list[str]:
        """Why the token needs a look, if it does."""
        return [reason for reason, ids in self.review.items() if id in ids]

    def parts(self, id: int) -> list[bytes]:
        """The other tokens that spell this one. For another family, taking the longest is an estimate."""
        token = rest = self.ordinary.get(id, b"")
        if token and isinstance(self.tokenizer, Tokenizer):
            return [self.spellings[part] for part in self.tokenizer.codec.tokens_without(id)]
        parts = []
        while rest:
            lengths = range(min(len(rest), len(token) - 1), 1, -1)
            length = next((length for length in lengths if rest[:length] in self.ids), 1)
            parts.append(rest[:length])
            rest = rest[length:]
        return parts

    def use(self, id: int) -> TokenUse:
        return TokenUse(id, self.text(id), self.uses[id], self.documents[id], self.saved[id])

    def detail(self, id: int) -> TokenDetail:
        own = self.ordinary.get(id, b"")
        holders = [other for other, spelled in self.ordinary.items() if own and own in spelled != own]
        holders.sort(key=self.uses.__getitem__, reverse=True)
        return TokenDetail(
            id,
            readable(own) or self.names[id],
            self.classes[id],
            self.measurement is not None,
            *self.use(id)[2:],
            self.reasons(id),
            [readable(part) for part in self.parts(id) if part != own],
            [readable(self.spellings[other]) for other in holders],
            self._usage.passages(id) if self._usage else [],
        )


def _id_in(text: str) -> int | None:
    return int(text[1:]) if re.fullmatch(r"#\d{1,10}", text) else None


@dataclass(frozen=True)
class Stats:
    """`phrase_lengths` maps a number of words to how many phrases have it. `top_phrases` have several.

    Text that a vocabulary has memorised shows first in `longest`. With a corpus, `needs_a_look` counts the
    tokens that each reason of `review` applies to, and `worst` has the first of them.
    """

    name: str
    vocab_size: int
    classes: dict[TokenClass, int]
    phrase_lengths: dict[int, int]
    phrases_of_several_words: int
    longest: list[TokenUse]
    lossy: bool
    measurement: Measurement | None
    top_phrases: list[TokenUse]
    needs_a_look: dict[str, int]
    worst: dict[str, list[TokenUse]]

    def to_dict(self) -> dict[str, Any]:
        corpus = self.measurement and self.measurement.to_dict() | {
            "lossy": self.lossy,
            "class_shares": self.measurement.class_shares,
            "top_phrases": for_json(self.top_phrases),
            "needs_a_look": self.needs_a_look,
            "worst": for_json(self.worst),
        }
        return {
            "version": FORMAT_VERSION,
            "name": self.name,
            "vocab_size": self.vocab_size,
            "classes": self.classes,
            "phrase_lengths": for_json(self.phrase_lengths),
            "phrases_of_several_words": self.phrases_of_several_words,
            "longest": [{"id": token.id, "text": token.text} for token in self.longest],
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
    """Describe `tokenizer` and its `top` longest tokens. With `texts`, also its use and what needs a look."""
    catalogue = Catalogue(tokenizer)
    if texts is not None:
        catalogue.measure(texts, Job(progress, cancel))
    measurement = catalogue.measurement

    def length(id: int) -> int:
        """In letters and digits, or rows of dashes and spaces would fill the list."""
        return sum(map(str.isalnum, catalogue.spellings[id].decode(errors="ignore")))

    def first(ids: list[int]) -> list[TokenUse]:
        return list(map(catalogue.use, ids[:top]))

    phrases = catalogue.find(token_class="phrase", order="tokens saved")
    return Stats(
        tokenizer.name,
        tokenizer.vocab_size,
        catalogue.class_sizes(),
        catalogue.phrase_lengths(),
        catalogue.phrases_of_several_words(),
        first(heapq.nlargest(top, catalogue.ordinary, key=length)),
        catalogue.lossy_by_design or (measurement is not None and measurement.round_trip_rate < 1),
        measurement,
        first([id for id in phrases if catalogue.saved[id] and catalogue.words(id) > 1]),
        {reason: len(ids) for reason, ids in catalogue.review.items()},
        {reason: first(ids) for reason, ids in catalogue.review.items()},
    )
