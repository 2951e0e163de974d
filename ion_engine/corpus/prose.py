"""Telling text that a model would read from ids, labels and numbers."""

import re
from collections.abc import Iterator
from typing import Any

_WORDS_IN_A_LABEL = 4  # as in "high school world history"
_LETTER = re.compile(r"[^\W\d_]")
_SENTENCE_OR_LINE_END = re.compile(r"""\s\S{0,40}[.!?…।؟]["'”’)]?\Z|\n""")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{12}|[。！？]")
_CHARACTERS_TESTED = 2000


def prose_in(value: Any) -> Iterator[str]:
    """The strings, at any depth, that have five words, end as a sentence does, or have several lines.

    >>> list(prose_in({"id": "a-17", "topic": "Creative writing", "notes": ["Tarn won."], "score": 0.5}))
    ['Tarn won.']
    """
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from prose_in(item)
    elif isinstance(value, str):
        start = value.strip()[:_CHARACTERS_TESTED]
        words = sum(1 for word in start.split() if _LETTER.search(word))
        if words > _WORDS_IN_A_LABEL or _SENTENCE_OR_LINE_END.search(start) or _UNSPACED.search(start):
            yield value.strip()
