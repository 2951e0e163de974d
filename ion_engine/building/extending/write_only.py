"""Phrases that a model writes but is never given: vocabulary entries that no merge makes."""

from collections.abc import Sequence
from typing import Any

import orjson

from ion_engine.building.extending.matching import Matching
from ion_engine.building.extending.published import PublishedBPE
from ion_engine.families.fast import FastTokenizer
from ion_engine.families.served_bpe import WRITE_ONLY_ROUNDS
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError


def with_entries(base: FastTokenizer, phrases: Sequence[str]) -> FastTokenizer:
    """`base` with an id for each phrase. It encodes as before, so it keeps its `tokenizer_class`."""
    published = PublishedBPE(base)
    entries = {published.name_of(phrase): id for id, phrase in enumerate(phrases, len(base))}
    kept = {name: value for name, value in base.published_config.items() if name == "tokenizer_class"}
    return base.with_document(
        published.file(entries), {**kept, WRITE_ONLY_ROUNDS: [*_rounds(base), len(base)]}
    )


def _rounds(tokenizer: BaseTokenizer) -> list[int]:
    """The first id of each round of phrases. There are none unless `tokenizer` is write-only."""
    rounds = tokenizer.published_config.get(WRITE_ONLY_ROUNDS, [])
    if not isinstance(rounds, list) or not all(type(id) is int and 0 < id < len(tokenizer) for id in rounds):
        raise IonError(
            f"The {WRITE_ONLY_ROUNDS} in the tokenizer_config.json of {tokenizer.name} is damaged."
        )
    return rounds


def writer_of(tokenizer: Any) -> Any:
    """What gives the ids that a model of `tokenizer` writes: itself, unless it is write-only."""
    if not (rounds := _rounds(tokenizer)):
        return tokenizer
    document = PublishedBPE(tokenizer).document
    vocabulary = document["model"]["vocab"]
    document["model"]["vocab"] = {name: id for name, id in vocabulary.items() if id < rounds[0]}
    # Tokens that were added since, such as a trainer's padding token, get their ids back at the end.
    added = document["added_tokens"]
    document["added_tokens"] = [token for token in added if token["id"] < rounds[0]]
    later = [token for token in added if token["id"] >= rounds[0]]
    end = min((token["id"] for token in later), default=len(tokenizer))
    result = tokenizer.with_document(orjson.dumps(document))
    for first, after in zip(rounds, [*rounds[1:], end], strict=True):
        phrases = [tokenizer.spelled(id).decode() for id in range(first, after)]
        result = result.with_document(Matching(PublishedBPE(result), phrases, first).document())
    if later:
        document = PublishedBPE(result).document
        result = result.with_document(orjson.dumps(document | {"added_tokens": added}))
    return result


def unread_parts(tokenizer: Any) -> dict[int, list[int]]:
    """Each phrase of a write-only tokenizer, with the ids that a prompt has in its place."""
    if not (rounds := _rounds(tokenizer)):
        return {}
    parts = PublishedBPE(tokenizer).parts
    return {id: parts(tokenizer.spelled(id).decode()) for id in range(rounds[0], len(tokenizer))}
