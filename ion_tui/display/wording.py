"""Words that the app and the commands share."""

from typing import TYPE_CHECKING

from ion_engine.building.review import ENOUGH_USES, FEW_DOCUMENTS, LONG_BYTES

if TYPE_CHECKING:
    from ion_engine.building.iterating import Iteration
    from ion_engine.cleaning.report import CleaningReport
    from ion_engine.evaluation.splits import Tally

# Each is `command` in `cli/NAME.py`. The summaries are here so that `--help` imports none of them.
COMMANDS = {
    "tokenize": "Build a tokenizer from a corpus.",
    "iterate": "Adapt a tokenizer to new text, keeping its ids.",
    "name": "Name the special tokens that a build reserved.",
    "extend": "Add a corpus's phrases to a published model.",
    "encode": "Turn text into ids, tokens or training shards.",
    "retokenize": "Another name for encode.",
    "decode": "Turn ids or training shards back into text.",
    "stats": "Describe a tokenizer, and measure it on a corpus.",
    "compare": "Put two or more tokenizers side by side.",
    "benchmark": "Train ion and baselines on one corpus, and measure them.",
    "trial": "Train a small model with ion and with BPE, and compare them.",
    "advise": "Recommend a vocabulary size for a model and a corpus.",
    "clean": "Tidy or simplify a corpus.",
    "export": "Write a tokenizer for transformers, tiktoken, llama.cpp or nanochat.",
    "uninstall": "Remove ion, its cache and its settings.",
    "help": "Show a command's options and examples.",
}
GLOSSARY = {
    "phrase": "one token for several words or marks",
    "word": "one token for a whole word",
    "fallback": "a byte or fragment that spells rare text",
    "##": "no space before",
    "special": "a marker, such as the end of a text",
    "lossy": "decoding does not give the text back exactly",
    "NPMI": "how strongly two parts go together: 0 by chance, 1 always",
    "held-out": "text that was set aside, so that it can test fairly",
    "bits per byte": "how well a model predicts text; lower is better",
    "mask": "marks the tokens that a model is trained to write",
    "shard": "a file of token ids, ready for training",
}
# What an extended model is compared with its base on.
MEASURES = {
    "agreement": "same reply as the base",
    "held_out": "bits per byte on held-out text",
    "other": "bits per byte on other text",
    "replies": "bits per byte on the base's replies",
    "copying": "copying a sentence",
    "recall": "recalling a number",
    "stopping": "ending a short answer",
    "bytes_per_token": "bytes per generated token",
}
EXAMPLE_TEXT = (
    "At the end of the war, a large number of people left for the United States, "
    "where some of them became beekeepers. "
    "It is one of the most unusual stories in the history of the country."
)


def saving(ours: int, theirs: int) -> str:
    """How a count of tokens compares with another."""
    if ours == theirs or not theirs:
        return "the same"
    return f"{abs(1 - ours / theirs):.0%} {'fewer' if ours < theirs else 'more'}"


REASONS = {
    "rare": f"too rare to be learnt (under {ENOUGH_USES} uses)",
    "few documents": f"from few documents ({FEW_DOCUMENTS} at most)",
    "long": f"long enough to be copied text ({LONG_BYTES} bytes or more)",
}


def saved_share(share: float) -> str:
    """The tokens that one token saves, as a share of a text's."""
    return "<0.01%" if 0 < share < 0.0001 else f"{share:.2%}" if share else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def losses(tally: "Tally") -> str:
    """What stands beside a count of tokens."""
    return f"{tally.unknown:,} unknown, {'exact' if tally.exact else 'lossy'}"


def iteration_lines(result: "Iteration", listed_in: object) -> list[str]:
    """`listed_in` is the file that lists any ids that changed meaning."""
    added = f"{counted(result.added, 'token')} added"
    if result.replaced:
        lines = [f"{counted(len(result.replaced), 'id')} changed meaning, as listed in {listed_in}"]
        lines += [added] if result.added else []
    else:
        lines = [f"{added}; every existing id keeps its meaning"]
    text = "held-out new text" if result.held_out else "the new text (too small to hold any out)"
    before, after = result.tokens_before, result.tokens_after
    return [*lines, f"Tokens on {text}: {before:,} before, {after:,} after ({after / before - 1:+.1%})"]


def cleaning_summary(report: "CleaningReport") -> str:
    before, after = report.words_before, report.words_after
    line = f"Words: {before:,} before, {after:,} after"
    if before != after and before:
        line += f" ({(after - before) / before:+.1%})"
    if report.unsettled:
        line += f". Passages left as they were, because cleaning them never ended: {report.unsettled:,}"
    return line
