"""`Corpus`: any mix of sources as one stream of texts."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from ion_engine.corpus import folders, hub, local
from ion_engine.corpus.batches import Batch
from ion_engine.corpus.limits import Limited, limited
from ion_engine.corpus.names import HubName, hub_name
from ion_engine.corpus.opening import STDIN, is_saved, name_of, open_text, walk
from ion_engine.corpus.parts import Group, Options, Part, runs
from ion_engine.corpus.pieces import PIECE_LENGTH
from ion_engine.corpus.replay import Replay
from ion_engine.corpus.sample import SAMPLE, Sample
from ion_engine.corpus.skips import Skips
from ion_engine.runtime.errors import IonError, Message, Setting
from ion_engine.runtime.events import Job, Notice, Progress
from ion_engine.runtime.files import StrPath

_PEEK_WIDTH = 500


class Peek(NamedTuple):
    """A corpus's first lines, and its sources' size in bytes as stored, if that is known."""

    lines: list[str]
    size: int | None


class Corpus:
    """The documents of some sources, streamed afresh each time it is iterated.

    A source is a file, a directory, an archive, `-` for standard input, `sample`, or a Hugging Face data set.
    `text_field` is a name or a dotted path, or several. A chat record gives a `Conversation`,
    without the key or keys in `ignore_key`. Of a folder of records, one split is read: `hf_split`.
    A text file is one document, unless `document_separator` cuts it. A long one comes in pieces of about
    1 MB, of which all but the first are instances of `Continuation`. Its line ends become `\\n` and empty
    records are dropped, unless `verbatim` is set. `progress` receives a `Notice` for each skipped file
    and each default chosen. The other options are `encoding`, `max_samples`, `max_sentences`, `hf_config`
    and `hf_text_field`.

    >>> list(Corpus(["corpus.txt"], max_samples=100_000))
    ['as soon as we can\\n']
    """

    def __init__(
        self, sources: Sequence[StrPath] | StrPath, *, progress: Progress | None = None, **options: Any
    ) -> None:
        listed = [sources] if isinstance(sources, str | os.PathLike) else sources
        self.sources = tuple(os.path.expanduser(source) for source in listed)
        self._options = Options(**options)
        self._is_limited = self._options.max_samples or self._options.max_sentences
        self._job = Job(progress)
        self._noticed: set[str] = set()
        self._opened: dict[str, list[Part]] = {}
        if not self.sources:
            raise IonError("Name at least one source: a file, a directory, a data set or `sample`.")
        self._hub_names: dict[str, HubName] = {
            source: hub_name(source, self._options)
            for source in self.sources
            if source not in (STDIN, SAMPLE) and not os.path.exists(source)
        }

    def __iter__(self) -> Iterator[str]:
        members = self._members()
        texts = limited(members, self._options) if self._is_limited else chain.from_iterable(members)
        if (first := next(texts, None)) is not None:
            yield first
            yield from texts
        elif not self._options.verbatim:
            raise self.empty_error()

    def batches(self) -> Iterator[Batch]:
        """The same documents as UTF-8 in bulk, which is several times faster. An empty corpus gives none."""
        return Group.of(self.parts()).batches()

    def empty_error(self) -> IonError:
        return IonError(f"The corpus is empty: there is no text in {', '.join(map(name_of, self.sources))}.")

    def parts(self) -> list[Part]:
        """Picklable iterables that, end to end, give what iterating gives. Every machine cuts alike."""
        members = [
            replace(member, path=os.path.abspath(member.path)) if isinstance(member, local.File) else member
            for member in self._members()
        ]
        if self._is_limited:
            return [Limited.of(members, self._options)]
        return [Group.of(members[start:end]) for start, end in runs([member.size for member in members])]

    def files(self) -> Iterator[str]:
        """The local files, directories and pipes that are named, then all the files in those directories.

        Standard input is `-`. Nothing is opened, so files that reading would skip are here too.
        """
        named = [source for source in self.sources if source != SAMPLE and source not in self._hub_names]
        yield from named
        for directory in filter(os.path.isdir, named):
            yield from map(str, walk(directory))

    def peek(self, lines: int = 10) -> Peek:
        """The first lines that are not blank, cut to a screen's width or so, without reading the rest."""
        found: list[str] = []
        for text in self:
            found += [line[:_PEEK_WIDTH] for line in text.splitlines() if line.strip()]
            if len(found) >= lines:
                break
        sizes = [self._stored_size(source) for source in self.sources]
        return Peek(found[:lines], sum(sizes) if all(sizes) else None)

    def _stored_size(self, source: str) -> int:
        if source in self._opened:
            return sum(part.size for part in self._opened[source] if not getattr(part, "guessed", False))
        return (
            folders.stored_size(source, self._options) if os.path.isdir(source) else os.path.getsize(source)
        )

    def _members(self) -> Iterator[Part]:
        # Data sets and pipes are opened first, so that a wrong name shows before hours of reading.
        for source in self.sources:
            is_local = os.path.isfile(source) or (os.path.isdir(source) and not is_saved(source))
            if source not in self._opened and (source in (STDIN, SAMPLE) or not is_local):
                self._opened[source] = self._open(source)
        for source in self.sources:
            if source in self._opened:
                yield from self._opened[source]
            elif os.path.isdir(source):
                yield from folders.parts_in(source, self._options, self._notify)
            else:
                file = local.whole_file(source, self._options, self._notify)
                self._announce(file)
                yield from local.divide(file)

    def _announce(self, file: local.File) -> None:
        """Say which options a file has no use for, and what is left out of an archive."""
        separator = self._options.document_separator
        if file.format != "text":
            if separator:
                self._notify(f"Reading {file.name} as records, without ", Setting("document_separator"), ".")
        elif local.is_archive(file.path):  # now, as a worker's notices are not heard
            Skips(file.name, self._notify).announce(file.layout())
        else:
            if self._options.text_field:
                self._notify(
                    f"Reading {file.name} as plain text, without ",
                    Setting("text_field"),
                    ". If it holds records, end its name in .jsonl, .json, .csv or .tsv.",
                )
            if separator:
                with open_text(file.path, self._options.encoding) as text:
                    if separator not in text.read(PIECE_LENGTH):
                        self._notify(
                            f"The separator {separator!r} is not in the first megabyte of {file.name}."
                        )

    def _open(self, source: str) -> list[Part]:
        if source == SAMPLE:
            return [self._sample()]
        if source in self._hub_names:
            return hub.open_hub(self._hub_names[source], self._options, self._notify)
        if source != STDIN and os.path.isdir(source):
            return hub.open_saved(source, self._options, self._notify)
        return [Replay(local.whole_file(source, self._options, self._notify))]

    def _sample(self) -> Sample:
        sample = Sample.find()
        if os.path.exists(SAMPLE):
            self._notify(f"Reading ion's own sample. For the {SAMPLE} in this directory, write ./{SAMPLE}")
        if sample.is_manual:
            self._notify("The sample is Python's own documentation, as gensim is not installed.")
        if not sample.cache.exists():
            self._notify("Extracting the sample. Only the first run does this.")
        return sample

    def _notify(self, *parts: object) -> None:
        if (message := Message(*parts)) not in self._noticed:
            self._noticed.add(message)
            self._job.emit(Notice(message))
