"""Opening the folder that `ion export` wrote, also after `transformers` has saved it again."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ion_engine.families.fast import FastTokenizer, PublishedTokenizer
from ion_engine.families.spelling import class_of
from ion_engine.interface import byte_level, pretrained
from ion_engine.interface.base import BaseTokenizer, TokenClass
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.tokenizer.formats import file, stock
from ion_engine.tokenizer.formats.vocabulary import Vocabulary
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
    stages = stock.stage_types(exported.document["pre_tokenizer"])
    # An export has no merges, except the few of format 1.0 that join a space to the next byte.
    if "Split" in stages and len(exported.document["model"].get("merges", ())) <= 256:
        with suppress(TypeError, IonError):  # a rule of a later release, or a token that no build makes
            if not _difference(recovered := _recovered(exported, stamp), exported):
                return recovered
    return exported


def _difference(own: Tokenizer, exported: FastTokenizer) -> str | None:
    """How the two behave differently. Their files cannot be compared: a release may write a faster regex."""
    if len(own) != len(exported):
        return f"has {len(own):,} tokens where tokenizer.json has {len(exported):,}"
    vocabulary, names = own.vocabulary, exported.get_vocab()
    spellings = (stock.model_vocab(vocabulary, prefix) for prefix in ("", stock.free_prefix(vocabulary)))
    if names not in spellings or own.special_tokens != exported.special_tokens:
        return "its tokens or their ids are not those of tokenizer.json"
    pieces = vocabulary.pieces[:: max(1, len(own) // _PROBE_TOKENS)]
    texts = [piece.decode(errors="ignore") for piece in pieces]
    probes = [_PROBE, "".join(texts), "s".join(texts)]
    added = exported._frame() != ([], []) or len(exported.document["added_tokens"]) > len(own.special_tokens)
    if added or any(own.encode(text) != exported.encode(text) for text in probes):
        return "splits text otherwise than tokenizer.json"
    return None


def _recovered(exported: FastTokenizer, stamp: dict[str, Any]) -> Tokenizer:
    """The tokenizer behind an export. Classes are not exported, so each is judged from the token's text."""
    document, specials = exported.document, exported.special_tokens
    prefix = document["model"].get("continuing_subword_prefix") or ""
    names = [exported.id_to_token(id) for id in range(len(exported))]
    pieces = [
        b"" if name in specials else byte_level.read(name.removeprefix(prefix)) or b"" for name in names
    ]
    rules = file.evident_rules(document, pieces)
    if "rules" in stamp:
        rules = type(rules)(**stamp["rules"])
    classes: list[TokenClass] = [
        rules.token_class(piece, class_of(piece)) if piece else "special" for piece in pieces
    ]
    vocabulary = Vocabulary(names, pieces, classes, rules, stamp.get("take_needed") is True).renamed()
    return Tokenizer.from_bytes(file.dumps(vocabulary))  # reading the file checks it
