"""What a chat template writes around a message. It is a program, so made-up conversations are run to see."""

import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from ion_engine.interface.chat import ChatTemplate, Message, Rendered, as_blocks, template_named
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import StrPath

# A template's markers have the first of these shapes that it uses. So beside `<|im_start|>`, a tag such
# as `<think>` is text, which a message may hold too. Gemma 4's have one bar: `<|turn>` and `<turn|>`.
_BARRED = r"<[|｜][^\s<>]+>|<[^\s<>]+[|｜]>"
_PLAIN = r"</?[A-Za-z]\w*>|\[/?g?[A-Z][A-Z_]+\]"
_NO_ROLES = {"bos_token": "", "eos_token": ""}
_ASKED, _ANSWERED, _ARGUMENT = "Which one", "That one", "Over there"
_SYSTEM = {"role": "system", "content": _ASKED}
_QUESTION = {"role": "user", "content": _ASKED}
_ANSWER = {"role": "assistant", "content": _ANSWERED}
_FUNCTION = {"name": "look", "arguments": {"place": _ARGUMENT}}
_CALL = {
    "role": "assistant",
    "content": "",
    "tool_calls": [{"id": "call00001", "type": "function", "function": _FUNCTION}],
}


def _probe(template: ChatTemplate, *messages: Message, prompt: bool = False) -> Rendered:
    """The messages, which hold `_QUESTION`, as strings or else as the typed blocks that some insist on."""
    failure = IonError("This is no chat template, as it does not write what the `messages` say.")
    for spelled in (messages, [*map(as_blocks, messages)]):
        try:
            if _ASKED in (rendered := template.render(spelled, add_generation_prompt=prompt)).text:
                return rendered
        except IonError as error:
            failure = error if spelled is messages else failure
    raise failure


def usable_template(name_or_path: StrPath) -> str:
    """`template_named`, if that renders a conversation."""
    source = template_named(name_or_path)
    try:
        _probe(ChatTemplate(source, _NO_ROLES), _QUESTION, _ANSWER)
    except IonError as error:
        raise IonError(f"{name_or_path}: {error}") from None
    return source


def _conversations(template: ChatTemplate, *messages: Message, prompt: bool = False) -> list[str]:
    """The messages without a system turn and with one, if the template does not refuse that."""
    texts = []
    for opening in ([], [_SYSTEM]):
        with suppress(IonError):
            texts.append(_probe(template, *opening, *messages, prompt=prompt).text)
    return texts


@lru_cache(maxsize=16)
def special_tokens_of(source: str) -> tuple[str, ...]:
    """The markers that the template itself writes.

    >>> special_tokens_of(template_named("chatml"))
    ('<|im_start|>', '<|im_end|>')
    """
    from ion_engine.interface import templates

    # Some markers are put together, as in `'<|' + message.role + '|>'`.
    texts = _conversations(ChatTemplate(source, _NO_ROLES), _QUESTION, _ANSWER)
    written = " ".join([*templates.literals(source), *texts])
    markers = re.findall(_BARRED, written) or re.findall(_PLAIN, written)
    for text in texts:
        # Tags of any shape are markers if they start the text or end the reply: `[gMASK]<sop>` in GLM.
        for edge in (text, text.partition(_ANSWERED)[2]):
            markers += re.findall(_PLAIN, re.match(f"(?:{_PLAIN})*", edge)[0])  # type: ignore[index]
    return tuple(dict.fromkeys(markers))


def generation_header(template: ChatTemplate) -> tuple[str, bool]:
    r"""The ordinary text that ends a generation prompt, and whether a special token comes just before it.

    >>> generation_header(ChatTemplate(template_named("chatml"), {}, ["<|im_start|>"]))
    ('assistant\n', True)
    """
    after_question = _probe(template, _QUESTION, prompt=True).text.rpartition(_ASKED)[2]
    *before, header = template.specials.split(after_question)
    return header, bool(before)


def headers_and_trailers(template: ChatTemplate) -> tuple[set[str], set[str]]:
    r"""The ordinary text before and after any message, as far as a special token: `user\n` in ChatML."""
    headers, trailers = set(), set()
    for text in _conversations(template, _QUESTION, _ANSWER, _QUESTION, prompt=True):
        between = [*map(template.specials.split, re.split(f"{_ASKED}|{_ANSWERED}", text))]
        headers |= {stretches[-1] for stretches in between}
        trailers |= {stretches[0] for stretches in between[1:]}
    return headers, trailers


class Endings(NamedTuple):
    """The special token that ends the last reply, one that another turn follows, and a tool call."""

    last_reply: str | None
    earlier_reply: str | None
    tool_call: str | None


def endings(template: ChatTemplate) -> Endings:
    """Where a model's turn ends.

    >>> endings(ChatTemplate(template_named("chatml"), {}, ["<|im_start|>", "<|im_end|>"])).last_reply
    '<|im_end|>'
    """
    markers_in = template.specials.findall

    def after(said: str, *messages: Message) -> list[str]:
        with suppress(IonError):
            _, found, rest = _probe(template, _QUESTION, *messages).text.rpartition(said)
            if found:
                return markers_in(rest)
        return []

    opening, _, closing = _probe(template, _QUESTION, prompt=True).text.partition(_ASKED)
    openers = {*markers_in(opening)} - {*markers_in(closing)[:1]}
    others = {*openers, template.roles.get("eos_token")}
    last, earlier = after(_ANSWERED, _ANSWER), after(_ANSWERED, _ANSWER, _QUESTION)
    # Of several in a row, as in Cohere's `<|END_RESPONSE|><|END_OF_TURN_TOKEN|>`, the last ends the turn.
    if shared := [*takewhile(lambda marker: marker not in others, last[: shared_length(last, earlier)])]:
        last = earlier = shared[-1:]
    call = after(_ARGUMENT, _CALL)
    call = [marker for marker in call if marker in last[:1]] or call[-1:]
    return Endings(*(next(iter(found), None) for found in (last, earlier, call)))


def shared_length(first: Sequence[Any], second: Sequence[Any]) -> int:
    """How many items they start with in common."""
    return sum(takewhile(bool, map(operator.eq, first, second)))
