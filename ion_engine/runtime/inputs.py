"""The files that a job reads, known by identity, so that no link or other spelling disguises one."""

import os
import re
import stat
import sys
from collections.abc import Container, Iterable, Iterator
from typing import IO, Any, Protocol, runtime_checkable

StrPath = str | os.PathLike[str]
Identity = tuple[int, int]

STANDARD_STREAM = "-"
SHARD_NAME = re.compile(r"(?:train|val)(?:_[0-9]{6,12})?\.(?:bin|idx|mask|ends)")
_OWN_JSON = re.compile(
    rb'\{\s*(?:"version": "[\d.]+",\s*"(?:(?P<tokenizer>vocab_size)|(?P<changes>replaced))"'
    rb'|(?P<shards>"format": "ion-shards"))'
)
_TOKENIZER_FILES = ("tokenizer.json", "ion.json", "vocab.json")
_TOKENIZER_SIDE_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "merges.txt",
)


@runtime_checkable
class Reader(Protocol):
    """What the guard needs of a `Corpus`."""

    @property
    def sources(self) -> tuple[str, ...]: ...

    def files(self) -> Iterator[str]: ...


Input = StrPath | Reader


def identity(file: StrPath | IO[Any] | None) -> Identity | None:
    """The device and inode of a regular file. A terminal or a pipe has none: writing to it loses nothing."""
    try:
        status = os.stat(file if isinstance(file, str | os.PathLike) else file.fileno())  # type: ignore[union-attr]
    except (OSError, ValueError, AttributeError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def input_identity(path: StrPath) -> Identity | None:
    return identity(sys.stdin if path == STANDARD_STREAM else os.path.expanduser(path))


def tokenizer_files(source: StrPath, *, updating: bool = False) -> list[str]:
    """The files that loading `source` may read. A job that is `updating` it may replace the tokenizer."""
    source = os.path.expanduser(source)
    if os.path.isdir(source):
        names = _TOKENIZER_SIDE_FILES if updating else _TOKENIZER_SIDE_FILES + _TOKENIZER_FILES
        return [os.path.join(source, name) for name in names]
    folder, name = os.path.split(source)
    merges = [os.path.join(folder, "merges.txt")] if name == "vocab.json" else []
    return merges if updating else [source, *merges]


def files_read(inputs: Iterable[Input], among: Container[object]) -> Iterator[str]:
    """The names under which the job reads any of the files `among`."""
    for each in inputs:
        sources, paths = (
            (each.sources, each.files()) if isinstance(each, Reader) else ([each], files_at(each))
        )
        named = set(map(input_identity, sources))
        for path in paths:
            # ion's own files in a folder are passed over, so `ion tokenize .` can run twice.
            if (found := input_identity(path)) in among and (found in named or not is_own_output(path)):
                yield path


def files_at(path: StrPath) -> Iterator[str]:
    """The path itself and, for a folder, all the files under it that are not hidden."""
    yield (path := os.path.expanduser(path))
    visited = set()
    for folder, subfolders, names in os.walk(path, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:  # by a loop of links
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        yield from (os.path.join(folder, name) for name in names if not name.startswith("."))


def is_own_output(path: StrPath, kind: str | None = None) -> bool:
    """Whether it is one of ion's files, and so no corpus text. `kind` is tokenizer, changes or shards."""
    folder, name = os.path.split(path)
    if SHARD_NAME.fullmatch(name):
        path = os.path.join(folder, "manifest.json")
    if not os.path.isfile(path):  # opening a pipe would wait for a writer
        return False
    try:
        with open(path, "rb") as file:
            match = _OWN_JSON.match(file.read(256))
    except OSError:
        return False
    return match is not None and kind in (None, match.lastgroup)
