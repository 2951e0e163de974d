"""Finding each message in a rendered conversation, so that a mask can follow the messages' weights.

A template is a program, so the only way to learn where it puts a text, if anywhere, is to run it. The
conversation is rendered with a serial number near the end of each text, and the numbers are looked for.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

from ion_engine.interface.chat import Message, Rendered, Span
from ion_engine.interface.escaping import THINK_CLOSING
from ion_engine.runtime.errors import IonError

REASONING = "reasoning_content"
THINK_BLOCK = "think block"
_FIRST_PREFIX = 790_465_318_000  # digits pass through `upper`, `trim` and `tojson` unchanged
_DIGITS = 7
# Some templates test whether a text ends in `</tool_response>` or `/nothink`, so the number goes before that.
_CLOSING_TAGS = re.compile(r"(?:\s*(?:</?\w+>|/(?:no_?)?think))*\s*\Z")
_TAIL = 100


class Text(NamedTuple):
    """One text of a message, and the offset in it at which its `serial` number stands."""

    message: int
    key: str
    text: str
    offset: int
    serial: str


class Place(NamedTuple):
    """A text whose serial number was written at `at`."""

    at: int
    source: Text

    @property
    def span(self) -> Span:
        """Where the text stands without its outer white space, if the template has not rewritten it."""
        text, start = self.source.text, self.at - self.source.offset
        return start + len(text) - len(text.lstrip()), start + len(text.rstrip())


class Numbered:
    """`messages` with serial numbers in their `texts`. No number occurs in `avoiding`."""

    def __init__(self, messages: Sequence[Message], avoiding: str = "") -> None:
        self._prefix = next(prefix for prefix in map(str, count(_FIRST_PREFIX)) if prefix not in avoiding)
        self.texts: list[Text] = []
        self.messages = [self._message(index, dict(message)) for index, message in enumerate(messages)]

    def _message(self, index: int, message: dict[str, Any]) -> Message:
        if message["role"] == "assistant" and THINK_CLOSING in message["content"]:
            thought, closing, answer = message["content"].partition(THINK_CLOSING)
            numbered = self.add(index, THINK_BLOCK, thought) + closing + self.add(index, "content", answer)
        else:
            numbered = self.add(index, "content", message["content"])
        message["content"] = numbered
        for key in (REASONING, "name") if message["role"] != "tool" else ():
            if isinstance(message.get(key), str):
                message[key] = self.add(index, key, message[key])
        if calls := message.get("tool_calls"):
            message["tool_calls"] = [self._call(index, call) for call in calls]
        return message

    def _call(self, index: int, call: Message) -> Message:
        function = call.get("function", call)
        numbered = {**function, "name": self.add(index, "tool_calls", str(function.get("name")))}
        return {**call, "function": numbered} if "function" in call else numbered

    def add(self, message: int, key: str, text: str) -> str:
        end = len(text.rstrip())
        offset = _CLOSING_TAGS.search(text, max(end - _TAIL, 0), end).start()  # type: ignore[union-attr]
        if not offset:
            return text
        serial = f"{self._prefix}{len(self.texts):0{_DIGITS}}"
        self.texts.append(Text(message, key, text, offset, serial))
        return "".join((text[:offset], serial, text[offset:]))

    def found_in(self, rendered: str) -> tuple[str, list[Place]]:
        """The rendered text without the numbers, and the first place of each, in the order written."""
        parts = re.split(f"{self._prefix}([0-9]{{{_DIGITS}}})", rendered)
        places: dict[str, Place] = {}
        at = 0
        for before, number in zip(parts[::2], parts[1::2], strict=False):
            at += len(before)
            places.setdefault(number, Place(at, self.texts[int(number)]))
        return "".join(parts[::2]), list(places.values())


def owners(blocks: list[Span], places: list[Place], messages: Sequence[Message]) -> list[int]:
    """The reply that each generation block belongs to."""
    places = [place for place in places if messages[place.source.message]["role"] != "system"]
    ats, indexes = [place.at for place in places], [place.source.message for place in places]
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    found = []
    for start, end in blocks:
        first, last = bisect_right(ats, start), bisect_right(ats, end)
        inside = [index for index in indexes[first:last] if messages[index]["role"] == "assistant"]
        if len({messages[index].get("weight", 1) for index in inside}) > 1:
            raise IonError(
                f"The chat template joins messages {inside[0] + 1} and {inside[-1] + 1}, "
                "so they cannot differ in 'weight'."
            )
        # A block with no text, such as an end of turn, is of the reply before it, or else of the next one.
        nearest = bisect_left(replies, indexes[first - 1] if first else 0)
        found.append(inside[0] if inside else replies[min(nearest, len(replies) - 1)])
    return found


def weighted(
    rendered: Rendered, replies: list[tuple[Span, int]], places: list[Place], messages: Sequence[Message]
) -> Rendered:
    """`rendered` with the spans that the weights say to learn. `replies` are spans and their messages."""
    learnt = [span for span, owner in replies if messages[owner].get("weight", 1)]
    placed = {(place.source.message, place.source.key): place for place in places}
    marker_ends, excluded = dict(rendered.markers), []

    def locate(index: int, key: str) -> tuple[int, int, int]:
        """Where a message's text would start if it were not trimmed, and where it does start and end."""
        text, place = messages[index][key], placed.get((index, key))
        if not text.strip():
            return 0, 0, 0
        if not place or place.source.text != text or rendered.text[slice(*place.span)] != text.strip():
            raise IonError(
                f"The chat template rewrites or drops a text of message {index + 1}, so its 'train', "
                "'train_detail' or 'weight' cannot be applied."
            )
        return place.at - place.source.offset, *place.span

    for index, message in enumerate(messages):
        if message["role"] != "assistant" and message.get("weight"):
            _, start, end = locate(index, "content")
            if start < end:
                learnt.append((start, marker_ends.get(end, end)))
        for key, ranges in message.get("untrained", {}).items():
            origin, start, end = locate(index, key)
            excluded += [(max(origin + low, start), min(origin + high, end)) for low, high in ranges]
    excluded = sorted(span for span in excluded if span[0] < span[1])
    return rendered._replace(replies=_without(sorted(learnt), excluded), excluded=excluded)


def _without(spans: list[Span], holes: list[Span]) -> list[Span]:
    """Both lists are in order.

    >>> _without([(0, 10)], [(0, 2), (4, 6)])
    [(2, 4), (6, 10)]
    """
    left = []
    for start, end in spans:
        for low, high in holes[max(bisect_left(holes, (start,)) - 1, 0) : bisect_left(holes, (end,))]:
            left.append((start, low))
            start = max(start, high)
        left.append((start, end))
    return [(start, end) for start, end in left if start < end]
