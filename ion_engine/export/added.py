"""Tokens that `add_tokens` of `transformers` gave an export."""

from dataclasses import replace
from typing import Any, NamedTuple

import orjson

from ion_engine.families.fast import PublishedTokenizer
from ion_engine.families.loading.exports import recover
from ion_engine.interface import pretrained
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError
from ion_engine.tokenizer.tokenizer import Tokenizer


class Added(NamedTuple):
    """A token that is cut out of a text before the rest is encoded, as special tokens are."""

    id: int
    content: str
    special: bool
    has_options: bool


def added_in(document: dict[str, Any]) -> list[Added]:
    """The added tokens of a tokenizer.json, by id."""
    return sorted(
        Added(t["id"], t["content"], t["special"], t["single_word"] or t["lstrip"] or t["rstrip"])
        for t in document["added_tokens"]
    )


def split_added(tokenizer: BaseTokenizer) -> tuple[BaseTokenizer, list[Added]]:
    """For an export with more tokens, ion's tokenizer and those tokens. Any other comes back as it is."""
    stamp = tokenizer.published_config.get("ion")
    if not (isinstance(tokenizer, PublishedTokenizer) and isinstance(stamp, dict)):
        return tokenizer, []
    document = orjson.loads(tokenizer.source)
    size = len(document["model"]["vocab"])
    kept = [token for token in document["added_tokens"] if token["special"] and token["id"] < size]
    own = recover(PublishedTokenizer(orjson.dumps(document | {"added_tokens": kept})), stamp)
    if not isinstance(own, Tokenizer):
        return tokenizer, []
    pretrained.configure(own, tokenizer.published_config)
    return own, [token for token in added_in(document) if token.content not in own.special_tokens]


def with_added(tokenizer: Tokenizer, added: list[Added]) -> Tokenizer:
    """A copy that has `added` as special tokens, which is how llama.cpp finds them in a text."""
    old, names = tokenizer.vocabulary, [token.content for token in added]
    for id, token in enumerate(added, len(old)):
        if token.id < len(old):
            fault = "was a token already"
        elif token.id != id:
            fault = f"has the id {token.id:,} where {id:,} comes next"
        elif token.has_options:
            fault = "has lstrip, rstrip or single_word set"
        else:
            continue
        raise IonError(f"The added token {token.content!r:.80} {fault}, and llama.cpp would misread it.")
    return tokenizer.with_vocabulary(
        replace(
            old,
            names=old.names + names,
            pieces=old.pieces + [b""] * len(names),
            classes=old.classes + ["special"] * len(names),
        )
    )
