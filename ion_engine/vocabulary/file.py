"""tokenizer.json: writing it, and reading it back with every claim checked."""

from dataclasses import asdict
from typing import Any, get_args

import orjson

from ion_engine.base import TokenClass
from ion_engine.errors import IonError
from ion_engine.units.rule import Rules, lower
from ion_engine.vocabulary.names import piece_of
from ion_engine.vocabulary.table import Vocabulary

VERSION = "1.0"
BASIC_KEYS = {"version", "vocab_size", "vocab", "token_classes"}
CLASSES: tuple[TokenClass, ...] = get_args(TokenClass)
MAX_TOKEN_BYTES = 2**15  # a build's longest is 64 units of 258 bytes


def dumps(vocabulary: Vocabulary, *, basic: bool = False) -> bytes:
    by_class: dict[str, list[str]] = {kind: [] for kind in CLASSES}
    for name, kind in zip(vocabulary.names, vocabulary.classes, strict=True):
        by_class[kind].append(name)
    extra = {} if basic else {"rules": asdict(vocabulary.rules), "take_needed": vocabulary.take_needed}
    document = {
        "version": VERSION,
        "vocab_size": len(vocabulary),
        **extra,
        "vocab": vocabulary.ids,
        "token_classes": by_class,
    }
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def loads(data: bytes, source: str) -> tuple[Vocabulary, bool]:
    """The vocabulary in `data`, and whether the file has the basic keys only."""
    try:
        document = orjson.loads(data.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise IonError(f"{source} is corrupt or not a tokenizer: bad JSON at line {error.lineno}.") from None
    if isinstance(document, dict) and "model" in document and "token_classes" not in document:
        raise IonError(f"{source} is not an ion tokenizer but a Hugging Face one, which `load` opens.")
    if not isinstance(document, dict) or not {"vocab", "token_classes"} & document.keys():
        raise IonError(f"{source} is not an ion tokenizer: it has no `vocab` and `token_classes`.")
    if "version" in document and document["version"] != VERSION:
        raise IonError(
            f"{source} has format version {document['version']!r}, and this ion reads {VERSION!r}: "
            "if the file is newer, upgrade ion."
        )
    try:
        return _read(document)
    except IonError as error:
        raise IonError(f"{source} is corrupt: {error}.") from None


def _read(document: dict[str, Any]) -> tuple[Vocabulary, bool]:
    if missing := sorted(BASIC_KEYS - document.keys()):
        raise IonError(f"it has no `{missing[0]}`")
    names = _names(document["vocab"], document["vocab_size"])
    classes = _classes(document["token_classes"], document["vocab"])
    if "rules" not in document:
        return _basic(names, classes), True
    pieces = [b"" if kind == "special" else piece_of(name) for name, kind in zip(names, classes, strict=True)]
    distinct = set(pieces) - {b""}
    rules = _rules(document["rules"])
    if len(distinct) != len(names) - classes.count("special"):
        raise IonError("a token is empty or stands twice")
    if not set(rules.alphabet) <= {p for p, kind in zip(pieces, classes, strict=True) if kind != "phrase"}:
        raise IonError("part of the fallback alphabet is missing")
    if max(map(len, distinct)) > MAX_TOKEN_BYTES:
        raise IonError(f"a token is longer than {MAX_TOKEN_BYTES:,} bytes")
    return Vocabulary(names, pieces, classes, rules, document.get("take_needed") is True), False


def _names(vocab: Any, size: Any) -> list[str]:
    if not isinstance(vocab, dict) or not vocab or "" in vocab or set(map(type, vocab.values())) != {int}:
        raise IonError("`vocab` must map tokens to whole numbers")
    if size != len(vocab):
        raise IonError(f"`vocab_size` is {size!r}, but `vocab` has {len(vocab):,} tokens")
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
                raise IonError(f"the {kind} token {name!r} is not in `vocab`")
            if isinstance(item, dict) and item.get("id", vocab[name]) != vocab[name]:
                raise IonError(f"the token {name!r} has two different ids")
            # A basic file may list "a" as a word and as a letter; it serves as both.
            found.setdefault(vocab[name], kind)
    if len(found) != len(vocab):
        raise IonError(f"the token {next(n for n, id in vocab.items() if id not in found)!r} has no class")
    return [found[id] for id in range(len(vocab))]


def _rules(stored: Any) -> Rules:
    known = [
        Rules(lowercase, whitespace, fallback)
        for lowercase in (False, True)
        for whitespace in ("keep", "drop")
        for fallback in ("fragments", "characters")
    ]
    for rules in known:
        if stored == asdict(rules):
            return rules
    raise IonError("its `rules` are not ones that this ion knows")


def _basic(names: list[str], classes: list[TokenClass]) -> Vocabulary:
    if "<0x00>" in names and "<0xFF>" in names:
        raise IonError("it has ion's byte tokens but no `rules`")

    def text_of(name: str, kind: TokenClass) -> str:
        if kind == "special":
            return ""
        if kind == "fallback":
            return name[1] if len(name) == 3 and name[::2] == "<>" else name
        return " " + (name.replace("_", " ") if kind == "phrase" and " " not in name else name)

    pieces = [lower(text_of(name, kind)).encode() for name, kind in zip(names, classes, strict=True)]
    return Vocabulary(names, pieces, classes, Rules(True, "drop", "characters"))
