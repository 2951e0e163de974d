from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ion_engine.building.discovery import native, stacked
from ion_engine.building.discovery.result import Stream
from ion_engine.building.discovery.trie import TrieBuilder
from ion_engine.building.interning import Interner
from ion_engine.building.settings import Settings
from ion_engine.building.strings import Strings
from ion_engine.building.units import split
from ion_engine.runtime.events import Job, LayerProgress, Notice
from ion_engine.tokenizer.formats.v1.rule import Rules


@pytest.fixture(scope="module")
def pool():
    with ThreadPoolExecutor(2) as threads:
        yield threads


@pytest.fixture(scope="module")
def stream(prose):
    interner = Interner()
    return Stream(interner.symbols(split([text.encode() for text in prose], Rules())), interner.units())


def symbols_of(lines):
    return np.array([s << 1 | (i == len(line) - 1) for line in lines for i, s in enumerate(line)], np.int32)


def runs_of(trie, nodes):
    symbols = Strings.of([b"%d " % symbol for symbol in range(trie.symbol.max() + 1)])
    return [tuple(map(int, run.split())) for run in trie.strings(np.asarray(nodes), symbols).tolist()]


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=12), min_size=1, max_size=8), st.integers(1, 3)
)
def test_the_trie_matches_brute_force(pool, lines, minimum):
    symbols = symbols_of(lines)
    builder = TrieBuilder(symbols, minimum, 4, 10**6)
    list(builder.levels(pool, lambda: None))
    trie = builder.trie()

    starts = [tuple(line[at : at + 4]) for line in lines for at in range(len(line))]
    counts = Counter(start[:length] for start in starts for length in range(1, len(start) + 1))
    frequent = {run: count for run, count in counts.items() if count >= minimum or len(run) == 1}
    assert dict(zip(runs_of(trie, range(len(trie.parent))), trie.frequency.tolist(), strict=True)) == frequent
    longest = [max((start[:n] for n in range(1, 5) if start[:n] in frequent), key=len) for start in starts]
    assert runs_of(trie, builder.node_at) == longest


@given(
    st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=20), min_size=2, max_size=12),
    st.integers(0, 1),
    st.integers(4, 40),
)
def test_raising_the_minimum_leaves_the_trie_of_a_fresh_start(pool, lines, added, max_nodes):
    symbols = symbols_of(lines)
    text_size = len(symbols) - added * len(lines[-1])
    forced = np.array([0, text_size][: 2 * added], np.int64)

    def grown(minimum, max_nodes, locates=True):
        builder = TrieBuilder(symbols, minimum, 4, max_nodes, forced, text_size, locates)
        list(builder.levels(pool, lambda: None))
        return builder.minimum, [column.tolist() for column in builder.trie()], builder.node_at.tolist()

    least = 1
    while len((fresh := grown(least, 10**6))[1][0]) > max_nodes and least <= len(symbols):
        least *= 2
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ion_engine.building.discovery.trie._TASK_OCCURRENCES", 7)
        assert grown(1, max_nodes) == fresh
        assert grown(1, max_nodes, locates=False) == (*fresh[:2], [])


def test_the_back_ends_agree_on_layer_one(stream, pool):
    settings = Settings(max_phrase_layers=1, phrase_threshold=0.05)
    found = native.discover(stream, [], settings, 10**6, pool, Job())
    nodes = np.flatnonzero(found.eligible)
    ours = dict(
        zip(runs_of(found.trie, nodes), native.scores(found.trie, nodes, len(stream.symbols)), strict=True)
    )
    theirs = stacked.find_phrases(stream, settings, Job())
    assert len(ours) > 50
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize("back_end", [native, stacked])
def test_layers_find_longer_phrases_and_report_them(stream, pool, back_end):
    events = []
    found = back_end.discover(
        stream, [], Settings(max_phrase_layers=2, phrase_threshold=0.2), 10**6, pool, Job(events.append)
    )
    phrases = set(found.trie.strings(np.flatnonzero(found.eligible), stream.units).tolist())
    assert {b" going to", b" in front of the"} <= phrases
    assert found.trie.depth[found.eligible].max() == 4
    assert not any(b"\n" in phrase.rstrip() for phrase in phrases)
    ended = [event for event in events if isinstance(event, LayerProgress) and event.fraction == 1]
    assert [event.layer for event in ended] == [1, 2]
    assert sum(event.found for event in ended) == len(phrases)
    assert all(event.best[0].text.replace(" ", "").isalpha() for event in ended)


def test_too_many_phrases_raise_the_minimum_and_say_so(stream, pool):
    events = []
    found = native.discover(stream, [], Settings(), 100, pool, Job(events.append))
    assert 0 < np.count_nonzero(found.eligible) <= 100
    [notice] = (event for event in events if isinstance(event, Notice))
    assert "minimum frequency rises" in notice.message
    started = [event.layer for event in events if isinstance(event, LayerProgress) and not event.fraction]
    assert started == [1, 2, 3, 4]
