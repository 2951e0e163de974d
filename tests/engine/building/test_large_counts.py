"""Counts past 2³², reached with weights. Those of shards are in shards/test_placing.py."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ion_engine import Corpus, Mix
from ion_engine.building.pipeline import count_sample
from ion_engine.building.sampling import merge, scan
from ion_engine.building.selection.pieces import find_pieces
from ion_engine.building.settings import Settings
from ion_engine.building.strings import Strings
from ion_engine.corpus import weighting
from ion_engine.corpus.sampling import Block
from ion_engine.runtime.events import Counted, Job

HEAVY = 2**33


def test_words_weigh_their_pieces():
    units, weights = Strings.of([b" walk", b" walked", b" talked"]), np.array([3, 2, 1]) * HEAVY
    with ThreadPoolExecutor(1) as pool:
        pieces = find_pieces(units, weights, weights > 0, [], Settings(), 100, pool, Job())
    node = pieces.trie.strings(np.arange(len(pieces.whole))).tolist().index
    assert pieces.whole[node(b" walk")] == 3 * HEAVY
    assert pieces.frequency[[node(b" walk"), node(b"alk")]].tolist() == [5 * HEAVY, 6 * HEAVY]


def test_a_build_reports_the_totals_of_its_scans(prose):
    settings, events = Settings(), []
    scans = [
        replace(scan([(n, prose)], settings, Job()), documents=HEAVY, total_bytes=9 * HEAVY) for n in range(2)
    ]
    count_sample(merge(*scans), settings, job=Job(events.append))
    [counted] = (event for event in events if isinstance(event, Counted))
    assert (counted.documents, counted.bytes) == (2 * HEAVY, 18 * HEAVY)


def test_a_sample_s_positions_fit_31_bits_in_any_memory():
    sample = scan([], Settings(max_memory=2**40, take_needed=True), Job())
    for number in range(300):
        sample.add(Block(-number, (0, number), 2**24, [b"stands for 16 MB"]))
    assert 2**30 < sample.kept < 2**31


def test_a_mix_of_huge_sources_keeps_its_shares(tmp_path, monkeypatch):
    sizes = iter([[5 * HEAVY + 1], [HEAVY]])
    monkeypatch.setattr(weighting, "measure", lambda parts: next(sizes))
    (tmp_path / "a.txt").write_text("a")
    mix = Mix([(Corpus(tmp_path / "a.txt"), 1e18), (Corpus(tmp_path / "a.txt"), 5e17)])
    assert [(share.bytes, share.repeats) for share in mix.shares()] == [(5 * HEAVY + 1, 1), (HEAVY, 2.5)]
    assert sum(part.size for part in mix.parts()) == 15 * HEAVY // 2 + 1
