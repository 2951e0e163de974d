"""`Corpus`: any mix of sources as one stream of texts."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

from ion_engine.corpus import folders, hub, local
from ion_engine.corpus.fields import FieldNames
from ion_engine.corpus.limits import Limited, limited
from ion_engine.corpus.names import HubName, hub_name
from ion_engine.corpus.opening import STDIN, codec_for, is_saved, name_of, open_text, walk
from ion_engine.corpus.parts import Group, Options, Part, runs
from ion_engine.corpus.pieces import PIECE_LENGTH
from ion_engine.corpus.replay import Replay
from ion_engine.corpus.sample import SAMPLE, Sample
from ion_engine.runtime.errors import IonError, Message, Setting
from ion_engine.runtime.events import Job, Notice, Progress
from ion_engine.runtime.files import StrPath

_PEEK_WIDTH = 500
_MAX_LIMIT = 10**18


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
    and each default chosen.

    >>> list(Corpus(["corpus.txt"], max_samples=100_000))
    ['as soon as we can\\n']
    """

    def __init__(
        self,
        sources: Sequence[StrPath] | StrPath,
        *,
        text_field: FieldNames = None,
        encoding: str | None = None,
        max_samples: int | None = None,
        max_sentences: int | None = None,
        hf_config: str | None = None,
        hf_split: str | None = None,
        hf_text_field: FieldNames = None,
        document_separator: str | None = None,
        ignore_key: FieldNames = None,
        verbatim: bool = False,
        progress: Progress | None = None,
    ) -> None:
        listed = [sources] if isinstance(sources, str | os.PathLike) else sources
        self.sources = tuple(os.path.expanduser(source) for source in listed)
        self._limits = (max_samples, max_sentences)
        self._options = Options(
            text_field, encoding, hf_config, hf_split, hf_text_field, verbatim, document_separator, ignore_key
        )
        self._job = Job(progress)
        self._noticed: set[str] = set()
        self._opened: dict[str, list[Part]] = {}
        if not self.sources:
            raise IonError("Name at least one source: a file, a directory, a data set or `sample`.")
        for name, limit in zip(("max_samples", "max_sentences"), self._limits, strict=True):
            if limit is not None and not (isinstance(limit, Integral) and 1 <= limit <= _MAX_LIMIT):
                raise IonError(Setting(name), " must be a whole number, at least 1 and at most 1e18.")
        if document_separator == "":
            raise IonError(Setting("document_separator"), " cannot be empty.")
        codec_for(encoding)
        self._hub_names: dict[str, HubName] = {
            source: hub_name(source, self._options)
            for source in self.sources
            if source not in (STDIN, SAMPLE) and not os.path.exists(source)
        }

    def __iter__(self) -> Iterator[str]:
        empty = True
        for text in limited(self._members(), *self._limits):
            empty = False
            yield text
        if empty and not self._options.verbatim:
            raise self.empty_error()

    def empty_error(self) -> IonError:
        return IonError(f"The corpus is empty: there is no text in {', '.join(map(name_of, self.sources))}.")

    def parts(self) -> list[Part]:
        """Picklable iterables that, end to end, give what iterating gives. Every machine cuts alike."""
        members = [
            replace(member, path=os.path.abspath(member.path)) if isinstance(member, local.File) else member
            for member in self._members()
        ]
        if any(self._limits):
            whole = Group.of(members)
            return [Limited(whole.size, whole.stamp, tuple(members), *self._limits)]
        return [Group.of(members[start:end]) for start, end in runs([member.size for member in members])]

    def files(self) -> Iterator[str]:
        """The local files, directories and pipes that are named, then all the files in those directories.

        Standard input is `-`. Nothing is opened, so files that reading would skip are here too.
        """
        named = [source for source in self.sources if source != SAMPLE and source not in self._hub_names]
        yield from named
        for directory in filter(os.path.isdir, named):
            yield from map(str, walk(directory, lambda path, reason: None))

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
        if source == SAMPLE or source in self._opened:
            return sum(part.size for part in self._open(source) if not getattr(part, "guessed", False))
        files = walk(source, lambda path, reason: None) if os.path.isdir(source) else [source]
        return sum(map(os.path.getsize, files))

    def _members(self) -> Iterator[Part]:
        # Data sets and pipes are opened first, so that a wrong name shows before hours of reading.
        for source in self.sources:
            is_local = os.path.isfile(source) or (os.path.isdir(source) and not is_saved(source))
            if source in (STDIN, SAMPLE) or not is_local:
                self._open(source)
        for source in self.sources:
            if source in self._opened:
                yield from self._opened[source]
            elif os.path.isdir(source):
                yield from folders.parts_in(source, self._options, self._notify)
            else:
                file = local.whole_file(source, self._options, self._notify)
                self._note_unused_options(file)
                if file.format == "text" and local.is_archive(source):  # a worker's notices are not heard
                    local.Skips(source, self._notify).announce(file.layout())
                yield from local.divide(file)

    def _note_unused_options(self, file: local.File) -> None:
        separator = self._options.document_separator
        if file.format != "text":
            if separator:
                self._notify(f"Reading {file.name} as records, without ", Setting("document_separator"), ".")
        elif (separator or self._options.text_field) and not local.is_archive(file.path):
            if self._options.text_field:
                self._notify(
                    f"Reading {file.name} as plain text, without ",
                    Setting("text_field"),
                    ". If it holds records, end its name in .jsonl, .json, .csv or .tsv.",
                )
            with open_text(file.path, self._options.encoding) as text:
                if separator and separator not in text.read(PIECE_LENGTH):
                    self._notify(f"The separator {separator!r} is not in the first megabyte of {file.name}.")

    def _open(self, source: str) -> list[Part]:
        if source not in self._opened:
            if source == SAMPLE:
                self._opened[source] = [self._sample()]
            elif source in self._hub_names:
                self._opened[source] = hub.open_hub(self._hub_names[source], self._options, self._notify)
            elif source != STDIN and os.path.isdir(source):
                self._opened[source] = hub.open_saved(source, self._options, self._notify)
            else:
                self._opened[source] = [Replay(local.whole_file(source, self._options, self._notify))]
        return self._opened[source]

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
