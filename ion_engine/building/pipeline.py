"""From a corpus to a tokenizer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from ion_engine.building.counting import find_candidates
from ion_engine.building.sampling import Sample, scan
from ion_engine.building.selection import savings
from ion_engine.building.selection.candidates import Candidates
from ion_engine.building.selection.one_pass import select_all, select_classic
from ion_engine.building.selection.over_bytes import select_over_bytes
from ion_engine.building.selection.over_units import UnitShortlist
from ion_engine.building.settings import Settings
from ion_engine.corpus import Corpus
from ion_engine.runtime.compiled.kernels import announcing
from ion_engine.runtime.events import CancelCheck, Job, Progress, Reading
from ion_engine.runtime.executors import Pool, thread_count
from ion_engine.runtime.text import check_documents
from ion_engine.tokenizer.formats.vocabulary import Entry, Vocabulary
from ion_engine.tokenizer.tokenizer import Tokenizer


def build(
    texts: Iterable[str],
    max_vocab: int | None = None,
    *,
    classic: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
    **options: Any,
) -> Tokenizer:
    """Build a tokenizer of at most `max_vocab` tokens (20,000 by default), reading `texts` once.

    `options` are the fields of `Settings`. The result does not depend on `threads`.

    >>> tokenizer = build(["as soon as we can"] * 10, max_vocab=300)
    >>> len(tokenizer.encode("as soon as we can"))
    1
    """
    settings = Settings.of(classic=classic, max_vocab=max_vocab, **options)
    job = Job(progress, cancel)
    return count(texts, settings, job, threads).select(job, last=True)


@dataclass(frozen=True)
class CountedCorpus:
    """A corpus, read and searched for phrases once. Each selection starts from `kept` and adds to it."""

    settings: Settings
    kept: Vocabulary
    candidates: Candidates
    unsampled: list[bytes]  # the units of the text outside the sample, if every word is needed
    threads: int

    def select(self, job: Job, max_vocab: int | None = None, *, last: bool = False) -> Tokenizer:
        """What `build` gives with these settings or, if there is one, with this cap instead.

        No selection may follow the `last`, which frees the corpus as it goes and so needs less memory.
        """
        settings = self.settings
        if max_vocab is not None:
            settings = replace(settings, max_vocab=max_vocab, take_needed=False)
        if settings.take_needed:
            return Tokenizer(self._with_everything())
        # A cap in place of take-needed changes the default of `match`.
        kept = self.kept if settings.rules == self.kept.rules else _starting_vocabulary(settings)
        with announcing(job):
            entries = self._best(kept, settings, job, last)
        vocabulary = kept.with_entries(enumerate(entries, len(kept)))
        return Tokenizer(replace(vocabulary, take_needed=False))

    def _best(self, kept: Vocabulary, settings: Settings, job: Job, last: bool) -> list[Entry]:
        candidates, budget = self.candidates, settings.max_vocab - len(kept)
        if settings.selection == "classic":
            wanted = budget
            while True:
                entries = candidates.entries(select_classic(candidates, wanted))
                distinct = {entry[0]: entry for entry in entries if settings.policy.allows(entry[0])}
                if len(distinct) >= budget or len(entries) < wanted:
                    return list(distinct.values())[:budget]
                wanted *= 4
        with Pool(self.threads) as pool:
            if settings.format_1:
                units = UnitShortlist(candidates, budget, settings, pool)
                return candidates.entries(units.candidates[savings.select(units, budget, job)])
            return select_over_bytes(candidates, kept, settings, budget, pool, job, last=last)

    def _with_everything(self) -> Vocabulary:
        known = {piece: id for id, piece in enumerate(self.kept.pieces)}
        entries = select_all(self.candidates, self.unsampled, self.settings)
        new = [entry for entry in entries if entry[0] not in known and self.settings.policy.allows(entry[0])]
        vocabulary = self.kept.with_entries(enumerate(new, len(self.kept)))
        # A byte that is a whole unit, as "," is, becomes a word, so that the corpus needs no fallback.
        classes = list(vocabulary.classes)
        for piece, token_class in entries:
            if piece in known and token_class != "fallback":
                classes[known[piece]] = token_class
        return replace(vocabulary, classes=classes, take_needed=True)


def count(texts: Iterable[str], settings: Settings, job: Job, threads: int | None = None) -> CountedCorpus:
    """Read `texts` once and find the candidates, from which any number of tokenizers can be selected."""
    threads, settings = thread_count(threads), settings.for_corpus(texts)
    return count_sample(read_sample(texts, settings, job), settings, threads=threads, job=job)


def read_sample(texts: Iterable[str], settings: Settings, job: Job) -> Sample:
    check_documents(texts)
    parts = texts.parts() if isinstance(texts, Corpus) else [texts]
    with announcing(job):
        sample = scan(enumerate(parts), settings, job)
    if isinstance(texts, Corpus) and not sample.total_bytes and not sample.documents:
        raise texts.empty_error()
    return sample


def _starting_vocabulary(settings: Settings) -> Vocabulary:
    vocabulary = Vocabulary.of(settings.specials, settings.policy.alphabet, settings.rules)
    return replace(vocabulary, chat_template=settings.chat_template)


def count_sample(
    sample: Sample,
    settings: Settings,
    *,
    kept: Vocabulary | None = None,
    threads: int | None = None,
    job: Job,
) -> CountedCorpus:
    """The second half of `count`, for a sample that was scanned elsewhere. `sample` is not changed."""
    job.emit(Reading(sample.documents, sample.total_bytes))
    if exclusion := settings.policy.exclusion:
        exclusion.report_unmatched(sample.excluded, job)
    kept = kept or _starting_vocabulary(settings)
    sample, threads = sample.copy(), thread_count(threads)
    with announcing(job):
        candidates = find_candidates(sample, settings, kept, threads, job)
    return CountedCorpus(settings, kept, candidates, sample.words.units().tolist(), threads)
