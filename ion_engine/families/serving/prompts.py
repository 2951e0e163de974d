"""Prompts that end inside a token."""

from dataclasses import replace
from typing import Any

from ion_engine.families.serving.opening import opened
from ion_engine.families.serving.published import ServedBPE
from ion_engine.runtime.errors import IonError
from ion_engine.tokenizer.formats.codec import Prompt
from ion_engine.tokenizer.tokenizer import Tokenizer


def split_prompt(tokenizer: Any, text: str, *, allow_special: bool = False) -> Prompt:
    """Split `text` into the ids that no continuation can change and the text left over.

    With `allow_special`, text that spells a special token becomes that token.

    >>> prompt = split_prompt(tokenizer, "We walk as soon")
    >>> tokenizer.decode(prompt.ids) + prompt.rest, prompt.rest.endswith(" as soon")
    ('We walk as soon', True)
    """
    if not isinstance(text, str):
        raise TypeError("split_prompt takes a tokenizer and then a str.")
    tokenizer = opened(tokenizer)
    if isinstance(tokenizer, ServedBPE):
        prompt = tokenizer.split_prompt(tokenizer.tokenizer.encode(text, allow_special=allow_special))
        # SentencePiece puts a space before a text's first word.
        return prompt if text.endswith(prompt.rest) else replace(prompt, rest=prompt.rest.removeprefix(" "))
    if not isinstance(tokenizer, Tokenizer):
        raise IonError("A four-key file cannot split a prompt: build the tokenizer again.")
    last = tokenizer._stretches(text)[-1][0] if allow_special else text
    prompt = tokenizer.codec.split_prompt(last)
    return replace(prompt, ids=tokenizer.encode(text.removesuffix(last), allow_special=True) + prompt.ids)
