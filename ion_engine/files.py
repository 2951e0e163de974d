"""Writing files so that a failure leaves the previous one whole."""

import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ion_engine.errors import IonError

StrPath = str | os.PathLike[str]

COMPRESSIONS = ("gz", "bz2", "xz", "zst")
DRAFT_PREFIX = ".ion-"
_TOKENIZER_HEAD = re.compile(rb'\{\s*"version": "[\d.]+",\s*"vocab_size"')


def check_writable(path: StrPath) -> None:
    """Raise now, before a long job, if `atomic_write(path)` could not start."""
    if not _is_stream(path):
        with explained(path):
            draft = _draft_for(path)
            draft.touch()
            draft.unlink()


def check_output(path: StrPath, sources: Iterable[StrPath], *, compresses: bool = False) -> None:
    """Like `check_writable`; the name may not mislead, nor be that of a file which the job reads."""
    name = os.fspath(path)
    if name == "-":
        raise IonError("This result cannot go to standard output: name a file to write.")
    if not compresses and (suffix := Path(name).suffix.lower())[1:] in COMPRESSIONS:
        raise IonError(f"This result is not compressed: name a file that does not end in {suffix}.")
    if os.path.isfile(path) and any(_is_read(Path(path), source) for source in sources):
        raise IonError(f"{name} is one of the files being read: name another file to write.")
    check_writable(path)


def _is_read(file: Path, source: StrPath) -> bool:
    if not os.path.isdir(source):
        return os.path.isfile(source) and file.samefile(source)
    folder = Path(source).resolve()
    if not any(folder in place.parents for place in (file.resolve(), file.parent.resolve() / file.name)):
        return False
    with explained(file), file.open("rb") as existing:
        return not _TOKENIZER_HEAD.match(existing.read(256))  # which no reader takes for a corpus


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error."""
    with explained(path):
        if _is_stream(path):
            with open(path, "wb") as stream:
                yield stream
            return
        target = Path(path).resolve()
        draft = _draft_for(path)
        try:
            with open(draft, "xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)


def _is_stream(path: StrPath) -> bool:
    """Whether `path` is a device or a pipe, such as /dev/stdout, which renaming would destroy."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _draft_for(path: StrPath) -> Path:
    target = Path(path).resolve()
    if target.is_dir():
        raise OSError("it is a directory")
    if os.fspath(path).endswith(("/", os.sep)):
        raise OSError("it names a directory, and a file is needed")
    if not target.parent.is_dir():
        raise OSError(f"there is no directory {target.parent}")
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError("it is read-only")
    return target.with_name(f"{DRAFT_PREFIX}{uuid.uuid4().hex}.tmp")


@contextmanager
def explained(path: StrPath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise IonError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error
