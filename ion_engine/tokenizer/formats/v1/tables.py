"""The fast encoder's two look-up tables. Both are perfect hash tables: one probe, and no branch.

A *node* is a run of units or of bytes that leads towards a token. A token's node is its id, and the
other nodes are numbered from the vocabulary's size, so `node < size` tells them apart.

- `words`: (node, up to 15 bytes) -> node. Longer units are chains of 15-byte links from `ROOT`.
- `phrases`: (node, a unit's node) -> node.
"""

from itertools import count
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from ion_engine.runtime.compiled.intrinsics import choose
from ion_engine.runtime.compiled.kernels import helper, kernel
from ion_engine.runtime.compiled.packing import KEY_BYTES, mix
from ion_engine.runtime.text import to_bytes
from ion_engine.tokenizer.formats.v1.reference import ReferenceEncoder

NONE = 2**31 - 1
ROOT = NONE - 1
_KEYS_PER_BUCKET = 3
_MAX_PILOT = 2**16


class Tables(NamedTuple):
    """Keys hash into buckets, and a bucket's pilot sends its keys to rows of their own."""

    words: np.ndarray  # rows of (low, high, parent << 32 | node)
    word_pilots: np.ndarray
    phrases: np.ndarray  # rows of (parent << 32 | unit, node)
    phrase_pilots: np.ndarray
    longest_piece: np.ndarray  # by first byte
    seed: int
    size: int
    longest_phrase: int


@helper
def _scale(hashed: np.uint64, size: int) -> np.uint64:
    return (hashed >> 32) * uint64(size) >> 32


@helper
def _row(hashed: np.uint64, pilot: int, rows: int) -> np.uint64:
    return _scale((hashed ^ uint64(pilot)) * uint64(0xA24BAED4963EE407), rows)


@helper
def _word_hash(seed: int, parent: int, low: np.uint64, high: np.uint64) -> np.uint64:
    return mix(low ^ uint64(seed), high + uint64(parent) * uint64(0xC2B2AE3D27D4EB4F))


@helper
def _phrase_hash(pair: np.uint64) -> np.uint64:
    return pair * uint64(0x9E3779B97F4A7C15)


@helper
def word_row(tables: Tables, parent: int, low: np.uint64, high: np.uint64) -> np.uint64:
    hashed = _word_hash(tables.seed, parent, low, high)
    return _row(hashed, tables.word_pilots[_scale(hashed, len(tables.word_pilots))], len(tables.words))


@helper
def word_at(tables: Tables, row: np.uint64, parent: int, low: np.uint64, high: np.uint64) -> int:
    link = tables.words[row, 2] ^ uint64(parent) << 32
    different = (tables.words[row, 0] ^ low) | (tables.words[row, 1] ^ high) | link >> 32
    return choose(different == uint64(0), int64(link), NONE)


@helper
def find_word(tables: Tables, parent: int, low: np.uint64, high: np.uint64) -> int:
    return word_at(tables, word_row(tables, parent, low, high), parent, low, high)


@helper
def phrase_row(tables: Tables, pair: np.uint64) -> np.uint64:
    hashed = _phrase_hash(pair)
    return _row(hashed, tables.phrase_pilots[_scale(hashed, len(tables.phrase_pilots))], len(tables.phrases))


@helper
def phrase_at(tables: Tables, row: np.uint64, pair: np.uint64) -> int:
    return choose(tables.phrases[row, 0] == pair, int64(tables.phrases[row, 1]), NONE)


@kernel
def _hash_entries(
    entries: np.ndarray, seed: int, buckets: int, hashes: np.ndarray, owners: np.ndarray
) -> None:
    for index in range(len(entries)):
        if entries.shape[1] == 3:
            hashes[index] = _word_hash(
                seed, int64(entries[index, 2] >> 32), entries[index, 0], entries[index, 1]
            )
        else:
            hashes[index] = _phrase_hash(entries[index, 0])
        owners[index] = _scale(hashes[index], buckets)


@kernel
def _find_pilots(
    hashes: np.ndarray, owners: np.ndarray, pilots: np.ndarray, taken: np.ndarray, rows: np.ndarray
) -> bool:
    """Give each bucket, whose keys are adjacent, the first pilot that puts them all on free rows."""
    first = 0
    while first < len(hashes):
        for pilot in range(_MAX_PILOT):
            placed = first
            while placed < len(hashes) and owners[placed] == owners[first]:
                rows[placed] = _row(hashes[placed], pilot, len(taken))
                if taken[rows[placed]]:
                    break
                taken[rows[placed]] = True
                placed += 1
            else:
                pilots[owners[first]] = pilot
                first = placed
                break
            for index in range(first, placed):
                taken[rows[index]] = False
        else:
            return False
    return True


def _arrange(entries: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray] | None:
    """A table and its pilots, or None if this seed leaves some bucket with no place."""
    size = len(entries)
    pilots = np.zeros(size // _KEYS_PER_BUCKET + 1 + seed, np.uint16)
    hashes, owners, rows = np.empty(size, np.uint64), np.empty(size, np.int64), np.empty(size, np.int64)
    _hash_entries(entries, seed, len(pilots), hashes, owners)
    order = np.lexsort((owners, -np.bincount(owners)[owners]))  # full buckets first, while there is room
    table = np.full((size + size // 8 + 8, entries.shape[1]), 2**64 - 1, np.uint64)
    if not _find_pilots(hashes[order], owners[order], pilots, np.zeros(len(table), np.bool_), rows):
        return None
    table[rows] = entries[order]
    return table, pilots


def compile_tables(reference: ReferenceEncoder, size: int) -> Tables:
    spare = count(size)
    links: dict[tuple[int, bytes], int] = {}

    def node_of(piece: bytes) -> int:
        node = ROOT
        for at in range(0, len(piece), KEY_BYTES):
            link = node, piece[at : at + KEY_BYTES]
            if link not in links:
                id = reference.words.get(piece[: at + KEY_BYTES])
                links[link] = next(spare) if id is None else id
            node = links[link]
        return node

    for piece in reference.words:
        node_of(piece)
    edges = []
    level = [(node_of(to_bytes(unit)), node) for unit, node in reference.phrases.following.items()]
    longest_phrase = 1
    while steps := [(parent, *step) for parent, node in level for step in node.following.items()]:
        level = [(next(spare) if node.id is None else node.id, node) for _, _, node in steps]
        for (parent, unit, _), (child, _) in zip(steps, level, strict=True):
            edges.append((parent << 32 | node_of(to_bytes(unit)), child))
        longest_phrase += 1

    keys = b"".join(link.ljust(KEY_BYTES, b"\0") + bytes([len(link)]) for _, link in links)
    values = np.array([parent << 32 | node for (parent, _), node in links.items()], np.uint64)
    word_entries = np.column_stack([np.frombuffer(keys, "<u8").reshape(-1, 2), values])
    phrase_entries = np.array(edges, np.uint64).reshape(-1, 2)
    seed = 0
    while not ((words := _arrange(word_entries, seed)) and (phrases := _arrange(phrase_entries, seed))):
        seed += 1
    return Tables(*words, *phrases, np.array(reference.longest_piece, np.int64), seed, size, longest_phrase)
