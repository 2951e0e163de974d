"""Format 2.0 for other programs: one regex cuts a text into its tokens, and a model only looks them up."""

import re
from collections.abc import Iterator
from typing import Any, cast

from ion_engine.interface import byte_level
from ion_engine.runtime.errors import IonError
from ion_engine.tokenizer.formats import stock
from ion_engine.tokenizer.formats.patterns import Choice, longest_of
from ion_engine.tokenizer.formats.v2.rule import LETTERS, Rules
from ion_engine.tokenizer.formats.vocabulary import Vocabulary

_NOT_INSIDE_A_WORD = f"(?!(?<=[{LETTERS}])[{LETTERS}])"
# This always holds. Without a look-around after the trie, fancy-regex builds an automaton from it, which is
# ten times slower at 20,000 tokens.
_ANYWHERE = r"(?<=[\s\S])"
# Before any character, this holds in Oniguruma, the engine of `tokenizers` before 1.0. In fancy-regex `~~` is
# a symmetric difference, so the class is empty, and `\G` ends the search at the first failure.
_ONLY_IN_ONIGURUMA = r"\G(?=[\s\S~~\s\S])"
_is_word = re.compile(f" ?[{LETTERS}]+").fullmatch


def pattern(vocabulary: Vocabulary) -> str:
    """A regex that matches the next token, or else one character, which is a token or falls to its bytes."""
    return _next_of(list(_tokens(vocabulary)))


def _next_of(tokens: list[Choice]) -> str:
    return (f"{longest_of(tokens)}{_ANYWHERE}|" if tokens else "") + r"[\s\S]"


def _tokens(vocabulary: Vocabulary) -> Iterator[Choice]:
    """Those of several characters. Ids are in order of worth, so Zipf's law estimates the uses.

    A token that does not end in a letter always passes the check, so it can share one with bounded tokens.
    """
    has_bounded = cast(Rules, vocabulary.rules).match == "words"
    for rank, piece in enumerate((piece for piece in vocabulary.pieces if len(piece) > 1), 1):
        if len(text := piece.decode()) > 1:
            yield Choice(text, _NOT_INSIDE_A_WORD * (has_bounded and not _is_word(text)), 1 / rank)


def as_stock(vocabulary: Vocabulary) -> dict[str, Any]:
    """The tokenizer.json for `tokenizers`. Its decoder tells grammar engines each token's bytes."""
    prefix = stock.free_prefix(vocabulary) if _would_match_a_special(vocabulary) else ""
    model: stock.Stage = {
        "type": "BPE",
        "continuing_subword_prefix": prefix or None,
        "ignore_merges": True,
        "vocab": stock.model_vocab(vocabulary, prefix),
        "merges": [],
    }
    pre_tokenizers = [stock.split(pattern(vocabulary)), stock.BYTE_LEVEL, *stock.prefixing(prefix)]
    return stock.document(vocabulary, None, pre_tokenizers, model, _decoder(vocabulary, prefix))


def as_word_piece(vocabulary: Vocabulary) -> dict[str, Any]:
    """A tokenizer.json that `tokenizers` 1.0 runs without the regex, for a vocabulary with no bounded token.

    WordPiece is plain longest match, so it gives the same ids for a whole text as for one token at a time.
    1.0 walks a trie, and gets the whole text. Earlier versions would take cubic time, so the regex still cuts
    out each token for them.
    """
    pieces = set(vocabulary.pieces)
    for name in vocabulary.specials:  # WordPiece sees it among the names of ordinary tokens
        if (spelled := byte_level.read(name)) and (spelled in pieces or not name.isascii()):
            raise IonError(f"WordPiece cannot tell the special token {name!r} from ordinary text.")
    longer = enumerate((piece for piece in vocabulary.pieces if len(piece) > 1), 1)
    regex = _next_of([Choice(byte_level.spell(piece), uses=1 / rank) for rank, piece in longer])
    pre_tokenizers = [stock.split(f"{_ONLY_IN_ONIGURUMA}(?:{regex})")]
    model = stock.word_piece(stock.model_vocab(vocabulary, ""), "", 2**31 - 1)
    return stock.document(vocabulary, {"type": "ByteLevel"}, pre_tokenizers, model, stock.BYTE_LEVEL)


def _would_match_a_special(vocabulary: Vocabulary) -> bool:
    """Whether a special token's name, such as `SEP` or `é`, also spells something that the regex cuts off.

    Special tokens keep their ids only by standing in the model's vocabulary, so all other names then get
    a prefix.
    """
    pieces = set(vocabulary.pieces)
    spelled = filter(None, map(byte_level.read, vocabulary.specials))
    return any(data in pieces or len(data.decode(errors="replace")) == 1 for data in spelled)


def _decoder(vocabulary: Vocabulary, prefix: str) -> stock.Stage:
    # `ByteLevel` would read the é of a special token `<é>` as the byte 0xE9. The longest go first, so that
    # no stage rewrites the result of another.
    misread = [name for name in vocabulary.specials if not name.isascii() and byte_level.read(name)]
    stages = [
        stock.replace(rf"\A{stock.escape(name)}\z", byte_level.spell(name.encode()))
        for name in sorted(misread, key=len, reverse=True)
    ]
    stages += [stock.replace(prefix, "")] if prefix else []
    return {"type": "Sequence", "decoders": [*stages, stock.BYTE_LEVEL]} if stages else stock.BYTE_LEVEL
