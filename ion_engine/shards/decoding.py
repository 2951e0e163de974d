"""Decoding a document that is too long to hold, a run of ids at a time, with any tokenizer."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ion_engine.interface.base import BaseTokenizer
from ion_engine.tokenizer.tokenizer import Tokenizer

_CONTEXT_IDS = range(8, 16)
_SEARCHED_IDS = 64


def decode_runs(tokenizer: BaseTokenizer, runs: Iterable[list[int]]) -> Iterator[str]:
    """The text of one document's ids, which may arrive cut anywhere, even inside a character."""
    from ion_engine.families.serving import StreamDecoder

    if isinstance(tokenizer, Tokenizer):
        runs = iter(runs)
        first = list(islice(runs, 2))
        if len(first) > 1:
            decoder = StreamDecoder(tokenizer)
            yield from map(decoder._steps, chain(first, runs))
            yield decoder.finish()
            return
        runs = first
    held: list[int] = []
    shown = 0
    for run in runs:
        if held and (settled := _settled_end(tokenizer, held)):
            start, end, length = settled
            yield tokenizer.decode(held[:end])[shown:]
            held, shown = held[start:], length
        held += run
    yield tokenizer.decode(held)[shown:]


def _settled_end(tokenizer: BaseTokenizer, ids: list[int]) -> tuple[int, int, int] | None:
    """A few ids near the end whose text no later id can change: their start, end and text's length."""
    for end in range(len(ids) - 1, max(len(ids) - _SEARCHED_IDS, _CONTEXT_IDS.stop), -1):
        for start in (end - count for count in _CONTEXT_IDS):
            text = tokenizer.decode(ids[start:end])
            whole = text and "\ufffd" not in text
            if whole and tokenizer.decode(ids[start : end + 1]).startswith(text):
                return start, end, len(text)
    return None
