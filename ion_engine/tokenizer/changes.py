"""NAME.changes.json, which lists the ids of NAME.json that changed meaning when it was iterated."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import orjson

from ion_engine.runtime.files import StrPath, check_output, check_unnamed, explained, guard, write_atomically
from ion_engine.runtime.inputs import Input

_SUFFIX = ".changes.json"


def check_with_changes(tokenizer_path: StrPath, inputs: Iterable[Input] = ()) -> Path:
    """Raise unless both the tokenizer and its list may be written. Returns the list's path."""
    path = _beside(tokenizer_path)
    guard([tokenizer_path, path], inputs)
    for each in (tokenizer_path, path):
        check_output(each, ())
    check_unnamed(path, "changes")
    return path


def write_changes(tokenizer_path: StrPath, replaced: list[dict[str, Any]]) -> Path:
    path = check_with_changes(tokenizer_path)
    write_atomically(path, orjson.dumps({"version": "1.0", "replaced": replaced}, option=orjson.OPT_INDENT_2))
    return path


def remove_stale_changes(tokenizer_path: StrPath, names: Sequence[str]) -> None:
    """Remove an old .changes.json that does not match the tokenizer just saved, whose tokens are `names`."""
    path = _beside(tokenizer_path)
    owner = path.with_name(path.name.removesuffix(_SUFFIX) + ".json")
    if owner != Path(tokenizer_path) and os.path.exists(owner):  # saving a.bak must leave a.json's list
        return
    if (listed := _listed(path)) and not listed.items() <= dict(enumerate(names)).items():
        with explained(path):
            path.unlink()


def _beside(tokenizer_path: StrPath) -> Path:
    path = Path(tokenizer_path)
    return path.parent / (path.stem + _SUFFIX)


def _listed(path: Path) -> dict[int, str] | None:
    """The new token of each id, if `path` is such a list."""
    try:
        changes = orjson.loads(path.read_bytes() if path.is_file() else b"")["replaced"]
        return {int(change["id"]): change["new"] for change in changes}
    except (OSError, ValueError, KeyError, TypeError):
        return None
