"""Ready-made tokenizers side by side."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from msgspec import to_builtins

from ion_engine.evaluation.describing import Stats, stats
from ion_engine.evaluation.inventory import Inventory
from ion_engine.evaluation.results import FORMAT_VERSION, TokenizerResult, for_json, result_of, sources_of
from ion_engine.evaluation.splits import Passage, Tally, tally, winning_passages
from ion_engine.interface.base import BaseTokenizer, Token
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import CancelCheck, Job, Progress

_EXAMPLES = 8


class Overlap(NamedTuple):
    """A number of tokens, how many of them are phrases, and the first of those phrases by id."""

    tokens: int
    phrases: int
    example_phrases: list[str]


@dataclass(frozen=True)
class Entry:
    """`unique` is what no other tokenizer has.

    `result` and `wins` need a corpus, and `split` and its `tally` a text.
    """

    stats: Stats
    unique: Overlap
    result: TokenizerResult | None
    split: list[Token] | None
    tally: Tally | None
    wins: list[Passage]


@dataclass(frozen=True)
class Comparison:
    """Tokens are matched by the text that they stand for, so `Ġthe`, `▁the` and ion's `the` are one."""

    entries: list[Entry]
    shared: Overlap

    def to_dict(self) -> dict[str, Any]:
        first = self.entries[0].result
        tokenizers = [
            {key: value for key, value in entry.stats.to_dict().items() if key != "version"}
            | {
                "unique": entry.unique,
                "corpus": entry.result and entry.result.to_dict(first),
                "wins": entry.wins,
                "tally": entry.tally,
                "split": to_builtins(entry.split),
            }
            for entry in self.entries
        ]
        return {
            "version": FORMAT_VERSION,
            "shared": self.shared._asdict(),
            "tokenizers": for_json(tokenizers),
        }


def compare(
    tokenizers: Sequence[BaseTokenizer],
    texts: Iterable[str] | None = None,
    *,
    text: str | None = None,
    top: int = 3,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
) -> Comparison:
    """Compare vocabularies; with `texts`, measure each against the first; with `text`, split it by each.

    `texts` may also map names to corpora, which are then measured one by one too. `top` is how many
    passages to list for each tokenizer.
    """
    if len(tokenizers) < 2:
        raise IonError("Give at least two tokenizers to compare.")
    job = Job(progress, cancel)
    sources = None if texts is None else sources_of(texts)
    inventories = list(map(Inventory, tokenizers))
    holders = Counter(spelled for each in inventories for spelled in each.ids)
    not_phrases = {
        spelled
        for each in inventories
        for id, spelled in each.ordinary.items()
        if each.classes[id] != "phrase"
    }

    def held_by(count: int, owner: Inventory) -> Overlap:
        """The tokens of `owner` that `count` of the tokenizers have."""
        ids = [id for spelled, id in owner.ids.items() if holders[spelled] == count]
        phrases = [id for id in ids if owner.spellings[id] not in not_phrases]
        return Overlap(len(ids), len(phrases), list(map(owner.text, phrases[:_EXAMPLES])))

    wins = winning_passages(tokenizers, chain(*sources.values()) if sources and top else (), top, job)
    entries = [
        Entry(
            stats(tokenizer),
            held_by(1, inventory),
            None if sources is None else result_of(tokenizer, sources, tokenizers[0].vocab_size, job),
            None if text is None else tokenizer.tokens(text),
            None if text is None else tally(tokenizer, text, tokenizer.encode(text)),
            won,
        )
        for tokenizer, inventory, won in zip(tokenizers, inventories, wins, strict=True)
    ]
    return Comparison(entries, held_by(len(tokenizers), inventories[0]))
