"""Writing files so that a failure leaves the previous one whole."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ion_engine.errors import IonError

StrPath = str | os.PathLike[str]


def check_writable(path: StrPath) -> None:
    """Raise now, before a long job, if `atomic_write(path)` could not start."""
    if not _is_stream(path):
        with explained(path):
            draft = _draft_for(Path(path).resolve())
            draft.touch()
            draft.unlink()


def check_output(path: StrPath, sources: Iterable[StrPath]) -> None:
    """Like `check_writable`, and the output may not be one of the files that the job reads."""
    if os.path.isfile(path) and any(
        os.path.isfile(source) and os.path.samefile(path, source) for source in sources
    ):
        raise IonError(f"{os.fspath(path)} is one of the files being read: name another file to write.")
    check_writable(path)


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error."""
    with explained(path):
        if _is_stream(path):
            with open(path, "wb") as stream:
                yield stream
            return
        target = Path(path).resolve()
        draft = _draft_for(target)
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


def _draft_for(target: Path) -> Path:
    if target.is_dir():
        raise OSError("it is a directory")
    if not target.parent.is_dir():
        raise OSError(f"there is no directory {target.parent}")
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError("it is read-only")
    return target.with_name(f".ion-{uuid.uuid4().hex}.tmp")


@contextmanager
def explained(path: StrPath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise IonError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error
