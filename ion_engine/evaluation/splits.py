"""One text under several tokenizers: what each count is worth, where they differ, and where each wins."""

import heapq
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ion_engine.interface.base import BaseTokenizer, Token
from ion_engine.runtime.events import Job
from ion_engine.runtime.text import batched, to_bytes

SAMPLED_PASSAGES = 2000

# Up to 240 characters of a line, cut between words where it has any. Very short ones would win by chance.
# Each starts a line or a sentence: elsewhere its first word would lose its space, and split as it never does.
_PASSAGE = re.compile(r"(?:^[ \t]*|(?<=[.!?] ))(\S.{38,238}\S(?=\s|$)|\S{40,240})", re.MULTILINE)


class Tally(NamedTuple):
    """A count of tokens, with what may have bought it: unknown tokens, or text that does not come back."""

    tokens: int
    unknown: int
    exact: bool


class Passage(NamedTuple):
    """`tallies` has an entry for each of the tokenizers compared."""

    text: str
    tallies: list[Tally]

    def rival(self, winner: int) -> int:
        """The fewest tokens that any other tokenizer takes."""
        return min(one.tokens for index, one in enumerate(self.tallies) if index != winner)


def unknown_id(tokenizer: BaseTokenizer) -> int | None:
    return tokenizer.token_to_id(tokenizer.unk_token or "")


def tally(tokenizer: BaseTokenizer, text: str, ids: list[int]) -> Tally:
    unknown = unknown_id(tokenizer)
    return Tally(len(ids), 0 if unknown is None else ids.count(unknown), tokenizer.decode(ids) == text)


def split_alike(text: str, splits: Sequence[Sequence[Token]]) -> list[frozenset[int]]:
    """For each split, where those of its tokens start that all the others have too.

    Spaces at a token's edges are left out, since some families count them and some do not.
    """

    def core(token: Token) -> tuple[int, int]:
        covered = text[token.start : token.end]
        start = token.end - len(covered.lstrip(" "))
        return (start, start + len(covered.strip(" "))) if covered.strip(" ") else (token.start, token.end)

    cores = [[core(token) for token in tokens] for tokens in splits]
    # A character in three bytes is not split as it is in one token, though all cover the same span.
    shared = set.intersection(*(set(Counter(spans).items()) for spans in cores))
    alike = {span for span, _ in shared}
    return [
        frozenset(token.start for token, span in zip(tokens, spans, strict=True) if span in alike)
        for tokens, spans in zip(splits, cores, strict=True)
    ]


def winning_passages(
    tokenizers: Sequence[BaseTokenizer], texts: Iterable[str], top: int, job: Job
) -> list[list[Passage]]:
    """For each tokenizer, the passages of an even sample where it is furthest ahead of all the others."""
    sample: list[str] = []
    for batch in job.checked(batched(texts, 2**20)):
        found = {passage for text in batch for passage in _PASSAGE.findall(text)}.union(sample)
        sample = heapq.nsmallest(SAMPLED_PASSAGES, found, key=lambda one: (zlib.crc32(to_bytes(one)), one))
    columns = []
    for tokenizer in job.checked(tokenizers):
        rows = zip(sample, tokenizer.encode_batch(sample), strict=True)
        columns.append([tally(tokenizer, text, ids.tolist()) for text, ids in rows])
    passages = [Passage(text, tallies) for text, *tallies in zip(sample, *columns, strict=True)]

    def wins(index: int) -> list[Passage]:
        won = (one for one in passages if one.tallies[index].tokens < one.rival(index))
        return heapq.nsmallest(top, won, key=lambda one: one.tallies[index].tokens / one.rival(index))

    return [wins(index) for index in range(len(tokenizers))]
