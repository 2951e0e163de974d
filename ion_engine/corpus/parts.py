"""Parts: the stretches of a corpus that workers read on their own."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Integral
from typing import Literal, NamedTuple, TypeVar

from ion_engine.corpus.batches import Batch, Contents, batches_of
from ion_engine.corpus.fields import FieldNames, Fields
from ion_engine.corpus.opening import codec_for
from ion_engine.runtime.errors import IonError, Setting

PART_BYTES = 2**25
MAX_NUMBER = 10**18

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Options:
    """How to read: the keywords of `Corpus`. `None` means that the user did not say."""

    text_field: FieldNames = None
    encoding: str | None = None
    hf_config: str | None = None
    hf_split: str | None = None
    hf_text_field: FieldNames = None
    verbatim: bool = False
    document_separator: str | None = None
    ignore_key: FieldNames = None
    max_samples: int | None = None
    max_sentences: int | None = None

    def __post_init__(self) -> None:
        for name in ("max_samples", "max_sentences"):
            limit = getattr(self, name)
            if limit is not None and not (isinstance(limit, Integral) and 1 <= int(limit) <= MAX_NUMBER):
                raise IonError(Setting(name), " must be a whole number, at least 1 and at most 1e18.")
        if self.document_separator == "":
            raise IonError(Setting("document_separator"), " cannot be empty.")
        codec_for(self.encoding)

    @property
    def fields(self) -> Fields:
        return Fields.of(self.text_field, self.ignore_key)

    @property
    def hf_fields(self) -> Fields:
        fields = Fields.of(self.hf_text_field or self.text_field, self.ignore_key)
        return replace(fields, setting="hf_text_field", sparse=True)

    def kept(self, texts: Iterable[_Item]) -> Iterable[_Item]:
        return texts if self.verbatim else filter(None, texts)


class Section(NamedTuple):
    """The texts of one file, and what `max_samples` counts in them. Only documents come in pieces."""

    texts: Contents
    counted: Literal["records", "lines", "documents"] = "records"


@dataclass(frozen=True)
class Part(ABC):
    """A picklable iterable of texts.

    `size` estimates their bytes. `stamp` changes when the source does; it is empty for a pipe, which
    only this process can read, and which may give other text next time.
    """

    size: int
    stamp: str

    @abstractmethod
    def __iter__(self) -> Iterator[str]: ...

    def contents(self, *, same_pieces: bool = False) -> Contents:
        """The same documents, some in batches. Unless `same_pieces`, a long one may be cut elsewhere."""
        return self

    def batches(self) -> Iterator[Batch]:
        return batches_of(self.contents())

    def around_start(self, length: int) -> tuple[str, str] | None:
        """If this starts in the middle of a document, `length` characters before that place and after it."""
        return None

    def sections(self) -> Iterator[Section]:
        """The same texts, file by file. Each must be read before the next is asked for."""
        yield Section(self)


@dataclass(frozen=True)
class Group(Part):
    members: tuple[Part, ...]

    @classmethod
    def of(cls, members: Sequence[Part], *fields: object) -> Part:
        """`fields` are those that a subclass adds."""
        stamps = [member.stamp for member in members]
        stamp = "\n".join(stamps) if all(stamps) else ""
        return cls(sum(member.size for member in members), stamp, tuple(members), *fields)

    def around_start(self, length: int) -> tuple[str, str] | None:
        return self.members[0].around_start(length)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.members)

    def contents(self, *, same_pieces: bool = False) -> Contents:
        return chain.from_iterable(member.contents(same_pieces=same_pieces) for member in self.members)


def runs(sizes: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Consecutive ranges of indexes, each as long as its sizes fit in `PART_BYTES`, and never empty."""
    start = total = 0
    for index, size in enumerate(sizes):
        if index > start and total + size > PART_BYTES:
            yield start, index
            start, total = index, 0
        total += size
    if sizes:
        yield start, len(sizes)


def check_sendable(parts: Iterable[Part]) -> None:
    if not all(part.stamp for part in parts):
        raise IonError("A cluster's workers cannot read standard input or a pipe: save it to a file first.")
