"""Writing a result of several files into a folder, which may hold other files too.

ion replaces only files that it wrote and that are unchanged since, as its record in the folder shows.
A result is staged under `ion-unfinished`. The old files then move out and the new ones in. If that is
interrupted, this run or the next moves them all back.
"""

import operator
import os
import shutil
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from xxhash import xxh3_64_hexdigest, xxh3_128

from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.files import (
    DRAFT_PREFIX,
    explained,
    guard,
    locked,
    remove,
    sole_writer,
    write_atomically,
)
from ion_engine.runtime.inputs import Input, StrPath

RECORD = f"{DRAFT_PREFIX}files.json"
UNFINISHED = "ion-unfinished"
# The names inside `UNFINISHED` are hidden, so a corpus that contains the folder does not read them.
_LOCK, _SCRATCH, _DONE = (f"{DRAFT_PREFIX}{name}" for name in ("lock", "scratch", "done"))
_WORKSPACES = DRAFT_PREFIX + "?" * 32  # 16 hexadecimal digits for the kind, and 16 for the key
_LARGE = 2**26  # bytes; a larger file is not hashed again while its size and time are as recorded

Files = dict[str, dict[str, Any]]


class Result(NamedTuple):
    """A kind of result, such as "export" or "tuned model".

    `names` are glob patterns of its files. The first is the file that readers open first, so it is the
    last to arrive. `replaces` lists other kinds whose files it may take. A file of this kind that is not
    written again is removed, unless the kind `accumulates`.
    """

    kind: str
    names: tuple[str, ...]
    replaces: tuple[str, ...] = ()
    accumulates: bool = False


class Output(NamedTuple):
    """The files under `draft` are published, except hidden ones. `work` is for all else."""

    draft: Path
    work: Path


def is_unfinished(directory: Path) -> bool:
    return any(directory.glob(f"{UNFINISHED}/{_WORKSPACES}"))


def recorded(directory: Path) -> list[str]:
    """The names of the files that ion wrote there."""
    return list(_read(directory / RECORD))


def check_recorded(path: Path, kind: str) -> None:
    """Raise unless `path` is free, or is as `record_file` saw it. Plain text cannot show who wrote it."""
    entry = _read(path.with_name(RECORD)).get(path.name, {})
    if os.path.lexists(path) and not (entry.get("kind") == kind and _is_as(path, entry)):
        raise IonError(
            f"{path} is not {kind} as ion wrote it: name another output, or use ",
            Setting("force", True),
            " to replace it.",
        )


def record_file(path: Path, kind: str) -> None:
    """List a single file in its folder's record, without locking the folder for the whole job."""
    record, entry = path.with_name(RECORD), _entry(path, kind)
    with sole_writer(record):
        _write(record, _read(record) | {path.name: entry})


def check_folder(
    directory: StrPath, result: Result, *, inputs: Iterable[Input] = (), force: bool = False
) -> None:
    """Raise now, before a long job, if `output_folder` would."""
    with _locked(directory) as folder:
        _replaced(folder, result, list(inputs), force)


@contextmanager
def output_folder(
    directory: StrPath,
    result: Result,
    *,
    inputs: Iterable[Input] = (),
    force: bool = False,
    resume: str | None = None,
) -> Iterator[Output]:
    """Publish the draft's files in `directory` if the block ends well, or else leave it as it was.

    `force` replaces files that are not ion's, but never one of `inputs`. With `resume`, a key of all that
    decides the result, `draft` and `work` outlive a failure or a kill, for the next run with that key.
    """
    inputs = list(inputs)
    with _locked(directory) as folder:
        _replaced(folder, result, inputs, force)
        prefix = DRAFT_PREFIX + xxh3_64_hexdigest(result.kind.encode())
        key = _SCRATCH if resume is None else prefix + xxh3_64_hexdigest(ascii(resume).encode())
        workspace = folder / UNFINISHED / key
        for outdated in set(workspace.parent.glob(f"{prefix}*")) - {workspace}:  # other kinds' work stays
            shutil.rmtree(outdated)
        output = Output(workspace / "draft", workspace / "work")
        try:
            for each in output:
                each.mkdir(parents=True, exist_ok=True)
            yield output
            _publish(folder, workspace, result, inputs, force)
        finally:
            if workspace.exists() and not any(path.is_file() for path in workspace.rglob("*")):
                shutil.rmtree(workspace)


@contextmanager
def _locked(directory: StrPath) -> Iterator[Path]:
    """The folder, with no other run in it and nothing half done."""
    folder = Path(directory)
    unfinished = folder / UNFINISHED
    with explained(folder), ExitStack() as stack:
        if os.path.lexists(folder) and not folder.is_dir():
            raise OSError("it is a file, and a folder is needed")
        # Taking the lock makes these folders. Those that are still empty at the end go, the innermost first.
        missing = [parent for parent in unfinished.parents if not os.path.lexists(parent)]
        for made in [*reversed(missing), unfinished]:
            stack.callback(remove, made)
        stack.enter_context(locked(unfinished / _LOCK, folder))
        # A draft of a private file gets that file's mode only when it is published, so hide it until then.
        with suppress(OSError):  # some file systems have no modes
            unfinished.chmod(unfinished.stat().st_mode & ~0o077)
        stack.callback(_recover, folder)
        _recover(folder)
        yield folder


def _replaced(
    folder: Path, result: Result, inputs: list[Input], force: bool, new: Collection[str] = ()
) -> list[str]:
    """The names of the files that make way for `result`. Raises if one of them may not."""
    record, kinds = _read(folder / RECORD), (result.kind, *result.replaces)
    matched = {path.relative_to(folder).as_posix() for name in result.names for path in folder.glob(name)}
    unchanged = {
        name for name in record if record[name]["kind"] in kinds and _is_as(folder / name, record[name])
    }
    claimed = {*matched, *new, *(() if result.accumulates else unchanged)}
    names = sorted(
        name for name in claimed if os.path.lexists(folder / name) and not name.startswith((".", UNFINISHED))
    )
    # An input that is ion's own file may be written again unchanged, so `_publish` checks those later.
    guard([folder / name for name in names if name not in unchanged], inputs, "name another folder")
    for name in names:
        if (path := folder / name).is_dir():
            raise OSError(f"{name} in it is a directory")
        if name in unchanged or force:
            continue
        if name not in record:
            cause = f"ion did not write {path}"
        elif record[name]["kind"] in kinds:
            cause = f"{path} has changed since ion wrote it"
        else:
            cause = f"{path} is part of the {record[name]['kind']:.40} in that folder"
        raise IonError(f"{cause}: name another folder, or use ", Setting("force", True), " to replace it.")
    return names


def _publish(folder: Path, workspace: Path, result: Result, inputs: list[Input], force: bool) -> None:
    def is_index(name: str) -> bool:
        return Path("/", name).match(f"/{result.names[0]}")  # without the slashes, a subfolder's would match

    draft = workspace / "draft"
    new: Files = {}
    for name in _files_under(draft):
        if not any(part.startswith(".") for part in name.split("/")):
            with open(draft / name, "rb+") as file:
                os.fsync(file.fileno())
            new[name] = _entry(draft / name, result.kind)
    old = _replaced(folder, result, inputs, force, new)  # again, as a job may take hours
    changed = [name for name in old if name not in new or not _is_as(folder / name, new[name])]
    guard([folder / name for name in changed], inputs, "name another folder")
    with sole_writer(folder / RECORD):  # `record_file` adds to it without the folder's lock
        kept = _read(folder / RECORD)
        for name in old:
            kept.pop(name, None)
        _write(draft / RECORD, kept | new)
        new[RECORD] = _entry(draft / RECORD, result.kind)
        if (folder / RECORD).exists():
            old.append(RECORD)
        _keep_modes(folder, old, draft, new)
        _write(workspace / "moving.json", new)
        for name in sorted(old, key=is_index, reverse=True):
            _move(folder / name, workspace / "old" / name)
        for name in sorted(new, key=is_index):
            _move(draft / name, folder / name)
        os.replace(workspace, workspace.with_name(_DONE))  # from here on, nothing is moved back
    for name in old:
        for parent in list(Path(name).parents)[:-1]:
            remove(folder / parent)


def _keep_modes(folder: Path, old: list[str], draft: Path, new: Iterable[str]) -> None:
    """Each file keeps its mode. A new one, such as one more shard, is as private as any old one."""
    modes = {name: stat.S_IMODE((folder / name).stat().st_mode) for name in old if (folder / name).exists()}
    allowed = reduce(operator.and_, modes.values(), 0o777) | stat.S_IRWXU
    for name in new:
        with suppress(OSError):  # some file systems have no modes
            (draft / name).chmod(modes.get(name, (draft / name).stat().st_mode & allowed))


def _recover(folder: Path) -> None:
    """Undo the moves of a publication that did not end, and remove drafts that cannot be resumed."""
    for journal in list(folder.glob(f"{UNFINISHED}/*/moving.json")):
        draft, old = journal.with_name("draft"), journal.with_name("old")
        if journal.parent.name != _DONE:
            for name, entry in reversed(_read(journal).items()):
                if not (draft / name).exists() and _is_as(folder / name, entry):
                    _move(folder / name, draft / name)
            for name in _files_under(old):
                if not os.path.lexists(folder / name):
                    _move(old / name, folder / name)
            journal.unlink()
            shutil.rmtree(old, ignore_errors=True)
    for name in (_SCRATCH, _DONE):
        shutil.rmtree(folder / UNFINISHED / name, ignore_errors=True)


def _read(path: Path) -> Files:
    """Empty if the record is missing or damaged. Its names may not lead out of the folder."""
    try:
        return {
            name: entry | {"kind": str(entry["kind"])}
            for name, entry in orjson.loads(path.read_bytes())["files"].items()
            if not (Path(name).anchor or ".." in Path(name).parts)
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _write(path: Path, files: Files) -> None:
    write_atomically(path, orjson.dumps({"version": 1, "files": files}, option=orjson.OPT_INDENT_2))


def _entry(path: Path, kind: str) -> dict[str, Any]:
    status = path.stat()
    return {"kind": kind, "xxh128": file_hash(path), "stamp": [status.st_size, status.st_mtime_ns]}


def _is_as(path: Path, entry: dict[str, Any]) -> bool:
    if not os.path.isfile(path):
        return False
    status = path.stat()
    if status.st_size > _LARGE and entry.get("stamp") == [status.st_size, status.st_mtime_ns]:
        return True
    return file_hash(path) == entry.get("xxh128")


def file_hash(path: Path, start: int = 0, size: int = sys.maxsize) -> str:
    digest = xxh3_128()
    with open(path, "rb") as file:
        file.seek(start)
        while block := file.read(min(size, 2**18)):
            digest.update(block)
            size -= len(block)
    return digest.hexdigest()


def _files_under(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    os.replace(source, target)
