"""What `ion compare` prints."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from ion_engine.evaluation import Comparison
from ion_engine.evaluation.splits import split_alike
from ion_tui.display.highlight import highlight, label
from ion_tui.display.reports import (
    Cells,
    footnotes,
    heading,
    passage_line,
    result_cells,
    side_by_side,
    source_table,
)
from ion_tui.display.text import visible
from ion_tui.display.wording import counted, losses


def vocabularies(found: Comparison, width: int) -> Iterator[RenderableType]:
    entries = found.entries
    columns: list[Cells] = [
        {
            "Vocabulary": f"{entry.stats.vocab_size:,}",
            **{f"  {kind}": f"{count:,}" for kind, count in entry.stats.classes.items()},
            "Tokens no other has": f"{entry.unique.tokens:,}",
            "Phrases no other has": f"{entry.unique.phrases:,}",
        }
        for entry in entries
    ]
    yield from side_by_side([entry.stats.name for entry in entries], columns, width)
    yield f"Shared by all: {found.shared.tokens:,} tokens, of which {found.shared.phrases:,} are phrases."
    overlaps = [("Shared", found.shared), *((f"Only in {one.stats.name}", one.unique) for one in entries)]
    for title, overlap in overlaps:
        if overlap.example_phrases:
            yield Text.assemble(
                (f"{visible(title)}: ", "bold"), " · ".join(map(label, overlap.example_phrases))
            )


def corpus_results(found: Comparison, width: int) -> Iterator[RenderableType]:
    if results := [entry.result for entry in found.entries if entry.result]:
        yield heading(f"On {results[0].measurement.words:,} words")
        yield from side_by_side(
            [one.name for one in results], [result_cells(one, results[0]) for one in results], width
        )
        if results[0].by_source:
            yield from (source_table(results), "")
        yield footnotes(results)
    for index, entry in enumerate(found.entries):
        if entry.wins:
            yield heading(f"Where {entry.stats.name} wins most: its tokens against the next best's")
        yield from (passage_line(passage, index) for passage in entry.wins)


def splits(found: Comparison, text: str) -> Iterator[RenderableType]:
    each = [entry.split or [] for entry in found.entries]
    for entry, tokens, alike in zip(found.entries, each, split_alike(text, each), strict=True):
        assert entry.tally is not None
        differing = sum(token.start not in alike for token in tokens)
        count = f"{counted(len(tokens), 'token')}, {losses(entry.tally)}; {differing:,} split differently"
        yield from (heading(f"{entry.stats.name}: {count}"), highlight(text, tokens, alike=alike))
