"""The gensim back end: stacked `Phrases` models, each joining pairs of what the one below it gives."""

import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from itertools import pairwise

import numpy as np

from ion_engine.building.discovery.result import CONSIDERED, Discovered, Stream, best_phrases
from ion_engine.building.discovery.trie import MAX_SYMBOLS, TrieBuilder
from ion_engine.building.settings import Settings
from ion_engine.runtime.events import Job, LayerProgress, Phrase
from ion_engine.runtime.text import to_text

# gensim sees each unit as its number, so no delimiter can occur in one. Each layer needs its own.
_DELIMITERS = "abcdef"
_number = re.compile("[0-9]+")
_REPORT_UNITS = 2**16

Found = dict[tuple[int, ...], float]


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
    trie = builder.grown(pool, job.check)
    eligible = np.zeros(len(trie.parent), np.bool_)
    eligible[builder.node_at[forced[len(keep) :]]] = True
    eligible &= builder.widespread()
    return Discovered.of(builder, eligible, forced[: len(keep)])


def find_phrases(stream: Stream, settings: Settings, job: Job) -> Found:
    """Each phrase's units, with its score."""
    from gensim.models.phrases import Phrases

    units = stream.units.tolist()
    names = np.array([str(unit) for unit in range(len(units))], object)
    ends = np.flatnonzero(stream.symbols & 1) + 1
    lines = [names[stream.symbols[start:end] >> 1].tolist() for start, end in pairwise([0, *ends.tolist()])]
    found: Found = {}
    layers = settings.max_phrase_layers
    done: int  # the units that the present layer has passed over

    def report(fraction: float, count: int = 0, best: tuple[Phrase, ...] = ()) -> None:
        job.emit(LayerProgress(layer, layers, fraction, done, time.perf_counter() - started, count, best))

    def reported(lines: list[list[str]]) -> Iterator[list[str]]:
        nonlocal done
        for line in lines:
            yield line
            done += len(line)
            if done % _REPORT_UNITS < len(line):
                report(done / (total + 1))

    for layer in range(1, layers + 1):
        # Every layer but the last passes over the lines twice: to count, and to join.
        done, total, started = 0, sum(map(len, lines)) * (2 if layer < layers else 1), time.perf_counter()
        report(0.0)
        model = Phrases(
            reported(lines),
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
        new = []
        for key, score in sorted(frozen.phrasegrams.items(), key=lambda item: -model.vocab[item[0]]):
            if (run := tuple(map(int, _number.findall(key)))) not in found:
                found[run] = score
                new.append(Phrase(to_text(b"".join(units[unit] for unit in run)), model.vocab[key], score))
        if layer < layers:
            lines = [frozen[line] for line in reported(lines)]
        report(1.0, len(new), best_phrases(new[:CONSIDERED], settings.rules))
    return found
