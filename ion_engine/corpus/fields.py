"""Finding a record's text: in a field, along a dotted path, in several fields, or in a conversation."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

from ion_engine.corpus.chat_records import (
    CONVERSATION_FIELDS,
    LABEL_FIELDS,
    REPLY_FIELDS,
    ChatRecord,
    is_chat_layout,
    is_marked_bad,
)
from ion_engine.corpus.conversations import Conversation
from ion_engine.corpus.messages import MEDIA_KEYS, NotAConversation, is_messages
from ion_engine.corpus.values import Decoded, Number, folded, parsed
from ion_engine.runtime.errors import IonError, Setting

FieldNames = str | Sequence[str] | None

_DEFAULTS = ("text", *CONVERSATION_FIELDS)
_FIELDS_SHOWN = 20


class BadField(IonError):
    """What is wrong with a record. The caller knows its place."""


def _listed(names: FieldNames) -> tuple[str, ...]:
    return tuple(filter(None, [names] if isinstance(names, str) else names or ()))


def _find_field(names: Collection[str], field: str) -> str | None:
    """`field` among `names`: as it is spelled or else in any letter case."""
    if field in names:
        return field
    return next((name for name in names if folded(name) == folded(field)), None)


def _first_step(names: Collection[str], path: str) -> tuple[str, str] | None:
    """The name that `path` starts with, and the rest of it. A name may itself hold dots."""
    step = path
    while step:
        if (name := _find_field(names, step)) is not None:
            return name, path[len(step) + 1 :]
        step = step.rpartition(".")[0]
    return None


@lru_cache(maxsize=256)  # a file's records mostly have the same keys
def _among(names: tuple[str, ...], paths: tuple[str, ...]) -> list[str]:
    steps = [step[0] for path in paths or _DEFAULTS if (step := _first_step(names, path))]
    return list(dict.fromkeys(steps)) if len(steps) >= len(paths) else []


@dataclass(frozen=True)
class Fields:
    """The paths that the user gave with `setting`. Without any, a record holds `text` or a conversation.

    If `sparse`, a JSON record may lack a field that others have, as a table's row may hold a null.
    `ignored` are the keys, folded, that a chat record is read without.
    """

    paths: tuple[str, ...] = ()
    setting: str = "text_field"
    sparse: bool = False
    ignored: frozenset[str] = frozenset()

    @classmethod
    def of(cls, names: FieldNames, ignore: FieldNames = None) -> "Fields":
        paths = _listed(names)
        return cls(paths, sparse=len(paths) > 1, ignored=frozenset(map(folded, _listed(ignore))))

    def absent(self, record: Any) -> list[str]:
        """The fields that a record lacks."""
        if not isinstance(record, dict):
            return []
        if not self.paths:
            return [] if "text" in record or self.among(record) else ["text"]
        return [path for path in self.paths if path not in record and not _first_step(record, path)]

    def among(self, names: Collection[str]) -> list[str]:
        """The names at which the text starts; or none, if a field is missing."""
        return [*_among(tuple(names), self.paths)]

    def columns(self, names: Collection[str], nested: Sequence[str] = ()) -> list[str]:
        """The columns to read, or none if the text is missing. Those in `nested` may hold messages."""
        names = [name for name in names if folded(name) not in self.ignored]
        found = self.among(names)
        is_chat = any(name in nested or folded(name) in CONVERSATION_FIELDS for name in found)
        if is_chat or (not found and not self.paths and is_chat_layout(names, nested)):
            # Any column may hold text of the conversation, but for pictures and sound.
            found += [name for name in names if folded(name) not in ("", *MEDIA_KEYS)]
        elif found and self._has_reply:
            found += [name for name in names if folded(name) in LABEL_FIELDS]
        return list(dict.fromkeys(found))

    @cached_property
    def _has_reply(self) -> bool:
        return any(folded(path) in REPLY_FIELDS for path in self.paths)

    @cached_property
    def plain_key(self) -> str | None:
        """A key whose value, if it is a string that is not empty, is all the text of its record."""
        key = self.paths[0] if self.paths else "text"
        return None if len(self.paths) > 1 or self._has_reply or folded(key) in CONVERSATION_FIELDS else key

    def missing(self, names: Collection[str], path: str | None = None) -> BadField:
        path = path or next((each for each in self.paths if not _first_step(names, each)), "text")
        shown = [repr(str(name)[:40]) for name in islice(names, _FIELDS_SHOWN)]
        more = ", …" if len(names) > _FIELDS_SHOWN else ""
        listed = ", ".join(shown) + more or "an empty record"
        return BadField(f"there is no field {path!r}, only {listed}. Choose with ", Setting(self.setting))

    def text_of(self, record: Any, *, padded: bool = False) -> str:
        """`padded` says that the record comes from Arrow, which adds nulls: see `ChatRecord`."""
        if isinstance(record, dict):
            if self.ignored:
                record = {key: value for key, value in record.items() if folded(key) not in self.ignored}
            if (text := record.get(self.plain_key)) and isinstance(text, str):
                return text if self.paths else _beside_messages(text, record)
        elif isinstance(record, str):
            return record
        elif is_messages(record):
            record = {"messages": record}
        else:
            raise BadField("a record must be a JSON object or a string")
        try:
            return self._joined(record, padded)
        except NotAConversation as problem:
            path, fault = problem.args
            advice = (
                ". To read its text alone, give a path such as ",
                Setting(self.setting, f"{path}.content"),
            )
            raise BadField(
                f"in {path!r}, {fault}", *(advice if fault.startswith("message") else ())
            ) from None
        except RecursionError:
            raise BadField("the record is nested too deeply") from None

    def found(self, record: dict[str, Any]) -> list[tuple[str, Any]]:
        """Each text or list of messages in the record, with the path that led to it."""
        if self.paths:
            found = ((path, value) for path in self.paths for value in self._follow(record, path, path))
            return [(path, _as_messages(path, value)) for path, value in found]
        names = self.among(record)
        if not names:
            raise self.missing(record)
        for name in names:
            if not _find_field(CONVERSATION_FIELDS, name):
                if values := self._follow(record[name], "", name):
                    return [(name, value) for value in values]
            elif is_messages(value := parsed(record[name])):
                return [(name, value)]
            elif value and name == names[0]:
                raise BadField(
                    f"the field {name!r} holds no messages with a role and a content. "
                    "Name the text's field with ",
                    Setting(self.setting),
                )
        return []

    def _follow(self, value: Any, rest: str, path: str) -> list[Any]:
        """What lies along `rest`, the end of `path`: in each item of a list, or in the one numbered."""
        if value is None or (not rest and value == ""):
            return []
        if not rest and (isinstance(value, str) or is_messages(value)):
            return [value]
        if isinstance(value, list):
            step, _, after = rest.partition(".")
            if step.isdecimal():
                return self._follow(value[int(step) : int(step) + 1], after, path)
            # Items differ, as text and image blocks do, so only one of them needs the field.
            having = [item for item in value if not isinstance(item, dict) or _first_step(item, rest)]
            items = having if rest and having else value
            return [found for item in items for found in self._follow(item, rest, path)]
        if isinstance(value, dict) and (first := _first_step(value, rest)):
            return self._follow(value[first[0]], first[1], path)
        reached = path[: -len(rest) - 1] if rest else path
        if isinstance(value, dict) and rest:
            raise self.missing([f"{reached}.{name}" for name in value] if reached else value, path)
        kind = {Decoded: dict, Number: float}.get(type(value), type(value)).__name__
        problem = f"holds a value of type {kind}, not {'an object' if rest else 'text'}"
        example = f"{reached}.{next(iter(value))!s:.40}" if isinstance(value, dict) and value else None
        raise BadField(
            f"the field {reached!r} {problem}. Choose another with ", Setting(self.setting, example)
        )

    def _joined(self, record: dict[str, Any], padded: bool) -> str:
        names = self.among(record)
        has_field = self.paths or names
        found = self.found(record) if has_field else []
        texts = [path for path, value in found if isinstance(value, str)]
        if texts and len(texts) < len(found):
            raise BadField(f"the field {texts[0]!r} holds text and another a conversation: choose one kind")
        if texts or (self.paths and not found):
            # Plain text has no mask, so a reply that is marked as bad can only be left out.
            return "" if self._has_reply and is_marked_bad(record) else "\n".join(text for _, text in found)
        conversation = ChatRecord(record, padded, self.ignored, names if self.paths else ()).conversation(
            found
        )
        if conversation is None and not has_field and (any(record.values()) or not self.columns(record)):
            raise self.missing(record)  # unless it is a table's blank row
        return conversation or ""


def _beside_messages(text: str, record: dict[str, Any]) -> str:
    """A record's `text`. If it has messages too, a build uses the text, but training refuses it."""
    for key in CONVERSATION_FIELDS:
        if key in record and is_messages(parsed(record[key])):
            problem = f"A record has both 'text' and {key!r}: name the one to train on as the text's field."
            return Conversation([{"role": "user", "content": text}], untrainable=problem)
    return text


def _as_messages(path: str, value: Any) -> Any:
    """A table holds a conversation as JSON in a string."""
    is_chat_field = folded(path) in (*CONVERSATION_FIELDS, *REPLY_FIELDS, "prompt", "rejected")
    return messages if is_chat_field and is_messages(messages := parsed(value)) else value
