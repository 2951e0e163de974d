"""Which parts of a rendered conversation a model learns: the replies, as far as their weights say.

A template is a program, so the only way to learn where it puts a text, if anywhere, is to run it. The
conversation is rendered with a serial number near the end of each text, and the numbers are looked for.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from ion_engine.interface import probing
from ion_engine.interface.chat import ChatTemplate, Message, Rendered, Span
from ion_engine.interface.escaping import THINK_CLOSING
from ion_engine.runtime.errors import IonError

REASONING = "reasoning_content"
THINK_BLOCK = "think block"
_FIRST_PREFIX = 790_465_318_000  # digits pass through `upper`, `trim` and `tojson` unchanged
_DIGITS = 7
# Some templates test whether a text ends in `</tool_response>` or `/nothink`, so the number goes before that.
_CLOSING_TAGS = re.compile(r"(?:\s*(?:</?\w+>|/(?:no_?)?think))*\s*\Z")
_TAIL = 100
_SPACE = re.compile(r"\s*")
_UNFINISHED_TAG = re.compile(r"[<\[][^\s<>\]]*\Z")

Render = Callable[..., Rendered]  # takes messages, and variables for the template
Replies = Iterator[tuple[Span, int]]  # each span with the index of its message


class Text(NamedTuple):
    """One text of a message, whose `serial` number stands at `offset` in it and at `at` in the result."""

    message: int
    key: str
    serial: str
    text: str
    offset: int
    at: int = 0

    @property
    def span(self) -> Span:
        """Where the text stands without its outer white space, if the template has not rewritten it."""
        text, start = self.text, self.at - self.offset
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
        self.texts.append(Text(message, key, serial, text, offset))
        return "".join((text[:offset], serial, text[offset:]))

    def found_in(self, rendered: str) -> tuple[str, list[Text]]:
        """The rendered text without the numbers, and the first place of each, in the order written."""
        parts = re.split(f"{self._prefix}([0-9]{{{_DIGITS}}})", rendered)
        places: dict[str, Text] = {}
        at = 0
        for before, number in zip(parts[::2], parts[1::2], strict=False):
            at += len(before)
            places.setdefault(number, self.texts[int(number)]._replace(at=at))
        return "".join(parts[::2]), list(places.values())


def masked(messages: Sequence[Message], render: Render, template: ChatTemplate) -> Rendered:
    """The rendered messages, in which `replies` are exactly what they mark to be learnt."""
    rendered, is_marked = render(messages), template.marks_replies
    if is_marked and not any("weight" in each or "untrained" in each for each in messages):
        return rendered
    numbered = Numbered(messages, avoiding=rendered.text)
    text, places = numbered.found_in(render(numbered.messages).text)
    if text != rendered.text:
        need = "'weight' cannot be applied" if is_marked else "it needs {% generation %} blocks"
        raise IonError(f"The chat template rewrites the messages, so {need}.")
    if is_marked:
        replies = _marked_replies(rendered.replies, places, messages)
    else:
        replies = _unmarked_replies(rendered, places, numbered, render, template)
    learnt = [span for span, index in replies if messages[index].get("weight", 1)]
    return _weighted(rendered, learnt, places, messages)


def _marked_replies(blocks: list[Span], places: list[Text], messages: Sequence[Message]) -> Replies:
    """Each generation block, and the reply that it belongs to."""
    places = [place for place in places if messages[place.message]["role"] != "system"]
    ats, indexes = [place.at for place in places], [place.message for place in places]
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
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
        yield (start, end), inside[0] if inside else replies[min(nearest, len(replies) - 1)]


def _unmarked_replies(
    rendered: Rendered, places: list[Text], numbered: Numbered, render: Render, template: ChatTemplate
) -> Replies:
    """Without generation blocks, a reply runs from its generation prompt to its end of turn."""
    messages, text = numbered.messages, rendered.text
    placed: list[list[Text]] = [[] for _ in messages]
    for place in places:
        placed[place.message].append(place)
    headers: dict[str, str] = {}  # what a prompt has after its last text, by the role of that text
    at = end = 0
    for index, own in enumerate(placed):
        if messages[index]["role"] != "assistant":
            at = max(at, _end_of(own))
            continue
        if index == 0:
            start = min((place.span[0] for place in own), default=0)
        else:
            before = messages[index - 1]["role"]
            if before not in headers or before == "assistant" or not placed[index - 1]:
                prompt, earlier = numbered.found_in(render(messages[:index], add_generation_prompt=True).text)
                headers[before] = prompt[_end_of(earlier) :].lstrip()
            at = _SPACE.match(text, at).end()  # type: ignore[union-attr]
            start = at + _shared_header(headers[before], text, at)
        at, start = max(at, _end_of(own)), max(start, end)
        limit = next((each[0].span[0] for each in placed[index + 1 : index + 3] if each), len(text))
        end = _end_of_reply(rendered, max(start, at), limit, _end_tokens(template))
        yield (start, end), index


@lru_cache(maxsize=16)
def _end_tokens(template: ChatTemplate) -> set[str | None]:
    return {*probing.endings(template), template.roles.get("eos_token")}


def _end_of_reply(rendered: Rendered, said: int, limit: int, end_tokens: set[str | None]) -> int:
    """`said` is the end of the reply's last text, and `limit` the start of the next message's."""
    text, markers = rendered.text, rendered.markers
    between = markers[bisect_left(markers, (said,)) : bisect_left(markers, (limit,))]
    ends = [end for start, end in between if text[start:end] in end_tokens]
    if ends or limit == len(text):
        return ends[0] if ends else limit
    return between[-1][1] if between else max(said, text.rfind("\n", said, limit))


def _shared_header(header: str, text: str, at: int) -> int:
    """How much of a prompt's `header` stands in `text` at `at`."""
    shared = header[: probing.shared_length(header, text[at : at + len(header)])]
    # A prompt that ends in `<think>` shares `<t` with a reply that starts with `<tool_call>`.
    return len(header if shared == header else _UNFINISHED_TAG.sub("", shared))


def _end_of(places: list[Text]) -> int:
    return max((place.span[1] for place in places), default=0)


def _weighted(
    rendered: Rendered, learnt: list[Span], places: list[Text], messages: Sequence[Message]
) -> Rendered:
    """`learnt` are whole replies. Other messages that have a weight are added, and `untrained` is cut out."""
    placed = {(place.message, place.key): place for place in places}
    marker_ends, excluded = dict(rendered.markers), []

    def locate(index: int, key: str) -> tuple[int, int, int]:
        """Where a message's text would start if it were not trimmed, and where it does start and end."""
        text, place = messages[index][key], placed.get((index, key))
        if not text.strip():
            return 0, 0, 0
        if not place or place.text != text or rendered.text[slice(*place.span)] != text.strip():
            raise IonError(
                f"The chat template rewrites or drops a text of message {index + 1}, so its 'train', "
                "'train_detail' or 'weight' cannot be applied."
            )
        return place.at - place.offset, *place.span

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
