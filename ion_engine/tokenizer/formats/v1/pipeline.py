"""An ion vocabulary as the tokenizer.json of stock `tokenizers`, a stage at a time."""

from typing import Any, cast

from ion_engine.interface import byte_level
from ion_engine.runtime.text import to_text
from ion_engine.tokenizer.formats import stock
from ion_engine.tokenizer.formats.stock import Stage, escape, replace
from ion_engine.tokenizer.formats.v1.patterns import CONTINUATION, SPACE, WHITE, any_byte, any_of, splitter
from ion_engine.tokenizer.formats.v1.rule import BOUNDARY, OPENERS, SPACES, Rules, split_units
from ion_engine.tokenizer.formats.vocabulary import Vocabulary

_EDGE = "\t"  # sets special tokens apart while decoding; it is neither in one nor in the byte alphabet


def as_stock(vocabulary: Vocabulary) -> dict[str, Any]:
    rules, prefix = cast(Rules, vocabulary.rules), _prefix(vocabulary)
    tokens = zip(vocabulary.pieces, vocabulary.classes, strict=True)
    phrases = (to_text(piece) for piece, kind in tokens if kind == "phrase")
    return stock.document(
        vocabulary,
        {"type": "Sequence", "normalizers": _normalizers(rules)},
        [stock.split(splitter(phrases)), *stock.prefixing(prefix)],
        _model(vocabulary, rules, prefix),
        {"type": "Sequence", "decoders": _decoders(list(vocabulary.specials), prefix)},
    )


def _prefix(vocabulary: Vocabulary) -> str:
    """A character to start each ordinary token's name, if the model would mistake text for a special token.

    Special tokens keep their ids only by standing in the model's vocabulary, where one such as `SEP`
    would match inside a word. One such as `<pad>` is several units, which the model never sees together.
    """
    pieces = set(vocabulary.pieces)
    for data in filter(None, map(byte_level.read, vocabulary.specials)):
        if data in pieces or "\ufffd" in (text := to_text(data)) or len(split_units(text)) == 1:
            return stock.free_prefix(vocabulary)
    return ""


def _normalizers(rules: Rules) -> list[Stage]:
    stages: list[Stage] = [{"type": "Lowercase"}] if rules.lowercase else []
    if rules.whitespace == "drop":
        # The first pattern leaves a lone space alone, as rewriting each would be slow.
        stages += [replace(f"(?! [^{SPACES}])[{SPACES}]+", " "), replace(r"\A | \z", "")]
    # Consuming the mark lets the engine skip ahead to it; \K then leaves the match empty. After an empty
    # match fancy-regex skips a character, so line breaks, which a mark may follow, have their own stage.
    mark = any_of("'" + OPENERS)
    boundary = BOUNDARY.replace(r"\udfff", r"\ud7ff")  # fancy-regex refuses a surrogate
    return [
        *stages,
        {"type": "Prepend", "prepend": " "},
        replace(rf"\n{boundary}", "\n "),
        replace(rf"{mark}\K{boundary}", " "),
        {"type": "ByteLevel"},
    ]


def _model(vocabulary: Vocabulary, rules: Rules, prefix: str) -> Stage:
    vocab = stock.model_vocab(vocabulary, prefix)
    if rules.fallback == "fragments":
        return stock.word_piece(vocab, prefix, Rules.MAX_TOKEN_BYTES + 1)
    # A unit is one token, or else bytes, of which only a space joins the next. Joining two spaces first
    # makes the merges run from left to right.
    seconds = [piece[1:] for piece in vocabulary.pieces if len(piece) == 2 and piece.startswith(b" ")]
    seconds.sort(key=lambda second: second != b" ")
    return {
        "type": "BPE",
        "continuing_subword_prefix": prefix or None,
        "ignore_merges": True,
        "vocab": vocab,
        "merges": [[prefix + SPACE, prefix + byte_level.spell(second)] for second in seconds],
    }


def _decoders(specials: list[str], prefix: str) -> list[Stage]:
    """Unmark each stretch between special tokens.

    This happens in the byte alphabet, where a special token can still be told from text that spells it.
    """
    stages = []
    if specials:
        special = "|".join(map(escape, specials))
        stages += [replace(rf"\A(?=(?:{special})\z)", _EDGE), replace(rf"\A{_EDGE}.+\K", _EDGE)]
    for name in specials:
        if not name.isascii():
            spelled = byte_level.spell(name.encode()).replace(SPACE, " ")
            stages.append(replace(escape(_EDGE + name + _EDGE), _EDGE + spelled + _EDGE))
    return [
        *stages,
        {"type": "Fuse"},
        *([replace(prefix, "")] if prefix else []),
        replace(_boundary_space(), ""),
        replace(rf"\A{SPACE}|{_EDGE}{SPACE}?", ""),
        replace(" ", SPACE),  # only special tokens hold real spaces, which kept them from being unmarked
        stock.BYTE_LEVEL,
    ]


def _boundary_space() -> str:
    """The space that `rule.BOUNDARY` inserts, in the byte alphabet."""
    letter = "|".join(  # `rule.LETTERS` as well-formed UTF-8
        [
            "[A-Za-z]",
            any_byte(range(0xC3, 0xE0)) + CONTINUATION,
            any_byte([0xE0]) + any_byte(range(0xA0, 0xC0)) + CONTINUATION,
            any_byte([0xE1, *range(0xE3, 0xEE)]) + CONTINUATION * 2,
        ]
    )
    after_opener = "|".join(escape(byte_level.spell(opener.encode())) + "." for opener in OPENERS)
    line_break = byte_level.spell(b"\n")
    return (
        f"{SPACE}(?:(?<={line_break}.)(?={SPACE}*(?!{WHITE})[^{_EDGE}])"
        f"|(?<={after_opener}|{WHITE}'.)(?={SPACE}*(?:{letter})))"
    )
