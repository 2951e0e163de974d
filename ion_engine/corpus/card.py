"""The configurations and splits that the README.md of a downloaded data set declares."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ion_engine.corpus.names import choose_error
from ion_engine.runtime.errors import IonError

_FRONT_MATTER = re.compile(r"\s*---\n(.*?\n)---", re.DOTALL)
_MAX_LENGTH = 2**22


def declared_splits(folder: str, config: str | None) -> dict[str, str]:
    """The split of each file of the configuration, by its path in `folder`, if a card says."""
    card = os.path.join(folder, "README.md")
    if not os.path.isfile(card):
        return {}
    with open(card, encoding="utf-8-sig", errors="replace") as file:
        front = _FRONT_MATTER.match(file.read(_MAX_LENGTH))
    if not front or not re.search("^configs:", front[1], re.MULTILINE):
        return {}
    import yaml

    try:
        configs = {str(each["config_name"]): each for each in yaml.safe_load(front[1])["configs"]}
        files = {name: found for name, each in configs.items() if (found := dict(_files(folder, each)))}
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


def _files(folder: str, config: dict[str, Any]) -> Iterator[tuple[str, str]]:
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
