"""Format 2.0's shortlist: all candidates are matched over the bytes of the text, as the encoder would."""

from concurrent.futures import Executor
from typing import cast

import numpy as np

from ion_engine.building.review import review
from ion_engine.building.selection import proposals, savings
from ion_engine.building.selection.candidate_trie import CandidateTrie, nearest_kept, occurrences
from ion_engine.building.selection.candidates import PHRASE, Candidates, descending, highest
from ion_engine.building.selection.discount import count_evidence, held_out_weight
from ion_engine.building.selection.kernels import MAX_LENGTH, SEGMENT, count_uses, greedy_path
from ion_engine.building.selection.matching import match_everywhere
from ion_engine.building.selection.proposals import Proposals
from ion_engine.building.settings import Settings
from ion_engine.building.strings import Strings
from ion_engine.runtime.compiled.bit_arrays import ALIGNMENT, gather
from ion_engine.runtime.events import Job, Reviewed
from ion_engine.runtime.executors import Pool
from ion_engine.runtime.memory import release_freed_memory
from ion_engine.tokenizer.formats.v2.rule import Rules
from ion_engine.tokenizer.formats.vocabulary import Entry, Vocabulary

# Each pass but the last is a draft on part of the text. The next pass chooses among the draft's tokens, the
# best candidates that it rejected, and the commonest runs of its tokens.
DRAFT_BYTES_PER_TOKEN = 300
MIN_DRAFT_BYTES = 2**22
DRAFT_ROUNDS, ROUNDS_AFTER_DRAFTS = 6, 16
# With `match` bytes, the token ` of the` cuts ` of theory` into ` of the` and `ory`, which a model learns
# badly. Selection charges for such a cut as if it took this many more tokens.
CUT_COST = 2
_BYTES_PER_UNIT = 3  # below the real 4 or 5, as a round over bytes costs more than one over units
_SEARCH = 64  # how far the start of a segment moves to reach a space
_TALLY_BITS = 33  # a sum of gains fits below these, with its sign
_PART = 2**16 * ALIGNMENT


def select_over_bytes(
    candidates: Candidates,
    kept: Vocabulary,
    settings: Settings,
    budget: int,
    pool: Pool,
    job: Job,
    *,
    last: bool,
) -> list[Entry]:
    """Up to `budget` tokens, the most valuable first. The `last` selection uses up the `candidates`."""
    size, drafts = len(kept) + budget, settings.passes - 1
    pairs = zip(kept.pieces, kept.classes, strict=True)
    fixed = Proposals.of([entry for entry in pairs if 0 < len(entry[0]) <= MAX_LENGTH])
    proposed = proposals.discovered(candidates, settings, len(kept), budget)
    if last:
        del candidates.phrases, candidates.pieces
    rounds = ROUNDS_AFTER_DRAFTS if drafts else savings.ROUNDS
    total = drafts * DRAFT_ROUNDS + rounds

    def draft(proposed: Proposals, number: int) -> Proposals:
        part = candidates.thinned(max(size * DRAFT_BYTES_PER_TOKEN, MIN_DRAFT_BYTES), number)
        shortlist = ByteShortlist(fixed, proposed, part, settings, pool, job)
        chosen, values = savings.search(shortlist, budget, job, DRAFT_ROUNDS, number * DRAFT_ROUNDS, total)
        winners = shortlist.proposed.take(np.flatnonzero(chosen)).scored(1)
        losers = shortlist.proposed.take(highest(values, ~chosen, budget)).scored(0)
        tokens, path = shortlist.encode(chosen)
        del shortlist  # its matches take most of the memory
        return winners + losers + proposals.joined(part, settings, tokens, path, size, pool, job)

    for number in range(drafts):
        proposed = draft(proposed, number)
    shortlist = ByteShortlist(fixed, proposed, candidates, settings, pool, job, erases=last)
    if last:
        del candidates.text
    release_freed_memory()
    chosen, values = savings.search(shortlist, budget, job, rounds, total - rounds, total)
    ranked = savings.rank(shortlist, chosen, values, job)
    entries = shortlist.proposed.take(ranked).entries()
    # Ranking has counted the uses of the final vocabulary, so the review needs no pass over the text.
    spellings = {number: piece for number, (piece, _) in zip(ranked.tolist(), entries, strict=True)}
    found = review(spellings, shortlist.uses.tolist(), shortlist.documents.tolist())
    job.emit(Reviewed({reason: len(ids) for reason, ids in found.items()}))
    return entries


class ByteShortlist:
    """Candidate `i` is number `i` of `proposed`. It has one node in the trie, or two if it can cut a word.

    `uses` and `documents` have each candidate's counts from the latest call of `used`.
    """

    def __init__(
        self,
        fixed: Proposals,
        proposed: Proposals,
        candidates: Candidates,
        settings: Settings,
        pool: Pool,
        job: Job,
        *,
        erases: bool = False,
    ) -> None:
        self.pool, self.words, layout = pool, candidates.words, candidates.layout
        proposed = fixed + proposed
        firsts = descending(
            -proposed.strings.lengths, proposed.firsts()
        )  # parents, being shorter, come first
        self._trie, string_of, cuts = _matched(
            proposed.strings.take(firsts), settings, candidates.text, pool, job, erases
        )
        self._candidate = np.argsort(string_of[~cuts]).astype(np.int32)[string_of]  # of each node
        self._cost = (1 + (0 if settings.shortest else CUT_COST) * cuts).astype(np.int8)
        numbers = firsts[string_of[~cuts]]
        self.proposed, self.fixed = proposed.take(numbers), numbers < len(fixed)

        def count(edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
            return occurrences(self._trie.parent, self._trie.node_at, edges, weights)[~cuts]

        size = self._trie.node_at.size
        self.units = size / _BYTES_PER_UNIT
        self._document_ends = np.minimum(layout.edges[1:][layout.ends_document], size)
        frequency, evidence, dispersion = count_evidence(count, layout, size, pool)
        self._unrepeated = evidence / frequency
        self._weight = dispersion * np.where(self.proposed.classes == PHRASE, settings.weight_of_phrases, 1)
        first_weight = self._weight * held_out_weight(evidence)
        # Among candidates that save nothing here, the frequent ones are likeliest to help elsewhere.
        self._tie_break = first_weight * np.sqrt(frequency) / 100
        self.first_score = first_weight * self.proposed.scores

    def gains(self, chosen: np.ndarray, every: int, turn: int) -> tuple[np.ndarray, float]:
        nodes, tally = chosen[self._candidate], 1 << _TALLY_BITS
        tokens, sums = self._trie.sampled_gains(nodes, self._cost, every, turn, self.pool, tally)
        # A candidate is discounted by how often it makes a difference, which may be far less than it occurs.
        uses = sums + tally // 2 >> _TALLY_BITS
        gains = np.bincount(self._candidate, sums - uses * tally) * np.where(chosen, -every, every)
        evidence = np.bincount(self._candidate, uses) * every * self._unrepeated
        gains *= held_out_weight(np.maximum(evidence, 1)) * self._weight
        return gains + self._tie_break, tokens

    def used(self, chosen: np.ndarray) -> np.ndarray:
        trie, counts = self._trie, np.zeros((len(chosen), 3), np.int64)
        match = nearest_kept(trie.parent, chosen[self._candidate])
        count_uses(match, trie.length, trie.node_at, self._candidate, self._document_ends, counts)
        self.uses, self.documents, _ = counts.T
        return self.uses > 0

    def encode(self, chosen: np.ndarray) -> tuple[Strings, np.ndarray]:
        """The strings of the nodes, and the text as the `chosen` candidates encode it."""
        trie = self._trie
        path = np.empty((2, trie.node_at.size), np.int32)  # only the pages that are written take memory
        count = greedy_path(
            nearest_kept(trie.parent, chosen[self._candidate]), trie.length, trie.node_at, path
        )
        return self.proposed.strings.take(self._candidate), path[:, :count]


def _matched(
    strings: Strings, settings: Settings, text: np.ndarray, pool: Executor, job: Job, erases: bool
) -> tuple[CandidateTrie, np.ndarray, np.ndarray]:
    """The longest string at each position of `text`; and each node's string, and whether it cuts a word."""
    starts = np.arange(SEGMENT - _SEARCH, len(text) - 1 - _SEARCH, SEGMENT - _SEARCH)
    # Segments start between words.
    if len(starts):
        starts += (np.lib.stride_tricks.sliding_window_view(text, _SEARCH)[starts] == ord(" ")).argmax(axis=1)
    edges = np.concatenate([[0], starts, [len(text) - 1]])
    rules = cast(Rules, settings.rules)
    node_at, shorter, string_of = match_everywhere(strings, rules, text, pool, job, erases=erases)
    # Frequent nodes side by side share cache lines. A parent is at least as frequent, so it stays first.
    some = (np.arange(len(edges) - 1) % 16 == 0).astype(np.int64)
    order = np.argsort(-occurrences(shorter, node_at, edges, some), kind="stable")
    number = np.argsort(order).astype(np.int32)
    parts = [node_at.part(start, _PART) for start in range(0, node_at.size, _PART)]
    list(pool.map(lambda part: gather(number, part, part), parts))
    lengths = strings.lengths.astype(np.int32)[string_of[order]]
    trie = CandidateTrie(order, number[shorter[order]], lengths, node_at, edges)
    return trie, string_of[order], (np.diff(string_of, prepend=-1) == 0)[order]
