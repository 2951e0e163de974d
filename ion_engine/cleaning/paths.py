"""Cleaning a file, a directory or any other source into files."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from ion_engine.cleaning import formats
from ion_engine.cleaning.formats import Transfer
from ion_engine.cleaning.report import Report
from ion_engine.cleaning.rules import resolve
from ion_engine.cleaning.workers import BATCH_LENGTH, cleaned
from ion_engine.corpus import Corpus
from ion_engine.corpus.fields import Fields
from ion_engine.corpus.folders import files_in
from ion_engine.corpus.local import READ_ONLY, is_archive, whole_file
from ion_engine.corpus.opening import STDIN, Format, is_saved, kind_of, suffixes_of
from ion_engine.corpus.parts import Options
from ion_engine.corpus.sample import SAMPLE
from ion_engine.runtime.errors import IonError, Message, Setting
from ion_engine.runtime.events import CancelCheck, Job, Notice, Progress, Reading
from ion_engine.runtime.files import (
    DRAFT_PREFIX,
    StrPath,
    check_writable,
    guard,
    is_stdout,
    open_output,
)
from ion_engine.runtime.inputs import Input, identity
from ion_engine.runtime.output import Result, check_recorded, output_folder, record_file, recorded

STDOUT = "-"
_KIND = "cleaned text"


@dataclass(frozen=True)
class Cleaning(Reading):
    """Running totals of the text that has been cleaned. A long document counts once for each passage."""


def default_output(source: StrPath) -> Path:
    """notes.txt gives notes_cleaned.txt beside it, and a data set gives JSON Lines in this directory."""
    source = os.path.expanduser(source)
    if source == SAMPLE:
        return Path("sample_cleaned.txt")
    path = Path(source) if Path(source).name not in ("", "..") else Path(source).resolve()
    if _is_directory(source):
        return path.with_name(f"{path.name}_cleaned")
    if not path.is_file() or is_archive(source) or kind_of(path)[0] in READ_ONLY:
        return Path(f"{path.name}_cleaned.jsonl")
    suffix = "".join(path.suffixes[-2 if kind_of(path)[1] else -1 :])
    return path.with_name(f"{path.name.removesuffix(suffix)}_cleaned{suffix}")


def clean_path(
    source: StrPath,
    output: StrPath | None,
    rules: Iterable[str] | str = (),
    *,
    in_place: bool = False,
    force: bool = False,
    workers: int = 1,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
    **reading: Any,
) -> Report:
    """Clean any source that `Corpus` reads, whose options go in `reading`, into `output` or `-`.

    A directory is mirrored into the directory `output`. The output's name gives its format and compression.
    With None, it is `default_output(source)`. An input is written over only if `in_place`. A file that ion
    did not write is replaced only if `output` is that very file, or with `force`.
    More than one of `workers` starts processes.
    """
    names = [rule.name for rule in resolve(rules)]
    job = Job(progress, cancel)
    source, is_named = os.path.expanduser(source), output is not None
    output = os.path.expanduser(default_output(source) if output is None else output)
    corpus = Corpus(source, **reading)  # refuses a missing source or a wrong option
    mirrored = _is_directory(source)
    is_folder = mirrored or os.path.isdir(output) or output.endswith(os.sep)
    if mirrored:
        pairs = _mirror(source, output, reading, job)
    else:
        pairs = [(source, _inside(output, source) if is_folder else output)]
    inputs: list[Input] = [path for path, _ in pairs] if mirrored else [corpus]
    _check_targets(pairs, inputs, in_place, _is_limited(reading))
    if not is_folder and output != STDOUT:
        check_writable(output)
        if not (is_named or force):
            check_recorded(Path(output), _KIND)

    def items() -> Iterator[tuple[str, tuple[str, Transfer, Any]]]:
        for path, target in pairs:
            transfer = _transfer(path, target, reading, job)
            # An empty first item makes sure that even an empty file is written.
            for text, kept in chain([("", None)], transfer.items):
                job.check()
                yield text, (target, transfer, kept)

    report = Report()
    with ExitStack() as stack:
        places = {target: target for _, target in pairs}
        if is_folder and not any(_replaces(*pair) for pair in pairs):
            places = _staged(stack, output, list(places), force)
        results = stack.enter_context(closing(_announced(cleaned(items(), names, report, workers), job)))
        for (target, transfer), group in groupby(results, lambda result: result[1][:2]):
            with open_output(places[target]) as file:
                transfer.write(file, ((text, tag[2]) for text, tag in islice(group, 1, None)))
            report.files += 1
    if not is_folder and Path(output) == default_output(source):  # which the next run may then replace
        record_file(Path(output), _KIND)
    return report


def _staged(stack: ExitStack, output: str, targets: list[str], force: bool) -> dict[str, str]:
    """Where to write each target, so that all of them move into `output` when `stack` closes."""
    names = {target: Path(target).relative_to(output).as_posix() for target in targets}
    patterns = tuple(map(glob.escape, names.values()))
    result = Result(_KIND, patterns, released=_released, accumulates=True)
    draft = stack.enter_context(output_folder(output, result, force=force)).draft
    for name in names.values():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
    return {target: str(draft / name) for target, name in names.items()}


def _released(folder: Path) -> list[str]:
    """Earlier releases marked an output that lay inside its own source."""
    is_marked = (folder / f"{DRAFT_PREFIX}cleaned").exists()
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*")] if is_marked else []


def _is_directory(source: str) -> bool:
    return source not in (SAMPLE, STDIN) and os.path.isdir(source) and not is_saved(source)


def _is_file(source: str) -> bool:
    return source not in (SAMPLE, STDIN) and os.path.isfile(source) and not is_archive(source)


def _inside(directory: str, source: str) -> str:
    return os.path.join(directory, Path(source).name if _is_file(source) else default_output(source).name)


def _is_limited(reading: dict[str, Any]) -> bool:
    return bool(reading.get("max_samples") or reading.get("max_sentences"))


def _mirror(source: str, output: str, reading: dict[str, Any], job: Job) -> list[tuple[str, str]]:
    if output == STDOUT or os.path.isfile(output):
        raise IonError(f"{source} is a directory, so the output must be one too, and {output} is not.")
    options = Options(reading.get("text_field"), reading.get("encoding"))
    root, destination = Path(source).resolve(), Path(os.path.realpath(output))
    # An output inside its own source must not be cleaned again by the next run.
    own = [*recorded(destination), *_released(destination)] if root in destination.parents else []
    earlier_run = {destination / name for name in own}
    pairs = []
    for file in files_in(source, options, lambda message: job.emit(Notice(message))):
        job.check()
        relative = os.path.relpath(file.name, source)
        if root / relative not in earlier_run:
            pairs.append((file.name, os.path.join(output, relative)))
    if not pairs:
        raise IonError(f"There are no files in {source}.")
    return pairs


def _replaces(path: str, target: str) -> bool:
    if path in (STDIN, SAMPLE) or is_stdout(target):
        return False
    return identity(path) is not None and identity(path) == identity(target)


def _check_targets(pairs: list[tuple[str, str]], inputs: list[Input], in_place: bool, limited: bool) -> None:
    """If `in_place`, a file may replace its own original, and no other."""
    replaced = [target for path, target in pairs if _replaces(path, target)]
    if not in_place:
        guard(replaced, inputs, Message("name another output, or use ", Setting("in_place", True)))
    if archive := next(filter(is_archive, replaced), None):
        raise IonError(f"{archive} is an archive, which would lose its files. Name another output.")
    if replaced and limited:
        raise IonError(f"Reading only a part of {replaced[0]} would cut it short. Name another output.")
    guard([target for path, target in pairs if not _replaces(path, target)], inputs)


def _transfer(path: str, target: str, reading: dict[str, Any], job: Job) -> Transfer:
    fields = Fields.of(reading.get("text_field"))
    field = fields.paths[0] if len(fields.paths) == 1 else "text"
    given: Format | None = None
    if _is_file(path):
        options = Options(
            reading.get("text_field"),
            reading.get("encoding"),
            document_separator=reading.get("document_separator"),
        )
        given = whole_file(path, options).format
    if path == STDIN:
        given = "jsonl" if reading.get("text_field") else "text"
    # A file of records with no suffix, such as wiki_00, stays one under a name of the same kind.
    wanted = given if given and suffixes_of(target)[0] == suffixes_of(path)[0] else kind_of(target)[0]
    if target == STDOUT:
        wanted = "jsonl" if given in ("parquet", *READ_ONLY) else given or "text"
    if wanted in READ_ONLY:
        raise IonError(f"ion cannot write {READ_ONLY[wanted]}. Name an output that ends in .txt or .jsonl.")
    if wanted == given != "text" and not _is_limited(reading):
        return formats.of_records(path, wanted, fields, reading.get("encoding"))
    if given not in ("text", None, *READ_ONLY):
        job.emit(Notice(f"Only the field {field!r} of {path} is written."))
    texts = _texts(Corpus(path, progress=job.progress, **reading))
    return formats.of_documents(texts, wanted, field, reading.get("document_separator"))


def _texts(corpus: Corpus) -> Iterator[str]:
    """Unlike the corpus itself, its parts give no error for an empty file."""
    return chain.from_iterable(corpus.parts())


def _announced(results: Any, job: Job) -> Any:
    documents = size = announced = 0
    with closing(results):
        for text, tag in results:
            documents += bool(text)
            size += len(text.encode())
            if size - announced >= BATCH_LENGTH:
                announced = size
                job.emit(Cleaning(documents, size))
            yield text, tag
    job.emit(Cleaning(documents, size))
