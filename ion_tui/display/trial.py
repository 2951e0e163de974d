"""A trial's table, chart and verdict, for the command and the app alike."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from ion_engine.models.trials.budget import scientific
from ion_engine.models.trials.results import (
    TokenizerResult,
    TrialReport,
)
from ion_tui.display.charts import COLOURS, line_chart, short
from ion_tui.display.progress import short_name
from ion_tui.display.tables import Fitted, figures
from ion_tui.display.text import visible
from ion_tui.display.wording import counted


def trial_table(report: TrialReport) -> Table:
    ion = report.results[0]
    table = figures(
        "", "bits per\nbyte", "ion vs\nthis", "bytes a\ntoken", "size", "parameters", "FLOPs to\nwrite a byte"
    )
    for result in report.results:
        table.add_row(
            Text(short_name(result.name)),
            f"{result.bits_per_byte:.3f}{_spread(result)}",
            "" if result is ion else f"{ion.bits_per_byte / result.bits_per_byte - 1:+.1%}",
            f"{result.bytes_per_token:.2f}",
            f"{result.vocab_size:,}",
            short(result.parameters),
            short(result.flops_per_byte),
        )
    return table


def _by_tokenizer(
    title: str, report: TrialReport, columns: Sequence[Mapping[str, float]], places: int
) -> Table:
    table = figures(title, *(Text(short_name(result.name)) for result in report.results))
    for row in columns[0]:
        table.add_row(
            Text(short_name(row)), *(f"{round(each[row], places) + 0:.{places}f}" for each in columns)
        )
    return table


def trial_tables(report: TrialReport) -> Iterator[RenderableType]:
    """Each is followed by an empty line."""
    yield from (trial_table(report), Text())
    for title, columns, places in (
        ("bits per byte on", [result.by_source for result in report.results], 3),
        ("extra bits where a prompt ends", [result.extra_bits for result in report.results], 1),
    ):
        if columns[0]:
            yield from (_by_tokenizer(title, report, columns, places), Text())


def _spread(result: TokenizerResult) -> str:
    return f" ± {(max(result.by_seed) - min(result.by_seed)) / 2:.3f}" if len(result.by_seed) > 1 else ""


def trial_chart(report: TrialReport) -> Fitted:
    """The first quarter of training is left out, as it would dwarf the differences."""
    curves = {result.name: result.curve[len(result.curve) // 4 :] for result in report.results}
    title = "Bits per byte on the training batches, by FLOPs spent"
    return Fitted(line_chart, curves, height=14, title=title)


def verdict(report: TrialReport) -> str:
    if report.rival is None or report.change is None:
        return "There is no other tokenizer to compare ion with."
    rival = visible(report.rival.name)
    if len(report.results) > 2:
        passed_over = any(each.bits_per_byte < report.rival.bits_per_byte for each in report.results[1:])
        rival += ", the best of the others" + " that are safe at cuts" * passed_over
    change = f"{abs(report.change):.1%} {'fewer' if report.change < 0 else 'more'} bits per byte"
    if report.verdict == "unsafe at cuts":
        leader = "ion" if report.change < 0 else visible(report.rival.name)
        return (
            f"ion takes {change} than {rival}, but {leader} cannot be called better: its models lose over "
            "a bit where a prompt ends at a line start or after a sentence."
        )
    if report.margin is None:
        return (
            f"With one seed it is too close to tell: ion takes {change} than {rival}, but that may be chance."
        )
    chance = f"chance alone could give a gap of {report.margin:.1%}"
    if report.verdict == "too close to tell":
        return f"It is too close to tell: ion takes {change} than {rival}, and {chance}."
    return f"ion is {report.verdict} than {rival}: it takes {change}, while {chance}."


def worth(report: TrialReport) -> Iterator[Text]:
    """What the difference is worth in training, beside what it saves in generating."""
    if report.rival is None:
        return
    rival, cost = (
        visible(report.rival.name),
        report.results[0].flops_per_byte / report.rival.flops_per_byte - 1,
    )
    if (more := report.worth) is not None:
        amount = f"{'at least ' * (more in (-0.5, 1))}{abs(more):.0%} {'less' if more < 0 else 'more'}"
        yield Text(f"In bits per byte, ion is as good as {rival} with {amount} training.")
    yield Text(
        f"To write a byte, ion takes {abs(cost):.0%} {'fewer' if cost < 0 else 'more'} FLOPs than {rival}."
    )


def method(report: TrialReport) -> str:
    budget, seeds = report.budget, len(report.results[0].by_seed)
    parameters = max(result.parameters for result in report.results)
    return (
        f"These models are small: up to {short(parameters)} parameters, in {counted(budget.depth, 'layer')} "
        f"of width {budget.width}{', with composed embeddings' * report.composed}. A large one may differ. "
        f"Each trained for {scientific(budget.flops)} FLOPs and was scored on "
        f"{counted(report.scored_bytes, 'held-out byte')}; lower is better."
    ) + f" ± is half the range of {seeds} seeds." * (seeds > 1)


def small_print(report: TrialReport) -> Iterator[Text]:
    yield Text(method(report), "dim")
    yield from (Text(visible(note), COLOURS[2]) for note in report.notes)


def conclusion(report: TrialReport) -> Iterator[Text]:
    colour = {"better": COLOURS[0], "worse": COLOURS[4]}.get(report.verdict, "")
    yield Text(verdict(report), f"bold {colour}")
    yield from worth(report)
