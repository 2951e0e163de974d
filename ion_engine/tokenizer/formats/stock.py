"""What every format's tokenizer.json for stock `tokenizers` has in common."""

from itertools import count
from typing import Any

from ion_engine.interface import byte_level
from ion_engine.interface.pretrained import added_token
from ion_engine.tokenizer.formats.vocabulary import Vocabulary

Stage = dict[str, Any]

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
_ESCAPES = {ord(mark): "\\" + mark for mark in "\\^$.|?*+()[]{}"} | {
    code: f"\\x{code:02x}" for code in range(0x20)
}


def escape(text: str) -> str:
    """`text` as a literal for Oniguruma, fancy-regex and JavaScript, which refuses a needless escape."""
    return text.translate(_ESCAPES)


def split(pattern: str) -> Stage:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def replace(pattern: str, content: str) -> Stage:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def stage_types(stage: Any) -> set[str]:
    """The types of a pipeline stage and of those nested in it."""
    if isinstance(stage, list):
        return set().union(*map(stage_types, stage))
    if isinstance(stage, dict):
        return {stage.get("type", "")} | stage_types(list(stage.values()))
    return set()


def free_prefix(vocabulary: Vocabulary) -> str:
    """A character that is neither in a special token nor in the byte alphabet."""
    taken = set("".join(vocabulary.specials))
    return next(chr(code) for code in count(ord("▁")) if chr(code) not in taken)


def prefixing(prefix: str) -> list[Stage]:
    """The pre-tokenizer that puts `prefix`, if there is one, before each piece."""
    stage = {"type": "Metaspace", "replacement": prefix, "prepend_scheme": "always", "split": False}
    return [stage] if prefix else []


def model_vocab(vocabulary: Vocabulary, prefix: str) -> dict[str, int]:
    return {
        prefix + byte_level.spell(piece) if piece else vocabulary.names[id]: id  # a special has no bytes
        for id, piece in enumerate(vocabulary.pieces)
    }


def word_piece(vocab: dict[str, int], prefix: str, longest_input: int) -> Stage:
    """A model that takes the longest token, as ion does. Every byte is a token, so nothing is unknown."""
    return {
        "type": "WordPiece",
        "unk_token": "<unk>",
        "continuing_subword_prefix": prefix,
        "max_input_chars_per_word": longest_input,
        "vocab": vocab,
    }


def document(
    vocabulary: Vocabulary,
    normalizer: Stage | None,
    pre_tokenizers: list[Stage],
    model: Stage,
    decoder: Stage,
) -> dict[str, Any]:
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": id, **added_token(name)} for name, id in vocabulary.specials.items()],
        "normalizer": normalizer,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizers},
        "post_processor": None,
        "decoder": decoder,
        "model": model,
    }
