"""Which files of a folder or an archive are the corpus, and which are another split or describe the data.

The layouts are those of `datasets`. Its own resolution is not used: it cannot look into an archive, takes
`test_x.py` for a split, and fails if only some of a data set's files were downloaded.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Literal, NamedTuple

from ion_engine.corpus.detection import format_of
from ion_engine.corpus.names import choose_error, some_of
from ion_engine.corpus.opening import codec_for, kind_of, suffix_of, suffixes_of
from ion_engine.corpus.parts import Options
from ion_engine.runtime.errors import IonError, Message, Setting
from ion_engine.runtime.text import batched

# "about" is a card, a licence, a checksum or a log. "other" is what holds no corpus: pictures and settings.
Kind = Literal["records", "archive", "text", "about", "other"]

ALL_SPLITS = "all"
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "dev", "val"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_BETWEEN_WORDS = re.compile(r"[-._ 0-9]+")
_SHARD = re.compile(r"(?:^|/)data/(\w+)-\d{5}-of-\d{5}[^/]*$")
_ABOUT = re.compile(
    r"(readme|licen[cs]e)([-_.][\w.-]*)?|.*\.(log(\.\d+)?|md5(sum)?|sha\d*(sum)?|sig|cff|bib)(\.txt)?"
    r"|(copying|notice|citation|changelog|authors|datasheet|data(set)?.?card|requirements|_success|nohup.out"
    r"|(.*[-_])?logs?)(\.(txt|md|rst))?"
)
_FILE_LISTS = re.compile(r"(.*[-_.])?((md5|sha\d*|b2|check).?sums?)(\.\w+)?|manifest(\.(txt|csv|tsv))?")
_SETTINGS = re.compile(r"dataset_(infos?|dict)\.json|config\.json")
_DATA = ("records", "archive")
_SCRIPTS = (".py", ".sh", ".yaml", ".yml", ".toml")
_MEDIA = re.compile(r".*\.(png|jpe?g|gif|webp|svg|tiff?|wav|mp[34]|flac|ogg|pdf|bin|npy|pt|safetensors)")
_JSON_RECORDS = re.compile(
    r'\A\s*(\[\s*[{\[]|\{.*\}\s*\n\s*\{)|"(?i:text|messages|conversations?)"\s*:\s*["\[]'
)
_NAMES_SHOWN = 5
_CHARACTERS_COMPARED = 2**20


class Skipped(Exception):
    """Why a file that could be read is not."""


class Entry(NamedTuple):
    kind: Kind
    size: int


def kind_in_folder(name: str, head: Callable[[], bytes], options: Options) -> Kind:
    """`head` gives the file's first bytes. It is called only if the name leaves a doubt."""
    base, format = os.path.basename(name).lower(), kind_of(name)[0]
    if suffix_of(name) in ("zip", "tar"):
        return "archive"
    if _SETTINGS.fullmatch(base) or _MEDIA.fullmatch(base):
        return "other"
    plain = _uncompressed(base)
    in_capitals = re.fullmatch(r"[A-Z_-]+\.md", os.path.basename(name))  # such as TERMS_OF_USE.md
    if in_capitals or _FILE_LISTS.fullmatch(plain) or (format == "text" and _ABOUT.fullmatch(plain)):
        return "about"
    if format == "json" and not _named_split(base):  # it may be one object, such as package.json
        start = head().decode(codec_for(options.encoding), "ignore")
        has_field = any(f'"{path.partition(".")[0]}"' in start for path in options.fields.paths)
        return "records" if has_field or _JSON_RECORDS.search(start) else "other"
    if not suffix_of(name):
        format = format_of(name, head(), options)
    return "text" if format in ("text", "notebook") else "records"


def _named_split(name: str) -> str | None:
    return next(filter(None, map(_SPLITS.get, _BETWEEN_WORDS.split(name.lower()))), None)


def _is_mostly_records(entries: Mapping[str, Entry]) -> bool:
    """Whether these are a data set's files, and not prose or code that comes with a few tables."""
    texts = {name: size for name, (kind, size) in entries.items() if kind == "text"}
    kinds = ("records",) if texts else _DATA
    data = [size for kind, size in entries.values() if kind in kinds]
    pages_and_code = [name for name in texts if "txt" not in suffixes_of(name)[0]]
    return sum(data) >= sum(texts.values()) and len(data) >= max(len(pages_and_code), 1)


class Layout:
    """`entries` are the files of `place`, by their paths inside it. An archive's may be only the first ones.

    `declared` has the files that a data set's README.md lists, each with its split, or "" if it gives none.
    """

    def __init__(
        self,
        place: str,
        entries: Mapping[str, Entry],
        wanted: str | None,
        *,
        is_complete: bool = True,
        declared: Mapping[str, str] | None = None,
    ) -> None:
        self.place, self.entries, self._declared, self._is_complete = place, entries, declared, is_complete
        self._size = sum(entry.size for entry in entries.values())
        self.is_data_set = bool(declared) or _is_mostly_records(entries)
        data = [name for name, entry in entries.items() if entry.kind in _DATA]
        # In a folder of prose, train.txt may be about trains. It is a split only if the user asks for one.
        texts = [name for name in entries if "txt" in suffixes_of(name)[0]]
        if wanted not in (None, ALL_SPLITS) and "train" in map(_named_split, map(os.path.basename, texts)):
            self.is_data_set, data = True, data + texts
        # If one folder wraps all the data, its name is no split's: human-eval/ is not the test split.
        # More folders may come later in a tar archive, so there it must also be named like the archive.
        top, *others = {os.path.dirname(name).partition("/")[0] for name in data} or {""}
        wraps = not others and (is_complete or os.path.basename(place).startswith(top))
        self._wrapper = top if wraps and top.lower() not in _SPLITS else ""
        self._sharded = {name[: shard.start()] for name in data if (shard := _SHARD.search(name))}
        splits_in = defaultdict(set)
        for folder, split in filter(None, map(self._split_in_path, data)):
            splits_in[folder].add(split)
        # The folders that hold `train` and another split.
        self._divided = {
            folder for folder, splits in splits_in.items() if "train" in splits and len(splits) > 1
        }
        found = {self.split_of(name, entries[name].kind) for name in data}
        self._wanted = self._chosen(sorted(filter(None, found)), wanted, is_complete and None not in found)
        self._stems = Counter(_stem(name, entry.kind) for name, entry in entries.items())
        self._originals: dict[tuple[str, int], tuple[str, Iterable[str]]] = {}
        self._characters_read: Counter[str] = Counter()

    def _split_in_path(self, name: str) -> tuple[str, str] | None:
        """The folder that is divided into splits, and this file's. A folder's name counts before a file's."""
        if shard := _SHARD.search(name):
            return name[: shard.start()], _SPLITS.get(shard[1], shard[1])
        steps = name.split("/")
        first = 1 if steps[0] == self._wrapper else 0
        for depth in range(first, len(steps)):
            if split := _named_split(steps[depth]):
                return "/".join(steps[:depth]), split
        return None

    def split_of(self, name: str, kind: Kind) -> str | None:
        """A file's split; "" if it is in none; or `None` if it is read whichever split is wanted."""
        if self._declared and name not in self._declared:
            return ""
        if self._declared and self._declared[name]:
            return self._declared[name]
        if kind not in _DATA and not (self.is_data_set and kind == "text"):
            return None
        folder = os.path.dirname(name)
        if folder in self._sharded and kind != "text":
            return ""  # such a train.jsonl is what data/train-00000-of-00001.parquet was made from
        if found := self._split_in_path(name):
            return found[1]
        if folder in self._divided or folder.removesuffix("data").rstrip("/") in self._divided:
            return ""  # beside train and test, all.jsonl would bring the test records back
        return None if kind == "archive" else "train"  # an archive may have splits inside it

    def _chosen(self, splits: list[str], wanted: str | None, are_all: bool) -> set[str] | None:
        """The splits to read, or `None` for every file.

        `splits` are those found. `are_all` is false if an archive may hold more than these.
        """
        if wanted == ALL_SPLITS:
            return None
        if wanted is None and are_all and len(splits) == 1:
            return {*splits}
        terms = (wanted or "train").replace(" ", "").split("+")
        chosen = {term if term in splits else _SPLITS.get(term.lower(), term) for term in terms}
        if splits and "[" in (wanted or ""):
            raise IonError(f"A split of {self.place} cannot be sliced. Use ", Setting("max_samples"), ".")
        if splits and are_all and (absent := chosen - {*splits}):
            raise choose_error(
                f"{self.place} has no split {min(absent)!r:.40}", "hf_split", [*splits, ALL_SPLITS]
            )
        return chosen

    def reason_to_leave(self, name: str, kind: Kind) -> str | None:
        if self.is_data_set and (kind == "about" or name.lower().endswith(_SCRIPTS)):
            return "not data"
        if self._declared and name not in self._declared:
            return "not in this configuration, as README.md defines it"
        split = self.split_of(name, kind)
        if split is None or self._wanted is None or split in self._wanted:
            return None
        return Message(
            f"the {split} split, which " if split else "in no split, but ",
            Setting("hf_split", split or ALL_SPLITS),
            " reads",
        )

    def notices(self) -> Iterator[str]:
        """One line for each reason to leave files out."""
        left = defaultdict(list)
        for name, entry in self.entries.items():
            if reason := self.reason_to_leave(name, entry.kind):
                left[reason].append(" ".join(name.splitlines()))
        for reason, names in left.items():
            yield Message(f"Left out of {self.place}: {some_of(names, _NAMES_SHOWN)} (", reason, ").")
        if self._wanted and len(self._wanted) == 1 and "train" not in self._wanted and self.is_data_set:
            yield f"Reading the {min(self._wanted)} split of {self.place}."

    def needs(self, name: str, kind: Kind) -> bool:
        """Whether the command stops if the file cannot be read. Code comes with tables and small fixtures."""
        if kind != "records" or self.is_data_set:
            return self.is_data_set and kind in _DATA
        is_small = name in self.entries and self.entries[name].size < self._size / 100
        return kind_of(name)[0] not in ("json", "csv", "tsv") and not is_small

    def unless_copy(self, name: str, kind: Kind, texts: Iterable[str]) -> Iterator[str]:
        """`texts`, or `Skipped` if an earlier file with the same stem starts alike and is no shorter.

        So a.parquet is skipped after a.jsonl, but not after a preview a.csv: then the texts that follow the
        preview's are returned. The first text is always read, so that an unreadable file fails here.
        """
        stem, rest = _stem(name, kind), iter(texts)
        may_be_copy = self._stems[stem] > 1 or (kind == "records" and not self._is_complete)
        start = next(batched(rest, _CHARACTERS_COMPARED if may_be_copy else 0, overhead=1), [])
        if may_be_copy:
            key = stem, hash(tuple(start))
            first, original = self._originals.get(key, ("", ()))
            # An archive's member was counted as it was read, and is used up. A folder's file is read again.
            length = max(self._characters_read[first], sum(map(len, original))) if first else -1
            rest = self._beyond(length, name, chain(start, rest))
            if not (start := [*islice(rest, 1)]) and first:
                raise Skipped(f"a copy of {first}")
            self._originals[key] = name, texts
        return chain(start, rest)

    def _beyond(self, length: int, name: str, texts: Iterable[str]) -> Iterator[str]:
        for text in texts:
            self._characters_read[name] += len(text)
            if self._characters_read[name] > length:
                yield text


def _stem(name: str, kind: Kind) -> str:
    """What the names of copies share: `a` for a.jsonl, a.parquet and a.zip, but `a.txt` for a.txt.gz."""
    name = _uncompressed(name)
    return os.path.splitext(name)[0] if kind in _DATA else name


def _uncompressed(name: str) -> str:
    return os.path.splitext(name)[0] if suffixes_of(name)[1] else name
