"""Reading only the start of a corpus: `max_samples` and `max_sentences`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from ion_engine.corpus.batches import texts_in
from ion_engine.corpus.parts import Group, Options, Part
from ion_engine.corpus.pieces import Continuation, head

_TITLES = "".join(
    rf"(?<!\b{title}\.)" for title in ("Mr", "Mrs", "Ms", "Dr", "St", "[A-Z]", r"e\.g", r"i\.e")
)
_SENTENCE_END = re.compile(rf"""[.!?…]{_TITLES}["'”’)\]]{{0,4}}(?=\s)|[。！？]""")
_LINE = re.compile(r"\S[^\r\n]*(?:\r\n?|\n)?")


def line_ends(text: str) -> Iterator[int]:
    """Where each line that is not blank ends, its line break included."""
    return (line.end() for line in _LINE.finditer(text))


def sentence_ends(text: str) -> Iterator[int]:
    """Where each sentence ends: after its closing mark, or with its line."""
    for line in _LINE.finditer(text):
        last = line.start() + len(line[0].rstrip())
        yield from (mark.end() for mark in _SENTENCE_END.finditer(text, line.start(), last - 1))
        yield line.end()


@dataclass(frozen=True)
class Limited(Group):
    """The start of `members`. It is one part because where it ends depends on all that comes before."""

    options: Options

    contents = Part.contents

    def __iter__(self) -> Iterator[str]:
        return limited(self.members, self.options)


def limited(members: Iterable[Part], options: Options) -> Iterator[str]:
    samples, sentences = options.max_samples, options.max_sentences
    for texts, counted in chain.from_iterable(member.sections() for member in members):
        for text in texts_in(texts):
            if samples == 0 and not isinstance(text, Continuation):
                return
            if samples and counted == "lines":
                text, samples = _take(text, line_ends(text), samples)
            elif samples and not isinstance(text, Continuation):
                samples -= 1
            if sentences:
                text, sentences = _take(text, sentence_ends(text), sentences)
            yield text
            if sentences == 0 or (samples == 0 and counted != "documents"):
                return
        if samples == 0:
            return


def _take(text: str, ends: Iterator[int], wanted: int) -> tuple[str, int]:
    """The first `wanted` lines or sentences of `text`, and how many more must come from later texts."""
    found = list(islice(ends, wanted))
    return (head(text, found[-1]), 0) if len(found) == wanted else (text, wanted - len(found))
