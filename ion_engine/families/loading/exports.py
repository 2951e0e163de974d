"""Opening the folder that `ion export` wrote, also after `transformers` has saved it again."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ion_engine.families.fast import FastTokenizer, PublishedTokenizer
from ion_engine.families.spelling import class_of, stage_types
from ion_engine.interface import byte_level, pretrained
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.text import to_text
from ion_engine.tokenizer.formats import file, stock
from ion_engine.tokenizer.formats.rules import Rules
from ion_engine.tokenizer.formats.v1 import rule as v1
from ion_engine.tokenizer.formats.v2 import rule as v2
from ion_engine.tokenizer.formats.vocabulary import Entry, Vocabulary
from ion_engine.tokenizer.tokenizer import Tokenizer

_PROBE_TOKENS = 2000
_PROBE = ' A  "Text",\n\n\t(as Typed) 1,234 é龘 '


def open_export(folder: Path, stamp: dict[str, Any]) -> BaseTokenizer:
    """ion's own tokenizer if it gives the ids of the folder's tokenizer.json, as models trained on those.

    Otherwise, as after `add_tokens`, that file is run as it stands.
    """
    own_file, stock_file = folder / pretrained.ION_FILE, folder / pretrained.TOKENIZER_FILE
    exported = stock_file.read_bytes()
    as_it_stands = PublishedTokenizer(exported, str(stock_file))
    if own_file.is_file():
        tokenizer = Tokenizer.from_file(own_file)
        if (difference := _difference(tokenizer, as_it_stands)) is None:
            return tokenizer
        if pretrained.stamp(exported).items() <= stamp.items():
            raise IonError(
                f"{own_file} has changed since the export, and {difference}: "
                "name the file to load instead of the folder, or export it again with ",
                Setting("force", True),
                ".",
            )
    return recover(as_it_stands, stamp)


def recover(exported: FastTokenizer, stamp: dict[str, Any]) -> BaseTokenizer:
    """The ion tokenizer that gives the same ids as `exported`, if there is one, and otherwise `exported`."""
    stages = stage_types(exported.document["pre_tokenizer"])
    # An export has no merges, except the few of format 1.0 that join a space to the next byte.
    if "Split" not in stages or len(exported.document["model"].get("merges", ())) > 256:
        return exported
    recovered = _recovered(exported, stamp)
    return exported if recovered is None or _difference(recovered, exported) else recovered


def _difference(own: Tokenizer, exported: FastTokenizer) -> str | None:
    """How the two behave differently. Their files cannot be compared: a release may write a faster regex."""
    if len(own) != len(exported):
        return f"has {len(own):,} tokens where tokenizer.json has {len(exported):,}"
    vocabulary, names = own.vocabulary, exported.get_vocab()
    for prefix in ("", stock.free_prefix(vocabulary)):
        if stock.model_vocab(vocabulary, prefix) == names and own.special_tokens == exported.special_tokens:
            break
    else:
        return "its tokens or their ids are not those of tokenizer.json"
    pieces = vocabulary.pieces[:: max(1, len(own) // _PROBE_TOKENS)]
    texts = [piece.decode(errors="ignore") for piece in pieces]
    probes = [_PROBE, "".join(texts), "s".join(texts)]
    added = exported._frame() != ([], []) or len(exported.document["added_tokens"]) > len(own.special_tokens)
    if added or any(own.encode(text) != exported.encode(text) for text in probes):
        return "splits text otherwise than tokenizer.json"
    return None


def _recovered(exported: FastTokenizer, stamp: dict[str, Any]) -> Tokenizer | None:
    """The tokenizer behind an export. Classes are not exported, so each is judged from the token's text."""
    document, specials = exported.document, exported.special_tokens
    prefix = document["model"].get("continuing_subword_prefix") or ""
    names = [exported.id_to_token(id) for id in range(len(exported))]
    pieces = [
        b"" if name in specials else byte_level.read(name.removeprefix(prefix)) or b"" for name in names
    ]
    rules = _evident_rules(document, pieces)
    try:
        if "rules" in stamp:
            rules = type(rules)(**stamp["rules"])
    except TypeError:  # a rule of a later release
        return None

    def entry(piece: bytes) -> Entry:
        if not isinstance(rules, v1.Rules):
            return piece, class_of(piece)
        if len(v1.split_units(to_text(piece))) > 1:
            return piece, "phrase"
        return piece, "word" if class_of(piece) != "fallback" else "fallback"

    classes: Any = ["special" if name in specials else "word" for name in names]
    blank = Vocabulary(names, [b""] * len(names), classes, rules, stamp.get("take_needed") is True)
    try:
        vocabulary = blank.with_entries((id, entry(piece)) for id, piece in enumerate(pieces) if piece)
        return Tokenizer.from_bytes(file.dumps(vocabulary))
    except IonError:
        return None


def _evident_rules(document: dict[str, Any], pieces: list[bytes]) -> Rules:
    """The rules that the tokens obey, for an export from before they were stored in its config."""
    if stage_types(document["normalizer"]) <= {"ByteLevel"}:
        rules = v2.Rules(match="words" if "(?!" in repr(document["pre_tokenizer"]) else "bytes")
        tokens = set(pieces) - {b""}
        limits: Any = ({"digits": "single"}, {"digits": "pairs"}, {"split_lines": True})
        for limit in limits:
            stricter = replace(rules, **limit)
            if tokens.issuperset(stricter.alphabet) and not any(stricter.fault(each, "") for each in tokens):
                rules = stricter
        return rules
    return v1.Rules(
        lowercase="Lowercase" in stage_types(document["normalizer"]),
        whitespace="drop" if repr(r"\A | \z") in repr(document["normalizer"]) else "keep",
        fallback="fragments" if document["model"]["type"] == "WordPiece" else "characters",
    )
