"""From tokens of marked text back to the characters that they cover."""

import re
from collections.abc import Iterable, Iterator

from ion_engine.runtime.text import to_bytes
from ion_engine.tokenizer.formats.v1.rule import BOUNDARY, Rules


def spans(text: str, rules: Rules, pieces: Iterable[bytes]) -> Iterator[tuple[int, int]]:
    """The start and end in `text` of each of its tokens. An inserted space covers nothing."""
    prepared = rules.prepare(text)
    origins = range(len(text)) if rules.lossless else rules.origins(text)
    inserted = {0} | {match.start() - 1 for match in re.finditer(BOUNDARY, " " + prepared)}
    starts: list[int] = []  # for each byte of marked text
    ends: list[int] = []
    for index, (character, origin) in enumerate(zip(prepared, origins, strict=True)):
        if index in inserted:
            starts.append(origin)
            ends.append(origin)
        width = 1 if character < "\x80" else len(to_bytes(character))
        starts += [origin] * width
        ends += [origin + 1] * width
    at = 0
    for piece in pieces:
        yield starts[at], ends[at + len(piece) - 1]
        at += len(piece)
