"""Checking an export against the tokenizer that it came from."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from random import Random
from typing import cast

from ion_engine.corpus.pieces import OPENING_MARKS
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.executors import in_order
from ion_engine.runtime.text import batched
from ion_engine.tokenizer.formats.v2.rule import Rules
from ion_engine.tokenizer.tokenizer import Tokenizer

SAMPLED_TOKENS = 4_000
_PLAIN_CHARACTERS = 2**19  # more than the sample has, so that an export alone waits for no kernel to compile
_PART = 2**14  # characters; `tokenizers` takes over a hundred bytes of memory for each

# What may follow a token and change how it is read: each kind of unit, each boundary, and the longest runs.
_JOINTS = [
    *["", " ", "  ", "\n", "\n ", "\r\n", "\t", "s", "Q", "é", "龘", "🦊", "7", "2026", ".", ". ", " '"],
    *OPENING_MARKS[1:],
    *(character * 65 for character in "a= "),
]


def sample(tokenizer: Tokenizer) -> Iterator[str]:
    """Texts made of the tokenizer's own tokens, alone and in contexts that test where they end."""
    random = Random(0)
    ids = random.sample(range(tokenizer.vocab_size), min(SAMPLED_TOKENS, tokenizer.vocab_size))
    texts = [tokenizer.decode([id]) for id in ids]
    yield from _JOINTS
    yield from (f"{name}a {name} a" for name in tokenizer.special_tokens)
    for text in texts:
        yield random.choice(_JOINTS) + text + random.choice(_JOINTS) + random.choice(texts) + " " + text


def verify(
    program: str,
    tokenizer: Tokenizer,
    encode: Callable[[str], list[int]],
    decode: Callable[[list[int]], str],
    texts: Iterable[str],
    job: Job,
    *,
    allow_special: bool = False,
) -> int:
    """Raise unless `program` agrees with `tokenizer` on its sample and on `texts`. Returns their number.

    A long text is checked in parts, each as a text of its own.
    """
    tokenizer = plain_at_first(tokenizer)
    between = [id for special in tokenizer.all_special_ids for id in (special, *tokenizer.encode("a"))]
    if decode(between) != tokenizer.decode(between):
        raise IonError(f"Nothing was exported: {program} decodes the special tokens differently.")
    tried = 0

    def parts() -> Iterator[str]:
        nonlocal tried
        for text in chain(sample(tokenizer), texts):
            tried += 1
            for start in range(0, len(text) or 1, _PART):
                # Other programs refuse a lone surrogate, so those are left out.
                yield text[start : start + _PART].encode(errors="ignore").decode()

    def check(task: list[str]) -> None:
        for part in task:
            ids = tokenizer.encode(part, allow_special=allow_special)
            if encode(part) != ids:
                raise IonError(f"Nothing was exported: {program} gives other ids for {part[:80]!r}.")
            if decode(ids) != tokenizer.decode(ids):
                raise IonError(f"Nothing was exported: {program} decodes {part[:80]!r} differently.")

    for _ in in_order(check, batched(parts(), _PART, overhead=1)):  # the libraries release the GIL
        job.check()
    return tried


def is_longest_match(tokenizer: Tokenizer) -> bool:
    """Whether a tokenizer of format 2.0 always takes the longest token, even where that cuts a word."""
    return not any(map(cast(Rules, tokenizer.vocabulary.rules).is_bounded, tokenizer.vocabulary.pieces))


def plain_at_first(tokenizer: Tokenizer) -> Tokenizer:
    """A copy that loads its kernels only for a long check."""
    copy = Tokenizer(tokenizer.vocabulary)
    copy._warm_up = _PLAIN_CHARACTERS
    return copy
