"""The records of JSON Lines and of JSON, each with its line."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from ion_engine.corpus.fields import Fields
from ion_engine.corpus.lines import MAX_RECORD_LENGTH, BadRecord, lines_of, too_long
from ion_engine.corpus.messages import is_messages
from ion_engine.corpus.values import EXACT_JSON, parsed
from ion_engine.runtime.errors import Setting

_READ_LENGTH = 2**20
_ARRAY = re.compile(r"\s*\[\s*(?:\{|$)")
_SPACE = re.compile(r"[\s\ufeff]*")


def _not_json(error: Exception, line: int) -> BadRecord:
    reason = "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
    return BadRecord(line, f"this is not valid JSON ({str(reason).removesuffix(' at')})")


def json_line_records(
    file: TextIO, loads: Callable[[str], Any] = EXACT_JSON.decode, first_line: int = 1
) -> Iterator[tuple[Any, int]]:
    """Each record and its line."""
    for number, line in enumerate(lines_of(file), first_line):
        if line.isspace():
            continue
        if number == 1 and _ARRAY.match(line) and not is_messages(parsed(line)):
            raise BadRecord(1, "this is a JSON array, not JSON Lines. End the file's name in .json")
        try:
            record = loads(line.lstrip("\ufeff"))  # files that were joined keep their byte-order marks
        except (ValueError, RecursionError) as error:
            raise _not_json(error, number) from None
        yield record, number


class _JsonStream:
    """JSON values one at a time, so that an array larger than memory can be read."""

    def __init__(self, read: Callable[[int], str], decoder: json.JSONDecoder) -> None:
        self._read, self._text, self._position = read, "", 0
        self._decode = decoder.raw_decode
        self.line = 1

    def _move_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        held = len(self._text) - self._position
        if held >= MAX_RECORD_LENGTH:
            raise too_long(self.line)
        if more := self._read(max(held, _READ_LENGTH)):  # doubling keeps the retries linear
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)

    def next_character(self) -> str:
        """The next character that is not white space, left unread; or "" at the end."""
        while True:
            self._move_to(_SPACE.match(self._text, self._position).end())  # type: ignore[union-attr]
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def take(self, character: str) -> bool:
        if found := self.next_character() == character:
            self._position += 1
        return found

    def value(self) -> tuple[Any, int]:
        """The next value and the line on which it starts."""
        self.next_character()
        line = self.line
        while True:
            try:
                value, end = self._decode(self._text, self._position)
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or len(self._text) - error.pos < 16
                if not (cut_short and self._read_more()):
                    self._move_to(error.pos)
                    raise _not_json(error, self.line) from None
            except (ValueError, RecursionError) as error:
                raise _not_json(error, line) from None
            else:
                self._move_to(end)
                return value, line

    def items(self) -> Iterator[tuple[Any, int]]:
        """The values of the array whose opening bracket was just taken."""
        while not self.take("]"):
            yield self.value()
            if not self.take(",") and self.next_character() != "]":
                raise BadRecord(self.line, "this is not valid JSON (Expecting ',' or ']')")


def json_records(
    file: TextIO, fields: Fields, decoder: json.JSONDecoder = EXACT_JSON
) -> Iterator[tuple[Any, int]]:
    """Each record and its line: from an array, an object that wraps one, or records one after another."""
    stream = _JsonStream(file.read, decoder)
    first = True
    while stream.next_character():
        if stream.take("["):
            yield from stream.items()
        else:
            value, line = stream.value()
            alone = first and not stream.next_character()
            for record in _unwrapped(value, fields, line) if alone else [value]:
                yield record, line
        first = False


def _unwrapped(value: Any, fields: Fields, line: int) -> list[Any]:
    """The records of a whole file such as `{"data": [{"text": …}, …]}` or `{"text": […]}`."""
    if not isinstance(value, dict):
        return [value]
    tables = {
        name: item
        for name, item in value.items()
        if isinstance(item, list) and item and isinstance(item[0], dict) and not is_messages(item)
    }
    names = fields.among(value)
    if not names:
        if any(
            is_messages(item.get("messages") if isinstance(item, dict) else item) for item in value.values()
        ):
            return [value]  # one chat record, whose lists are its tools and the like
        holding = [table for table in tables.values() if fields.columns(table[0])] or [*tables.values()]
        return holding[0] if len(holding) == 1 else [value]
    name, items = names[0], value[names[0]]
    if isinstance(items, list) and not is_messages(items) and len(fields.paths) < 2:
        if name in tables and not fields.paths:  # as in {"conversations": [{"messages": …}, …]}
            return items
        rest = "".join(fields.paths)[len(name) + 1 :]
        if not rest.partition(".")[0].isdecimal():
            return [{name: item} for item in items] if rest else items
    for other, table in tables.items() if not fields.paths else ():
        if inner := fields.among(table[0]):
            raise BadRecord(
                line,
                f"both the object and the records in its {other!r} have text. Choose with ",
                Setting(fields.setting, f"{other}.{inner[0]}"),
                " or ",
                Setting(fields.setting, name),
            )
    return [value]
