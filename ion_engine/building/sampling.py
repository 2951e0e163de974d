"""What a build learns from: its corpus as blocks of bytes, of which it keeps an even sample.

A block's key comes from its position in the corpus, so parts can be scanned anywhere and then merged.
"""

import copy
import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

from ion_engine.building.interning import Interner
from ion_engine.building.policy import ROLES
from ion_engine.building.settings import Settings
from ion_engine.building.units import split
from ion_engine.corpus import Continuation, Conversation
from ion_engine.corpus.sampling import Block, Reservoir, in_corpus_order, starts_document
from ion_engine.interface.chat import ChatTemplate
from ion_engine.interface.conversations import ChatRenderer
from ion_engine.runtime.events import Job
from ion_engine.runtime.text import any_of, cut_at_lines, to_bytes, to_text
from ion_engine.tokenizer.formats.rules import Rules

BLOCK_CHARACTERS = 2**16
MAX_UNBROKEN = 2**24  # characters with no line break or word gap; a longer stretch is cut for the build
_RUN_ENDS = 2**11  # characters kept at each end of a huge run of one character; its middle adds nothing

# More text than this gives no better vocabulary: see docs/scaling.md.
_BYTES_PER_TOKEN, MIN_SAMPLE_BYTES = 2000, 64 * 10**6
# The interpreter and Numba take the first part of the memory. For the rest, see docs/scaling.md.
_BASE_MEMORY = 300 * 2**20
_MEMORY_PER_BYTE = 12
# Selection keeps a byte's position in 31 bits. Each text, of at most 2**29, adds a separator.
_MAX_BYTES = 2**31 - 2**29

_word_gap = re.compile("[A-Za-z] (?=[A-Za-z])")


class Continued(bytes):
    """A text that carries on the document of the text before it."""

    __slots__ = ()


@dataclass(kw_only=True)
class Sample(Reservoir):
    """For `take_needed`, `words` collects the units of the dropped blocks too."""

    rules: Rules
    take_needed: bool
    words: Interner = field(default_factory=Interner)
    excluded: set[str] = field(default_factory=set)  # the excluded strings that the corpus has

    def copy(self) -> "Sample":
        return replace(self, words=copy.copy(self.words), blocks=list(self.blocks))

    def shrink(self) -> list[Block]:
        dropped = super().shrink()
        if self.take_needed:
            for block in dropped:
                self.words.symbols(split(block.texts, self.rules))
        return dropped


def texts_of(sample: Reservoir) -> list[str]:
    return [
        Continuation(to_text(each)) if isinstance(each, Continued) else to_text(each)
        for each in in_corpus_order(sample.blocks)
    ]


def sample_bytes(settings: Settings) -> int:
    """How much text a build keeps. Take-needed has no size, so it keeps all that fits."""
    useful = (
        _MAX_BYTES if settings.take_needed else max(_BYTES_PER_TOKEN * settings.max_vocab, MIN_SAMPLE_BYTES)
    )
    return min(useful, working_memory(settings) // _MEMORY_PER_BYTE, _MAX_BYTES)


def working_memory(settings: Settings) -> int:
    return settings.max_memory - _BASE_MEMORY


def scan(parts: Iterable[tuple[int, Iterable[str]]], settings: Settings, job: Job) -> Sample:
    """Read some parts of a corpus, each of which comes with its number."""
    sample = Sample(sample_bytes(settings), rules=settings.rules, take_needed=settings.take_needed)
    for part, texts in parts:
        for number, (gathered, documents, left_out) in enumerate(_gather(texts, settings, sample.excluded)):
            size = sum(map(len, gathered))
            key = int.from_bytes(hashlib.blake2b(b"%d %d" % (part, number), digest_size=8).digest(), "big")
            if gathered:
                sample.add(Block(-key, (part, number), size, gathered))
            sample.count(documents, size + left_out, job)
    return sample


def merge(first: Sample, *others: Sample) -> Sample:
    """The sample that one scan of all these parts would keep. The arguments are left as they are."""
    merged = first.copy()
    for sample in others:
        merged.cutoff = max(merged.cutoff, sample.cutoff)
        merged.documents += sample.documents
        merged.total_bytes += sample.total_bytes
        merged.excluded = merged.excluded | sample.excluded
        merged.words.add_units(sample.words.units())
        for block in sample.blocks:
            merged.add(block)
    merged.shrink()  # a sample with no blocks may have lowered the cutoff too
    return merged


def _gather(
    texts: Iterable[str], settings: Settings, excluded: set[str]
) -> Iterator[tuple[list[bytes], int, int]]:
    """The texts of each block, how many documents start in it, and the bytes of long runs left out."""
    rules, split_at_specials = settings.rules, any_of(settings.specials).split
    initials = {special[0] for special in settings.specials}
    renderer = settings.chat_template and ChatRenderer(ChatTemplate(settings.chat_template, ROLES))
    gathered: list[bytes] = []
    size = documents = left_out = 0
    run = ""  # the character of a huge run that the last part ended in
    kind: type[bytes] = bytes
    for text in texts:
        if starts_document(text):
            documents, run, kind = documents + 1, "", bytes
        if isinstance(text, Conversation) and renderer:
            text = renderer.text(text)
        # A special token gets its own id, so nothing is learnt from its spelling or across it.
        stretches = split_at_specials(text)[::2] if any(each in text for each in initials) else [text]
        if exclusion := settings.policy.exclusion:
            stretches = [part for each in stretches for part in exclusion.around(each, excluded)]
        for part in chain.from_iterable(_cut(stretch, settings.format_1) for stretch in stretches):
            part, run, dropped = _shortened(part, run)
            left_out += dropped
            # With white space dropped the line breaks are gone, so lines are kept apart here instead.
            for line in part.split("\n") if settings.whitespace == "drop" else (part,):
                if data := to_bytes(rules.prepare(line)):
                    gathered.append(kind(data))
                    kind = Continued
                    size += len(data) + 64  # what a text costs in memory, however short
            if size >= BLOCK_CHARACTERS or left_out > 4 * MAX_UNBROKEN:
                yield gathered, documents, left_out
                gathered, size, documents, left_out = [], 0, 0, 0
    if gathered or documents or left_out:
        yield gathered, documents, left_out


def _shortened(part: str, run: str) -> tuple[str, str, int]:
    """`part` without the middle of a huge run, the run that it ends in, and the bytes that were left out."""
    if len(part) <= 4 * BLOCK_CHARACTERS:
        return part, "" if part else run, 0
    character = part[_RUN_ENDS]
    others = len(part) - part.count(character)
    if others >= _RUN_ENDS:
        return part, "", 0
    if character == run and not others:
        return "", run, len(part) * len(to_bytes(run))
    ends = part[:_RUN_ENDS] + part[-_RUN_ENDS:]
    return ends, character * part.endswith(character), len(to_bytes(part[_RUN_ENDS:-_RUN_ENDS]))


def _cut(text: str, implicit_space: bool) -> Iterator[str]:
    """Parts with the same units as the whole: cut at a line's start or, in a long line, between words."""
    for part in cut_at_lines(text, BLOCK_CHARACTERS):
        start = 0
        while len(part) - start > 4 * BLOCK_CHARACTERS:
            gap = _word_gap.search(part, start + BLOCK_CHARACTERS, start + MAX_UNBROKEN)
            end = gap.end() if gap else start + MAX_UNBROKEN
            yield part[start : end - bool(gap)]
            start = end - bool(gap and not implicit_space)
        yield part[start:]
