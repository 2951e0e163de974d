"""The advice on a size as a table, for `ion advise` and the app alike."""

from rich import filesize
from rich.table import Table

from ion_engine.evaluation.advice import ENOUGH_USES, RARE_SHARE, Advice
from ion_tui.display.charts import COLOURS, short, short_count
from ion_tui.display.tables import figures


def table(advice: Advice) -> Table:
    drawn = figures("size", "parameters", "embeddings", "words/context", "FLOPs/byte", "too rare", "")
    drawn.columns[0].justify = "right"
    for one in advice.estimates:
        chosen = one.size == advice.recommended
        cells = (
            f"{'▶ ' * chosen}{one.size:,}",
            short_count(one.parameters),
            f"{one.embedding_share:.0%}",
            f"{one.words_in_context:,}",
            short(one.flops_per_byte),
            f"{one.rare_tokens:,} {one.rare_share:>4.0%}",
            "!" * one.too_large,
        )
        drawn.add_row(*cells, style=f"bold {COLOURS[0]}" if chosen else None)
    return drawn


def footnote(advice: Advice) -> str:
    model, text = advice.model, filesize.decimal(advice.training_bytes)
    return (
        f"All are estimates, for width {model.width:,} and depth {model.depth:,}: no model was trained. "
        f"A token is too rare if {text} of such text uses it under {ENOUGH_USES} times. "
        f"! marks a size at which over {RARE_SHARE:.0%} of the tokens are too rare."
    )
