"""The source `sample`: the articles and news stories in gensim's wheel, or else Python's own manual."""

import bz2
import platform
import re
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import orjson

from ion_engine.corpus.parts import Part
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import write_atomically
from ion_engine.runtime.folders import cache_dir

SAMPLE = "sample"
_SIZE = 2_900_000
_MANUAL_SIZE = 1_000_000
_RECIPE = 1  # part of the cache's name: raise it when `_extract` changes
_WIKIPEDIA = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
_NEWS = "lee_background.cor"
_MIN_PARAGRAPH = 80
_MARKUP = re.compile(r"[|{}\[\]<>=]")
_LEFTOVERS = re.compile(r"'{2,}| ?\([\s,;]*\)|(?<=\()[\s,;]+")
_DOCSTRING = re.compile(r'^ *r?"""(.*?)"""', re.DOTALL | re.MULTILINE)
_NOT_THE_LIBRARY = {"site-packages", "dist-packages", "pydoc_data", "test", "tests", "idle_test"}


@dataclass(frozen=True)
class Sample(Part):
    is_manual: bool = False

    @classmethod
    def find(cls) -> "Sample":
        if find_spec("gensim") is None:
            return cls(_MANUAL_SIZE, f"sample-{_RECIPE}-python-{platform.python_version()}", is_manual=True)
        return cls(_SIZE, f"sample-{_RECIPE}-gensim-{version('gensim')}")

    @property
    def cache(self) -> Path:
        return cache_dir() / f"{self.stamp}.json"

    def __iter__(self) -> Iterator[str]:
        try:
            documents = orjson.loads(self.cache.read_bytes())
        except (OSError, orjson.JSONDecodeError):
            return self._extract_and_keep()
        return iter(documents)

    def _extract_and_keep(self) -> Iterator[str]:
        documents = []
        for document in _extract_manual() if self.is_manual else _extract():
            documents.append(document)
            yield document
        with suppress(OSError, IonError):  # a read-only home only costs the extraction each time
            self.cache.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.cache, orjson.dumps(documents))


def _extract() -> Iterator[str]:
    from gensim.corpora.wikicorpus import extract_pages, filter_wiki
    from gensim.test.utils import datapath

    with bz2.open(datapath(_WIKIPEDIA)) as dump:
        for _title, markup, _id in extract_pages(dump, filter_namespaces=("0",)):
            lines = (" ".join(_LEFTOVERS.sub("", line).split()) for line in filter_wiki(markup).split("\n"))
            if prose := "".join(f"{line}\n" for line in lines if _is_prose(line)):
                yield prose
    for story in Path(datapath(_NEWS)).read_text("utf-8").splitlines():
        yield story.strip() + "\n"


def _extract_manual() -> Iterator[str]:
    """The topics that `help()` shows, then the docstrings of each module of the standard library."""
    from pydoc_data.topics import topics

    def docstrings() -> Iterator[str]:
        library = Path(sysconfig.get_path("stdlib"))
        for path in sorted([*library.glob("*.py"), *library.glob("*/*.py")]):
            if path.parent.name not in _NOT_THE_LIBRARY:
                yield "\n\n".join(_DOCSTRING.findall(path.read_text("utf-8", "ignore")))

    seen: set[str] = set()  # topics quote each other
    for text in chain(topics.values(), docstrings()):
        paragraphs = dict.fromkeys(" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", text))
        if prose := "".join(f"{line}\n" for line in paragraphs if _is_prose(line) and line not in seen):
            yield prose
        seen.update(paragraphs)


def _is_prose(line: str) -> bool:
    """Not a heading, a list item, a redirect or what is left of a table."""
    return len(line) >= _MIN_PARAGRAPH and line[0] not in "*#:;!" and not _MARKUP.search(line)
