"""Ids as text: a line of numbers for each document."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from string import digits

import numpy as np
import orjson

from ion_engine.corpus import Corpus
from ion_engine.corpus.batches import batches_of
from ion_engine.corpus.opening import name_of, open_text
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import UNWATCHED, Job, Reading
from ion_engine.runtime.executors import in_order
from ion_engine.runtime.files import StrPath
from ion_engine.shards.decoding import decode_runs
from ion_engine.shards.encoding import Encoder
from ion_engine.shards.spelling import spelled_notice
from ion_engine.shards.watching import InputWatch

_READ_CHARACTERS = 2**20
_PLAIN_IDS = re.compile(r" *[0-9][0-9 \n]*")
_SEPARATORS = str.maketrans("[],", "   ")  # so that a list pasted from Python or JSON is read too


def encode_documents(
    tokenizer: BaseTokenizer,
    texts: Iterable[str],
    *,
    allow_special: bool = False,
    as_text: bool = False,
    job: Job = UNWATCHED,
) -> Iterator[Iterator[np.ndarray]]:
    """For each document, its ids in one or more runs. Use up a document before asking for the next."""
    encoder = Encoder(tokenizer, allow_special=allow_special, as_text=as_text)

    def numbered() -> Iterator[tuple[int, np.ndarray]]:
        documents, text_bytes, spelled = 0, 0, Counter[str]()
        with InputWatch(texts) as watch:
            pieces = encoder.pieces(texts.batches() if isinstance(texts, Corpus) else batches_of(texts))
            done = in_order(lambda piece: (piece.batch, encoder.encode(piece)), pieces)
            for batch, encoded in done:
                for start, end in pairwise([0, *encoded.ends.tolist()]):
                    documents += not batch.continues
                    yield documents, encoded.ids[start:end]
                spelled.update(encoded.spelled)
                text_bytes += len(batch.data)
                job.emit(Reading(documents, text_bytes))
                watch.poll()
        if spelled and not allow_special:
            job.emit(spelled_notice(spelled))

    return (map(itemgetter(1), runs) for _, runs in groupby(numbered(), itemgetter(0)))


def ids_line(runs: Iterable[np.ndarray]) -> Iterator[bytes]:
    gap = b""
    for ids in runs:
        if len(ids):
            listed = orjson.dumps(np.ascontiguousarray(ids), option=orjson.OPT_SERIALIZE_NUMPY)
            yield gap + listed[1:-1].replace(b",", b" ")
            gap = b" "
    yield b"\n"


def decode_file(
    tokenizer: BaseTokenizer, path: StrPath, encoding: str | None = None
) -> Iterator[Iterator[str]]:
    """For each line of ids, its text in one or more pieces."""
    for _, runs in groupby(_read_ids(path, encoding, tokenizer.vocab_size), itemgetter(0)):
        yield decode_runs(tokenizer, map(itemgetter(1), runs))


def _read_ids(path: StrPath, encoding: str | None, vocab_size: int) -> Iterator[tuple[int, list[int]]]:
    line, unfinished = 1, ""
    with open_text(path, encoding) as file:
        while text := unfinished + (more := file.readline(_READ_CHARACTERS)):
            text, unfinished = text.translate(_SEPARATORS), ""
            if len(more) == _READ_CHARACTERS and (whole := text.rstrip(digits)):
                text, unfinished = whole, text[len(whole) :]
            yield line, _parse(text, vocab_size, f"{name_of(path)}, line {line}")
            line += text.endswith("\n")


def _parse(text: str, vocab_size: int, place: str) -> list[int]:
    if _PLAIN_IDS.fullmatch(text) and (ids := np.fromstring(text, np.int64, sep=" ")).max() < vocab_size:
        return ids.tolist()
    for word in text.split():
        if not (word.isascii() and word.removeprefix("-").isdigit()):
            raise IonError(f"{place}: {word[:40]!r} is not an id. Only ids and shards can be decoded.")
        if len(word) > 20 or not 0 <= int(word) < vocab_size:
            raise IonError(
                f"{place}: id {word[:40]} is out of range: this tokenizer has ids 0 to {vocab_size - 1}."
            )
    return list(map(int, text.split()))


def as_lines(documents: Iterable[Iterable[str]]) -> Iterator[str]:
    """Plain text, in which each document starts on a new line."""
    ends_line = True
    for document in documents:
        if not ends_line:
            yield "\n"
        ends_line = False
        for text in filter(None, document):
            yield text
            ends_line = text.endswith("\n")


def as_json_lines(documents: Iterable[Iterable[str]]) -> Iterator[str]:
    for document in documents:
        yield '{"text": "'
        yield from (json.dumps(text, ensure_ascii=False)[1:-1] for text in document)
        yield '"}\n'
