"""The default back end: every frequent n-gram, each extending a frequent shorter one."""

import time
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from ion_engine.building.discovery.result import CONSIDERED, Discovered, Stream, best_phrases
from ion_engine.building.discovery.trie import Trie, TrieBuilder
from ion_engine.building.settings import Settings
from ion_engine.runtime.errors import Message, Setting
from ion_engine.runtime.events import Job, LayerProgress, Notice, Phrase
from ion_engine.runtime.text import to_text


def discover(
    stream: Stream,
    keep: Sequence[Sequence[int]],
    settings: Settings,
    max_nodes: int,
    pool: Executor,
    job: Job,
) -> Discovered:
    symbols, forced = stream.with_lines(keep)
    builder = TrieBuilder(
        symbols,
        settings.min_phrase_freq,
        2**settings.max_phrase_layers,
        max_nodes + len(stream.units),
        forced,
        len(stream.symbols),
        locates=settings.format_1 or settings.repeats > 1 or bool(keep),
        places=stream.places,
    )
    _grow(builder, stream, settings, pool, job)
    if (minimum := builder.minimum) > settings.min_phrase_freq:
        rises = f": the minimum frequency rises to {minimum}."
        job.emit(Notice(Message("Too many phrases for ", Setting("max_memory"), rises)))
    eligible = np.zeros_like(builder.widespread())
    eligible[_qualifying(builder, settings, 2, builder.max_depth)] = True
    return Discovered.of(builder, eligible, forced)


def scores(trie: Trie, nodes: np.ndarray, total: int) -> np.ndarray:
    """The normalised PMI of each node's last unit with the units before it."""
    joint = trie.frequency[nodes] / total
    apart = trie.frequency[trie.parent[nodes]] / total * (trie.frequency[trie.symbol[nodes]] / total)
    return np.log(joint / apart) / -np.log(joint)


def _qualifying(builder: TrieBuilder, settings: Settings, shortest: int, longest: int) -> np.ndarray:
    """The nodes with a length in this range that may become phrases."""
    trie = builder.trie()
    first, end = np.searchsorted(trie.depth, np.array([shortest, longest + 1], trie.depth.dtype)).tolist()
    qualify = (trie.frequency[first:end] >= builder.minimum) & builder.widespread()[first:end]
    nodes = np.flatnonzero(qualify) + first
    if settings.threshold > -1:  # a phrase that occurs at all scores above -1
        nodes = nodes[scores(trie, nodes, builder.text_size) > settings.threshold]
    return nodes


def _grow(builder: TrieBuilder, stream: Stream, settings: Settings, pool: Executor, job: Job) -> None:
    levels = builder.levels(pool, job.check)
    layers = settings.max_phrase_layers
    for layer in range(1, layers + 1):
        started, examined = time.perf_counter(), 0
        done, longest = (0 if layer == 1 else 2 ** (layer - 1)), 2**layer
        job.emit(LayerProgress(layer, layers, 0.0, 0, 0.0, 0, ()))
        for depth in range(done + 1, longest + 1):
            examined += next(levels, 0)
            if job.progress and (depth == longest or depth % max(longest // 4, 1) == 0):
                trie = builder.trie()
                top = nodes = _qualifying(builder, settings, max(done + 1, 2), longest)
                if len(nodes) > CONSIDERED:
                    top = nodes[np.argpartition(-trie.frequency[nodes], CONSIDERED)[:CONSIDERED]]
                texts = map(to_text, trie.strings(top, stream.units).tolist())
                scored = scores(trie, top, builder.text_size).tolist()
                best = best_phrases(map(Phrase, texts, trie.frequency[top].tolist(), scored), settings.rules)
                fraction, seconds = (depth - done) / (longest - done), time.perf_counter() - started
                job.emit(LayerProgress(layer, layers, fraction, examined, seconds, len(nodes), best))
    for _ in levels:  # kept phrases may be longer, and the last level settles `node_at`
        pass
