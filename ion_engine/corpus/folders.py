"""The files of a directory that are read, and the reasons to skip the others."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ion_engine.corpus import hub
from ion_engine.corpus.layout import ALL_SPLITS, Entry, Layout, Skipped, kind_in_folder
from ion_engine.corpus.local import READ_ONLY, File, divide, is_archive, whole_file
from ion_engine.corpus.names import choose_error
from ion_engine.corpus.opening import Notify, ignore, open_binary, suffixes_of, walk
from ion_engine.corpus.parts import Group, Options, Part
from ion_engine.corpus.skips import Skips
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.inputs import is_own_output

_FRONT_MATTER = re.compile(r"\s*---\n(.*?\n)---", re.DOTALL)
_MAX_CARD_LENGTH = 2**22


def parts_in(directory: str, options: Options, notify: Notify) -> Iterator[Part]:
    """The parts of each file, archive and saved data set that belongs to the corpus."""
    skips = Skips(directory, notify)
    layout = _layout(directory, options, skips.add)
    skips.announce(layout)
    for name, (kind, _) in layout.entries.items():
        if layout.reason_to_leave(name, kind):
            continue
        path = str(Path(directory, name))
        # What was chosen by its name, as test.zip is, needs no second choice inside it.
        is_chosen = kind == "archive" and layout.split_of(name, kind)
        with skips.trying(path, kind, layout.needs(name, kind)):
            if os.path.isdir(path):
                inside = replace(options, hf_split=None) if is_chosen else options
                parts: Sequence[Part] = hub.open_saved(path, inside, notify)
            elif _is_unpacked(Path(path)) and is_archive(path):
                raise Skipped("an archive, and is unpacked beside it")
            else:
                inside = replace(options, hf_split=ALL_SPLITS) if is_chosen else options
                parts = divide(whole_file(path, inside, notify))
            layout.unless_copy(name, kind, Group.of(parts))  # only for what it raises
            yield from parts
    skips.finish()


def stored_size(directory: str, options: Options) -> int:
    """The bytes of the files that their names and the layout do not rule out."""
    layout = _layout(directory, options, ignore)
    return sum(
        size
        for name, (kind, size) in layout.entries.items()
        if kind != "other" and not layout.reason_to_leave(name, kind)
    )


def _layout(directory: str, options: Options, skip: Notify) -> Layout:
    entries, declared = _entries(directory, options, skip), _declared_splits(directory, options.hf_config)
    return Layout(directory, entries, options.hf_split, declared=declared)


def files_in(directory: str, options: Options, notify: Notify) -> Iterator[File]:
    """The files of text or of records, of every split, that can be read and written back."""
    skips = Skips(directory, notify)
    layout = Layout(directory, _entries(directory, options, skips.add), ALL_SPLITS)
    for name, (kind, _) in layout.entries.items():
        path = str(Path(directory, name))
        with skips.trying(path, kind, layout.needs(name, kind)):
            if os.path.isdir(path):
                raise Skipped("a saved data set")
            if is_archive(path):
                raise Skipped("an archive")
            if (file := whole_file(path, options)).format in READ_ONLY:
                raise Skipped(READ_ONLY[file.format])
            next(iter(file), None)
            yield file
    skips.finish()


def _entries(directory: str, options: Options, skip: Notify) -> dict[str, Entry]:
    entries = {}
    for path in walk(directory, skip, saved=True):
        name = path.relative_to(directory).as_posix()
        if path.is_dir():  # like an archive, a saved data set may have splits inside it
            entries[name] = Entry("archive", sum(file.stat().st_size for file in path.rglob("*.arrow")))
        elif path.suffix == ".json" and is_own_output(str(path)):
            entries[name] = Entry("other", 0)
        else:
            entries[name] = Entry(kind_in_folder(name, partial(_head, path), options), path.stat().st_size)
    return entries


def _head(path: Path) -> bytes:
    with suppress(IonError), open_binary(path) as stream:  # reading the file will say what is wrong
        return stream.peek()
    return b""


def _is_unpacked(archive: Path) -> bool:
    """Whether books.tar.gz has books beside it, so that reading both would count the text twice."""
    stem = archive.with_suffix("")
    if suffixes_of(archive)[1] and stem.suffix.lower() == ".tar":
        stem = stem.with_suffix("")
    return stem != archive and stem.exists()


def _declared_splits(folder: str, config: str | None) -> dict[str, str]:
    """The split of each file of the configuration, by its path in `folder`, if README.md says."""
    card = os.path.join(folder, "README.md")
    if not os.path.isfile(card):
        return {}
    with open(card, encoding="utf-8-sig", errors="replace") as file:
        front = _FRONT_MATTER.match(file.read(_MAX_CARD_LENGTH))
    if not front or not re.search("^configs:", front[1], re.MULTILINE):
        return {}
    import yaml

    try:
        configs = {str(each["config_name"]): each for each in yaml.safe_load(front[1])["configs"]}
        files = {
            name: found for name, each in configs.items() if (found := dict(_declared_files(folder, each)))
        }
    except (yaml.YAMLError, LookupError, TypeError, AttributeError, RecursionError):
        raise IonError(f"The `configs` in {card} are malformed. Mend them, or name the data files.") from None
    if not files:  # only the configurations that were downloaded count
        return {}
    defaults = (
        name for name in files if name == "default" or configs[name].get("default") or len(files) == 1
    )
    if (chosen := config or next(defaults, "")) not in files:
        problem = f"has no files of the configuration {config!r:.40}" if config else "needs a configuration"
        raise choose_error(f"{folder} {problem}", "hf_config", [*files])
    return files[chosen]


def _declared_files(folder: str, config: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each file with its split, which is "" where the card leaves that to the file's name."""
    listed = config.get("data_files", "**")
    for item in listed if isinstance(listed, list) else [listed]:
        split, patterns = (item["split"], item["path"]) if isinstance(item, dict) else ("", item)
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
            inside = os.path.normpath(os.path.join(config.get("data_dir", ""), pattern))
            if not os.path.isabs(inside) and not inside.startswith(".."):
                for path in glob.iglob(inside, root_dir=folder, recursive=True):
                    if Path(folder, path).is_file():
                        yield Path(path).as_posix(), str(split)
