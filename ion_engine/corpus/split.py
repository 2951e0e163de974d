"""Setting text aside for measuring. Copies of a text always go to the same side.

`hold_out` splits texts that fit in memory, and `unseen` checks test text from anywhere against the training
text. For a corpus that streams past many workers, `lot` decides on each document alone.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from ion_engine.corpus.conversations import Conversation
from ion_engine.corpus.pieces import Continuation
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.text import to_bytes

_ENOUGH_BLOCKS = 100
_ENOUGH_HELD_OUT_BLOCKS = 10
MIN_BLOCK = 200
_COPIED_CHARACTERS = 200  # a shorter stretch, such as a heading or an import, recurs in any text of its kind
# Where a block may end, best first: before a line, before a sentence, before a word, anywhere.
_ENDS = tuple(map(re.compile, (r"\n(?=\S)", r"[.!?](?= )", r"\S(?=\s)", r"(?s).")))
PRIME = 0xD6E8FEB86659FD7D


def hold_out(
    texts: Iterable[str], share: float = 0.1, *, max_characters: int | None = None
) -> tuple[list[str], list[str]]:
    """Split into training and test texts. The second has about `share`, or `max_characters` if that is less.

    The test texts are spread evenly through the corpus and are the same on every run. Documents stay whole,
    but one that is over a hundredth of the corpus, or a tenth of the test text, is cut into blocks of lines.
    Copies of a text, such as a mix makes, all go to one side, and the test texts are `unseen`.
    On each side, a block is a `Continuation` if the text before it there is of the same document.
    """
    if not 0 < share < 1:
        raise IonError(f"The share to hold out must be between 0 and 1, not {share}.")
    documents = [text for text in texts if text]
    total = sum(map(len, documents))
    if max_characters is not None and max_characters < total * share:
        share = max_characters / total
    longest = max(min(total // _ENOUGH_BLOCKS, int(total * share) // _ENOUGH_HELD_OUT_BLOCKS), MIN_BLOCK)
    numbers = accumulate(not isinstance(text, Continuation) for text in documents)
    numbered = [
        (number, block)
        for number, text in zip(numbers, documents, strict=True)
        for block in blocks(text, longest)
    ]
    held = _chosen((block for _, block in numbered), share)
    train = _continued(pair for pair in numbered if pair[1] not in held)
    test = unseen(_continued(pair for pair in numbered if pair[1] in held), train)
    if not (any(map(str.strip, train)) and any(map(str.strip, test))):
        raise IonError(
            "The corpus is too small to split into training and held-out text, once its repeats are left "
            "out: give it more."
        )
    return train, test


def unseen(test: Iterable[str], train: Iterable[str]) -> list[str]:
    r"""`test` without the texts that `train` has, and without long stretches of lines that it has.

    The second catches a licence at the top of many files, or a chapter that stands twice in a book.
    A conversation stays or goes whole.

    >>> licence = "All rights reserved.\n" * 10
    >>> unseen([licence + "New.", "Old."], [licence + "Other.", "Old."])
    ['New.']
    """
    test = list(test)
    wanted = {part.strip() for text in test for part in (text, *text.splitlines())}
    seen = {""}
    for text in train:
        seen |= wanted.intersection(map(str.strip, (text, *text.splitlines())))

    def rest(text: str) -> str:
        if isinstance(text, Conversation):
            return text
        runs = groupby(text.splitlines(keepends=True), lambda line: line.strip() in seen)
        stretches = ((is_seen, "".join(lines)) for is_seen, lines in runs)
        long = min(_COPIED_CHARACTERS, len(text))
        return type(text)("".join(part for is_seen, part in stretches if not is_seen or len(part) < long))

    return [kept for text in test if text.strip() not in seen and (kept := rest(text))]


def _continued(numbered: Iterable[tuple[int, str]]) -> list[str]:
    """The blocks, each of which comes with the number of its document."""
    texts: list[str] = []
    last = None
    for number, block in numbered:
        if number == last:
            texts.append(Continuation(block))
        else:
            texts.append(str(block) if isinstance(block, Continuation) else block)
        last = number
    return texts


def _chosen(texts: Iterable[str], share: float) -> set[str]:
    """Which texts to hold out: for a `share` of 0.1, every tenth, in groups from the longest to the shortest.

    Lengths in a group are within a factor of two, so the held-out characters come close to `share` too.
    A single huge text comes first in that order, and so stays in the training text.
    """
    ranked = enumerate(sorted(dict.fromkeys(texts), key=lambda text: -len(text).bit_length()))
    return {text for rank, text in ranked if int((rank + 1) * share + 0.5) > int(rank * share + 0.5)}


def blocks(text: str, length: int) -> Iterator[str]:
    """The text in blocks of at most `length` characters. A conversation stays whole."""
    if len(text) <= length or isinstance(text, Conversation):
        yield text
        return
    start = 0
    while len(text) - start > length:
        end = next(m for pattern in _ENDS if (m := pattern.search(text, start + length // 2, start + length)))
        yield text[start : end.end()]
        start = end.end()
    yield text[start:]


def passages(text: str, length: int) -> Iterator[str]:
    """As `blocks`, but less even, and cut where the text itself decides: before the line with the top hash.

    So two copies of a text are cut alike, even if one has been cut at a greater length before.
    """
    if len(text) <= length or isinstance(text, Conversation):
        yield text
        return
    found = (
        [match.end() for match in pattern.finditer(text) if match.end() < len(text)] for pattern in _ENDS
    )
    edges = [0, *next(filter(None, found)), len(text)]
    hashes = [xxh3_64_intdigest(to_bytes(text[start:end])) for start, end in pairwise(edges)]
    pending = [(0, len(hashes))]
    while pending:
        first, last = pending.pop()
        if last - first == 1 or edges[last] - edges[first] <= length:
            yield from passages(text[edges[first] : edges[last]], length)
        else:
            top = max(hashes[first + 1 : last])
            ties = [at for at in range(first + 1, last) if hashes[at] == top]
            cut = ties[len(ties) // 2]
            pending += [(cut, last), (first, cut)]


class TextHash(NamedTuple):
    """A text's size, and its bytes as one big number modulo a prime.

    Unlike a digest, it can be put together from pieces that different workers have read.

    >>> TextHash(1, 0x61).then(1, 0x73) == (2, 0x6173)
    True
    """

    size: int = 0
    remainder: int = 0

    def then(self, size: int, remainder: int) -> "TextHash":
        return TextHash(self.size + size, (self.remainder * pow(256, size, PRIME) + remainder) % PRIME)


def lot(text: tuple[int, int], seed: int = 0) -> int:
    """A random number below 2**64 for the document with this `TextHash`. The lowest are held out."""
    size, remainder = text
    digest = hashlib.blake2b(f"{seed} {size} {remainder}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big")
