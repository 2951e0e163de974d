"""A vocabulary's trie with failure links, so that a walk takes one step for each byte and seldom goes back.

A walk stops at a node that has no child for the next byte. Which token it has then matched depends only on
the node and on whether that byte starts a letter, so both answers are worked out in advance.

Say a walk has read ` of t` when `o` comes. The token is ` of`, and the node lies two bytes past its end,
which is the *overshoot*. The node's *failure link* leads to the node for those bytes, ` t`, which takes `o`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from ion_engine.runtime.compiled.kernels import kernel
from ion_engine.runtime.compiled.packing import padded
from ion_engine.runtime.errors import IonError
from ion_engine.tokenizer.formats.v2.rule import LETTER_BYTES, Rules
from ion_engine.tokenizer.formats.v2.trie import FREE, ROW, Keys, compile_trie

IS_LETTER = np.array([byte in LETTER_BYTES for byte in range(256)], np.uint8)
PLAIN, BEFORE_LETTER = 0, 1  # the rows of `ids` and `overshoots`
LINKS = 2**24  # a link to a later base is left out, which costs time but changes no id


class Automaton(NamedTuple):
    """A cell is `base << 32 | the base that its link leads to << 8 | byte`. Base 0 has no children.

    Each token has a spare base with no children, `spare + id`. A leaf takes that of its token, so that
    no two nodes share a base. `ids` and `overshoots` go by base, with a second row for before a letter.
    """

    cells: np.ndarray
    ids: np.ndarray
    overshoots: np.ndarray
    lengths: np.ndarray  # by id
    spare: int


@kernel
def _link(automaton: Automaton, keys: Keys, bounded: np.ndarray, word_end: int) -> None:
    """Walk each token in sorted order, in which those that it starts with come before it."""
    cells, ids, overshoots, _, spare = automaton
    root = cells[0] >> 32
    for id in keys.order:
        parent, plain, before_letter, end = root, 0, 0, keys.edges[id + 1]
        for at in range(keys.edges[id], end):
            byte = keys.blob[uint64(at)]
            slot, letter = uint64(parent + byte), IS_LETTER[byte]
            base = cells[slot] >> 32 or spare + id
            is_new_node = ids[PLAIN, base] < 0
            if is_new_node:
                for row in (PLAIN, BEFORE_LETTER):
                    is_own = at + 1 == end and not (row == BEFORE_LETTER and bounded[id])
                    ids[row, base] = id if is_own else ids[letter, parent]
                    overshoots[row, base] = 0 if is_own else overshoots[letter, parent] + 1
            rest = cells[uint64((before_letter if letter else plain) + byte)]
            onward = rest >> 32 if rest & 0xFF == byte else 0
            plain = onward if overshoots[PLAIN, base] else root
            before_letter = onward if overshoots[BEFORE_LETTER, base] else root
            link = plain if ids[PLAIN, base] == ids[BEFORE_LETTER, base] else word_end
            cells[slot], parent = base << 32 | (link if link < LINKS else 0) << 8 | byte, base


def compile_automaton(pieces: Sequence[bytes], rules: Rules) -> Automaton:
    """Of the pieces that are not empty."""
    lengths = np.fromiter(map(len, pieces), np.int64, len(pieces))
    order = sorted(np.flatnonzero(lengths).tolist(), key=pieces.__getitem__)
    distinct = len(set(pieces) - {b""}) == len(order)
    if not distinct or np.count_nonzero(lengths == 1) != 256:
        raise IonError("A vocabulary needs every byte, and no token twice.")
    keys = Keys(padded(pieces), np.append(0, np.cumsum(lengths)), np.array(order))
    cells = compile_trie(keys)
    spare, root = len(cells), cells[0] >> 32
    # A bounded token's link leads to a copy of the root without the letters, since they undo the match.
    word_end = spare + len(pieces)
    cells = np.append(cells, np.full(len(pieces) + ROW, FREE))
    ids = np.full((2, word_end), -1, np.int32)
    overshoots = np.zeros((2, word_end), np.int16 if lengths.max() < 2**15 else np.int32)
    automaton = Automaton(cells, ids, overshoots, lengths, spare)
    _link(automaton, keys, np.fromiter(map(rules.is_bounded, pieces), np.bool_, len(pieces)), word_end)
    ids[PLAIN, spare:] = np.arange(len(pieces))
    cells[word_end:] = np.where(IS_LETTER, FREE, cells[root : root + ROW])
    return automaton
