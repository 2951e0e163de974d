"""Checking an export against the tokenizer that it came from."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from random import Random

from ion_engine.corpus.pieces import OPENING_MARKS
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.executors import in_order
from ion_engine.runtime.text import batched
from ion_engine.tokenizer.plain import PlainTokenizer

SAMPLED_TOKENS = 4_000
_PART = 2**14  # characters; `tokenizers` takes over a hundred bytes of memory for each

# What may follow a token and change how it is read: each kind of unit, each boundary, and the longest runs.
_JOINTS = [
    *["", " ", "  ", "\n", "\n ", "\r\n", "\t", "s", "Q", "é", "龘", "🦊", "7", "2026", ".", ". ", " '"],
    *OPENING_MARKS[1:],
    *(character * 65 for character in "a= "),
]


def sample(tokenizer: PlainTokenizer) -> Iterator[str]:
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
    tokenizer: PlainTokenizer,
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
    vocabulary = tokenizer.vocabulary
    plain = PlainTokenizer(vocabulary)  # so that an export alone waits for no kernel to compile
    between = [id for special in plain.all_special_ids for id in (special, *plain.encode("a"))]
    if decode(between) != plain.decode(between):
        raise IonError(f"Nothing was exported: {program} decodes the special tokens differently.")
    # Without an implicit space a token decodes alike everywhere, so trying each once covers every text.
    in_context = vocabulary.rules.IMPLICIT_SPACE
    every = [id for id, piece in enumerate(vocabulary.pieces) if len(piece) > 1 or piece.isascii()]
    if not in_context and decode(every) != plain.decode(every):
        raise IonError(f"Nothing was exported: {program} decodes a token differently.")
    tried = 0

    def parts(texts: Iterable[str]) -> Iterator[str]:
        nonlocal tried
        for text in texts:
            tried += 1
            for start in range(0, len(text) or 1, _PART):
                # Other programs refuse a lone surrogate, so those are left out.
                yield text[start : start + _PART].encode(errors="ignore").decode()

    def check(ours: PlainTokenizer, task: list[str]) -> None:
        for part in task:
            ids = ours.encode(part, allow_special=allow_special)
            if encode(part) != ids:
                raise IonError(f"Nothing was exported: {program} gives other ids for {part[:80]!r}.")
            if (in_context or ours is plain) and decode(ids) != ours.decode(ids):
                raise IonError(f"Nothing was exported: {program} decodes {part[:80]!r} differently.")

    for ours, some in ((plain, sample(plain)), (tokenizer, texts)):
        tasks = batched(parts(some), _PART, overhead=1)
        for _ in in_order(partial(check, ours), tasks):  # the libraries release the GIL
            job.check()
    return tried
