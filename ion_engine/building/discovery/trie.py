"""Every frequent run of symbols, as a trie. It finds phrases among units, and fragments among bytes."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from itertools import count, pairwise, repeat
from typing import NamedTuple

import numpy as np

from ion_engine.building.discovery.sorting import FIELDS, IN_TEXT, Groups, Tallies, extend, sort_by_symbol
from ion_engine.building.evidence import Places, Runs, find_widespread
from ion_engine.building.strings import Strings
from ion_engine.runtime.memory import release_freed_memory

MAX_SYMBOLS = 2**30
_TASK_OCCURRENCES = 2**17
_SLICE = 2**20
NO_POSITIONS = np.empty(0, np.int64)
BYTES = Strings.of([bytes([byte]) for byte in range(256)])


class Trie(NamedTuple):
    """Nodes by depth, so parents come first. A root, one symbol long, is its own parent."""

    parent: np.ndarray
    symbol: np.ndarray
    depth: np.ndarray
    frequency: np.ndarray

    def strings(self, nodes: np.ndarray, units: Strings = BYTES) -> Strings:
        """The bytes of each of these nodes, where symbol `i` is `units`' string `i`."""
        lengths = self.depth[nodes].astype(np.int64)
        ends = np.cumsum(lengths)
        flat = np.empty(lengths.sum(), np.int64)
        at, left = ends - 1, lengths
        while len(nodes):
            flat[at] = self.symbol[nodes]
            more = left > 1
            nodes, at, left = self.parent[nodes[more]], at[more] - 1, left[more] - 1
        return units.take(flat).joined(ends)


class TrieBuilder:
    """Grows the trie of `symbols` (`symbol << 1 | last of its line`) a level at a time.

    A run is kept if it occurs `minimum` times within `max_depth`, or starts at a `forced` position.
    Only the first `text_size` symbols count; the rest are lines added to force runs in.
    Whenever there are more than `max_nodes`, `minimum` doubles and the rarer runs go. That leaves the trie
    that the last minimum would have given from the start.
    With `locates`, once `levels` is exhausted, `node_at[position]` is the longest run that starts there.
    With `places`, `widespread()` tells which runs occur in enough of them.
    """

    def __init__(
        self,
        symbols: np.ndarray,
        minimum: int,
        max_depth: int,
        max_nodes: int,
        forced: np.ndarray = NO_POSITIONS,
        text_size: int | None = None,
        locates: bool = True,
        places: Places | None = None,
    ) -> None:
        self.symbols, self.forced, self.places = symbols, forced, places
        self.text_size = len(symbols) if text_size is None else text_size
        self.minimum, self.max_depth, self.max_nodes = minimum, max_depth, max_nodes
        self.alphabet = (int(symbols.max()) >> 1) + 1
        self.node_at = np.zeros(len(symbols) * locates, np.int32)
        # A trie's columns, and whether each node is forced and widespread. They have room for more nodes.
        kinds = np.int32, np.int32, np.int16, np.int32, np.bool_, np.bool_
        self._columns: list[np.ndarray] = [np.empty(0, kind) for kind in kinds]
        self._size = 0

    def levels(self, pool: Executor, check: Callable[[], None]) -> Iterator[int]:
        """Yields after each level how many occurrences it examined."""
        occurrences, roots = sort_by_symbol(self.symbols, self.text_size, self.forced, self.alphabet)
        self._unit_counts = np.zeros(self.alphabet, np.int64)
        self._unit_counts[roots[:, 1]] = roots[:, 2]
        tasks = self._add(roots, self._widespread(occurrences, roots, 1), 1, 0)
        tallies = Tallies(self.alphabet)

        def step(groups: Groups, depth: int) -> tuple[np.ndarray, np.ndarray]:
            limits = depth, min(self.minimum, IN_TEXT), self.text_size, depth >= self.max_depth
            size = groups.edges[-1] - groups.edges[0]
            children = np.empty((size, FIELDS), np.int32)
            work = tallies.counters, np.empty((2, size), np.int32), children, self.node_at
            children = children[: extend(self.symbols, occurrences, groups, *limits, *work)].copy()
            return children, self._widespread(occurrences[groups.edges[0] :], children, depth + 1)

        examined = len(occurrences)
        for depth in count(1):
            tasks = self._prune(tasks)
            if examined >= _SLICE:
                release_freed_memory()
            yield examined
            if not tasks:
                return
            examined = sum(int(task.edges[-1] - task.edges[0]) for task in tasks)
            starts = [int(task.edges[0]) for task in tasks]
            results, tasks = pool.map(step, tasks, repeat(depth)), []
            for start, (children, widespread) in zip(starts, results, strict=True):
                check()
                tasks += self._add(children, widespread, depth + 1, start)

    def grown(self, pool: Executor, check: Callable[[], None]) -> Trie:
        """The trie with all its levels."""
        for _ in self.levels(pool, check):
            pass
        return self.trie()

    def trie(self) -> Trie:
        return Trie(*(column[: self._size] for column in self._columns[:4]))

    def widespread(self) -> np.ndarray:
        return self._columns[5][: self._size]

    def _widespread(self, occurrences: np.ndarray, children: np.ndarray, depth: int) -> np.ndarray:
        result = np.ones(len(children), np.bool_)
        if self.places is not None:
            runs = Runs(self.symbols, self._unit_counts, depth, occurrences, children[:, -1].copy())
            find_widespread(runs, self.places, np.empty((2, self.places.most), np.int64), result)
        return result

    def _add(self, children: np.ndarray, widespread: np.ndarray, depth: int, start: int) -> list[Groups]:
        """Number these nodes, whose occurrences begin at `start`, and share them out as tasks."""
        parent, symbol, frequency, forced, sizes = children.T
        first, self._size = self._size, self._size + len(children)
        values = parent, symbol, depth, frequency, forced, widespread
        for index, column in enumerate(self._columns):
            if self._size > len(column):
                self._columns[index] = np.empty(2 * self._size, column.dtype)
                self._columns[index][:first] = column[:first]
            self._columns[index][first : self._size] = values[index]
        nodes = np.arange(first, self._size, dtype=np.int32)
        edges = np.cumsum(np.append(start, sizes), dtype=np.int32)
        cuts = np.searchsorted(edges, np.arange(start, edges[-1], _TASK_OCCURRENCES))
        return [
            Groups(nodes[low:high], edges[low : high + 1])
            for low, high in pairwise(sorted({*cuts.tolist(), len(nodes)}))
        ]

    def _prune(self, tasks: list[Groups]) -> list[Groups]:
        """Raise the minimum until the nodes fit. Positions of a dropped run then point to its parent."""
        if self._size <= self.max_nodes or self.minimum > len(self.symbols):
            return tasks
        parent, _, depth, frequency = self.trie()
        fixed = self._columns[4][: self._size] | (depth == 1)
        kept = np.ones(self._size, np.bool_)
        while np.count_nonzero(kept) > self.max_nodes and self.minimum <= len(self.symbols):
            self.minimum *= 2
            kept = fixed | (frequency >= self.minimum)
        number = np.cumsum(kept, dtype=np.int32) - 1
        for low, high in pairwise([*np.flatnonzero(np.diff(depth)) + 1, self._size]):
            number[low:high] = np.where(kept[low:high], number[low:high], number[parent[low:high]])
        self._columns = [column[: self._size][kept] for column in self._columns]
        self._columns[0], self._size = number[self._columns[0]], int(np.count_nonzero(kept))
        for start in range(0, len(self.node_at), _SLICE):
            self.node_at[start : start + _SLICE] = number[self.node_at[start : start + _SLICE]]
        return [Groups(number[task.nodes], task.edges) for task in tasks]
