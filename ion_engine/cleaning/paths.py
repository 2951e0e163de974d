"""Cleaning a file, a directory or any other source into files."""

import glob
import os
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ion_engine.cleaning import formats
from ion_engine.cleaning.report import CleaningReport
from ion_engine.cleaning.rules import resolve
from ion_engine.cleaning.workers import Items, cleaned_batches
from ion_engine.corpus import Corpus
from ion_engine.corpus.folders import files_in
from ion_engine.corpus.local import READ_ONLY, is_archive
from ion_engine.corpus.opening import STDIN, is_saved, kind_of
from ion_engine.corpus.parts import Options
from ion_engine.corpus.sample import SAMPLE
from ion_engine.runtime.errors import IonError, Message, Setting
from ion_engine.runtime.events import CancelCheck, Job, Notice, Progress, Reading
from ion_engine.runtime.files import (
    StrPath,
    check_writable,
    guard,
    is_stdout,
    open_output,
)
from ion_engine.runtime.inputs import STANDARD_STREAM, Input, identity
from ion_engine.runtime.output import Result, check_recorded, output_folder, record_file, recorded
from ion_engine.runtime.text import byte_size

_KIND = "cleaned text"
_END_OF_FILE = "", ...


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
) -> CleaningReport:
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
    corpus, options = Corpus(source, **reading), Options(**reading)
    is_folder = _is_directory(source) or os.path.isdir(output) or output.endswith(os.sep)
    if _is_directory(source):
        targets = _mirror(source, output, options, job)
        inputs: list[Input] = list(targets)
    else:
        targets, inputs = {source: _inside(output, source) if is_folder else output}, [corpus]
    replaced = _check_targets(targets, inputs, in_place, formats.is_limited(options))
    if not is_folder and output != STANDARD_STREAM:
        check_writable(output)
        if not (is_named or force):
            check_recorded(Path(output), _KIND)

    def items() -> Items:
        for path, target in targets.items():
            texts, write = formats.transfer(path, target, _is_file(path), options, job)
            yield "", write
            yield from texts
            yield _END_OF_FILE

    report = CleaningReport(files=len(targets))
    with ExitStack() as stack:
        places = list(targets.values())
        if is_folder and not replaced:
            places = _staged(stack, output, places, force)
        # One stream runs through all the files, so that many small ones keep the workers busy too.
        batches = stack.enter_context(closing(cleaned_batches(items(), names, workers)))
        cleaned = _reported(batches, report, job)
        for place in places:
            _, write = next(cleaned)
            with open_output(place) as file:
                write(file, iter(cleaned.__next__, _END_OF_FILE))
    if not is_folder and Path(output) == default_output(source):  # which the next run may then replace
        record_file(Path(output), _KIND)
    return report


def _reported(batches: Iterable[Any], report: CleaningReport, job: Job) -> Items:
    documents = size = 0
    for texts, part, kept in batches:
        report.add(part)
        documents += sum(map(bool, texts))
        size += byte_size(texts)
        job.emit(Cleaning(documents, size))
        yield from zip(texts, kept, strict=True)


def _staged(stack: ExitStack, output: str, targets: list[str], force: bool) -> list[str]:
    """Where to write each target, so that all of them move into `output` when `stack` closes."""
    names = [Path(target).relative_to(output).as_posix() for target in targets]
    result = Result(_KIND, tuple(map(glob.escape, names)), accumulates=True)
    draft = stack.enter_context(output_folder(output, result, force=force)).draft
    for name in names:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
    return [str(draft / name) for name in names]


def _is_directory(source: str) -> bool:
    return source not in (SAMPLE, STDIN) and os.path.isdir(source) and not is_saved(source)


def _is_file(source: str) -> bool:
    return source not in (SAMPLE, STDIN) and os.path.isfile(source) and not is_archive(source)


def _inside(directory: str, source: str) -> str:
    return os.path.join(directory, Path(source).name if _is_file(source) else default_output(source).name)


def _mirror(source: str, output: str, options: Options, job: Job) -> dict[str, str]:
    """Each file of the directory, and its target."""
    if output == STANDARD_STREAM or os.path.isfile(output):
        raise IonError(f"{source} is a directory, so the output must be one too, and {output} is not.")
    root, destination = Path(source).resolve(), Path(os.path.realpath(output))
    # An output inside its own source must not be cleaned again by the next run.
    own = recorded(destination) if root in destination.parents else []
    earlier_run = {destination / name for name in own}
    targets = {}
    for file in job.checked(files_in(source, options, lambda message: job.emit(Notice(message)))):
        relative = os.path.relpath(file.name, source)
        if root / relative not in earlier_run:
            targets[file.name] = os.path.join(output, relative)
    if not targets:
        raise IonError(f"There are no files in {source}.")
    return targets


def _check_targets(targets: dict[str, str], inputs: list[Input], in_place: bool, limited: bool) -> list[str]:
    """The targets that replace their own originals, as they may if `in_place`. None may replace another."""
    replaced: list[str] = []
    others: list[str] = []
    for path, target in targets.items():
        is_original = path not in (STDIN, SAMPLE) and identity(target) == identity(path) is not None
        (replaced if is_original and not is_stdout(target) else others).append(target)
    if not in_place:
        guard(replaced, inputs, Message("name another output, or use ", Setting("in_place", True)))
    for target in replaced:
        if is_archive(target):
            raise IonError(f"{target} is an archive, which would lose its files. Name another output.")
        if limited:
            raise IonError(f"Reading only a part of {target} would cut it short. Name another output.")
    guard(others, inputs)
    return replaced
