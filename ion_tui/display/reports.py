"""The tables and charts of measured results, for the commands and the app alike."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from ion_engine.evaluation import BenchmarkReport, Measurement, TokenizerResult
from ion_engine.evaluation.results import SIZE_TOLERANCE
from ion_engine.evaluation.sizes import ION
from ion_engine.evaluation.splits import Passage
from ion_tui.display.charts import COLOURS, bar_chart, line_chart
from ion_tui.display.tables import Fitted, figures
from ion_tui.display.text import elided, visible
from ion_tui.display.wording import losses

CAVEAT = (
    "Fewer tokens means cheaper sequences.\n"
    "Published evidence on model quality is mixed; `ion trial` tests it on your text."
)
_NAME_WIDTH = 23  # what 80 columns leave beside the figures

Cells = dict[str, str | Text]  # a column, by the labels of its rows


def percent(share: float) -> str:
    """A share that is not quite none or all never rounds to either."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


INSIDE_A_TOKEN = (
    "Word ends inside a token: how often a token goes on past the end of a word, as `of the` does past `of`. "
    "Likewise for the starts of lines."
)


def measured_rows(measured: Measurement) -> dict[str, str]:
    return {
        "Tokens": f"{measured.tokens:,}",
        "Tokens per word": f"{measured.tokens_per_word:.3f}",
        "Bytes per token": f"{measured.bytes_per_token:.2f}",
        "Word ends inside a token": percent(measured.word_ends_inside),
        "Line starts inside a token": percent(measured.line_starts_inside),
        "Fallback share": percent(measured.fallback_share),
        "Unknown share": percent(measured.unknown_share),
        "Exact round trips": percent(measured.round_trip_rate),
        "Vocabulary used": percent(measured.vocabulary_used),
    }


def heading(title: str) -> Text:
    return Text(f"\n{visible(title)}", "bold")


def side_by_side(names: Sequence[str], columns: Sequence[Cells], width: int) -> Iterator[RenderableType]:
    """A column for each name, in as many tables as `width` needs. Empty rows are left out."""
    groups: list[list[tuple[str, Cells]]] = []
    room = 0
    for name, cells in zip(names, columns, strict=True):
        needed = 3 + max(map(len, (name, *cells.values())))
        if needed > room:
            groups.append([])
            room = width - max(map(len, cells))
        groups[-1].append((name, cells))
        room -= needed
    for group in groups:
        table = figures("", *(Text(visible(name), overflow="fold") for name, _ in group), ruled=True)
        for index, drawn in enumerate(table.columns):
            drawn.no_wrap = not index  # a long name gives way, and a label does not
        for label in columns[0]:
            if any(row := [cells[label] for _, cells in group]):
                table.add_row(label, *row)
        yield from (table, "")


def result_cells(result: TokenizerResult, baseline: TokenizerResult | None) -> Cells:
    """Every metric, then the changes from `baseline`, then the marks."""
    cells: Cells = {
        "Vocabulary": f"{result.vocab_size:,}",
        **measured_rows(result.measurement),
        "Build time": "" if result.build_seconds is None else f"{result.build_seconds:.2f} s",
        "Encode MB/s": f"{result.encode_mb_per_second:.1f}",
    }
    if baseline:
        for label, change in (
            ("Token change", result.token_change),
            ("Attention, est.", result.attention_change),
        ):
            cells[label] = "baseline" if result is baseline else f"{change(baseline):+,.1%}"
    return cells | {
        "Lossy": Text("lossy" * result.lossy, "yellow"),
        "Size": Text("other size" * result.other_size, "yellow"),
    }


def source_table(results: Sequence[TokenizerResult]) -> Table:
    """A row for each tokenizer on all the text, and then on each source. Changes are from the first."""
    table = figures("", "tokens", "change", "B/token", "unknown", "exact")
    for source in (None, *results[0].by_source):
        parts = [one.measurement if source is None else one.by_source[source] for one in results]
        if results[0].by_source:
            table.add_row(Text("all sources" if source is None else visible(source), "bold"))
        for result, part in zip(results, parts, strict=True):
            size = f" {result.vocab_size:,}"
            table.add_row(
                Text.assemble(elided(visible(result.name), _NAME_WIDTH), (size, "dim")),
                f"{part.tokens:,}",
                "" if part is parts[0] else f"{part.tokens / max(parts[0].tokens, 1) - 1:+.1%}",
                f"{part.bytes_per_token:.2f}",
                Text(percent(part.unknown_share), COLOURS[2] * bool(part.unknown_tokens)),
                Text(percent(part.round_trip_rate), COLOURS[2] * (part.round_trip_rate < 1)),
            )
    return table


def fewest_tokens(results: Sequence[TokenizerResult]) -> str:
    """Names the best of those that gave all the text back, since losing text can lower a count."""
    exact = [one for one in results if one.measurement.round_trip_rate == 1]
    if not exact:
        return "none gives all the text back"
    least = min(one.measurement.tokens for one in exact)
    names = (elided(visible(one.name), _NAME_WIDTH) for one in exact if one.measurement.tokens == least)
    return f"fewest tokens with no loss: {', '.join(names)}"


def passage_line(passage: Passage, winner: int) -> Text:
    own = passage.tallies[winner]
    caveat = "" if own.exact and not own.unknown else f" ({losses(own)})"
    counts = f"{own.tokens:>3} against {passage.rival(winner):<3}"
    return Text.assemble((counts, "bold"), (caveat, COLOURS[2]), " ", visible(passage.text))


def footnotes(results: Sequence[TokenizerResult]) -> Text:
    lines = [
        INSIDE_A_TOKEN,
        "Fallback share: the tokens that are single bytes or pieces of words.",
        "Attention: an estimate of the change in its cost, which grows as the square of the tokens.",
    ]
    if any(result.lossy for result in results):
        lines.append("lossy: it does not give the text back exactly, which can lower its count.")
    if any(result.other_size for result in results):
        lines.append(
            f"other size: its size differs by over {SIZE_TOLERANCE:.0%}, so this is not like for like."
        )
    return Text("\n".join([*lines, CAVEAT]), "dim")


def verdicts(report: BenchmarkReport, size: int) -> Text:
    lines = report.verdicts(size)
    return Text("\n").join(Text(sentence, "bold red" if loses else "") for sentence, loses in lines)


def tokens_chart(results: Sequence[TokenizerResult]) -> Fitted:
    marked = " (* see table)" * any(result.marks for result in results)
    bars = [(one.name + "*" * bool(one.marks), one.measurement.tokens_per_word) for one in results]
    return Fitted(bar_chart, bars, title=f"Tokens per word, lower is better{marked}", stress=ION)


def sweep_chart(results: Sequence[TokenizerResult], height: int = 16) -> Fitted:
    """Compression against real vocabulary size."""
    lossy = {result.name for result in results if result.lossy}
    series: dict[str, list[tuple[float, float]]] = {}
    for result in results:
        name = result.name + " (lossy)" * (result.name in lossy)
        series.setdefault(name, []).append((result.vocab_size, result.measurement.bytes_per_token))
    title = "Bytes per token by vocabulary size, higher is better"
    return Fitted(line_chart, series, height=height, title=title, log_x=True)


def benchmark_report(report: BenchmarkReport, width: int) -> Iterator[RenderableType]:
    """All that `ion benchmark` prints."""
    groups = report.by_size()
    for size, results in groups.items():
        text = results[0].measurement
        yield heading(f"A vocabulary of {size:,} tokens, on {text.words:,} held-out words")
        ion = results[0]
        columns = [
            result_cells(result, report.baseline(size))
            | {"Outcome": Text("ion loses" * (ion.token_change(result) > 0), "bold red")}
            for result in results
        ]
        yield from side_by_side([result.name for result in results], columns, width)
        if ion.by_source:
            yield from (source_table(results), "")
        yield from (verdicts(report, size), "", tokens_chart(results))
    if len(groups) > 1:
        yield from ("", sweep_chart(report.results))
    yield from ("", footnotes(report.results))
