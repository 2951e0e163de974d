"""tokenizer.json: writing it, and reading it back with every claim checked."""

from dataclasses import asdict, fields, replace
from typing import Any, get_args, get_type_hints

import orjson

from ion_engine.interface.base import TokenClass
from ion_engine.runtime.errors import IonError
from ion_engine.tokenizer.formats.codec import Codec
from ion_engine.tokenizer.formats.names import check_special, name_of, piece_of, quoted
from ion_engine.tokenizer.formats.rules import Rules
from ion_engine.tokenizer.formats.stock import stage_types
from ion_engine.tokenizer.formats.v1 import basic
from ion_engine.tokenizer.formats.v1 import codec as v1_codec
from ion_engine.tokenizer.formats.v1 import rule as v1_rule
from ion_engine.tokenizer.formats.v2 import codec as v2_codec
from ion_engine.tokenizer.formats.v2 import rule as v2_rule
from ion_engine.tokenizer.formats.vocabulary import Vocabulary

FORMATS: dict[str, tuple[type[Rules], type[Codec]]] = {
    "1.0": (v1_rule.Rules, v1_codec.Codec),
    "2.0": (v2_rule.Rules, v2_codec.Codec),
}
BASIC_KEYS = {"version", "vocab_size", "vocab", "token_classes"}
CLASSES: tuple[TokenClass, ...] = get_args(TokenClass)


def codec_for(rules: Rules) -> type[Codec]:
    return FORMATS[rules.VERSION][1] if rules.IS_BUILT else basic.BasicCodec


def dumps(vocabulary: Vocabulary, preferences: dict[str, Any] | None = None) -> bytes:
    by_class: dict[str, list[str]] = {kind: [] for kind in CLASSES}
    for name, kind in zip(vocabulary.names, vocabulary.classes, strict=True):
        by_class[kind].append(name)
    # These rules came later. Leaving them out when they are off keeps an older file's bytes as they were.
    unused = [("split_lines", False), ("split_sentences", False)]
    rules = dict(rule for rule in asdict(vocabulary.rules).items() if rule not in unused)
    document: dict[str, Any] = {"version": vocabulary.rules.VERSION, "vocab_size": len(vocabulary)}
    if vocabulary.rules.IS_BUILT:
        document |= {"rules": rules, "take_needed": vocabulary.take_needed}
    if vocabulary.chat_template is not None:
        document["chat_template"] = vocabulary.chat_template
    document |= {"vocab": vocabulary.ids, "token_classes": by_class}
    if preferences:
        document["preferences"] = preferences
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def loads(data: bytes, source: str) -> tuple[Vocabulary, dict[str, Any]]:
    """The vocabulary in `data`, and its preferences."""
    try:
        document = orjson.loads(data.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise IonError(f"{source} is corrupt or not a tokenizer: bad JSON at line {error.lineno}.") from None
    if isinstance(document, dict) and "model" in document and "token_classes" not in document:
        raise IonError(f"{source} is not an ion tokenizer but a Hugging Face one, which `load` opens.")
    if not isinstance(document, dict) or not {"vocab", "token_classes"} & document.keys():
        raise IonError(f"{source} is not an ion tokenizer: it has no `vocab` and `token_classes`.")
    if "version" in document and document["version"] not in tuple(FORMATS):
        known = " and ".join(map(repr, FORMATS))
        raise IonError(
            f"{source} has format version {quoted(document['version'])}, and this ion reads {known}: "
            "if the file is newer, upgrade ion."
        )
    try:
        if not isinstance(preferences := document.get("preferences", {}), dict):
            raise IonError("its `preferences` are not a JSON object")
        return _read(document), preferences
    except IonError as error:
        raise IonError(f"{source} is corrupt: {str(error).rstrip('.')}.") from None


def _read(document: dict[str, Any]) -> Vocabulary:
    if missing := sorted(BASIC_KEYS - document.keys()):
        raise IonError(f"it has no `{missing[0]}`")
    names = _names(document["vocab"], document["vocab_size"])
    classes = _classes(document["token_classes"], document["vocab"])
    if "rules" not in document and document["version"] == "1.0":
        return basic.basic_vocabulary(names, classes)
    if sum(len(document["token_classes"].get(kind, [])) for kind in CLASSES) > len(names):
        raise IonError("a token stands twice in `token_classes`")
    pieces = [b"" if kind == "special" else piece_of(name) for name, kind in zip(names, classes, strict=True)]
    distinct = set(pieces) - {b""}
    rules = _rules(FORMATS[document["version"]][0], document.get("rules", {}))
    if len(distinct) != len(names) - classes.count("special"):
        raise IonError("a token is empty or stands twice")
    spelling = {piece for piece, kind in zip(pieces, classes, strict=True) if kind != "phrase"}
    if missing_piece := next((piece for piece in rules.alphabet if piece not in spelling), None):
        raise IonError(f"part of the fallback alphabet is missing: {name_of(missing_piece, ())!r}")
    if max(map(len, distinct)) > rules.MAX_TOKEN_BYTES:
        raise IonError(f"a token is longer than {rules.MAX_TOKEN_BYTES:,} bytes")
    for name, piece, kind in zip(names, pieces, classes, strict=True):
        if kind == "special":
            check_special(name)
        elif fault := rules.fault(piece, kind):
            raise IonError(f"the {kind} token {quoted(name)} {fault}")
    if not isinstance(template := document.get("chat_template"), str | None):
        raise IonError("`chat_template` is not text")
    return Vocabulary(names, pieces, classes, rules, document.get("take_needed") is True, template)


def _names(vocab: Any, size: Any) -> list[str]:
    if not isinstance(vocab, dict) or not vocab or "" in vocab or set(map(type, vocab.values())) != {int}:
        raise IonError("`vocab` must map tokens to whole numbers")
    if size != len(vocab):
        raise IonError(f"`vocab_size` is {quoted(size)}, but `vocab` has {len(vocab):,} tokens")
    if sorted(vocab.values()) != list(range(len(vocab))):
        raise IonError("its ids do not run from 0 without a gap or a repeat")
    return sorted(vocab, key=vocab.__getitem__)


def _classes(lists: Any, vocab: dict[str, int]) -> list[TokenClass]:
    if not isinstance(lists, dict) or not all(isinstance(lists.get(kind, []), list) for kind in CLASSES):
        raise IonError(f"`token_classes` must hold the lists {', '.join(CLASSES)}")
    found: dict[int, TokenClass] = {}
    for kind in CLASSES:
        for item in lists.get(kind, []):
            name = item.get("token") if isinstance(item, dict) else item
            if not isinstance(name, str) or name not in vocab:
                raise IonError(f"the {kind} token {quoted(name)} is not in `vocab`")
            if isinstance(item, dict) and item.get("id", vocab[name]) != vocab[name]:
                raise IonError(f"the token {quoted(name)} has two different ids")
            # A basic file may list "a" as a word and as a letter; it serves as both.
            found.setdefault(vocab[name], kind)
    if len(found) != len(vocab):
        raise IonError(
            f"the token {quoted(next(n for n, id in vocab.items() if id not in found))} has no class"
        )
    return [found[id] for id in range(len(vocab))]


def _rules(kind: type[Rules], stored: Any) -> Rules:
    """An absent rule has its default, so a later release can add one and still read every file."""
    if not isinstance(stored, dict):
        raise IonError("its `rules` are not a JSON object")
    hints = get_type_hints(kind)
    choices = {field.name: get_args(hints[field.name]) or (False, True) for field in fields(kind)}
    for name, value in stored.items():
        if value not in choices.get(name, ()) or not isinstance(value, str | bool):
            raise IonError(
                f"its `rules` are not ones that this ion knows ({quoted(name)} is {quoted(value)})"
            )
    return kind(**stored)


def evident_rules(document: dict[str, Any], pieces: list[bytes]) -> Rules:
    """The rules that the tokens of an export obey, for one from before they were stored in its config."""
    normalizers = stage_types(document["normalizer"])
    if normalizers <= {"ByteLevel"}:
        rules = v2_rule.Rules(match="words" if "(?!" in repr(document["pre_tokenizer"]) else "bytes")
        tokens = set(pieces) - {b""}
        limits: Any = ({"digits": "single"}, {"digits": "pairs"}, {"split_lines": True})
        for limit in limits:
            stricter = replace(rules, **limit)
            if tokens.issuperset(stricter.alphabet) and not any(stricter.fault(each, "") for each in tokens):
                rules = stricter
        return rules
    return v1_rule.Rules(
        lowercase="Lowercase" in normalizers,
        whitespace="drop" if repr(r"\A | \z") in repr(document["normalizer"]) else "keep",
        fallback="fragments" if document["model"]["type"] == "WordPiece" else "characters",
    )
