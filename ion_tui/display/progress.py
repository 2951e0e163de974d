"""The words for each of the engine's events, on a progress bar in the shell and in the app alike."""

from typing import Any, NamedTuple

from rich.filesize import decimal

from ion_tui.display.text import elided, visible
from ion_tui.display.wording import MEASURES, counted

_NAME_WIDTH = 20
_NEARLY = 0.99  # for a step that only a later event can end


class Step(NamedTuple):
    """Events with one `name` move one bar. `fraction` is 1 at the end, and None if the length is unknown."""

    name: str
    fraction: float | None
    detail: str


def short_name(name: str) -> str:
    return elided(visible(name), _NAME_WIDTH)


def amount(size: int, documents: int) -> str:
    return f"{decimal(size)} in {counted(documents, 'document')}"


def step_of(event: Any) -> Step | None:
    """Events go by their classes' names, since importing the classes would load every job for any one."""
    match type(event).__name__:
        case "Reading":
            return Step("Reading", None, amount(event.bytes, event.documents))
        case "Counted":
            whole = event.sampled_bytes == event.bytes  # the words are counted in the sample
            words = f", {counted(event.words, 'word')}" if whole else ""
            return Step("Reading", 1, amount(event.bytes, event.documents) + words)
        case "LayerProgress":
            return Step(f"Layer {event.layer}/{event.layers}", event.fraction, _found(event))
        case "SelectionProgress":
            fraction = event.round / event.rounds if event.rounds else 1
            return Step("Selection", fraction, f"{event.tokens_per_word:.3f} tokens per word")
        case "Cleaning":
            return Step("Cleaning", None, decimal(event.bytes))
        case "Sharding":
            share = min(event.bytes / event.total, _NEARLY) if event.total else None
            return Step("Encoding", share, f"about {decimal(event.bytes)}")
        case "Training":
            return Step("Training", None, f"{event.family} at {event.vocab_size:,}")
        case "Measuring":
            return Step("Measuring", None, f"{visible(event.name)}: {decimal(event.bytes)} encoded")
        case "Measured":
            result = event.result
            detail = f"{result.measurement.tokens:,} tokens with a vocabulary of {result.vocab_size:,}"
            return Step(f"{event.done}/{event.total} {visible(result.name)}", 1, detail)
        case "Scoring" if event.bits_per_byte is None:
            return Step(event.model.capitalize(), None, "measuring")
        case "Scoring":
            return Step(event.model.capitalize(), 1, f"{event.bits_per_byte:.3f} bits per byte")
        case "Replying":
            return Step("Replies", event.fraction, f"{event.replies:,} written by the base")
        case "Tuning":
            return Step("Tuning", event.fraction, f"{counted(event.tokens, 'token')}, loss {event.loss:.2f}")
        case "Checking":
            detail = "compared with the base" if event.fraction == 1 else MEASURES[event.measure]
            return Step("Checking", event.fraction, detail)
        case "Sampled":
            detail = f"{decimal(event.training_bytes)} to train on, {decimal(event.scored_bytes)} to score"
            return Step("Reading", 1, detail)
        case "Preparing" if event.done:
            return Step(short_name(event.name), 1, "tokenizer ready")
        case "Preparing":
            return Step(short_name(event.name), None, "preparing the tokenizer")
        case "Learning":
            detail = (
                f"{event.bits_per_byte:.3f} bits per byte in training" if event.fraction < 1 else "scoring"
            )
            return _model_step(event, min(event.fraction, _NEARLY), detail)
        case "Scored":
            return _model_step(event, 1, f"{event.bits_per_byte:.3f} bits per byte")
    return None


def _found(layer: Any) -> str:
    detail = counted(layer.found, "phrase")
    if layer.fraction >= 1:  # a live bar has no room for this
        detail += f" of up to {2**layer.layer} words"
    if layer.seconds:
        rate = layer.units / layer.seconds
        detail += f", {rate / 1e6:.1f}M words a second" if rate >= 1e5 else f", {rate:,.0f} words a second"
    return detail


def _model_step(event: Any, fraction: float, detail: str) -> Step:
    model = f"{short_name(event.name)}, seed {event.seed + 1}"
    return Step(f"Model {event.run}/{event.runs}", fraction, f"{model}: {detail}")
