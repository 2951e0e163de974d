"""Any tokenizer that a model may have, as an ion tokenizer or a `ServedBPE`."""

from functools import lru_cache
from typing import Any

from ion_engine.families.fast import FastTokenizer, PublishedTokenizer
from ion_engine.families.loading.exports import recover
from ion_engine.families.serving.published import ServedBPE
from ion_engine.interface import pretrained
from ion_engine.runtime.errors import IonError
from ion_engine.tokenizer.tokenizer import VocabularyTokenizer


def opened(tokenizer: Any) -> Any:
    """`tokenizer` may be one that ion or `transformers` loaded."""
    if isinstance(tokenizer, VocabularyTokenizer | ServedBPE):
        return tokenizer
    if not (isinstance(tokenizer, FastTokenizer) or hasattr(tokenizer, "backend_tokenizer")):
        raise IonError(f"This needs an ion or a byte-level BPE tokenizer, not a {type(tokenizer).__name__}.")
    return _converted(tokenizer, len(tokenizer))


@lru_cache(4)  # it takes about a second; `size` is in the key because of `add_tokens`
def _converted(tokenizer: Any, size: int) -> Any:
    if isinstance(tokenizer, FastTokenizer):
        return ServedBPE(tokenizer)
    loaded = recover(
        PublishedTokenizer(tokenizer.backend_tokenizer.to_str().encode(), tokenizer.name_or_path),
        tokenizer.init_kwargs.get("ion", {}),
    )
    pretrained.configure(loaded, tokenizer.special_tokens_map)
    if isinstance(tokenizer.chat_template, str):
        loaded.chat_template = tokenizer.chat_template
    if not isinstance(loaded, FastTokenizer):
        return loaded
    loaded.published_config = tokenizer.init_kwargs  # which marks a write-only extension
    return ServedBPE(loaded)
