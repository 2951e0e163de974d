"""Writing files: never over what the job reads, and so that a failure leaves the previous one whole."""

import errno
import os
import platform
import shutil
import sys
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, BinaryIO

from ion_engine.runtime.compression import compressing, compression_named
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.inputs import (
    STANDARD_STREAM,
    Input,
    files_read,
    identity,
    input_identity,
    is_own_output,
)
from ion_engine.runtime.inputs import StrPath as StrPath

DRAFT_PREFIX = ".ion-"
_LOCAL_PREFIX = f"{DRAFT_PREFIX}{zlib.crc32(platform.node().encode()):08x}-"
LOCK_SECONDS = 3.0
_DAY = 86_400
_MAX_LINKS = 40


def guard(outputs: Iterable[StrPath], inputs: Iterable[Input], advice: str = "name another output") -> None:
    """Refuse an output that is an input, or is another output, whatever their names.

    `-` is standard output among `outputs`, and standard input among `inputs`.
    """
    existing: dict[object, str] = {}
    written: dict[object, str] = {}
    for output in (os.fspath(each) for each in outputs):
        name, file = ("Standard output", sys.stdout) if output == STANDARD_STREAM else (output, output)
        if found := identity(file):
            existing[found] = name
        # Two hard links part when each is replaced, so only the place can make two outputs one.
        if (earlier := written.setdefault(os.path.realpath(output), name)) != name:
            raise IonError(f"{earlier} and {name} are one file, and both would be written: ", advice, ".")
    if existing and (read := next(files_read(inputs, existing), None)):
        name = existing[input_identity(read)]
        alias = "" if name == read else f" (as {'standard input' if read == STANDARD_STREAM else read})"
        raise IonError(f"{name} is one of the files being read{alias}: ", advice, ".")


def check_output(path: StrPath, inputs: Iterable[Input], *, compresses: bool = False) -> None:
    """Raise now, before a long job, unless `path` may and can be written.

    `inputs` are the job's corpora, its `tokenizer_files` and any other file that it reads. A job that
    `compresses` writes a stream of results through `open_output`, so it may also write to `-`.
    """
    if path == STANDARD_STREAM and not compresses:
        raise IonError("This result cannot go to standard output: name a file to write.")
    if not compresses and compression_named(path):
        suffix = Path(path).suffix.lower()
        raise IonError(f"This result is not compressed: name a file that does not end in {suffix}.")
    guard([path], inputs)
    if path != STANDARD_STREAM:
        check_writable(path)


def check_unnamed(path: StrPath, kind: str) -> None:
    """A name that the user did not type may replace only ion's own file of that `kind`."""
    if os.path.lexists(path) and not is_own_output(path, kind):
        raise IonError(f"{path} is not one of ion's {kind} files, so it stays: name another output.")


def check_writable(path: StrPath) -> None:
    """Raise now if `atomic_write(path)` could not start."""
    with explained(path):
        if _descriptor(path) is None and not _is_stream(path):
            with _draft_for(path) as (draft, _):
                draft.touch()


@contextmanager
def atomic_path(path: StrPath, *, synced: bool = True) -> Iterator[Path]:
    """A name for a new file, which takes the place of `path` only if the block ends without an error.

    A file that is not `synced` may be damaged by a power cut, so whoever reads it later must check it.
    """
    with explained(path), _draft_for(path) as (draft, target):
        if target.exists():
            draft.touch(0o600)  # the file that it replaces may be private
        yield draft
        if synced:
            with open(draft, "rb+") as file:
                os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Like `atomic_path`, as an open binary file. A device or a pipe is written directly."""
    with explained(path):
        descriptor = _descriptor(path)
        if descriptor is not None or _is_stream(path):
            with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
                yield stream
        else:
            with atomic_path(path) as draft, open(draft, "wb") as file:
                yield file


def write_atomically(path: StrPath, data: bytes) -> None:
    with atomic_write(path) as file:
        file.write(data)


@contextmanager
def sole_writer(path: StrPath) -> Iterator[None]:
    """Keep other runs from writing `path`. A job that updates a file must read it inside this block."""
    folder, name = os.path.split(os.path.realpath(path))
    lock = Path(folder, f"{DRAFT_PREFIX}{zlib.crc32(os.fsencode(name)):08x}.lock")
    # If there is no folder to write in, `check_output` says so.
    is_file = os.path.isdir(folder) and os.access(folder, os.W_OK) and not _is_stream(path)
    with locked(lock, path) if is_file else nullcontext():
        yield


@contextmanager
def locked(lock: Path, output: StrPath) -> Iterator[None]:
    """Hold the file `lock`, which exists only for that time, or raise if another run holds it for long."""
    from filelock import FileLock, Timeout

    deadline = time.monotonic() + LOCK_SECONDS
    with ExitStack() as stack:
        # Each try starts afresh, because the other run may remove the lock's folder when it ends.
        with explained(output):
            while True:
                try:
                    lock.parent.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(FileLock(lock, timeout=0))
                    break
                except (Timeout, FileNotFoundError) as error:
                    if time.monotonic() < deadline:
                        time.sleep(0.05)
                    elif isinstance(error, Timeout):
                        raise IonError(
                            f"Another run is writing {output}: wait for it, or name another output."
                        ) from None
                    else:
                        raise
        stack.callback(remove, lock)  # filelock takes no lock on a file that has gone
        yield


def remove(path: Path) -> None:
    """Remove a file, or a folder if it is empty."""
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()


def _descriptor(path: StrPath) -> int | None:
    """The open file that a name such as /dev/stdout stands for. Opening it anew would empty a `>> log`."""
    name = os.fspath(path)
    for _ in range(_MAX_LINKS):
        folder, last = os.path.split(name)
        if last.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(last) if os.path.lexists(name) else None
        if not os.path.islink(name):
            break
        name = os.path.join(folder, os.readlink(name))
    return None


def _is_stream(path: StrPath) -> bool:
    """Whether `path` is a device or a pipe, which renaming would destroy."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


@contextmanager
def _draft_for(path: StrPath) -> Iterator[tuple[Path, Path]]:
    """A name for the new file, and the file that `path` leads to."""
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise OSError(os.strerror(errno.ELOOP))
    if target.is_dir():
        raise OSError("it is a directory")
    if os.fspath(path).endswith(("/", os.sep)):
        raise OSError("it names a directory, and a file is needed")
    if not target.parent.is_dir():
        raise OSError(f"there is no directory {target.parent}")
    if _is_stream(path):
        raise OSError("it is a device or a pipe, and a file is needed")
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError("it is read-only")
    _clear_dead_drafts(target.parent, os.getpid())
    draft = target.with_name(f"{_LOCAL_PREFIX}{uuid.uuid4().hex}.tmp")
    with _folder_lock(target.parent, exclusive=False):
        try:
            yield draft, target
        finally:
            try:
                draft.unlink(missing_ok=True)
            finally:  # Ctrl+C may have come just before the first try
                draft.unlink(missing_ok=True)


@lru_cache(64)  # once for each folder and process, as a job may write a million files there
def _clear_dead_drafts(folder: Path, process: int) -> None:
    """Remove what kills left. A lock may not reach other machines, so their drafts are kept for a day."""
    with suppress(OSError):
        drafts = list(folder.glob(f"{DRAFT_PREFIX}*.tmp"))
        with _folder_lock(folder, exclusive=True) if drafts else nullcontext() as is_alone:
            pass  # these drafts were listed first, so none of them is a later writer's
        for draft in drafts:
            is_dead = is_alone and draft.name.startswith(_LOCAL_PREFIX)
            if is_dead or time.time() - draft.stat().st_mtime > _DAY:
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


@contextmanager
def _folder_lock(folder: Path, *, exclusive: bool) -> Iterator[bool]:
    """Whether the lock was had. Writers share it while they have a draft, and a kill releases it."""
    with ExitStack() as stack:
        is_locked = False
        with suppress(OSError, ImportError):  # Windows and some file systems have no such lock
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            # A writer outwaits `_clear_dead_drafts`, but not a user's own `flock FOLDER ion ...`.
            kind, tries = (fcntl.LOCK_EX, 1) if exclusive else (fcntl.LOCK_SH, 50)
            for _ in range(tries):
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
                    is_locked = True
                    break
                time.sleep(0.01)
        yield is_locked


@contextmanager
def explained(path: StrPath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise IonError(f"Cannot write {path}: {error.strerror or error}.") from error


def is_stdout(path: StrPath | None) -> bool:
    return path is None or path == STANDARD_STREAM or _descriptor(path) == 1


@contextmanager
def open_output(path: StrPath | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that appears when the block ends well, compressed as its suffix says."""
    if path is None or is_stdout(path):
        yield sys.stdout.buffer
        return
    with atomic_write(path) as file, compressing(file, compression_named(path)) as stream:
        yield stream
