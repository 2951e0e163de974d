"""The summary of a mix."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ion_tui.display.text import visible

if TYPE_CHECKING:
    from ion_engine import BaseTokenizer, Corpus

_MANY_REPEATS = 10


def mix_lines(corpus: Corpus, tokenizer: BaseTokenizer | None = None) -> list[str]:
    """A line for each source, if the corpus is a mix."""
    from rich.filesize import decimal

    from ion_engine.corpus import Mix

    if not isinstance(corpus, Mix):
        return []
    from ion_engine.evaluation.measuring import bytes_per_token

    lines = []
    for share, texts in zip(corpus.shares(), corpus.by_source().values(), strict=True):
        times = "once" if share.repeats == 1 else f"{float(f'{share.repeats:.3g}'):,g} times"
        rate = f", {bytes_per_token(tokenizer, texts):.2f} bytes per token" if tokenizer else ""
        advice = " (max_repeats limits that)" * (share.repeats > _MANY_REPEATS)
        lines.append(
            f"  {visible(share.name)}: {share.share:.1%}{rate}; {decimal(share.bytes)} read {times}{advice}"
        )
    return lines
