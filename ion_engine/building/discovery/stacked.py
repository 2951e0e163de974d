"""The gensim back end: stacked `Phrases` models, each joining pairs of what the one below it gives."""

import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from itertools import pairwise

import numpy as np

from ion_engine.building.discovery.result import Discovered, Stream, best_phrases
from ion_engine.building.discovery.trie import MAX_SYMBOLS, TrieBuilder
from ion_engine.building.settings import Settings
from ion_engine.runtime.events import Job, LayerProgress, Phrase

# gensim sees each unit as its number, so no delimiter can occur in one. Each layer needs its own.
_DELIMITERS = "abcdef"
_number = re.compile("[0-9]+")
_REPORT_UNITS = 2**16

Found = dict[tuple[int, ...], tuple[int, float]]


def discover(
    stream: Stream,
    keep: Sequence[Sequence[int]],
    settings: Settings,
    max_nodes: int,
    pool: Executor,
    job: Job,
) -> Discovered:
    found = find_phrases(stream, settings, job)
    symbols, forced = stream.with_lines([*keep, *found])
    limits = MAX_SYMBOLS + 1, 2**settings.max_phrase_layers, max_nodes
    builder = TrieBuilder(symbols, *limits, forced, len(stream.symbols), places=stream.places)
    trie, nodes = builder.grown(pool, job.check), builder.node_at[forced]
    eligible = np.zeros(len(trie.parent), np.bool_)
    eligible[nodes[len(keep) :]] = True
    eligible &= builder.widespread()
    return Discovered.of(builder, eligible, forced[: len(keep)])


def find_phrases(stream: Stream, settings: Settings, job: Job) -> Found:
    """Each phrase's units, with its frequency and score."""
    from gensim.models.phrases import Phrases

    names = np.array([str(unit) for unit in range(len(stream.units))], object)
    ends = np.flatnonzero(stream.symbols & 1) + 1
    lines = [names[stream.symbols[start:end] >> 1].tolist() for start, end in pairwise([0, *ends.tolist()])]
    found: Found = {}
    for layer in range(1, settings.max_phrase_layers + 1):
        reporter = _LayerReporter(layer, settings.max_phrase_layers, lines, job)
        model = Phrases(
            reporter.counting(lines),
            min_count=settings.min_phrase_freq,
            threshold=settings.threshold,
            scoring="npmi",
            delimiter=_DELIMITERS[layer - 1],
            max_vocab_size=2**62,  # past this gensim would silently drop counts
        )
        # Only pairs that reach the minimum can score, and scoring the others is most of the work.
        model.vocab = {key: count for key, count in model.vocab.items() if count >= model.min_count}
        job.check()
        frozen = model.freeze()
        new: Found = {}
        for key, score in sorted(frozen.phrasegrams.items(), key=lambda item: -model.vocab[item[0]]):
            if (run := tuple(map(int, _number.findall(key)))) not in found:
                new.setdefault(run, (model.vocab[key], score))
        found |= new
        if layer < settings.max_phrase_layers:
            lines = [frozen[line] for line in reporter.counting(lines)]
        best = best_phrases(stream, settings.rules, ((run, *facts) for run, facts in new.items()))
        reporter.report(1.0, len(new), best)
    return found


class _LayerReporter:
    """Reports a layer's two passes, counting and joining, as they consume the lines."""

    def __init__(self, layer: int, layers: int, lines: list[list[str]], job: Job) -> None:
        self.layer, self.layers, self.job = layer, layers, job
        self.total = sum(map(len, lines)) * (2 if layer < layers else 1)
        self.units, self.started = 0, time.perf_counter()
        self.report(0.0)

    def counting(self, lines: list[list[str]]) -> Iterator[list[str]]:
        for line in lines:
            yield line
            self.units += len(line)
            if self.units % _REPORT_UNITS < len(line):
                self.report(self.units / (self.total + 1))

    def report(self, fraction: float, found: int = 0, best: tuple[Phrase, ...] = ()) -> None:
        seconds = time.perf_counter() - self.started
        self.job.emit(LayerProgress(self.layer, self.layers, fraction, self.units, seconds, found, best))
