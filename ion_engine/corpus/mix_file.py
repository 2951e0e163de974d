"""The TOML file that describes a mix."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ion_engine.corpus.opening import STDIN, open_text
from ion_engine.corpus.parts import MAX_NUMBER
from ion_engine.corpus.sample import SAMPLE
from ion_engine.runtime.errors import IonError, Setting, worded
from ion_engine.runtime.files import StrPath, write_atomically

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_LENGTH = 2**20
_MAX_STRING = 1000
# Each kind of value: in words, and as the types that TOML gives.
_TEXT = "a string", [str]
_TEXTS = "a string or a list of strings", [str, list]
_NUMBER = "a number", [int, float]
_WHOLE = "a whole number", [int]
_KEYS: dict[str, tuple[str, Any]] = {
    "path": _TEXTS,
    "weight": _NUMBER,
    "name": _TEXT,
    "text_field": _TEXTS,
    "ignore_key": _TEXTS,
    "document_separator": _TEXT,
    "encoding": _TEXT,
    "max_samples": _WHOLE,
    "max_sentences": _WHOLE,
    "hf_config": _TEXT,
    "hf_split": _TEXT,
    "hf_text_field": _TEXTS,
}


def read_tables(path: StrPath) -> tuple[list[dict[str, Any]], Any]:
    """Each source's keys, with a `name` and a list of paths from the working directory; and `max_repeats`."""
    path = os.path.expanduser(path)
    with open_text(path) as file:
        text = file.read(MAX_LENGTH + 1)
    if len(text) > MAX_LENGTH:
        raise IonError(f"{path} is over 1 MB, so it is no mix file. Give a corpus as a SOURCE instead.")
    try:
        top = tomllib.loads(text)
    except RecursionError:
        raise IonError(f"{path} is nested too deeply to be a mix file.") from None
    except ValueError as error:
        problem, _, place = str(error).rpartition(" (at ")
        shown = f"{problem[:100]} (at {place}" if problem else "a number is too long"
        raise IonError(f"{path} is not valid TOML: {shown}.") from None
    with naming(path):
        top = _spelled(top)
        max_repeats, tables = (
            top.pop("max_repeats", None),
            top.pop("source", None) or top.pop("sources", None),
        )
        if top:
            raise IonError(f"{min(top)!r:.40} is unknown. A mix has [[source]] tables and max_repeats.")
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise IonError("start each source with [[source]], then give its path and its weight.")
        if max_repeats is not None:
            _check("max_repeats", max_repeats, *_NUMBER)
    checked = []
    for number, table in enumerate(tables, 1):
        with naming(f"{path}, source {number}"):
            checked.append(_checked(_spelled(table), os.path.dirname(path)))
    return checked, max_repeats


def write_mix(path: StrPath, tables: Iterable[dict[str, Any]], max_repeats: float | None = None) -> None:
    """The inverse of `read_tables`."""
    import tomli_w

    def from_folder(source: str) -> str:
        source = os.path.expanduser(source)
        if source == SAMPLE or os.path.isabs(source) or not os.path.exists(source):
            return source
        relative = os.path.relpath(source, os.path.dirname(os.path.abspath(path)))
        return f"./{relative}" if relative in (SAMPLE, STDIN) or relative.startswith("~") else relative

    parts = [tomli_w.dumps({"max_repeats": max_repeats})] if max_repeats else []
    for table in tables:
        paths = list(map(from_folder, table["path"]))
        parts.append("[[source]]\n" + tomli_w.dumps(table | {"path": paths if paths[1:] else paths[0]}))
    write_atomically(path, "\n".join(parts).encode())


@contextmanager
def naming(place: str) -> Iterator[None]:
    try:
        yield
    except IonError as error:
        raise IonError(f"{place}: {worded(error, _as_key)}") from None


def _as_key(setting: Setting) -> str:
    return setting.name if setting.value is None else f"{setting.name} = {setting.value!r}"


def _check(key: str, value: Any, kind: str, types: Any) -> None:
    """Later errors quote a value whole, and Python refuses to print or count up to some numbers."""
    if type(value) not in types:
        raise IonError(f"{key} must be {kind}.")
    if isinstance(value, list):
        for item in value:
            _check(key, item, kind, [str])
    elif isinstance(value, int) and abs(value) > MAX_NUMBER:
        raise IonError(f"{key!r} is too large: a number may be at most 1e18.")
    elif isinstance(value, str) and len(value) > _MAX_STRING:
        raise IonError(f"{key!r} is too long: a string may have {_MAX_STRING:,} characters.")


def _spelled(table: dict[str, Any]) -> dict[str, Any]:
    """Keys may be written as the flags are: `text-field` is `text_field`."""
    spelled = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(spelled) < len(table):
        raise IonError("a key is given twice, in two spellings.")
    return spelled


def _checked(table: dict[str, Any], folder: str) -> dict[str, Any]:
    for key, value in table.items():
        if key == "max_repeats":
            raise IonError("max_repeats is for the whole mix: put it above the first [[source]].")
        if key not in _KEYS:
            raise IonError(f"{key!r:.40} is unknown. The keys are {', '.join(_KEYS)}.")
        _check(key, value, *_KEYS[key])
    for key in ("path", "weight"):
        if key not in table:
            raise IonError(f"it needs a {key}.")
    paths = [table["path"]] if isinstance(table["path"], str) else table["path"]
    return {"name": ", ".join(paths)} | table | {"path": [_located(path, folder) for path in paths]}


def _located(path: str, folder: str) -> str:
    """A path from the mix file's folder, unless it is a data set's name or one of ion's own."""
    beside = os.path.join(folder, os.path.expanduser(path))
    if path in ("", STDIN, SAMPLE) or "://" in path:
        return path
    first = os.path.join(folder, path.partition("/")[0])
    return beside if os.path.exists(first) or os.path.exists(beside) or os.path.exists(path) else path
