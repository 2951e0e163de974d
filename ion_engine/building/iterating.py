"""Adapting a tokenizer to new text without changing what its ids mean."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count, islice, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ion_engine.building.exclusions import MAX_LENGTH, Exclusion, read_excluded
from ion_engine.building.pipeline import count_sample, read_sample
from ion_engine.building.sampling import Sample, texts_of
from ion_engine.building.settings import Settings
from ion_engine.corpus.split import hold_out
from ion_engine.interface.base import BaseTokenizer
from ion_engine.interface.pretrained import copy_preferences
from ion_engine.runtime.compiled.kernels import announcing
from ion_engine.runtime.errors import IonError, Message, Setting
from ion_engine.runtime.events import CancelCheck, Job, Notice, Progress
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.text import batched, to_bytes, to_text
from ion_engine.tokenizer.changes import write_changes
from ion_engine.tokenizer.formats.vocabulary import Entry, Vocabulary
from ion_engine.tokenizer.tokenizer import Tokenizer

DEFAULT_SHARE = 10  # without a number, one token for every ten that there are
_BATCH_CHARACTERS = 2**23


class Replacement(NamedTuple):
    id: int
    old: str
    new: str


@dataclass(frozen=True)
class Iteration:
    """The adapted tokenizer and what changed.

    The token counts are of a tenth of the new text, under a trial tokenizer adapted to the other nine
    tenths. If the text is too small to split, they are of all of it, and `held_out` is false.
    """

    tokenizer: Tokenizer
    added: int
    replaced: list[Replacement]
    tokens_before: int
    tokens_after: int
    held_out: bool

    def save(self, path: StrPath) -> Path | None:
        """Write the tokenizer and, if ids changed meaning, their list beside it. Returns the list's path."""
        # The list comes first, so that no tokenizer with changed ids exists without it.
        changes = write_changes(path, [each._asdict() for each in self.replaced]) if self.replaced else None
        self.tokenizer.save(path)
        return changes


def iterate(
    tokenizer: BaseTokenizer,
    texts: Iterable[str],
    *,
    add: int | None = None,
    max_vocab: int | None = None,
    replace: bool = False,
    remove: str | Sequence[str] = (),
    exclude: StrPath | Sequence[str] | None = None,
    max_memory: int | None = None,
    quick: bool = False,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
) -> Iteration:
    """Append the `add` tokens that save most on `texts`, or as many as reach `max_vocab`.

    With `replace` they take the ids of the tokens that `texts` uses least, and the size stays.
    No new token holds a string of `exclude`, which is a list or a file of them.

    Tokens that hold a text of `remove` give their ids to new tokens, and none is appended unless that is
    asked for. `quick` selects in one pass and holds no text out, for a result while someone waits.
    """
    if not isinstance(tokenizer, BaseTokenizer):
        raise TypeError(f"iterate takes a tokenizer first, not a {type(tokenizer).__name__}.")
    if not (isinstance(tokenizer, Tokenizer) and tokenizer.vocabulary.rules.IS_BUILT):
        raise IonError("Only a tokenizer that `ion tokenize` built can be iterated.")
    vocabulary, job = tokenizer.vocabulary, Job(progress, cancel)
    unwanted = [" ".join(text.split()) for text in ([remove] if isinstance(remove, str) else remove)]
    removed = sorted({id for text in unwanted for id in _holders(vocabulary, text)})
    only_removes = removed and add is None and max_vocab is None and not replace
    room = 0 if only_removes else _room(vocabulary, add, max_vocab, replace)
    settings = Settings.of(
        take_needed=room is None,
        excluded=(*read_excluded(() if exclude is None else exclude), *unwanted),
        effort=1 if quick else None,
        max_memory=max_memory,
        special_tokens=list(vocabulary.specials),
        chat_template=vocabulary.chat_template,
        max_vocab=2 * len(vocabulary),  # any size that passes validation: `room` decides the real one
        implicit_space=vocabulary.rules.IMPLICIT_SPACE,
        **vars(vocabulary.rules),
    ).for_corpus(texts)
    excluded = (id for id, piece in enumerate(vocabulary.pieces) if settings.policy.excludes(piece))
    if holding := sorted(set(excluded).difference(removed)):
        found = f"Token {holding[0]}" + f" and {len(holding) - 1:,} more" * (len(holding) > 1)
        already = f"{found}: an excluded string is in the vocabulary already. "
        job.emit(Notice(Message(already, Setting("remove"), " takes it out.")))
    sample = read_sample(texts, settings, job)
    for text in unwanted:  # a token held it, so it is not misspelt even if this corpus lacks it
        Exclusion([text]).around(text, sample.excluded)
    adapt = partial(_adapt, tokenizer, settings, room, replace, removed)
    trial = adapted = adapt(sample, job)
    copy_preferences(tokenizer, adapted)

    train, test = list[str](), texts_of(sample)
    if not quick:
        with suppress(IonError):  # too little text to split
            train, test = hold_out(test)
    if train:
        trial = adapt(read_sample(train, settings, job.silent), job.silent)
    before, after = (int(token_uses(each, test, job).sum()) for each in (tokenizer, trial))
    names = zip(vocabulary.names, adapted.vocabulary.names, strict=False)
    replaced = [Replacement(id, old, new) for id, (old, new) in enumerate(names) if old != new]
    return Iteration(adapted, adapted.vocab_size - len(vocabulary), replaced, before, after, bool(train))


def _holders(vocabulary: Vocabulary, text: str) -> list[int]:
    """The ids of the tokens that hold `text`, as an excluded string is matched."""
    if len(to_bytes(text)) < 2 or len(text) > MAX_LENGTH:
        raise IonError(Setting("remove"), f" takes from 2 to {MAX_LENGTH:,} characters, besides white space.")
    holds, shown = Exclusion([text]).occurs_in, vocabulary.rules.shown
    ids = [id for id, piece in enumerate(vocabulary.pieces) if holds(shown(to_text(piece)))]
    if not ids:
        raise IonError(f"No ordinary token holds {text!r:.80}, so there is nothing to remove.")
    if ids[0] < vocabulary.fixed:
        raise IonError(f"Token {ids[0]} holds {text!r:.80}, but the alphabet and a chat's header must stay.")
    return ids


def _room(vocabulary: Vocabulary, add: int | None, max_vocab: int | None, reassign: bool) -> int | None:
    """How many tokens to take from the new text; None for all that it needs."""
    size = len(vocabulary)
    if max_vocab is not None:
        if add is not None or reassign:
            raise IonError(
                Setting("max_vocab"), " goes with neither ", Setting("add"), " nor ", Setting("replace"), "."
            )
        if max_vocab <= size:
            raise IonError(
                Setting("max_vocab"),
                f" must be above the present {size:,} tokens; ",
                Setting("replace"),
                " holds the size.",
            )
        return max_vocab - size
    if add is not None and add < 1:
        raise IonError(Setting("add"), " must be at least 1.")
    if reassign:
        movable = size - vocabulary.fixed
        if (add or 1) > movable:
            raise IonError(f"Only {movable:,} of this tokenizer's ids can be replaced.")
        return add or min(size // DEFAULT_SHARE, movable)
    return add or (None if vocabulary.take_needed else size // DEFAULT_SHARE)


def _adapt(
    tokenizer: Tokenizer,
    settings: Settings,
    room: int | None,
    reassign: bool,
    removed: list[int],
    sample: Sample,
    job: Job,
) -> Tokenizer:
    old = tokenizer.vocabulary
    least_used = _least_used(tokenizer, sample, room, job) if reassign and room else []
    vacated = list(dict.fromkeys(removed + least_used))
    kept = old.without(vacated)
    counted = count_sample(sample, settings, kept=kept, job=job)
    cap = None if room is None else len(old) + room * (not reassign)
    grown = counted.select(job, cap, last=True).vocabulary
    if not vacated:
        return Tokenizer(grown)
    # The least used tokens competed with the new ones. Any that was selected again keeps its id. New tokens
    # take the other ids, and if there are too few of them, the remaining old tokens stay unless removed.
    winners = dict(zip(grown.pieces[len(kept) :], grown.classes[len(kept) :], strict=True))
    free = [id for id in vacated if winners.pop(old.pieces[id], None) is None]
    entries = list(winners.items())
    if (missing := len(removed) - len(entries)) > 0:
        job.emit(Notice(f"The text gives too few new tokens, so {missing:,} of the ids get a placeholder."))
        entries += islice(_placeholders({*old.pieces, *winners}, settings), missing)
    ids = chain(free, count(len(old)))
    return Tokenizer(replace(old.with_entries(zip(ids, entries, strict=False)), take_needed=False))


def _placeholders(taken: set[bytes], settings: Settings) -> Iterator[Entry]:
    """Nonsense words, from ` zzzaaaa` on. An id cannot be left empty, or the later ones would move."""
    for letters in product(b"abcdefghijklmnopqrstuvwxyz", repeat=4):
        if (piece := b" zzz" + bytes(letters)) not in taken and settings.policy.allows(piece):
            yield piece, "word"


def _least_used(tokenizer: Tokenizer, sample: Sample, number: int, job: Job) -> list[int]:
    """The ids that the new text uses least; among equals, those that were worth least when built."""
    uses = token_uses(tokenizer, texts_of(sample), job)
    movable = range(tokenizer.vocabulary.fixed, len(uses))
    return sorted(movable, key=lambda id: (uses[id], -id))[:number]


def token_uses(tokenizer: BaseTokenizer, texts: Iterable[str], job: Job) -> np.ndarray:
    """How often `texts` use each id."""
    uses = np.zeros(tokenizer.vocab_size, np.int64)
    with announcing(job):
        for batch in job.checked(batched(texts, _BATCH_CHARACTERS)):
            uses += np.bincount(np.concatenate(tokenizer.encode_batch(batch)), minlength=len(uses))
    return uses
