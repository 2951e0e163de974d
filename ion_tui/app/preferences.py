"""What the app remembers between runs: the theme, recent paths, and how each tokenizer was built."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from ion_engine.building.settings import Settings
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import explained, write_atomically
from ion_engine.runtime.folders import config_dir
from ion_tui.display.job_options import changed_options
from ion_tui.display.source import SAMPLE, Source

_VERSION = 1
_MAX_RECENT = 5
_MAX_REMEMBERED = 50


def _read() -> dict[str, Any]:
    with suppress(OSError, ValueError):
        stored = orjson.loads((config_dir() / "app.json").read_bytes())
        if isinstance(stored, dict) and stored.get("version") == _VERSION:
            return stored
    return {"version": _VERSION}


def _write(**changes: Any) -> None:
    # Forgetting is better than failing: the folder may be read-only, or a path not valid Unicode.
    with suppress(OSError, IonError, orjson.JSONEncodeError):
        config_dir().mkdir(parents=True, exist_ok=True)
        write_atomically(config_dir() / "app.json", orjson.dumps(_read() | changes))


def recent() -> list[Path]:
    """The tokenizers last saved or opened that still exist, newest first."""
    with suppress(TypeError, OSError):
        return [path for path in map(Path, _read().get("recent", ())) if path.exists()]
    return []


def remember(path: Path) -> None:
    paths = dict.fromkeys([path.resolve(), *recent()])
    _write(recent=[str(path) for path in paths][:_MAX_RECENT])


def shortened(path: Path) -> str:
    """`path` from the working directory, if it lies there."""
    name = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    return f"./{name}" if name in (SAMPLE, "-") or name.startswith("~") else name


def absolute(name: str) -> str:
    """A name that is no file, such as a data set's, stays as it is."""
    path = os.path.expanduser(name)
    return os.path.abspath(path) if name != SAMPLE and os.path.exists(path) else name


def _typed(name: str) -> str:
    """The reverse of `absolute`."""
    return shortened(Path(name)) if os.path.isabs(name) else name


def history() -> list[str]:
    """The paths and Hub names that the user has given, newest first."""
    with suppress(TypeError):
        return list(map(_typed, _read().get("history", ())))
    return []


def add_to_history(*names: str) -> None:
    _write(history=list(dict.fromkeys(map(absolute, (*names, *history()))))[:_MAX_REMEMBERED])


def _digest(tokenizer_file: Path) -> str:
    """A tokenizer is known by its contents, so its file may be moved or renamed."""
    return hashlib.sha256(tokenizer_file.read_bytes()).hexdigest()


def remember_build(tokenizer_file: Path, source: Source, settings: Settings | None) -> None:
    with suppress(OSError, TypeError):
        stored = {
            "paths": list(map(absolute, source.paths)),
            "options": source.options,
            "mix": source.mix,
            "settings": settings and changed_options(settings),
        }
        corpora = _read().get("corpora", {}) | {_digest(tokenizer_file): stored}
        _write(corpora=dict(list(corpora.items())[-_MAX_REMEMBERED:]))


def build_of(tokenizer_file: Path) -> tuple[Source | None, Settings | None]:
    """The corpus and the settings from which the app built this file, each if its files are still there."""
    source = settings = None
    with suppress(OSError, TypeError, KeyError, AttributeError, IonError):
        stored = _read()["corpora"][_digest(tokenizer_file)]
        if all(map(os.path.exists, filter(os.path.isabs, stored["paths"]))):
            options = {
                name: tuple(value) if isinstance(value, list) else value
                for name, value in stored["options"].items()
            }
            source = Source(tuple(map(_typed, stored["paths"])), options, stored["mix"])
        settings = Settings.of(**stored["settings"])
    return source, settings


def keep_mix(tables: list[dict[str, Any]], max_repeats: float | None) -> Source:
    """Write a mix among the app's own files, so that a command can name it and a tokenizer remember it."""
    from ion_engine.corpus.mix_file import write_mix

    tables = [table | {"path": list(map(absolute, table["path"]))} for table in tables]
    digest = hashlib.sha256(repr((tables, max_repeats)).encode()).hexdigest()
    path = config_dir() / "mixes" / digest[:8] / "mix.toml"
    with explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_mix(path, tables, max_repeats)
    return Source((str(path),), mix=True)


def theme() -> str:
    return str(_read().get("theme"))


def remember_theme(name: str) -> None:
    _write(theme=name)
