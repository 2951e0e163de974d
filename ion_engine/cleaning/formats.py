"""Taking the texts out of a source, and putting the cleaned ones back into a file of some format."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from typing import IO

from ion_engine.cleaning import parquet, splicing
from ion_engine.cleaning.passages import passages
from ion_engine.cleaning.workers import Items
from ion_engine.corpus import Continuation, Corpus
from ion_engine.corpus.local import READ_ONLY, whole_file
from ion_engine.corpus.opening import STDIN, Format, kind_of, suffixes_of
from ion_engine.corpus.parts import Options
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job, Notice
from ion_engine.runtime.inputs import STANDARD_STREAM

Writer = Callable[[IO[bytes], Items], None]


def is_limited(options: Options) -> bool:
    return bool(options.max_samples or options.max_sentences)


def transfer(path: str, target: str, is_file: bool, options: Options, job: Job) -> tuple[Items, Writer]:
    """The texts of a source, and the function that writes them to `target` once they are cleaned.

    Records that keep their format keep all else too. Otherwise the text alone is written.
    """
    fields = options.fields
    given = whole_file(path, options).format if is_file else None
    if path == STDIN:
        given = "jsonl" if options.text_field else "text"
    wanted = _format_for(target, path, given)
    if wanted == given != "text" and not is_limited(options):
        if wanted == "parquet":
            return parquet.items(path, fields, options.encoding), parquet.write
        return splicing.items(path, wanted, fields, options.encoding), splicing.write

    field = fields.paths[0] if len(fields.paths) == 1 else "text"
    if given not in ("text", None, *READ_ONLY):
        job.emit(Notice(f"Only the field {field!r} of {path} is written."))
    # Unlike the corpus itself, its parts give no error for an empty file.
    documents = _documents(chain.from_iterable(Corpus(path, progress=job.progress, **vars(options)).parts()))
    if wanted == "text":
        return _passages(documents), partial(_write_text, between=options.document_separator)
    if wanted == "parquet":
        return (("".join(pieces), None) for pieces in documents), partial(parquet.write_texts, field=field)
    return splicing.new_records(map("".join, documents), wanted, field), splicing.write


def _format_for(target: str, path: str, given: Format | None) -> Format:
    if target == STANDARD_STREAM:
        return "jsonl" if given in ("parquet", *READ_ONLY) else given or "text"
    # A file of records with no suffix, such as wiki_00, stays one under a name of the same kind.
    wanted = given if given and suffixes_of(target)[0] == suffixes_of(path)[0] else kind_of(target)[0]
    if wanted in READ_ONLY:
        raise IonError(f"ion cannot write {READ_ONLY[wanted]}. Name an output that ends in .txt or .jsonl.")
    return wanted


def _documents(texts: Iterable[str]) -> Iterator[Iterator[str]]:
    number = 0

    def document_of(text: str) -> int:
        nonlocal number
        number += not isinstance(text, Continuation)
        return number

    return (pieces for _, pieces in groupby(texts, document_of))


def _passages(documents: Iterable[Iterable[str]]) -> Items:
    for pieces in documents:
        yield "", None
        yield from passages(pieces)


def _write_text(file: IO[bytes], cleaned: Items, between: str | None) -> None:
    """A separator of None starts a document."""
    ending, documents = "", 0
    for text, separator in cleaned:
        if separator is None:
            documents += 1
            if between is None:  # a blank line, with the line breaks that are there already
                separator = "\n" * (2 - len(ending) + len(ending.rstrip("\n"))) if ending else ""
            else:  # on a line of its own, unless it brings its line breaks
                separator = (between if "\n" in between else f"\n{between}\n") if documents > 1 else ""
        ending = (ending + text[-2:] + separator)[-2:]
        file.write((text + separator).encode())
    if documents > 1 and not ending.endswith("\n"):
        file.write(b"\n")
