"""The tokenizers that a trial compares: opening those that exist, and building the rest."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ion_engine.building.pipeline import build
from ion_engine.evaluation.benchmarking import baseline_named
from ion_engine.families import train
from ion_engine.families.loading.sources import load
from ion_engine.families.recipes import family_named
from ion_engine.families.training import WITHIN_LINES
from ion_engine.interface.base import BaseTokenizer
from ion_engine.models.trials.passages import Passages
from ion_engine.models.trials.results import ION
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import Event, Job, Notice
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.output import UNFINISHED
from ion_engine.tokenizer.formats.rules import Rules
from ion_engine.tokenizer.tokenizer import Tokenizer

TokenizerSource = StrPath | BaseTokenizer


@dataclass(frozen=True)
class Entry:
    """A tokenizer that is `ready`, or else one to build, whose `name` is such as "bpe" or "bpe:8192"."""

    name: str
    ready: BaseTokenizer | None = None
    size: int | None = None

    @property
    def identity(self) -> object:
        """What tells it from another, when a trial is resumed."""
        if not self.ready:
            return self.name
        return (
            self.name,
            type(self.ready).__name__,
            _rules_of(self.ready),
            sorted(self.ready.get_vocab().items()),
        )

    @property
    def may_know_corpus(self) -> bool:
        """Whether it may have been built from the trial's corpus. One from the Hub is taken not to be."""
        if not self.ready:
            return False
        return self.name == ION or not self.ready.is_published or os.path.exists(self.ready.name)

    def size_or(self, default: int) -> int:
        return len(self.ready) if self.ready else self.size or default

    def built(
        self, passages: Passages, size: int, options: dict[str, Any], ours: BaseTokenizer | None, job: Job
    ) -> BaseTokenizer:
        """SuperBPE keeps the limits on lines, sentences and digits of `ours`, which is ion's tokenizer."""

        def relay(event: Event) -> None:
            if isinstance(event, Notice):
                job.emit(event)

        texts = passages.for_building(size := self.size_or(size))
        if self.name == ION:
            options = options | {"max_vocab": size}
            return build(texts, **options, progress=relay, cancel=job.cancel)
        limits = _rules_of(ours) or WITHIN_LINES
        return train(self.name.partition(":")[0], texts, size, limits=limits, cancel=job.cancel)


def _rules_of(tokenizer: BaseTokenizer | None) -> Rules | None:
    return tokenizer.vocabulary.rules if isinstance(tokenizer, Tokenizer) else None


def entries(
    tokenizer: TokenizerSource | None, against: TokenizerSource | Sequence[TokenizerSource], job: Job
) -> list[Entry]:
    """ion's comes first."""
    if tokenizer is not None and not isinstance(tokenizer, BaseTokenizer):
        tokenizer = load(tokenizer, cancel=job.cancel)
    if isinstance(against, str):
        against = [against] if os.path.exists(against) else against.replace(",", " ").split()
    found = {ION: Entry(ION, tokenizer)}
    for rival in against if isinstance(against, Sequence) else [against]:
        entry = _entry(rival, job)
        if entry.name in found:
            raise IonError(Setting("against"), f" names {entry.name} twice.")
        found[entry.name] = entry
    return list(found.values())


def folder_names(compared: Sequence[Entry]) -> list[str]:
    """A distinct, plain name for each entry's files: `bpe:8192` gets `bpe-8192`."""
    names: list[str] = []
    for entry in compared:
        name = "-".join(re.findall("[a-z0-9]+", entry.name.lower().removesuffix(".json")))[-60:].lstrip("-")
        while not name or name in (*names, UNFINISHED):
            name += "_"
        names.append(name)
    return names


def _entry(rival: TokenizerSource, job: Job) -> Entry:
    if isinstance(rival, BaseTokenizer):
        return Entry(f"other {ION}" if rival.name == ION else rival.name, rival)
    name = os.fspath(rival)
    if (sized := re.fullmatch(r"(.*):([0-9]{1,7})", name)) and not os.path.exists(name):
        return Entry(f"{family_named(sized[1])}:{sized[2]}", size=int(sized[2]))
    name, ready = baseline_named(name, job)
    return Entry(f"./{name}" if name == ION else name, ready)
