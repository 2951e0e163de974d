"""Format 1.0's shortlist: phrases are matched over units, and pieces over the bytes of a unit."""

import numpy as np

from ion_engine.building.selection.candidate_trie import CandidateTrie, occurrences
from ion_engine.building.selection.candidates import Candidates, descending, highest
from ion_engine.building.selection.discount import count_evidence, held_out_weight
from ion_engine.building.selection.kernels import MAX_LENGTH, SEGMENT
from ion_engine.building.settings import Settings
from ion_engine.runtime.executors import Pool

PHRASES_PER_TOKEN = 10  # and as many pieces
MIN_SHORTLIST = 20_000

RARE = 5  # words this rare keep their full weight: they stand in for the unseen ones
_WHOLE = 256  # weights are fixed-point numbers, so that sums do not depend on their order


class UnitShortlist:
    """Phrases first, then pieces."""

    def __init__(self, candidates: Candidates, budget: int, settings: Settings, pool: Pool) -> None:
        self.pool, self.words = pool, candidates.words
        phrases, pieces = candidates.phrases, candidates.pieces
        trie = phrases.trie
        self.units = size = len(phrases.node_at)

        def shortlisted(
            fixed: np.ndarray, eligible: np.ndarray, scores: np.ndarray, frequency: np.ndarray, first: int
        ) -> np.ndarray:
            """Some nodes of the trie whose candidates are numbered from `first`.

            Frequent nodes side by side share cache lines. A parent, being no rarer, stays first.
            """
            best = highest(scores, eligible & ~fixed, max(PHRASES_PER_TOKEN * budget, MIN_SHORTLIST))
            taken = fixed.copy()
            taken[best] = [settings.policy.allows(piece) for piece, _ in candidates.entries(best + first)]
            return descending(frequency, np.flatnonzero(taken))

        fixed_phrases = trie.depth == 1
        fixed_phrases[phrases.kept[trie.depth[phrases.kept] <= MAX_LENGTH]] = True
        first_score = trie.frequency * np.sqrt(trie.depth - 1.0)
        nodes = shortlisted(fixed_phrases, phrases.eligible, first_score, trie.frequency, 0)
        edges = np.append(np.arange(0, size, SEGMENT), size)
        self.phrases = CandidateTrie.of(trie.parent, trie.depth, phrases.node_at, edges, nodes)

        fixed_pieces = np.zeros(len(pieces.parent), np.bool_)
        fixed_pieces[pieces.kept] = True
        nodes = shortlisted(
            fixed_pieces, pieces.eligible, pieces.frequency, pieces.frequency, len(trie.parent)
        )
        self.pieces = CandidateTrie.of(pieces.parent, pieces.trie.depth, pieces.node_at, pieces.edges, nodes)

        self.candidates = np.concatenate([self.phrases.origin, self.pieces.origin + len(trie.parent)])
        self.fixed = np.concatenate([fixed_phrases[self.phrases.origin], fixed_pieces[nodes]])
        roots = np.argsort(self.phrases.origin)[: len(candidates.stream.units)]
        self._spelled = roots[pieces.units]  # the phrase root of each segment of the piece trie
        self._cost = np.ones(len(self.phrases), np.int64)
        self._cost[roots] = np.minimum(candidates.stream.units.lengths, MAX_LENGTH)

        frequency, evidence, dispersion = count_evidence(self._count, candidates.layout, size, pool)
        split = len(self.phrases)
        dispersion = dispersion[:split]
        # Dispersion reduces how many times a word counts in the text, and so lowers the gains of the word and
        # of its fragments alike. Applied to the word's gain alone, it would make the fragments look better.
        unit_dispersion = np.clip(RARE / frequency[self._spelled], dispersion[self._spelled], 1)
        self._unit_weights = np.round(unit_dispersion * _WHOLE).astype(np.int64)
        self._held_out_weight = held_out_weight(evidence)
        self._held_out_weight[:split] *= dispersion * settings.weight_of_phrases
        # Among candidates that save nothing here, the frequent ones are likeliest to help elsewhere.
        self._tie_break = self._held_out_weight * np.sqrt(frequency) / 100
        phrase_score = frequency[:split] * np.sqrt(self.phrases.length - 1.0)
        piece_score = pieces.whole[nodes] + pieces.frequency[nodes] / 10
        self.first_score = self._held_out_weight * np.concatenate([phrase_score, piece_score])
        self._held_out_weight[split:] /= _WHOLE

    def used(self, chosen: np.ndarray) -> np.ndarray:
        return self.gains(chosen, 1, 0)[0] != self._tie_break

    def gains(self, chosen: np.ndarray, every: int, turn: int) -> tuple[np.ndarray, float]:
        split = len(self.phrases)
        spelling = self.pieces.match_table(chosen[split:], np.ones(len(self.pieces), np.int64))
        units = np.arange(len(self._spelled))
        unit_tokens, _ = self.pieces.gains(spelling, units, np.zeros_like(units), self.pool)
        self._cost[self._spelled] = np.minimum(unit_tokens, MAX_LENGTH)

        tokens, phrase_sums = self.phrases.sampled_gains(chosen[:split], self._cost, every, turn, self.pool)
        alone = phrase_sums[self._spelled] * self._unit_weights  # how often no phrase covers each unit
        _, piece_sums = self.pieces.gains(spelling, np.flatnonzero(alone), alone, self.pool)
        sums = np.concatenate([phrase_sums, piece_sums]) * np.where(chosen, -every, every)
        return sums * self._held_out_weight + self._tie_break, tokens

    def _count(self, edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
        phrases, pieces = self.phrases, self.pieces
        runs = occurrences(phrases.parent, phrases.node_at, edges, weights)
        inside = occurrences(pieces.parent, pieces.node_at, pieces.edges, runs[self._spelled])
        return np.concatenate([runs, inside])
