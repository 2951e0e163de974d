"""Choosing phrases by the tokens that they save, with the base's words as units."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, count

import numpy as np

from ion_engine.building.discovery.trie import TrieBuilder
from ion_engine.building.evidence import Places
from ion_engine.building.exclusions import Exclusion
from ion_engine.building.extending.published import PublishedBPE
from ion_engine.building.privacy import isolate, overlapping, private_spans
from ion_engine.building.selection import savings
from ion_engine.building.selection.candidate_trie import CandidateTrie
from ion_engine.building.selection.candidates import highest
from ion_engine.building.selection.discount import COUNT_DISCOUNT
from ion_engine.building.selection.kernels import MAX_LENGTH, SEGMENT
from ion_engine.building.selection.over_units import MIN_SHORTLIST, PHRASES_PER_TOKEN
from ion_engine.building.strings import Strings
from ion_engine.corpus import Continuation
from ion_engine.interface import byte_level
from ion_engine.runtime.events import Job
from ion_engine.runtime.executors import Pool
from ion_engine.runtime.text import to_bytes, to_text

MIN_FREQUENCY = 3
MAX_WORDS = 16
MAX_WORD_LENGTH = 64
_MAX_NODES = 2**23
_NOT_TEXT = "\ufffd"
_BARRED = byte_level.spell(_NOT_TEXT.encode())


def choose_phrases(
    base: PublishedBPE,
    texts: Sequence[str],
    budget: int,
    keep_digits: bool,
    excluded: Exclusion,
    allowed: Callable[[str], bool],
    threads: int,
    job: Job,
) -> list[str]:
    """Up to `budget` phrases that are `allowed`, the most valuable first. Each has enough evidence."""
    words, symbols, document_ends = _numbered(base, texts, excluded, job)
    if not len(symbols):
        return []
    barred = np.array([_is_barred(word, keep_digits) for word in words])
    isolate(symbols, np.flatnonzero(barred[symbols >> 1]))
    with Pool(threads) as pool:
        limits = MIN_FREQUENCY, MAX_WORDS, _MAX_NODES + len(words)
        places = Places.of(document_ends, np.array([len(word.encode()) for word in words]))
        builder = TrieBuilder(symbols, *limits, places=places)
        builder.grown(pool, job.check)
        shortlist = _Shortlist(base, words, barred, allowed, builder, budget, pool)
        if not shortlist.texts:
            return []
        shortlist.words = sum(len(text.split()) for text in texts)
        chosen = shortlist.candidates[savings.select(shortlist, budget, job)]
    return [shortlist.texts[node] for node in chosen.tolist()]


def _numbered(
    base: PublishedBPE, texts: Sequence[str], excluded: Exclusion, job: Job
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The distinct words, the text as `word << 1 | last of its stretch`, and where each document ends.

    Copies of a text, such as a mix makes, come after the last document. So they add to what a phrase saves,
    but are no evidence that it is widespread.
    """
    numbers: dict[str, int] = defaultdict(count(0, 2).__next__)
    symbols, copies = array("i"), array("i")
    ends: list[int] = []
    seen: dict[str, slice] = {}
    found: set[str] = set()
    for text in texts:
        job.check()
        if text in seen:
            copies.extend(symbols[seen[text]])
            continue
        start = len(symbols)
        for stretch in chain.from_iterable(excluded.around(each, found) for each in base.stretches(text)):
            if words := _public_words(base, stretch):
                symbols.extend([numbers[word] for word in words])
                symbols[-1] |= 1
        seen[text] = slice(start, len(symbols))
        ends[len(ends) - isinstance(text, Continuation) :] = [len(symbols)]
    excluded.report_unmatched(found, job)
    spelled = [(byte_level.read(word) or b"").decode(errors="replace") for word in numbers]
    return spelled, np.array(symbols + copies, np.int32), np.array(ends)


def _public_words(base: PublishedBPE, stretch: str) -> list[str]:
    """The words of `stretch`, with a barred one in place of each that is private."""
    words = [word for word, _ in base.words(stretch)]
    spans = private_spans(stretch.encode())
    if len(spans):  # a byte-level word has one character for each byte
        for at in overlapping(np.cumsum([0, *map(len, words)]), spans):
            words[at] = _BARRED
    return words


def _is_barred(word: str, keep_digits: bool) -> bool:
    odd = len(word) > MAX_WORD_LENGTH or _NOT_TEXT in word
    return odd or (keep_digits and any(map(str.isnumeric, word)))


class _Shortlist:
    """Every word, then the best runs of several. A word is `fixed` unless it could become one token."""

    words = 0  # as white space separates them, which only progress reports need

    def __init__(
        self,
        base: PublishedBPE,
        words: list[str],
        barred: np.ndarray,
        allowed: Callable[[str], bool],
        builder: TrieBuilder,
        budget: int,
        pool: Pool,
    ) -> None:
        self.pool = pool
        trie, size = builder.trie(), len(builder.node_at)
        cost = np.clip([base.cost(word) for word in words], 1, MAX_LENGTH)[trie.symbol]
        for depth in range(2, MAX_WORDS + 1):
            cost[trie.depth == depth] += cost[trie.parent[trie.depth == depth]]
        score = (trie.frequency - COUNT_DISCOUNT) * np.sqrt(cost - 1.0)
        eligible = (cost > 1) & (trie.frequency >= MIN_FREQUENCY) & ~barred[trie.symbol]
        eligible &= builder.widespread()
        best = highest(score, eligible, max(2 * PHRASES_PER_TOKEN * budget, MIN_SHORTLIST))
        spelled = map(to_text, trie.strings(best, Strings.of(list(map(to_bytes, words)))).tolist())
        # Two runs may spell one text, as "\n\n" is one word or two by what follows it.
        nodes_of = {
            text: node
            for node, text in sorted(
                zip(best.tolist(), spelled, strict=True), key=lambda pair: score[pair[0]]
            )
            if base.name_of(text) not in base.vocabulary and allowed(text)
        }
        self.texts = {node: text for text, node in nodes_of.items()}

        self.candidates = np.union1d(np.arange(len(words)), np.array(list(self.texts), int))
        edges = np.append(np.arange(0, size, SEGMENT), size)
        self.trie = CandidateTrie.of(trie.parent, trie.depth, builder.node_at, edges, self.candidates)
        self.fixed = ~np.isin(self.candidates, list(self.texts))
        self.first_score, self.units = score[self.candidates], size
        self._word_cost = cost[: len(words)]
        self._held_out_weight = 1 - COUNT_DISCOUNT / trie.frequency[self.candidates]

    def used(self, chosen: np.ndarray) -> np.ndarray:
        return self.gains(chosen, 1, 0)[0] != 0

    def gains(self, chosen: np.ndarray, every: int, turn: int) -> tuple[np.ndarray, float]:
        roots = len(self._word_cost)
        cost = np.ones(len(chosen), np.int64)
        cost[:roots] = np.where((chosen & ~self.fixed)[:roots], 1, self._word_cost)
        tokens, sums = self.trie.sampled_gains(chosen, cost, every, turn, self.pool)
        sums[:roots] *= self._word_cost - 1  # a word's sum is how often no phrase covers it
        sums[roots:] *= np.where(chosen[roots:], -1, 1)
        return sums * every * self._held_out_weight, tokens
