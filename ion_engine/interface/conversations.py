"""A corpus's conversations through a chat template: all that they say is written, or there is an error."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ion_engine.interface.chat import ChatTemplate, Message, Rendered, as_blocks
from ion_engine.interface.escaping import THINK_CLOSING, THINK_OPENING
from ion_engine.interface.masking import REASONING, THINK_BLOCK, Numbered, masked
from ion_engine.runtime.errors import IonError, Setting

if TYPE_CHECKING:
    from ion_engine.interface.base import BaseTokenizer

_CHARACTERS_QUOTED = 60
_MAX_SHAPES = 10_000
# Keys of a message that hold text, and that only their own family of templates reads.
_RARE_KEYS = ("function_calls", "functions", "tools", "tool_plan", "tool_responses", "channel")
_RESERVED_OPTIONS = ("messages", "tools")
_DESCRIPTIONS = {
    REASONING: "the reasoning ('reasoning_content', 'thinking' or 'reasoning')",
    THINK_BLOCK: "the think block in the 'content'",
}
_PRINTED_BLOCK = re.compile(r"""["']text["']: ?["']Text""")  # as a template for strings prints a list


class Conversation(Protocol):
    """`ion_engine.corpus.Conversation`, which describes these."""

    messages: list[dict[str, Any]]
    tools: list[Any] | None
    options: dict[str, Any]
    untrainable: str | None

    def unknown_prose(self) -> Iterator[tuple[int, str]]: ...


class ChatToken(NamedTuple):
    id: int
    start: int
    end: int
    is_trained: bool


class _Dialect(NamedTuple):
    """A way to spell a conversation for `template`: content as typed blocks, tools as `{"function": …}`."""

    template: ChatTemplate
    blocks: bool
    wrapped_tools: bool

    def render(
        self, conversation: Conversation, messages: Any = None, tools: Any = None, **variables: Any
    ) -> Rendered:
        """`messages` and `tools` stand in for the conversation's own."""
        messages, tools = messages or conversation.messages, tools or conversation.tools
        if tools and self.wrapped_tools:
            tools = [{"type": "function", "function": tool} if _is_bare(tool) else tool for tool in tools]
        if self.blocks:
            messages = [*map(as_blocks, messages)]
        return self.template.render(messages, tools=tools, **conversation.options | variables)

    def left_out(self, conversation: Conversation) -> Iterator[str]:
        """What the template does not write, in words."""
        numbered = Numbered([*map(_shortened, conversation.messages)])
        tools = [_with_number(tool, numbered) for tool in conversation.tools or ()]
        written = self.render(conversation, numbered.messages, tools).text
        if self.blocks and _PRINTED_BLOCK.search(written):
            raise IonError("The chat template takes no typed blocks.")
        excused = set()
        for index, key, serial, *_ in numbered.texts:
            if serial in written:
                continue
            if key == "tools":
                yield "the 'tools'"
                continue
            message = conversation.messages[index]
            # Qwen3 and others drop the reasoning of earlier replies on purpose, in training as in use.
            kind = key, message["role"], "tool_calls" in message
            if key in (REASONING, THINK_BLOCK) and index + 1 < len(numbered.messages):
                as_last = numbered.messages[: index + 1]
                if kind in excused or serial in self.render(conversation, as_last).text:
                    excused.add(kind)
                    continue
            yield f"{_DESCRIPTIONS.get(key, f'the {key!r}')} of message {index + 1} ({message['role']})"


class ChatRenderer:
    """Renders a corpus's conversations. Keep it, as it remembers what it has learnt of the template."""

    def __init__(self, template: ChatTemplate, tokenizer: Any = None) -> None:
        """Only `encode` and `tokens` need the tokenizer."""
        self._template, self._tokenizer = template, tokenizer
        self._dialects: dict[Any, tuple[_Dialect, list[str]]] = {}

    @classmethod
    def of(cls, tokenizer: BaseTokenizer) -> ChatRenderer:
        return cls(ChatTemplate.of(tokenizer), tokenizer)

    def unchecked(self, conversation: Conversation) -> Rendered:
        """What the template makes of it, even if that leaves something out. This is enough for counting."""
        with _naming(conversation):
            return self._dialect(conversation)[0].render(conversation)

    def text(self, conversation: Conversation) -> str:
        return self.unchecked(conversation).text

    def prompt(self, conversation: Conversation) -> Rendered:
        """The conversation, and then the header of a reply to it."""
        with _naming(conversation):
            return self._checked(conversation).render(conversation, add_generation_prompt=True)

    def render(self, conversation: Conversation) -> Rendered:
        """The conversation, in which `replies` are exactly what it marks to be learnt."""
        with _naming(conversation):
            render = partial(self._checked(conversation).render, conversation)
            return masked(conversation.messages, render, self._template)

    def encode(self, conversation: Conversation) -> tuple[list[int], list[int]]:
        """The ids, and for each a 1 if it is to be learnt."""
        return self._tokenizer._encode_rendered(self.render(conversation))

    def tokens(self, conversation: Conversation) -> tuple[Rendered, list[ChatToken]]:
        """The conversation and its tokens, to show them."""
        rendered, tokens = self.render(conversation), []
        for start, end, is_marker in rendered.stretches():
            ids, spans = self._tokenizer._ids_and_spans(rendered.text[start:end], allow_special=is_marker)
            spans = [(start + first, start + last) for first, last in spans]
            for id, (first, last), bit in zip(ids, spans, rendered.mask(spans), strict=True):
                tokens.append(ChatToken(id, first, last, bool(bit)))
        return rendered, tokens

    def _checked(self, conversation: Conversation) -> _Dialect:
        """The dialect, if the template loses nothing of the conversation in it."""
        if conversation.untrainable:
            raise IonError(conversation.untrainable)
        dialect, left_out = self._dialect(conversation)
        if unread := next(self._unread_keys(conversation), None):
            lost, key = unread
            advice = "Use one that does, or leave that out with ", Setting("ignore_key", key[:40]), "."
            raise IonError(f"The chat template does not write {lost}. ", *advice)
        if left_out:
            raise IonError(
                f"The chat template does not write {left_out[0]}. Use one that does, or remove that."
            )
        return dialect

    def _unread_keys(self, conversation: Conversation) -> Iterator[tuple[str, str]]:
        """What the template never looks at: in words, and as the key to ignore."""
        source = self._template.source
        for key, value in conversation.options.items():
            # A switch such as `enable_thinking` holds no text.
            if value and value is not True and key not in source:
                if key == "documents":
                    yield "the 'documents'", key
                yield f"{key!r:.40} in the 'chat_template_kwargs'", "chat_template_kwargs"
        for number, message in enumerate(conversation.messages, 1):
            for key in filter(message.get, _RARE_KEYS):
                if key not in source:
                    yield f"the {key!r} of message {number}", key
        for number, key in conversation.unknown_prose():
            if not re.search(rf"""\.{re.escape(key)}\b|['"]{re.escape(key)}['"]""", source):
                yield f"the {key!r:.40} of message {number}", key

    def _dialect(self, conversation: Conversation) -> tuple[_Dialect, list[str]]:
        """The dialect in which the template leaves out least, and what it leaves out.

        That depends on the roles and keys alone, so it is worked out once for conversations of one shape.
        """
        if reserved := [key for key in _RESERVED_OPTIONS if key in conversation.options]:
            raise IonError(f"The 'chat_template_kwargs' cannot set {reserved[0]!r}.")
        bare = frozenset(map(_is_bare, conversation.tools or ()))
        options = tuple((key, str(value)[:20]) for key, value in conversation.options.items())
        shape = (*map(_shape, conversation.messages), bare, options)
        if (known := self._dialects.get(shape)) is None:
            if len(self._dialects) >= _MAX_SHAPES:
                self._dialects.clear()
            known = self._dialects[shape] = self._best_dialect(conversation, True in bare)
        return known

    def _best_dialect(self, conversation: Conversation, has_bare_tools: bool) -> tuple[_Dialect, list[str]]:
        results, failures = [], []
        for blocks, wrapped_tools in product((False, True), sorted({False, has_bare_tools})):
            dialect = _Dialect(self._template, blocks, wrapped_tools)
            try:
                results.append((dialect, left_out := list(dialect.left_out(conversation))))
                if not left_out:
                    break
            except IonError as error:
                failures.append(error)
        if not results:
            raise failures[0]
        return min(results, key=lambda result: len(result[1]))


@contextmanager
def _naming(conversation: Conversation) -> Iterator[None]:
    try:
        yield
    except IonError as error:
        start = next(
            (message["content"] for message in conversation.messages if message["role"] == "user"), ""
        )
        raise IonError(f"In the conversation that begins {start[:_CHARACTERS_QUOTED]!r}: ", error) from None


def _is_bare(tool: Any) -> bool:
    return isinstance(tool, dict) and "name" in tool and "function" not in tool


def _with_number(tool: Any, numbered: Numbered) -> Any:
    if isinstance(tool, dict) and isinstance(function := tool.get("function"), dict):
        return {**tool, "function": _with_number(function, numbered)}
    if isinstance(tool, dict) and isinstance(name := tool.get("name"), str):
        return {**tool, "name": numbered.add(0, "tools", name)}
    return tool


def _shortened(message: Message) -> Message:
    short = {**message, **{key: "Text" for key in ("content", REASONING) if message.get(key)}}
    if message["role"] == "assistant" and THINK_CLOSING in message["content"]:
        short["content"] = f"{THINK_OPENING}\nThought\n{THINK_CLOSING}\n\nText"
    return short


def _shape(message: Message) -> tuple[Any, ...]:
    content, calls = message["content"], message.get("tool_calls") or ()
    return message["role"], bool(content), THINK_CLOSING in content, len(calls), *message
