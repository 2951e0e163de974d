"""Conversations as text, in which only what the template writes can be a special token."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ion_engine.interface.escaping import THINK_CLOSING, THINK_OPENING, Escaped
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.text import any_of

BUILT_IN = "chatml"
MAX_TEMPLATE_BYTES = 2**20

Message = Mapping[str, Any]
Span = tuple[int, int]

REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
_VISIBLE = re.compile(r"\S")
_any_of = lru_cache(maxsize=16)(any_of)  # `apply_chat_template` makes a `ChatTemplate` in each call


class Rendered(NamedTuple):
    """`markers` are the special tokens that the template wrote, and `replies` what a model is to learn.

    `excluded` are parts of a reply that are marked as not to be learnt. They are cut out of `replies`.
    """

    text: str
    markers: list[Span]
    replies: list[Span]
    excluded: Sequence[Span] = ()

    @property
    def lacks_end_of_turn(self) -> bool:
        """Whether it ends in a reply that no special token closes, so the document's end has to be learnt."""
        end = self.replies[-1][1] if self.replies else 0
        last_marker = self.markers[-1][1] if self.markers else 0
        return bool(end) and not self.text[end:].strip() and bool(_VISIBLE.search(self.text, last_marker))

    def stretches(self) -> Iterator[tuple[int, int, bool]]:
        """The start and end of each marker and of the text between them, and whether it is a marker."""
        at = 0
        for start, end in self.markers:
            if at < start:
                yield at, start, False
            yield start, end, True
            at = end
        if at < len(self.text):
            yield at, len(self.text), False

    def mask(self, spans: Iterable[Span]) -> list[int]:
        """1 for each span that overlaps a reply and nothing that is excluded, and 0 for the others."""
        return [int(_overlaps(self.replies, *span) and not _overlaps(self.excluded, *span)) for span in spans]


def _overlaps(ranges: Sequence[Span], start: int, end: int) -> bool:
    before = bisect_left(ranges, (end,))
    return before > 0 and ranges[before - 1][1] > start


class ChatTemplate:
    """A Jinja template, with the token of each role, such as `eos_token`, and all the special tokens."""

    def __init__(self, source: str, roles: Mapping[str, str], special_tokens: Iterable[str] = ()) -> None:
        self.source, self.roles = source, roles
        self._names = tuple(filter(None, special_tokens))
        self.specials = _any_of(self._names)

    @cached_property
    def marks_replies(self) -> bool:
        return bool(re.search(r"\{%[-+]?\s*generation\s*[-+]?%\}", self.source))

    @classmethod
    def of(cls, tokenizer: Any, source: str | None = None) -> "ChatTemplate":
        """The tokenizer's template, or `source` with its special tokens."""
        if not (source := source or tokenizer.chat_template):
            raise IonError(
                f"{tokenizer.name} has no chat template: build it with ",
                Setting("chat"),
                ", or set chat_template.",
            )
        return cls(source, tokenizer.special_tokens_map, tokenizer.special_tokens)

    def render(
        self, messages: Sequence[Message], /, *, continue_final_message: bool | str = False, **variables: Any
    ) -> Rendered:
        """The conversation as the model sees it. `variables`, such as `tools`, go to the template.

        The special tokens in the result are the template's own, or those of a reply's think block.
        """
        defaults = {"tools": None, "documents": None, "add_generation_prompt": False}
        escaped = Escaped({**defaults, **variables, "messages": _checked(messages)}, self._names, self.source)
        if THINK_OPENING in self._names or THINK_CLOSING in self._names:
            escaped.show_think_blocks(needs_opening=THINK_CLOSING not in self.source)
        cursor = escaped.cursor
        if continue_final_message:
            if variables.get("add_generation_prompt"):
                raise IonError("Give continue_final_message or add_generation_prompt, not both.")
            key = continue_final_message if isinstance(continue_final_message, str) else "content"
            _mark_the_end(escaped.variables["messages"][-1], key, cursor + " ")

        text, replies = _unbracketed(self._run(escaped), escaped.brackets)
        if continue_final_message:
            text, found, rest = text.rpartition(cursor)
            if not found:
                raise IonError(
                    "The last message cannot be continued, as the chat template does not write it."
                )
            # If the space after the mark is gone, the template trims messages, and would trim this one.
            text = (
                text.replace(cursor + " ", "") if rest.startswith(" ") else text.replace(cursor, "").rstrip()
            )
            replies = [(start, min(end, len(text))) for start, end in replies if start < len(text)]
        markers = [match.span() for match in self.specials.finditer(text)]
        return Rendered(escaped.restore(text), markers, replies)

    def _run(self, escaped: Escaped) -> str:
        """Most templates take a tool call's arguments as an object. DeepSeek-V3's needs them as JSON."""
        from ion_engine.interface import templates

        try:
            return templates.run(self.source, self.roles, escaped)
        except IonError:
            for message in escaped.variables["messages"]:
                for call in message.get("tool_calls") or ():
                    match call:
                        case {"function": {"arguments": dict()} as function} | (
                            {"arguments": dict()} as function
                        ):
                            function["arguments"] = json.dumps(function["arguments"], ensure_ascii=False)
            with suppress(IonError):
                return templates.run(self.source, self.roles, escaped)
            raise


def _unbracketed(text: str, brackets: str) -> tuple[str, list[Span]]:
    """The text without the two brackets, and what stood between them."""
    opening, closing = brackets[0], brackets[1]
    spans, end = [], 0
    for part in text.split(closing)[:-1]:
        end += len(part) - part.count(opening)
        if inside := part.rpartition(opening)[2]:
            spans.append((end - len(inside), end))
    return text.replace(opening, "").replace(closing, ""), spans


def as_blocks(message: Message) -> Message:
    """The message with its content and its reasoning as typed blocks, which some templates insist on."""
    reasoning = message.get("reasoning_content")
    blocks = [{"type": "thinking", "thinking": reasoning}] if reasoning else []
    blocks += [{"type": "text", "text": message["content"]}] if message["content"] else []
    return {key: value for key, value in message.items() if key not in REASONING_KEYS} | {"content": blocks}


def _checked(messages: Sequence[Message]) -> list[Message]:
    """As `transformers` gives them to a template: no key that is None, and reasoning under two names."""
    if not isinstance(messages, list | tuple) or not messages:
        raise IonError("A conversation is a list of one or more messages, each with a role and content.")
    checked: list[Message] = []
    for number, message in enumerate(messages, 1):
        if not isinstance(message, (dict, Mapping)) or not isinstance(message.get("role"), str):
            raise IonError(f"Message {number} of the conversation has no role.")
        kept = {key: value for key, value in message.items() if value is not None}
        if not kept.keys().isdisjoint(REASONING_KEYS):
            reasoning = next(kept[key] for key in REASONING_KEYS if key in kept)
            kept = {"thinking": reasoning, **kept, "reasoning_content": reasoning}
        checked.append(kept)
    return checked


def _mark_the_end(message: dict[str, Any], key: str, mark: str) -> None:
    text = message.get(key)
    if isinstance(text, list):
        blocks = [block for block in text if isinstance(block, dict) and "text" in block]
        message, key = blocks[-1] if blocks else {}, "text"
        text = message.get(key)
    if not isinstance(text, str):
        raise IonError(f"The last message cannot be continued, as it has no {key}.")
    for name in REASONING_KEYS if key in REASONING_KEYS else [key]:
        if message.get(name) == text:
            message[name] = text + mark


def template_named(name: StrPath) -> str:
    """The built-in template of that name, or else the text of the Jinja file."""
    path = Path(__file__).with_name("chatml.jinja") if str(name).lower() == BUILT_IN else name
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_TEMPLATE_BYTES + 1)
        if len(data) > MAX_TEMPLATE_BYTES:
            raise IonError(f"{name}: A chat template may have up to {MAX_TEMPLATE_BYTES:,} bytes.")
        source = data.decode("utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        raise IonError(
            f"Cannot read the chat template {name}: {error.strerror}. Give {BUILT_IN} or a Jinja file."
        ) from None
    except UnicodeDecodeError:
        raise IonError(f"{name}: A chat template must be saved as UTF-8.") from None
    if source.lstrip().startswith(('{"', "{\n")):
        raise IonError(f"{name}: This is JSON: save its chat_template as a Jinja file.")
    return source
