"""ion and its baselines, trained on the same text and measured on other text."""

import csv
import io
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ion_engine.building.settings import Settings
from ion_engine.corpus.split import hold_out, unseen
from ion_engine.evaluation.results import FORMAT_VERSION, TokenizerResult, result_of, same_size, sources_of
from ion_engine.evaluation.sizes import ION, sweep
from ion_engine.families.loading.sources import load
from ion_engine.families.recipes import family_named
from ion_engine.families.training import train_timed
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.compiled.kernels import announcing
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import CancelCheck, Event, Job, Notice, Progress
from ion_engine.runtime.files import StrPath, check_writable, write_atomically

DEFAULT_BASELINES = ("bpe",)

_WARM_UP_TEXTS = [f"As soon as we can, we walk {miles} miles out of the town.\n" for miles in range(200)]


@dataclass(frozen=True)
class Measured(Event):
    """Result number `done` of `total` has arrived."""

    result: TokenizerResult
    done: int
    total: int


class Verdict(NamedTuple):
    sentence: str
    ion_loses: bool


@dataclass(frozen=True)
class BenchmarkReport:
    """All of a benchmark's results, or those so far."""

    results: Sequence[TokenizerResult]
    settings: Settings | None = None

    def by_size(self) -> dict[int, list[TokenizerResult]]:
        sizes = sorted({result.requested_size for result in self.results})
        return {size: [result for result in self.results if result.requested_size == size] for size in sizes}

    def baseline(self, size: int) -> TokenizerResult | None:
        """What changes at `size` are relative to: the first of the baselines."""
        return next((result for result in self.by_size()[size] if result.name != ION), None)

    def verdicts(self, size: int) -> list[Verdict]:
        """A sentence on ion against each baseline at `size`."""
        results = self.by_size()[size]
        ours = [result for result in results if result.name == ION]
        return [_verdict(ion, other) for ion in ours for other in results if other is not ion]

    def rows(self) -> list[dict[str, Any]]:
        groups = self.by_size().items()
        return [result.to_dict(self.baseline(size)) for size, results in groups for result in results]

    def to_json(self) -> bytes:
        document = {
            "version": FORMAT_VERSION,
            "settings": self.settings and asdict(self.settings) | {"excluded": len(self.settings.excluded)},
            "results": self.rows(),
            "verdicts": {str(size): [line for line, _ in self.verdicts(size)] for size in self.by_size()},
        }
        return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)

    def to_csv(self) -> bytes:
        rows = self.rows()
        text = io.StringIO()
        columns = [name for row in rows[:1] for name in row if name != "sources"]
        writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue().encode()

    @staticmethod
    def check_path(path: StrPath) -> None:
        """Raise now, before the benchmark runs, if `save(path)` could not work."""
        if Path(path).suffix.lower() not in (".json", ".csv"):
            raise IonError(f"Cannot tell the format of {path}: end its name in .json or .csv.")
        if _holds_a_tokenizer(path):
            raise IonError(f"{path} is a tokenizer, which the results would replace: name another file.")
        check_writable(path)

    def save(self, path: StrPath) -> None:
        """Write JSON or CSV, as the name of `path` says."""
        self.check_path(path)
        write_atomically(path, self.to_csv() if Path(path).suffix.lower() == ".csv" else self.to_json())


def _holds_a_tokenizer(path: StrPath) -> bool:
    try:
        return os.path.isfile(path) and bool(load(path))
    except IonError:
        return False


def _verdict(ion: TokenizerResult, other: TokenizerResult) -> Verdict:
    change = ion.token_change(other)
    if change > 0:
        sentence = f"ion loses to {other.name}: {change:.1%} more tokens."
    elif change < 0:
        sentence = f"ion takes {-change:.1%} fewer tokens than {other.name}."
    else:
        sentence = f"ion ties with {other.name}."
    caveats = [f"{result.name} is lossy" for result in (ion, other) if result.lossy]
    if not same_size(other.vocab_size, ion.vocab_size):
        caveats.append(f"the vocabularies hold {ion.vocab_size:,} and {other.vocab_size:,} tokens")
    if other.build_seconds is None:
        caveats.append("it was not trained here, and may have seen the test text")
    if caveats:
        sentence += f" Not like for like: {'; '.join(caveats)}."
    slower = []
    if (ion.build_seconds or 0) > (other.build_seconds or math.inf):
        slower.append("builds")
    if ion.encode_mb_per_second < other.encode_mb_per_second:
        slower.append("encodes")
    if slower:
        sentence += f" ion {' and '.join(slower)} more slowly."
    return Verdict(sentence, change > 0)


def benchmark(
    texts: Iterable[str],
    test: Iterable[str] | None = None,
    sizes: int | Sequence[int] = (),
    *,
    against: str | Sequence[str] = DEFAULT_BASELINES,
    settings: Settings | None = None,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
) -> BenchmarkReport:
    """Train ion and the families `against` at each size, and measure them on `test`.

    A name in `against` that is no family is a saved or published tokenizer, which is measured as it is.
    Without `test`, a tenth of each source is held out. Test text that training has too is left out.
    Without `sizes`, `settings` give the size; if they say take-needed, the baselines get the size that ion
    reaches. SuperBPE gets their limits on lines, sentences and digits. `progress` gets a `Training` as each
    tokenizer starts, and a `Measured` with each result.
    """
    job = Job(progress, cancel)
    settings = (settings or Settings()).for_corpus(texts)
    baselines = dict(
        baseline_named(name, job) for name in ([against] if isinstance(against, str) else against)
    )
    wanted = sorted({sizes} if isinstance(sizes, int) else set(sizes))
    if wanted and settings.take_needed:
        raise IonError(
            Setting("take_needed"), " decides the size itself, so leave out ", Setting("vocab_size"), "."
        )
    wanted = wanted or [settings.max_vocab]
    replace(settings, max_vocab=wanted[0])  # refuses a size below the alphabet, before any work
    settings = replace(settings, max_vocab=wanted[-1])
    train, held_out = _divide(texts, test, job)
    results: list[TokenizerResult] = []

    def record(result: TokenizerResult) -> None:
        results.append(result)
        job.emit(Measured(result, len(results), len(wanted) * (1 + len(baselines))))

    _warm_up(settings, job)
    for built, size, seconds in sweep(train, settings, wanted, job):
        record(result_of(built, held_out, size, job, seconds))
    measured = {name: result_of(ready, held_out, 0, job) for name, ready in baselines.items() if ready}
    for size in [result.requested_size for result in results]:
        for name in baselines:
            if name in measured:
                record(replace(measured[name], requested_size=size))
            else:
                trained, seconds = train_timed(name, train, size, job, settings.rules)
                record(result_of(trained, held_out, size, job, seconds))
    return BenchmarkReport(results, settings)


def baseline_named(name: str, job: Job) -> tuple[str, BaseTokenizer | None]:
    """A family's name, or a ready-made tokenizer. A bare word may be a typo, so it is not looked up."""
    try:
        return family_named(name), None
    except IonError as error:
        if name.replace("-", "").isalnum() and not os.path.exists(name):
            raise IonError(f"{error} Or name a file, or a published tokenizer as org/name.") from None
    return name, load(f"./{name}" if name == ION else name, cancel=job.cancel)


def _divide(
    texts: Iterable[str], test: Iterable[str] | None, job: Job
) -> tuple[list[str], dict[str, list[str]]]:
    """The training text, and the test text of each source."""

    def read(corpus: Iterable[str]) -> dict[str, list[str]]:
        return {name: list(job.checked(part)) for name, part in sources_of(corpus).items()}

    train, held_out = read(texts), {} if test is None else read(test)
    if test is None:
        for name, documents in train.items():
            train[name], held_out[name] = hold_out(documents)
    if not all(any(map(str.strip, documents)) for documents in held_out.values()):
        raise IonError("The test text is empty: there are no words to measure on.")
    training = list(chain(*train.values()))
    new = {name: kept for name, texts in held_out.items() if (kept := unseen(texts, training))}
    if not new:
        raise IonError("All of the test text is also in the training text, so it is not held out.")
    before, after = (sum(map(len, chain(*each.values()))) for each in (held_out, new))
    if (share := 1 - after / before) >= 0.01:
        job.emit(Notice(f"{share:.0%} of the test text is also in the training text, and is left out."))
    return training, new


def _warm_up(settings: Settings, job: Job) -> None:
    """Loading and compiling the kernels is no part of a build's time, as a baseline's start-up is not."""
    size = settings.min_vocab + 8
    with announcing(job):
        next(sweep(_WARM_UP_TEXTS, replace(settings, max_vocab=size), [size], job.silent))
