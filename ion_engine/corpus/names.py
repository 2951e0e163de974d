"""Telling a data set's name from a mistyped path, without the network."""

import os
import re
from difflib import get_close_matches
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from ion_engine.corpus.opening import FORMATS, TAR_SUFFIXES
from ion_engine.corpus.parts import Options
from ion_engine.runtime.compression import COMPRESSIONS
from ion_engine.runtime.errors import IonError, Setting

# Data sets that are still known by the names they had before every data set had an owner.
SHORT_NAMES = {
    "ag_news": "fancyzhx/ag_news",
    "c4": "allenai/c4",
    "cnn_dailymail": "abisee/cnn_dailymail",
    "imdb": "stanfordnlp/imdb",
    "openwebtext": "Skylion007/openwebtext",
    "squad": "rajpurkar/squad",
    "wikitext": "Salesforce/wikitext",
}
_HOSTS = ("huggingface.co", "www.huggingface.co", "hf.co")
_OTHER_SUFFIXES = ("tar", "zip", "md", "rst", "html", "text", "toml")
_FILE_SUFFIXES = tuple(f".{suffix}" for suffix in (*FORMATS, *COMPRESSIONS, *TAR_SUFFIXES, *_OTHER_SUFFIXES))
_ID = re.compile(r"[A-Za-z0-9][\w.-]*(?:/\w[\w.-]*)?", re.ASCII)
_PAGE = re.compile(
    rf"/datasets/(?P<id>{_ID.pattern}?)(?:@(?P<pinned>[^/]+))?"
    r"(?:/(?P<view>tree|blob|resolve)/(?P<revision>refs/(?:convert|pr)/[^/]+|[^/]+)(?:/(?P<path>.+?))?"
    r"|/viewer(?:/(?P<config>[^/]+)(?:/(?P<split>[^/]+))?)?)?/?",
    re.ASCII,
)


class HubName(NamedTuple):
    """`path` narrows the data set to a folder or, if `is_file`, to one file."""

    id: str
    revision: str | None = None
    config: str | None = None
    split: str | None = None
    path: str | None = None
    is_file: bool = False


def some_of(names: list[str], shown: int = 30) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def choose_error(problem: str, setting: str, names: list[str]) -> IonError:
    """The error for a configuration or a split that is not one of `names`."""
    return IonError(f"{problem}. Choose with ", Setting(setting), f": {some_of(names)}.")


def hub_name(source: str, options: Options) -> HubName:
    """The data set that `source`, which is no existing path, names; or the error for a missing file."""
    if "://" in source or source.startswith(tuple(f"{host}/" for host in _HOSTS)):
        return _from_address(source)
    id, _, revision = source.partition("@")
    if id in SHORT_NAMES:
        return HubName(SHORT_NAMES[id], revision or None)
    owner = os.path.dirname(id)
    asked_for = bool(options.hf_config or options.hf_split or options.hf_text_field)
    could_be_id = _ID.fullmatch(id) and not source.lower().endswith(_FILE_SUFFIXES)
    if could_be_id and (asked_for or (owner and not _look_alike("", owner))):
        return HubName(id, revision or None)
    folder, name = os.path.split(source.rstrip("/"))
    message = f"There is no file or directory {source or repr(source)}."
    if close := _look_alike(folder, name):
        message += f" Did you mean {close}?"
    if could_be_id:
        message += f" For a data set, write https://huggingface.co/datasets/{source}"
    raise IonError(message)


def _look_alike(folder: str, name: str) -> str | None:
    """The entry in `folder` that is called `name`, or nearly so."""
    try:
        close = get_close_matches(name, os.listdir(folder or "."), n=1, cutoff=0.8)
    except (OSError, ValueError):
        return None
    return os.path.join(folder, close[0]) if close else None


def _from_address(address: str) -> HubName:
    full = address.replace("hf://", "https://hf.co/", 1) if "://" in address else f"https://{address}"
    host, _, path = full.partition("://")[2].partition("/")
    page = _PAGE.fullmatch(urlsplit(f"/{path.lstrip('/')}").path)
    if host.lower() not in _HOSTS or page is None:
        raise IonError(
            f"{address} is not a data set's page, such as https://huggingface.co/datasets/org/name. "
            "Download any other file first."
        )
    found = {key: unquote(value) for key, value in page.groupdict().items() if value}
    id, view, pinned = found.pop("id"), found.pop("view", "tree"), found.pop("pinned", None)
    revision = found.pop("revision", pinned)
    return HubName(SHORT_NAMES.get(id, id), revision, is_file=view != "tree", **found)
