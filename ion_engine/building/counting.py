"""From a sample of text to everything that selection needs: units, phrases and pieces."""

from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from ion_engine.building.discovery import native, stacked
from ion_engine.building.discovery.result import Discovered, Stream
from ion_engine.building.discovery.trie import MAX_SYMBOLS
from ion_engine.building.evidence import Places, without_copies
from ion_engine.building.interning import Interned, Interner, intern_blocks
from ion_engine.building.privacy import MAX_LOOSE_BYTES
from ion_engine.building.sampling import BLOCK_CHARACTERS, Continued, Sample, working_memory
from ion_engine.building.selection.candidate_trie import occurrences
from ion_engine.building.selection.candidates import Candidates, Layout
from ion_engine.building.selection.pieces import MEMORY_PER_BYTE, find_pieces
from ion_engine.building.settings import Settings
from ion_engine.building.strings import Strings
from ion_engine.corpus.sampling import in_corpus_order
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import Counted, Job
from ion_engine.runtime.memory import release_freed_memory
from ion_engine.runtime.text import batched
from ion_engine.tokenizer.formats.vocabulary import Vocabulary

# Bytes of memory. The units may take half of what a build has, and each of the two tries a fifth.
_PER_UNIT = {"native": 26, "gensim": 120}
_PER_DISTINCT_UNIT = 300
_PER_PHRASE = 80


def find_candidates(
    sample: Sample, settings: Settings, kept: Vocabulary, threads: int, job: Job
) -> Candidates:
    """The candidates of `sample`, beside the tokens of `kept`, which every selection will include.

    `sample` is left without its blocks.
    """
    memory = working_memory(settings)
    texts, originals, interner, interned = _intern(sample, settings, threads, job)
    symbols, ends, private, spans, words = interned
    job.emit(Counted(sample.documents, sample.total_bytes, sample.kept, words, len(symbols), len(interner)))

    # Format 2.0 is selected over bytes, where the kept tokens need no place in these tries.
    pairs = list(zip(kept.pieces, kept.classes, strict=True)) if settings.format_1 else []
    phrases = [kept.rules.units(piece) for piece, kind in pairs if kind == "phrase"]
    numbers = iter(interner.add_units(Strings.of(list(chain(*phrases)))).tolist())
    kept_phrases = [[next(numbers) for _ in units] for units in phrases]
    kept_pieces = [piece for piece, kind in pairs if kind in ("word", "fallback")]

    edges = np.append(0, ends)
    text_edges = np.cumsum(np.fromiter(chain([0], (len(text) + 1 for text in texts)), np.int64))
    ends_document = np.array([not isinstance(text, Continued) for text in texts[1:]] + [True])
    is_repeat = originals != np.arange(len(texts))
    if is_repeat.any():
        symbols |= np.repeat(is_repeat, np.diff(edges))  # no phrase is counted in a repeat
    units = interner.units()
    places = Places.of(ends[ends_document], units.lengths, settings.min_phrase_freq, is_repeat[ends_document])
    stream = Stream(symbols, units, places)
    # The texts can be rebuilt from the symbols, so they are freed to leave discovery more memory.
    sample.blocks.clear()
    del interner, interned, symbols, texts
    release_freed_memory()

    discover = native.discover if settings.discovery == "native" else stacked.discover
    with ThreadPoolExecutor(threads) as pool:
        found = discover(stream, kept_phrases, settings, memory // 5 // _PER_PHRASE, pool, job)
        counts = found.trie.frequency[: len(units)].astype(np.int64)
        may_be_word = counts > 0
        if settings.selection == "savings":
            is_private = counts == np.bincount(stream.symbols[private] >> 1, minlength=len(counts))
            is_short = np.array([len(unit.lstrip()) <= MAX_LOOSE_BYTES for unit in units.tolist()])
            may_be_word = is_short | found.widespread_units & ~is_private
        if is_repeat.any():
            found = _with_repeats(found, edges, originals)
        text = np.empty(0, np.uint8)
        if not settings.format_1:
            # Selection over bytes needs the memory that the positions of units take.
            found = found._replace(node_at=np.empty(0, np.int32))
            text = stream.spelled(text_edges)
            if not settings.take_needed:
                stream = Stream(np.empty(0, np.int32), units)
        max_bytes = memory // 5 // MEMORY_PER_BYTE
        pieces = find_pieces(units, counts, may_be_word, kept_pieces, settings, max_bytes, pool, job)
    release_freed_memory()
    layout = Layout(edges if settings.format_1 else text_edges, ends_document, is_repeat, spans)
    return Candidates(stream, found, pieces, words, text, layout)


def _with_repeats(found: Discovered, edges: np.ndarray, originals: np.ndarray) -> Discovered:
    """Count the phrases that were found in the repeats too.

    Discovery ignores repeats, so that a sentence does not qualify as a phrase just because a mix reads it 20
    times. But a phrase that did qualify is as valuable as all its occurrences, repeats included.
    """
    node_at = found.node_at
    for index, original in enumerate(originals.tolist()):
        node_at[edges[index] : edges[index + 1]] = node_at[edges[original] : edges[original + 1]]
    frequency = occurrences(found.trie.parent, node_at, edges[[0, -1]], np.ones(1, np.int64))
    return found._replace(trie=found.trie._replace(frequency=frequency))


def _intern(
    sample: Sample, settings: Settings, threads: int, job: Job
) -> tuple[list[bytes], np.ndarray, Interner, Interned]:
    """What `without_copies` gives, and its texts as symbols. Very dense text makes `sample` shrink."""

    def fits(units: int, distinct: int) -> bool:
        job.check()
        needed = units * _PER_UNIT[settings.discovery] + distinct * _PER_DISTINCT_UNIT
        return needed <= working_memory(settings) // 2 and units < MAX_SYMBOLS // 2

    if not sample.total_bytes:
        raise IonError("The corpus is empty: there is no text to build from, special tokens apart.")
    while sample.blocks:
        texts, originals = without_copies(in_corpus_order(sample.blocks), settings.repeats)
        blocks, interner = list(batched(texts, BLOCK_CHARACTERS)), Interner()
        if interned := intern_blocks(blocks, interner, settings.rules, fits, threads):
            return texts, originals, interner, interned
        sample.budget = sample.kept * 2 // 3
        sample.shrink()
    raise IonError(
        "The corpus has a stretch with no break that is too long: raise ", Setting("max_memory"), "."
    )
