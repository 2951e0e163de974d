"""What the app's forms call the engine's settings."""

from ion_engine.runtime.errors import Setting, worded
from ion_tui.display.text import visible

LABELS = {
    "max_vocab": "Vocabulary size",
    "vocab_size": "Sizes",
    "take_needed": "Take needed",
    "classic": "Classic",
    "special": "Special tokens",
    "special_tokens": "Special tokens",
    "mix": "Mix",
    "force": "Replace",
    "chat": "Chat format",
    "reserve": "Reserved ids",
    "match": "Match",
    "digits": "Digits",
    "implicit_space": "Implicit space",
    "effort": "Effort",
    "phrase_weight": "Phrase weight",
    "min_phrase_freq": "Min. frequency",
    "phrase_threshold": "Min. NPMI",
    "max_phrase_layers": "Passes",
    "max_memory": "Memory, GB",
    "discovery": "Phrase finder",
    "selection": "Selection",
    "fallback": "Fallback",
    "whitespace": "White space",
    "lowercase": "Lower case",
    "text_field": "Text field",
    "ignore_key": "Ignore keys",
    "document_separator": "Separator",
    "encoding": "Encoding",
    "hf_config": "Config",
    "hf_split": "Split",
    "hf_text_field": "Text field",
    "max_samples": "Max samples",
    "max_sentences": "Max sentences",
    "add": "New tokens",
    "replace": "Replace",
    "allow_special": "Allow special",
    "model": "Model folder",
    "keep_digits": "Keep digits",
    "parameters": "Model size",
    "training_text": "Training text",
    "split_lines": "Split lines",
    "split_sentences": "Split sentences",
    "shortest": "Shortest",
    "exclude": "Exclude",
    "weight": "Weight",
    "max_repeats": "Max repeats",
    "output": "Write to",
    "end_of_turn": "End of turn",
    "inexact": "Inexact",
    "layout": "Layout",
    "validation": "Validation",
    "validation_by": "Taken from",
    "shard_size": "Shard size",
    "document_marks": "Document marks",
    "as_text": "As text",
    "base": "Model",
    "tune": "Tune for",
    "weights": "Weights",
    "write_only": "Write-only",
    "adapt": "Learn the corpus",
    "prompts": "Prompts only",
    "resume": "Tune more",
    "tokenizer": "ion's tokenizer",
    "against": "Against",
    "time": "Time",
    "flops": "FLOPs",
    "seeds": "Seeds",
    "width": "Width",
    "depth": "Depth",
    "context": "Context",
}


def _as_label(setting: Setting) -> str:
    label = f"“{LABELS.get(setting.name) or setting.name.replace('_', ' ').capitalize()}”"
    if setting.value is None or setting.value is True:
        return label
    return f"{label} off" if setting.value is False else f"{label} set to {setting.value}"


def with_labels(message: object) -> str:
    """A message or an error, ready to show, with each setting named as its field is.

    >>> from ion_engine import IonError
    >>> with_labels(IonError("Build with ", Setting("match", "bytes"), "."))
    'Build with “Match” set to bytes.'
    """
    return visible(worded(message, _as_label))
