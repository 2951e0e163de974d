"""The conversation in a record, as TRL, axolotl, LLaMA-Factory and OpenAI's fine-tuning define records."""

import operator
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from ion_engine.corpus.conversations import Conversation
from ion_engine.corpus.messages import (
    REASONING_KEYS,
    Message,
    NotAConversation,
    is_message,
    is_messages,
    media_in,
    messages_of,
)
from ion_engine.corpus.tools import drop_padded_arguments, tools_of
from ion_engine.corpus.values import Decoded, flag, folded, parsed, prose_in, spelled, without_nulls
from ion_engine.runtime import errors

CONVERSATION_FIELDS = ("messages", "conversations", "conversation")
# Fields that hold the reply to a prompt. `output` and `response` count only if the messages end without one.
_PREFERRED = ("chosen", "chosen_response", "preferred_output", "completion")
REPLY_FIELDS = (*_PREFERRED, "output", "response")
LABEL_FIELDS = ("label", "kto_tag")
_REJECTED = ("rejected", "rejected_response", "non_preferred_output")
_QUESTION_FIELDS = ("instruction", "input", "context")
_TEMPLATE_FIELDS = ("tools", "functions", "documents", "chat_template_kwargs")
CHAT_FIELDS = {
    *(*CONVERSATION_FIELDS, *REPLY_FIELDS, *LABEL_FIELDS, *REASONING_KEYS),
    *(*_REJECTED, *_QUESTION_FIELDS, *_TEMPLATE_FIELDS, "prompt", "history", "system", "system_prompt"),
}
# These may hold prose that is in no message: the template gets it, or it is left out on purpose.
_OUTSIDE_MESSAGES = (*_TEMPLATE_FIELDS, *_REJECTED)


def is_chat_layout(names: Sequence[str], nested: Sequence[str]) -> bool:
    """Whether columns make a conversation though none is named as one, as Alpaca's do."""
    present = set(map(folded, names))
    return _is_alpaca(present) or not present.isdisjoint(_PREFERRED) or "prompt" in map(folded, nested)


def _is_alpaca(names: set[str]) -> bool:
    return "instruction" in names and not names.isdisjoint(REPLY_FIELDS)


def is_marked_bad(record: dict[str, Any]) -> bool:
    """Whether an unpaired preference says that its reply is not to be learnt."""
    return any(flag(value) is False for key, value in record.items() if folded(key) in LABEL_FIELDS)


def _without(turn: Any, ignored: frozenset[str]) -> Any:
    """A message without the `ignored` keys, in itself and in its blocks."""
    if not isinstance(turn, dict):
        return turn
    return {
        key: [_without(block, ignored) for block in value]
        if key == "content" and isinstance(value, list)
        else value
        for key, value in turn.items()
        if folded(key) not in ignored
    }


class ChatRecord:
    """A record that may hold a conversation.

    `asked` are the keys that the user named as its text, and `ignored` those to drop from its messages.
    `padded` says that the record comes from Arrow. Arrow gives all objects in a column the same keys, so an
    object has a null for each key that only others have.
    """

    def __init__(
        self, record: dict[str, Any], padded: bool, ignored: frozenset[str], asked: Sequence[str] = ()
    ) -> None:
        self._padded, self._ignored = padded, ignored
        # The keys that are read, or left out on purpose: a user who names `chosen` wants no `completion`.
        self._used = {*map(folded, asked), "text", *CONVERSATION_FIELDS, *_PREFERRED} if asked else set()
        self._fields = {folded(key): value for key, value in record.items() if value not in (None, "", [])}
        self._is_alpaca = _is_alpaca(set(map(folded, record)))
        self._problems: list[str] = []
        if isinstance(inner := parsed(self._fields.get("input")), dict) and "messages" in inner:
            del self._fields["input"]
            self._fields |= inner  # OpenAI's preference records

    def conversation(self, named: Sequence[tuple[str, list[Any]]]) -> Conversation | None:
        """`named` has each field that holds messages, with its name. `None` means that this is no chat."""
        fields, last = self._fields, folded(named[-1][0]) if named else "messages"
        reply_key = self._first_of(REPLY_FIELDS) if last in CONVERSATION_FIELDS else ""
        reply = parsed(fields.get(reply_key))
        if last in (*REPLY_FIELDS, *_REJECTED):
            *named, (reply_key, reply) = named
        messages = [message for key, turns in named for message in self._messages(key, turns)]
        messages = messages or self._prompt(reply_is_text=isinstance(reply, str | None))
        if messages or is_messages(reply):
            messages = self._with_reply(messages, folded(reply_key), reply) if reply_key else messages
            return self._finished(messages)
        return None

    def _first_of(self, keys: Sequence[str]) -> str:
        return next(filter(self._fields.__contains__, keys), "")

    def _messages(self, key: str, turns: list[Any]) -> list[Message]:
        messages = []
        self._used.add(folded(key))
        # JSON that was written from Arrow keeps the padding, which gives even the first message this key.
        self._padded |= type(turns[0]) is dict and turns[0].get("tool_calls", 0) is None
        for number, turn in enumerate(turns, 1):
            if self._padded and type(turn) is dict:
                turn = {name: None for name in ("content", "value") if name in turn} | without_nulls(
                    turn, spared=Decoded
                )
            problems: list[str] = []
            try:
                messages += messages_of(
                    _without(turn, self._ignored) if self._ignored else turn, problems.append
                )
            except NotAConversation as problem:
                raise NotAConversation(key, f"message {number} {problem}") from None
            self._problems += [f"Message {number} in {key!r} {problem}." for problem in problems]
        return messages

    def _prompt(self, *, reply_is_text: bool) -> list[Message]:
        """A `prompt` and a reply that are both strings are no conversation: TRL reads them as plain text."""
        fields = self._fields
        for key in (*CONVERSATION_FIELDS, "prompt"):
            if is_messages(turns := parsed(fields.get(key))):
                return self._messages(key, turns)
        question = [spelled(fields[key]) for key in _QUESTION_FIELDS if key in fields]
        if self._is_alpaca and question:
            self._used.update(_QUESTION_FIELDS)
            pairs = parsed(fields.get("history", []))
            if not isinstance(pairs, list) or not all(
                isinstance(pair, list) and len(pair) == 2 for pair in pairs
            ):
                raise NotAConversation("history", "there must be pairs of a prompt and a reply")
            said = [text for pair in pairs for text in pair]
            said.append("\n".join(question))
            turns = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)]
            return self._messages("history", turns)
        if isinstance(fields.get("prompt"), str) and not reply_is_text:
            return [{"role": "user", "content": fields["prompt"]}]
        return []

    def _with_reply(self, prompt: list[Message], key: str, value: Any) -> list[Message]:
        is_answered = bool(prompt) and prompt[-1]["role"] == "assistant"
        is_output = key not in (*_PREFERRED, *_REJECTED)
        if is_answered and is_output:
            return prompt
        if is_messages(value) or is_message(value):
            reply = self._messages(key, value if isinstance(value, list) else [value])
        elif isinstance(text := self._fields.get(key), str) or (is_output and isinstance(text, int | float)):
            # Beside messages, `reasoning` may be a judge's, so only an instruction's is the reply's own.
            turn = {"role": "assistant", "content": spelled(text)}
            for name in REASONING_KEYS:
                if self._is_alpaca and isinstance(thought := self._fields.get(name), str):
                    turn[name] = thought
            reply = self._messages(key, [turn])
        else:
            self._problems.append(f"The {key!r} is neither a text nor messages.")
            return prompt

        said = [(message["role"], message["content"]) for message in prompt]
        first = reply[0]["role"], reply[0]["content"]
        if first[0] != "assistant" and (first in said or said == [("user", self._fields.get("prompt"))]):
            # The reply is the whole conversation. What the rejected one shares with it is the prompt.
            whole = prompt[: said.index(first) if first in said else 0] + reply
            end = self._shared_with_rejected(reply) + len(whole) - len(reply)
        elif not prompt:
            whole, end = reply, self._shared_with_rejected(reply)
        elif is_answered and said[-1:] == [first] and len(reply) == 1:
            whole, end = prompt, len(prompt) - 1
        elif is_answered and isinstance(value, str):
            self._problems.append(f"The messages end with a reply, and the {key!r} holds another text.")
            return prompt
        else:
            whole, end = prompt + reply, len(prompt)
        return whole if is_output else [*map(_as_context, whole[:end]), *whole[end:]]

    def _shared_with_rejected(self, chosen: list[Message]) -> int:
        key = self._first_of(_REJECTED)
        if not is_messages(turns := parsed(self._fields.get(key))):
            return 0
        rejected = ChatRecord({}, self._padded, self._ignored)._messages(key, turns)
        return sum(takewhile(bool, map(operator.eq, chosen[:-1], rejected)))

    def _finished(self, messages: list[Message]) -> Conversation:
        fields = self._fields
        system = fields.get("system") or fields.get("system_prompt")
        if isinstance(system, str | list) and messages[0]["role"] != "system":
            messages = self._messages("system", [{"role": "system", "content": system}]) + messages
        if not self._is_learnt():
            messages = [*map(_as_context, messages)]
        if key := media_in(fields):
            self._problems.append(f"The record has {key!r}, and ion trains on text alone.")
        options = parsed(fields.get("chat_template_kwargs", {}))
        if not isinstance(options, dict):
            raise NotAConversation("chat_template_kwargs", "there must be an object")
        options = without_nulls(options)
        tools = options.pop("tools", None) or fields.get("tools") or fields.get("functions")
        if tools := tools and tools_of(without_nulls(tools, spared=Decoded) if self._padded else tools):
            drop_padded_arguments(messages, tools)
        if "documents" in fields:  # `transformers` gives them to the template under this name
            options["documents"] = without_nulls(parsed(fields["documents"]))
        conversation = Conversation(messages, tools or None, options)
        conversation.untrainable = next(iter(self._problems), None) or self._lost_text(conversation)
        return conversation

    def _lost_text(self, conversation: str) -> str | None:
        """The complaint about prose under keys that were not read, if there is any.

        A key may repeat what the messages say, as UltraChat's `prompt` does. That loses nothing.
        """
        lost = [
            key[:40]
            for key, value in self._fields.items()
            if key not in self._used
            and key not in _OUTSIDE_MESSAGES
            and any(text not in conversation for text in prose_in(parsed(value)))
        ]
        if not lost:
            return None
        return errors.Message(
            f"The record has text in {', '.join(map(repr, lost[:9]))} that would be lost. ",
            "Move it into a message, or leave it out with ",
            errors.Setting("ignore_key", lost[0]),
            "." if len(lost) == 1 else " and so on.",
        )

    def _is_learnt(self) -> bool:
        flags = {key: flag(self._fields[key]) for key in (*LABEL_FIELDS, "weight") if key in self._fields}
        for key, value in flags.items():
            if key != "label" and value is None:
                self._problems.append(f"The record's {key!r} is not 0, 1, true or false.")
            elif key == "label" and value is False and str(self._fields[key]).strip().lower() != "false":
                self._problems.append(
                    "The 'label' is 0, which may be a class or mark a bad reply: write false for that."
                )
        return False not in flags.values()


def _as_context(message: Message) -> Message:
    kept = {key: value for key, value in message.items() if key not in ("weight", "untrained")}
    return kept | {"weight": 0} if message["role"] == "assistant" else kept
