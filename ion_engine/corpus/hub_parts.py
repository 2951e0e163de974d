"""The parts of a Hugging Face data set. Each gives a text for every row, so that rows can be counted."""

import io
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from ion_engine.corpus import parquet, records
from ion_engine.corpus.batches import texts_in
from ion_engine.corpus.fields import BadField
from ion_engine.corpus.hub_failures import explained, with_retries
from ion_engine.corpus.lines import BadRecord
from ion_engine.corpus.opening import as_text, kind_of, unpacked
from ion_engine.corpus.parts import Options, Part
from ion_engine.runtime.errors import IonError

_BATCH_ROWS = 1000
_REQUEST_BYTES = 2**23


@dataclass(frozen=True)
class Rows(Part):
    """`guessed` says that the data set does not state its size."""

    name: str
    options: Options
    guessed: bool

    def __iter__(self) -> Iterator[str]:
        yield from self.options.kept(self.rows())

    @abstractmethod
    def rows(self) -> Iterator[str]: ...

    def count(self) -> int:
        return sum(1 for _ in self.rows())

    def _explained(self) -> Any:
        return explained(self.name, f"Reading the data set {self.name} failed")


@dataclass(frozen=True)
class DataFile(Rows):
    """A Parquet or JSON file, read as a local one is.

    `datasets` would force JSON records into one shape, and reads Parquet on threads of Arrow's that
    abort the process if it ends before they do.
    """

    address: str

    def rows(self) -> Iterator[str]:
        fields, encoding = self.options.hf_fields, self.options.encoding
        with self._open() as (file, name):
            if kind_of(name)[0] == "parquet":
                yield from texts_in(parquet.texts_of(file, name, fields, encoding, read_bytes=_REQUEST_BYTES))
                return
            try:
                # On the Hub either suffix may hold either layout, and this reads both.
                with as_text(unpacked(io.BufferedReader(file, _REQUEST_BYTES), name), name) as text:
                    yield from texts_in(records.read_texts(text, "json", fields))
            except BadRecord as bad:
                raise bad.in_file(name) from None

    def count(self) -> int:
        if kind_of(self.address)[0] != "parquet":
            return super().count()
        with self._open() as (file, name), parquet.parsed(file, name) as table:
            return table.metadata.num_rows

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, str]]:
        from huggingface_hub import HfFileSystem

        name = f"{self.name}/{self.address.rpartition('/')[2]}"
        with self._explained():
            if not self.address.startswith("hf://"):  # it is in the cache
                with open(self.address, "rb", buffering=0) as file:
                    yield file, name
                return
            # Reading ahead would fetch the columns that lie after the wanted one.
            with with_retries(lambda: HfFileSystem().open(self.address, "rb", cache_type="none")) as remote:
                # Each read is a request. The readers would report its failure as damage to the file.
                remote.read = self._explained()(remote.read)
                yield remote, name


@dataclass(frozen=True)
class Shard(Rows):
    """One of `shards` runs of the rows that `datasets` gives."""

    dataset: Any = field(repr=False)
    index: int
    shards: int

    def rows(self) -> Iterator[str]:
        fields = self.options.hf_fields
        with self._explained():
            try:
                rows = self.dataset.shard(self.shards, self.index, contiguous=True)
                names = list(rows.features or ())
                if rows.features:
                    rows = rows.select_columns(parquet.columns_of(rows.features.arrow_schema, fields))
                with closing(rows.with_format("arrow").iter(_BATCH_ROWS)) as tables:
                    for batch in (batch for table in tables for batch in table.to_batches()):
                        yield from texts_in(parquet.texts_in(batch, names, fields, self.options.encoding))
            except BadField as problem:
                raise IonError(f"{self.name}: ", problem, ".") from None


@dataclass(frozen=True)
class Slice(Rows):
    """The rows from `start` up to `stop`, as in `train[:1000]`."""

    members: tuple[Rows, ...]
    start: int
    stop: int | None

    def rows(self) -> Iterator[str]:
        return islice(chain.from_iterable(member.rows() for member in self.members), self.start, self.stop)
