import mmap
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ion_engine.building.selection import matching
from ion_engine.building.selection.candidate_trie import CandidateTrie, occurrences
from ion_engine.building.selection.candidates import highest
from ion_engine.building.selection.matching import match_everywhere
from ion_engine.building.strings import Strings
from ion_engine.runtime.compiled.bit_arrays import ALIGNMENT, BitArray, gather
from ion_engine.runtime.events import Job
from ion_engine.runtime.executors import Pool
from ion_engine.tokenizer.formats.v2.rule import LETTER_BYTES, Rules
from tests.engine.support.byte_tokens import cut_from, dense_texts

# Roots a and b, then the runs ab, aba and ba.
RUNS = ["a", "b", "ab", "aba", "ba"]
PARENT = np.array([0, 1, 0, 2, 1], np.int32)
COST = np.array([1, 3, 1, 1, 1])


def trie_of(text):
    node_at = [
        max((n for n in range(5) if text.startswith(RUNS[n], at)), key=lambda n: len(RUNS[n]))
        for at in range(len(text))
    ]
    lengths = np.array([len(run) for run in RUNS])
    return CandidateTrie.of(
        PARENT, lengths, np.array(node_at, np.int32), np.array([0, len(text)]), np.arange(5)
    )


def greedy(text, chosen):
    """The node taken at each stop, with the text from there on."""
    while text:
        node = max((n for n in chosen if text.startswith(RUNS[n])), key=lambda n: len(RUNS[n]))
        yield node, text
        text = text[len(RUNS[node]) :]


@given(
    st.text("ab", min_size=1, max_size=30), st.sets(st.sampled_from([2, 3, 4])), st.sampled_from([1, 2**33])
)
def test_gains_match_brute_force(text, extra, weight):
    chosen = {0, 1} | extra

    def tokens(rest):
        return sum(int(COST[node]) for node, _ in greedy(rest, chosen))

    expected = [0] * 5
    for node, rest in greedy(text, chosen):
        for longer in (n for n in range(5) if rest.startswith(RUNS[n]) and len(RUNS[n]) > len(RUNS[node])):
            expected[longer] += tokens(rest) - 1 - tokens(rest[len(RUNS[longer]) :])
        if node < 2:
            expected[node] += 1
        else:
            shorter, _ = next(greedy(RUNS[node][:-1], chosen))
            expected[node] += tokens(rest) - int(COST[shorter]) - tokens(rest[len(RUNS[shorter]) :])

    field = trie_of(text)
    match_table = field.match_table(np.isin(np.arange(5), list(chosen)), COST)
    counted, sums = field.gains(match_table, np.array([0]), np.array([weight]), Pool(1))
    assert counted.tolist() == [tokens(text)]
    assert sums.tolist() == [weight * value for value in expected]


def unpacked(numbers):
    bits = int.from_bytes(numbers.words.tobytes(), "little")
    return [bits >> at * numbers.width & 2**numbers.width - 1 for at in range(numbers.size)]


@given(st.integers(1, 31), st.integers(0, 200), st.integers(0, 9))
def test_packed_numbers_survive_being_written_in_parts_and_read_back(width, size, seed):
    values = np.random.default_rng(seed).integers(0, 2**width - 1, size, np.int32)
    packed, places = BitArray.empty(size, 2**width - 1), BitArray.viewing(np.arange(size, dtype=np.int32))
    for start in reversed(range(0, size, ALIGNMENT)):
        gather(values, places.part(start, ALIGNMENT), packed.part(start, ALIGNMENT))
    assert unpacked(packed) == values.tolist()
    if width <= 20:  # past that, a table with a row for every value is too large for a quick test
        gather(np.arange(2**width, dtype=np.int32) // 2, packed, packed)
        assert unpacked(packed) == (values // 2).tolist()


def test_counts_pass_two_to_the_thirty_first():
    field = trie_of("ababa")
    counts = occurrences(field.parent, field.node_at, field.edges, np.array([2**31]))
    assert counts.tolist() == [count * 2**31 for count in (3, 2, 2, 2, 2)]


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1), st.integers(0, 9))
def test_highest_breaks_ties_by_position(items, count):
    scores, among = map(np.array, zip(*items, strict=True))
    expected = sorted(np.flatnonzero(among), key=lambda index: -scores[index])[:count]
    assert sorted(highest(scores, among, count)) == sorted(expected)


@pytest.mark.parametrize("match", ["words", "bytes"])
@given(text=dense_texts.filter(bool), repeats=st.sampled_from([1, 60]), seed=st.integers(0, 9))
def test_each_byte_gets_the_match_that_the_encoder_would_take(match, text, repeats, seed):
    tokenizer, data = cut_from([text * 2], match, seed), text.encode() * repeats
    stored = tokenizer.vocabulary.pieces
    pieces, longest = sorted(filter(None, stored), key=len), tokenizer.codec._longest
    array = np.frombuffer(bytearray(data + b"\xff"), np.uint8)
    with ThreadPoolExecutor(1) as pool:
        matches, shorter, string_of = match_everywhere(
            Strings.of(pieces), tokenizer.vocabulary.rules, array, pool, Job()
        )
    pieces, is_second = [pieces[index] for index in string_of], np.diff(string_of, prepend=-1) == 0
    for at, node in enumerate(unpacked(matches)):
        cuts_a_word = (
            Rules("words").is_bounded(pieces[node]) and array[at + len(pieces[node])] in LETTER_BYTES
        )
        assert is_second[node] == cuts_a_word
    expected = [stored[longest(data, at, len(data))] for at in range(len(data))]
    assert [pieces[id] for id in unpacked(matches)] == expected
    assert [pieces[id] for id in shorter] == [stored[longest(p, 0, max(len(p) - 1, 1))] for p in pieces]


def test_erasing_the_text_changes_no_match(prose, monkeypatch):
    monkeypatch.setattr(matching, "_TASK_BYTES", 2**13)  # so that a task may start where a page does
    pieces = sorted(filter(None, cut_from(prose[:3], "bytes").vocabulary.pieces), key=len)
    data, found = "".join(prose).encode()[: 2**16 - 1] + b"\xff", []
    for erases in (False, True):
        text = np.frombuffer(mmap.mmap(-1, len(data), access=mmap.ACCESS_COPY), np.uint8)
        text[:] = np.frombuffer(data, np.uint8)
        backwards = SimpleNamespace(map=lambda task, starts: map(task, starts[::-1]))
        result = match_everywhere(Strings.of(pieces), Rules("bytes"), text, backwards, Job(), erases=erases)
        found.append(unpacked(result[0]))
    assert np.array_equal(*found)
    assert sys.platform != "linux" or mmap.PAGESIZE > 2**12 or text.tobytes() != data


@given(st.lists(st.text("ab\0", min_size=1, max_size=12).map(str.encode), min_size=1))
def test_strings_sort_as_bytes_do(strings):
    assert [strings[index] for index in Strings.of(strings).argsort()] == sorted(strings)
