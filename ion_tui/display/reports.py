"""The tables and charts of measured results, for the commands and the app alike."""

from collections.abc import Callable, Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from ion_engine.evaluation import BenchmarkReport, TokenizerResult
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

Row = tuple[str, Sequence[str | Text]]


def percent(share: float) -> str:
    """A share that is not quite none or all never rounds to either."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


INSIDE_A_TOKEN = (
    "Word ends inside a token: how often a token goes on past the end of a word, as `of the` does past `of`. "
    "Likewise for the starts of lines."
)
METRICS: dict[str, Callable[[TokenizerResult], str]] = {
    "Vocabulary": lambda result: f"{result.vocab_size:,}",
    "Tokens": lambda result: f"{result.measurement.tokens:,}",
    "Tokens per word": lambda result: f"{result.measurement.tokens_per_word:.3f}",
    "Bytes per token": lambda result: f"{result.measurement.bytes_per_token:.2f}",
    "Word ends inside a token": lambda result: percent(result.measurement.word_ends_inside),
    "Line starts inside a token": lambda result: percent(result.measurement.line_starts_inside),
    "Fallback share": lambda result: percent(result.measurement.fallback_share),
    "Unknown share": lambda result: percent(result.measurement.unknown_share),
    "Exact round trips": lambda result: percent(result.measurement.round_trip_rate),
    "Vocabulary used": lambda result: percent(result.measurement.vocabulary_used),
    "Build time": lambda result: "" if result.build_seconds is None else f"{result.build_seconds:.2f} s",
    "Encode MB/s": lambda result: f"{result.encode_mb_per_second:.1f}",
}


def heading(title: str) -> Text:
    return Text(f"\n{visible(title)}", "bold")


def side_by_side(names: Sequence[str], rows: Sequence[Row], width: int) -> Iterator[RenderableType]:
    """A column for each name, in as many tables as `width` needs. Empty rows are left out."""
    labels = max(len(label) for label, _ in rows)
    groups: list[list[int]] = []
    room = 0
    for column, name in enumerate(names):
        needed = 3 + max(len(name), *(len(cells[column]) for _, cells in rows))
        if needed > room:
            groups.append([])
            room = width - labels
        groups[-1].append(column)
        room -= needed
    for group in groups:
        table = figures("", *(Text(visible(names[column]), overflow="fold") for column in group), ruled=True)
        for index, drawn in enumerate(table.columns):
            drawn.no_wrap = not index  # a long name gives way, and a label does not
        for label, cells in rows:
            if any(cells[column] for column in group):
                table.add_row(Text(label), *(Text.assemble(cells[column]) for column in group))
        yield from (table, "")


def result_rows(results: Sequence[TokenizerResult], baseline: TokenizerResult | None) -> list[Row]:
    """Every metric, then the changes from `baseline`, then the marks."""
    rows: list[Row] = [(label, [shown(result) for result in results]) for label, shown in METRICS.items()]
    if baseline is not None:
        for label, change in (
            ("Token change", TokenizerResult.token_change),
            ("Attention, est.", TokenizerResult.attention_change),
        ):
            cells = ["baseline" if one is baseline else f"{change(one, baseline):+,.1%}" for one in results]
            rows.append((label, cells))
    rows.append(("Lossy", [Text("lossy" * result.lossy, "yellow") for result in results]))
    rows.append(("Size", [Text("other size" * result.other_size, "yellow") for result in results]))
    return rows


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
        rows = result_rows(results, report.baseline(size))
        ion = results[0]
        beaten = [Text("ion loses" * (ion.token_change(result) > 0), "bold red") for result in results]
        yield from side_by_side([result.name for result in results], [*rows, ("Outcome", beaten)], width)
        if ion.by_source:
            yield from (source_table(results), "")
        yield from (verdicts(report, size), "", tokens_chart(results))
    if len(groups) > 1:
        yield from ("", sweep_chart(report.results))
    yield from ("", footnotes(report.results))
