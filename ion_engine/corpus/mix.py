"""`Mix`: sources that each make up a chosen share of the text."""

import math
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import NamedTuple

from ion_engine.corpus import weighting
from ion_engine.corpus.mix_file import naming, read_tables
from ion_engine.corpus.opening import name_of
from ion_engine.corpus.parts import Group, Part
from ion_engine.corpus.reader import Corpus, Peek
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Progress
from ion_engine.runtime.files import StrPath

MAX_SOURCES = 256  # each has a file open at once
MAX_REPEATS = 10_000


class Share(NamedTuple):
    """A source that has `bytes` of text is read `repeats` times, which makes it `share` of the mix."""

    name: str
    share: float
    bytes: int
    repeats: float


class Mix(Corpus):
    """Corpora, each with a weight that gives its share of the bytes, and optionally a name.

    The source with the most bytes per unit of weight is read once, and the others are repeated to reach their
    shares. If that takes more than `max_repeats` readings, only an even part of the larger ones is read.

    >>> mix = Mix([(Corpus("corpus.txt"), 1, "once"), (Corpus("corpus.txt"), 3, "thrice")])
    >>> [(share.name, share.share, share.repeats) for share in mix.shares()]
    [('once', 0.25, 1.0), ('thrice', 0.75, 3.0)]
    """

    def __init__(
        self,
        sources: Iterable[tuple[Corpus, float] | tuple[Corpus, float, str]],
        *,
        max_repeats: float | None = None,
    ) -> None:
        self._corpora: dict[str, Corpus] = {}
        self._weights: dict[str, float] = {}
        self._named: list[Corpus] = []  # also those of weight 0, which no output may replace either
        for number, (corpus, weight, *named) in enumerate(sources, 1):
            if not isinstance(corpus, Corpus):
                raise IonError(f"Source {number} of a mix must be a Corpus, not a {type(corpus).__name__}.")
            _check_positive(weight, f"The weight of source {number}", or_zero=True)
            name = named[0] if named else ", ".join(map(name_of, corpus.sources))
            self._named.append(corpus)
            if weight:
                name = f"{name} ({number})" if name in self._corpora else name
                self._corpora[name], self._weights[name] = corpus, weight
        if not 0 < len(self._corpora) <= MAX_SOURCES:
            raise IonError(f"A mix needs from 1 to {MAX_SOURCES} sources with a weight above 0.")
        if max_repeats is not None:
            _check_positive(max_repeats, "max_repeats")
        self._max_repeats = max_repeats or math.inf
        self._own_files: list[str] = []
        self.sources = tuple(source for corpus in self._corpora.values() for source in corpus.sources)

    @classmethod
    def from_file(cls, path: StrPath, *, progress: Progress | None = None) -> "Mix":
        """The mix that a TOML file describes. Its paths start from its own folder."""
        path = os.path.expanduser(path)
        tables, max_repeats = read_tables(path)
        sources = []
        for number, table in enumerate(tables, 1):
            paths, weight, name = map(table.pop, ("path", "weight", "name"))
            with naming(f"{path}, source {number}"):
                sources.append((Corpus(paths, progress=progress, **table), weight, name))
        with naming(path):
            mix = cls(sources, max_repeats=max_repeats)
        mix._own_files.append(path)
        mix.sources += (path,)
        return mix

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.parts())

    def parts(self) -> list[Part]:
        return weighting.interleave([passes for _, passes in self._plan])

    def shares(self) -> list[Share]:
        """The first call reads the sources to measure them: up to 16 parts of each."""
        return [share for share, _ in self._plan]

    def by_source(self) -> dict[str, Iterable[str]]:
        """Each source's texts, repeated or thinned as they are in the mix."""
        return {share.name: Group.of(passes) for share, passes in self._plan}

    def files(self) -> Iterator[str]:
        return chain(self._own_files, *(corpus.files() for corpus in self._named))

    def peek(self, lines: int = 10) -> Peek:
        peeks = [corpus.peek(-(-lines // len(self._corpora))) for corpus in self._corpora.values()]
        sizes = [peek.size or 0 for peek in peeks]
        return Peek(
            [line for peek in peeks for line in peek.lines][:lines], sum(sizes) if all(sizes) else None
        )

    @cached_property
    def _plan(self) -> list[tuple[Share, list[weighting.Pass]]]:
        measured = []
        for name, corpus in self._corpora.items():
            parts = corpus.parts()
            if not sum(sizes := weighting.measure(parts)):
                raise corpus.empty_error()
            share = self._weights[name] / sum(self._weights.values())
            # The last is how large the whole mix is if this source is read once.
            measured.append((name, share, parts, sizes, sum(sizes) / share))
        wholes = [whole for *_, whole in measured]
        total = min(max(wholes), min(wholes) * self._max_repeats)
        plan = []
        for name, share, parts, sizes, whole in measured:
            repeats = float(f"{total / whole:.6g}")
            if not 0 < repeats <= MAX_REPEATS:
                raise IonError(
                    f"{name} would be read {repeats:,.0f} times to reach its share, and the limit is "
                    f"{MAX_REPEATS:,}. Change its weight, or set max_repeats."
                )
            plan.append((Share(name, share, sum(sizes), repeats), weighting.passes(parts, sizes, repeats)))
        return plan


def _check_positive(value: object, what: str, *, or_zero: bool = False) -> None:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise IonError(f"{what} must be a number, not {value!r:.40}.")
    if not (1e-18 <= value <= 1e18 or (or_zero and value == 0)):  # type: ignore[operator]
        least = "0, or above 0" if or_zero else "above 0"
        raise IonError(f"{what} must be {least} and at most 1e18, not {value!r:.40}.")
