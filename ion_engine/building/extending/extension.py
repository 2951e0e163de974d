"""`extend`: more tokens for a tokenizer that a model already uses, and what they save."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from ion_engine.building.exclusions import Exclusion, read_excluded
from ion_engine.building.extending.folder import PHRASES_FOLDER, RECORD_FILE, TOKENIZER, Record, refuse_base
from ion_engine.building.extending.matching import Matching
from ion_engine.building.extending.published import PublishedBPE, as_transformers_runs, unsupported
from ion_engine.building.extending.selection import choose_phrases
from ion_engine.building.extending.texts import is_prompt, passages, sampled
from ion_engine.building.extending.write_only import with_entries, writer_of
from ion_engine.building.iterating import iterate
from ion_engine.corpus import Conversation, Corpus
from ion_engine.corpus.split import hold_out
from ion_engine.families.fast import FastTokenizer, PublishedTokenizer
from ion_engine.families.loading.sources import folder_of, load
from ion_engine.interface.base import BaseTokenizer
from ion_engine.interface.pretrained import model_type_in
from ion_engine.runtime.compiled.kernels import announcing
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import CancelCheck, Job, Progress
from ion_engine.runtime.executors import thread_count
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.output import output_folder
from ion_engine.runtime.text import byte_size, to_bytes
from ion_engine.tokenizer.formats.v2.rule import crosses_line, crosses_sentence
from ion_engine.tokenizer.tokenizer import Tokenizer

DEFAULT_ADD = 2000
HELD_OUT_CHARACTERS = 300_000  # or a tenth of the text, if that is less
# llama.cpp cannot find phrases in text. Its converter knows a tokenizer by the ids of a fixed test text,
# which has these characters. A token for them changes those ids, so the converter refuses the folder.
CONVERTER_GUARD = " 🦙🦙"
_TOO_RARE = "No phrase occurs often enough to be worth a token: give a larger corpus."
_NOT_SURE = (
    "The base is sure of no phrase that these replies often have, so none is safe to add. "
    "Extension suits a model whose replies are mostly fixed text, such as JSON."
)
MIN_USES = 0.05  # of a phrase that the base is sure of, for each reply
_CURVE = (0.02, 0.05, 0.125, 0.25, 0.5, 0.75)


class Saving(NamedTuple):
    """The tokens of the held-out text, with the best `added` of the new tokens."""

    added: int
    tokens: int


@dataclass(frozen=True)
class Extension:
    """The extended tokenizer, and what it saves on text that took no part in choosing its tokens.

    `tokenizer` is the one that is saved. If it is write-only it gives the base's ids, and `with_phrases`
    gives those that a model writes. Otherwise the two are the same.
    """

    base: BaseTokenizer
    tokenizer: BaseTokenizer
    with_phrases: BaseTokenizer
    parts: dict[int, list[int]] = field(repr=False)  # each new id, best first, and the ids that it replaces
    training: list[str] = field(repr=False)
    held_out: list[str] = field(repr=False)
    curve: list[Saving]  # from none of the new tokens to all of them
    tokens_with_digits: int | None = None  # under `keep_digits`, what `tokens_after` would be without it
    # If it reads phrases from documents, what `tokens_after` would be for a write-only model.
    tokens_write_only: int | None = None
    sure: bool = False  # whether it has only phrases that the base's model is sure of
    sources: tuple[str, ...] = ()
    unseen: bool = True  # false if it was made from another corpus, which may have had `held_out` in training

    @property
    def write_only(self) -> bool:
        return self.tokenizer is not self.with_phrases

    @property
    def added(self) -> int:
        return len(self.parts)

    @property
    def tokens_before(self) -> int:
        return self.curve[0].tokens

    @property
    def tokens_after(self) -> int:
        return self.curve[-1].tokens

    @property
    def held_out_bytes(self) -> int:
        return byte_size(passages(self.held_out, replies_only=self.write_only))

    def save(self, directory: StrPath, *, force: bool = False) -> None:
        """Write a folder that `transformers` loads. `force` replaces files that ion did not write."""
        refuse_base(directory, self.base.name)
        with output_folder(directory, TOKENIZER, inputs=self.sources, force=force) as output:
            self.write(output.draft)

    def write(self, draft: Path, model_type: str | None = None) -> None:
        name, folder = self.base.name, folder_of(self.base.name)
        self.tokenizer.write_pretrained(draft, model_type or (model_type_in(folder) if folder else None))
        if self.write_only:
            (draft / PHRASES_FOLDER).mkdir()
            self.with_phrases.write_pretrained(draft / PHRASES_FOLDER)
        earlier = Record.read(folder).parts if folder and (folder / RECORD_FILE).exists() else {}
        if folder and Path(name).expanduser().exists():
            name = f"./{folder.resolve().name}"
        held_out = _digest(self.held_out) if self.unseen else ""
        Record(earlier | self.parts, name, self.write_only, held_out, self.sure).write(draft)

    @classmethod
    def saved(cls, directory: StrPath, base: BaseTokenizer, sample: Sequence[str]) -> "Extension":
        """The extension of `base` that is in `directory`, with `sample` split as `extend` splits it."""
        record = Record.read(Path(directory))
        parts = {id: each for id, each in record.parts.items() if id >= len(base)}
        tokenizer = load(directory)
        if (
            min(parts, default=0) != len(base)
            or not base.get_vocab().items() <= tokenizer.get_vocab().items()
        ):
            raise IonError(f"{directory} was not extended from {base.name}.")
        with_phrases = writer_of(tokenizer)
        write_only = with_phrases is not tokenizer
        training, held_out = ([], []) if all(map(is_prompt, sample)) else split(sample, write_only)
        before, after = (_count(each, held_out, write_only) for each in (writer_of(base), with_phrases))
        curve = [Saving(0, before), Saving(len(parts), after)]
        unseen = not held_out or record.held_out in (None, _digest(held_out))
        return cls(
            base, tokenizer, with_phrases, parts, training, held_out, curve, sure=record.sure, unseen=unseen
        )


def open_base(base: BaseTokenizer | StrPath, job: Job) -> BaseTokenizer:
    base = base if isinstance(base, BaseTokenizer) else load(base, cancel=job.cancel)
    if isinstance(base, FastTokenizer):
        base = as_transformers_runs(base)
        PublishedBPE(base)  # which refuses other kinds
    elif not isinstance(base, Tokenizer):
        raise unsupported(base.name, f"is a {type(base).__name__}")
    return base


def extend(
    base: BaseTokenizer | StrPath,
    texts: Iterable[str],
    *,
    add: int | None = None,
    write_only: bool = False,
    keep_digits: bool | None = None,
    exclude: StrPath | Sequence[str] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
) -> Extension:
    """Give `base`, a tokenizer or whatever `load` opens, the `add` phrases (2,000) that save most on `texts`.

    Every old id keeps its meaning. If `write_only`, text keeps the base's ids too, and of conversations only
    the replies count. No token that is added to a published tokenizer holds a digit, unless `keep_digits`
    is false. None holds a string of `exclude`, which is a list or a file of them.
    """
    job = Job(progress, cancel)
    extender = Extender(open_base(base, job), texts, add, write_only, keep_digits, exclude, threads)
    return extender.extend(sampled(texts, job), job)


@dataclass
class Extender:
    """The arguments of `extend`, checked before any work is done."""

    base: Any
    texts: Iterable[str]
    add: int | None
    write_only: bool
    keep_digits: bool | None
    exclude: StrPath | Sequence[str] | None
    threads: int | None
    # A test of a phrase's parts. Digits that pass it are fixed text, so by default they may be joined.
    is_sure_of: Callable[[list[int]], bool] | None = None

    def __post_init__(self) -> None:
        self.count = DEFAULT_ADD if self.add is None else self.add
        if self.count < 1:
            raise IonError(Setting("add"), " must be at least 1.")
        if isinstance(self.base, Tokenizer) and (self.write_only or self.keep_digits):
            setting = Setting("write_only" if self.write_only else "keep_digits", True)
            raise IonError(setting, " is for published tokenizers, and this is one of ion's own.")
        self.excluded = () if self.exclude is None else read_excluded(self.exclude)
        # The files that are read, which no output may replace.
        self.inputs = tuple(self.texts.sources) if isinstance(self.texts, Corpus) else ()
        if isinstance(self.exclude, str | os.PathLike):
            self.inputs += (os.fspath(self.exclude),)

    def extend(self, sample: Sequence[str], job: Job) -> Extension:
        base, write_only, writer = self.base, self.write_only, writer_of(self.base)
        with_digits = if_write_only = None
        training, held_out = split(sample, write_only)
        learnt = list(passages(training, replies_only=write_only))
        tokenizer: Any
        with_phrases: BaseTokenizer
        if isinstance(base, Tokenizer):
            texts = training if base.chat_template else learnt
            tokenizer = with_phrases = iterate(
                base,
                texts,
                add=self.count,
                exclude=self.excluded or None,
                progress=job.progress,
                cancel=job.cancel,
            ).tokenizer
            parts = {id: base.encode(tokenizer.decode(id)) for id in range(len(base), len(tokenizer))}

            def with_first(count: int) -> BaseTokenizer:
                return tokenizer.truncated(len(base) + count)

        else:
            published = PublishedBPE(writer)
            if not (chosen := self._matching(published, learnt, job)):
                raise IonError(_NOT_SURE if self.is_sure_of else _TOO_RARE)
            parts = dict(enumerate(map(published.parts, chosen.phrases), len(base)))
            with_phrases = writer.with_document(chosen.document())
            tokenizer = with_entries(base, chosen.phrases) if write_only else with_phrases

            def tokens_if(**changes: Any) -> int | None:
                other = replace(self, **changes)._matching(published, learnt, Job(cancel=job.cancel))
                return _count(PublishedTokenizer(other.document()), held_out, write_only) if other else None

            if self.keeps_digits:
                with_digits = tokens_if(keep_digits=False)
            if not write_only and not any(isinstance(text, Conversation) for text in sample):
                if_write_only = tokens_if(write_only=True)

            def with_first(count: int) -> BaseTokenizer:
                return PublishedTokenizer(chosen.document(count))

        curve = [Saving(0, _count(writer, held_out, write_only))]
        for count in sorted({int(share * len(parts)) for share in _CURVE} - {0}):
            job.check()
            curve.append(Saving(count, _count(with_first(count), held_out, write_only)))
        curve.append(Saving(len(parts), _count(with_phrases, held_out, write_only)))
        return Extension(
            base,
            tokenizer,
            with_phrases,
            parts,
            training,
            held_out,
            curve,
            with_digits,
            if_write_only,
            bool(self.is_sure_of),
            self.inputs,
        )

    @property
    def keeps_digits(self) -> bool:
        return not self.is_sure_of if self.keep_digits is None else self.keep_digits

    def _matching(self, writer: PublishedBPE, texts: list[str], job: Job) -> Matching | None:
        excluded = Exclusion(self.excluded)
        reader = writer if writer.tokenizer is self.base else PublishedBPE(self.base)

        def allowed(phrase: str) -> bool:
            if len(excluded.around(phrase)) > 1:
                return False
            if self.write_only:
                # Ollama, and Llama 3's `ignore_merges`, would find a single word in a prompt with no merge.
                return len(reader.words(phrase)) > 1 and (
                    not self.is_sure_of or self.is_sure_of(writer.parts(phrase))
                )
            return not crosses_line(phrase.encode()) and not crosses_sentence(phrase.encode())

        with announcing(job):
            threads = thread_count(self.threads)
            phrases = choose_phrases(
                writer, texts, self.count, self.keeps_digits, excluded, allowed, threads, job
            )
        if self.is_sure_of:
            phrases = _worthwhile(writer, phrases, texts[:: len(texts) // 1000 + 1], len(self.base))
        if not phrases:
            return None
        is_guarded = CONVERTER_GUARD in phrases or writer.name_of(CONVERTER_GUARD) in writer.vocabulary
        if writer.byte_level and not self.write_only and not is_guarded:
            phrases = [*phrases[: max(1, self.count - 1)], CONVERTER_GUARD]
        return Matching(writer, phrases, len(self.base))


def _worthwhile(writer: PublishedBPE, phrases: list[str], texts: list[str], first_id: int) -> list[str]:
    """Without the phrases that `texts` use too seldom for a model to learn them."""
    while phrases:
        encoded = PublishedTokenizer(Matching(writer, phrases, first_id).document()).encode_batch(texts)
        uses = Counter(chain(*encoded))
        kept = [phrase for id, phrase in enumerate(phrases, first_id) if uses[id] >= MIN_USES * len(texts)]
        if kept == phrases:
            break
        phrases = kept
    return phrases


def split(sample: Sequence[str], write_only: bool) -> tuple[list[str], list[str]]:
    answered = [text for text in sample if not (write_only and is_prompt(text))]
    if sample and not answered:
        raise IonError(
            "The corpus has only prompts. With ", Setting("tune"), ", the base writes the replies."
        )
    return hold_out(answered, max_characters=HELD_OUT_CHARACTERS)


def _digest(texts: Sequence[str]) -> str:
    return xxh3_64_hexdigest(to_bytes("".join(texts)))


def _count(tokenizer: BaseTokenizer, texts: list[str], replies_only: bool) -> int:
    return sum(map(len, tokenizer.encode_batch(list(passages(texts, replies_only=replies_only)))))
