"""The advice on a size as a table, for `ion advise` and the app alike."""

from rich import filesize
from rich.table import Table

from ion_engine.evaluation.advice import ENOUGH_USES, RARE_SHARE, Advice
from ion_tui.display.charts import COLOURS, short


def table(advice: Advice) -> Table:
    drawn = Table(box=None, pad_edge=False, header_style="dim")
    for heading in ("size", "parameters", "embeddings", "words/context", "FLOPs/byte", "too rare", ""):
        drawn.add_column(heading, justify="right")
    for one in advice.estimates:
        chosen = one.size == advice.recommended
        figures = (
            f"{'▶ ' * chosen}{one.size:,}",
            short(one.parameters).replace("G", "B"),
            f"{one.embedding_share:.0%}",
            f"{one.words_in_context:,}",
            short(one.flops_per_byte),
            f"{one.rare_tokens:,} {one.rare_share:>4.0%}",
            "!" * one.too_large,
        )
        drawn.add_row(*figures, style=f"bold {COLOURS[0]}" if chosen else None)
    return drawn


def footnote(advice: Advice) -> str:
    model, text = advice.model, filesize.decimal(advice.training_bytes)
    return (
        f"All are estimates, for width {model.width:,} and depth {model.depth:,}: no model was trained. "
        f"A token is too rare if {text} of such text uses it under {ENOUGH_USES} times. "
        f"! marks a size at which over {RARE_SHARE:.0%} of the tokens are too rare."
    )
