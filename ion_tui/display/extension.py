"""What an extension saves, and how its model compares with the base."""

from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from ion_engine.models.tuning.report import (
    AS_GOOD,
    BITS,
    FEW_BITS,
    LOST,
    MIN_BYTES,
    SKILLS,
    SPEED,
    ExtensionReport,
)
from ion_engine.models.tuning.texts import is_mostly_replies
from ion_tui.display.tables import figures
from ion_tui.display.text import visible
from ion_tui.display.wording import MEASURES, counted

if TYPE_CHECKING:
    from ion_engine.building.extending.extension import Extension
    from ion_engine.models.tuning.plan import ExtendedModel

VERDICT_STYLES = {"ship": "green", "worse": "yellow", "lost": "red"}
_ANSWER_CHARACTERS = 160
_LEAST_GAIN = 1.05
_MAYBE_SEEN = "text it may have seen"


def saving_lines(extension: "Extension", asked: int | None = None) -> list[str]:
    before, after = extension.tokens_before, extension.tokens_after

    def change(tokens: int) -> str:
        return f" ({tokens / before - 1:+.1%})" if extension.held_out_bytes >= MIN_BYTES else ""

    short = " (all that the corpus has)" if asked and extension.added < asked else ""
    short = " (only what the base is sure of)" if extension.sure else short
    kept = "prompts keep the base's ids" if extension.write_only else "every existing id keeps its meaning"
    verb = "needed to write" if extension.write_only else "on"
    text = "held-out text" if extension.unseen else _MAYBE_SEEN
    lines = [
        f"{counted(extension.added, 'token')} added{short}; {kept}",
        f"Tokens {verb} {text}: {before:,} before, {after:,} after{change(after)}",
    ]
    if (free := extension.tokens_with_digits) is not None:
        lines.append(f"With digits merged too: {free:,}{change(free)}")
    if (written := extension.tokens_write_only) is not None:
        lines.append(f"For a tuned model, whose prompts get no phrases: {written:,}{change(written)}")
    elif not extension.sure and is_mostly_replies(extension.held_out):
        lines.append("A tuned model saves another share: it gets the phrases that its base is sure of.")
    return lines


def _more_bits(base: float, extended: float) -> str:
    return f"{extended - base:+.3f}" if base < FEW_BITS else f"{extended / base - 1:+.1%}"


def model_lines(model: "ExtendedModel") -> list[str]:
    lines = [f"Parameters: {model.parameters_before:,} before, {model.parameters_after:,} after"]
    if model.tuned is None:
        if model.scored_bytes >= MIN_BYTES:
            lines.append(
                f"Bits per byte on held-out text: {model.base:.3f} for the base, {model.untuned:.3f} untuned "
                f"({_more_bits(model.base, model.untuned)}; lower is better)"
            )
        lines.append("The model is untuned, and worse than its base until you tune it.")
    return lines


def _labels(report: ExtensionReport) -> dict[str, str]:
    return MEASURES if report.unseen else MEASURES | {"held_out": f"bits per byte on {_MAYBE_SEEN}"}


def report_table(report: ExtensionReport) -> Table:
    table = figures("", "base", "extended", "change", "measured on")
    worse, lost = report.beyond(AS_GOOD), report.beyond(LOST)
    for name, (base, extended, amount) in report.measures.items():
        if name in SKILLS:
            cells = f"{base:.0%}", f"{extended:.0%}", f"{round(100 * (extended - base)):+} points"
        elif name in BITS:
            cells = f"{base:.3f}", f"{extended:.3f}", _more_bits(base, extended)
        else:
            cells = f"{base:.2f}", f"{extended:.2f}", f"{extended / base:.2f}×"
        style = VERDICT_STYLES["lost"] if name in lost else VERDICT_STYLES["worse"] if name in worse else ""
        table.add_row(
            _labels(report)[name],
            *cells,
            counted(amount, "prompt" if name in SKILLS else "byte"),
            style=style,
        )
    return table


def answers_table(report: ExtensionReport) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold", padding=(0, 1, 1, 1), expand=True)
    for name in ("prompt", "base", "extended"):
        table.add_column(name, ratio=1, overflow="fold")
    for answer in report.answers:
        texts = (" ".join(text.split()) for text in answer)
        cut = (text[:_ANSWER_CHARACTERS] + "…" * (len(text) > _ANSWER_CHARACTERS) for text in texts)
        table.add_row(*(Text(visible(text)) for text in cut))
    return table


def verdict(report: ExtensionReport) -> Text:
    def listed(limits: dict[str, float]) -> str:
        return "; ".join(_labels(report)[name] for name in report.beyond(limits))

    if report.verdict == "lost":
        text = f"Do not ship this model. It is far worse than its base at: {listed(LOST)}."
    elif report.verdict == "worse" and not report.beyond(AS_GOOD):
        text = (
            "Nothing here shows that this model is fit to ship. Check it on more conversations of its task."
        )
    elif report.verdict == "worse":
        text = (
            f"Try this model on your own task before you ship it. It is somewhat worse at: {listed(AS_GOOD)}."
        )
    else:
        text = "Fit to ship: on these probes, this model is about as good as its base."
    if (speed := report.measures.get(SPEED)) and speed.extended < _LEAST_GAIN * speed.base:
        text += " It seldom writes a phrase, so it is no faster."
    return Text(text, VERDICT_STYLES[report.verdict])
