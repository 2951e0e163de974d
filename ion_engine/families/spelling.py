"""What a token of another family stands for, without that family's marks, and the class that it falls in."""

import re
from dataclasses import dataclass
from typing import Any

from ion_engine.families.recipes import SPACE_MARK
from ion_engine.interface import byte_level
from ion_engine.interface.base import TokenClass
from ion_engine.tokenizer.formats.stock import stage_types

_RAW_BYTE = re.compile("<0x([0-9A-F]{2})>")
_SEVERAL_UNITS = re.compile(r"\S\s+\S|[^\W_][^\w\s]")
_PLACEHOLDER = re.compile(r" ?\[\w+\]")  # such as BERT's [unused0]


def readable(spelled: bytes) -> str:
    """`spelled` as text, with `<0xC3>` for a byte that is only part of a character."""
    text = spelled.decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda match: f"<0x{ord(match[0]) - 0xDC00:02X}>", text)


def class_of(spelled: bytes) -> TokenClass:
    """The nearest of ion's classes. A word is a token that starts one."""
    text = spelled.decode(errors="replace")
    if len(spelled) == 1 or "\ufffd" in text or _PLACEHOLDER.fullmatch(text):
        return "fallback"
    if _SEVERAL_UNITS.search(text):
        return "phrase"
    return "word" if text.startswith(" ") or not any(map(str.isalpha, text)) else "fallback"


@dataclass(frozen=True)
class Marks:
    """How a vocabulary writes its tokens."""

    byte_level: bool = False
    byte_fallback: bool = False
    continuation: str = ""
    end_of_word: str = ""
    space: str = ""
    spaces_implied: bool = False

    @classmethod
    def of(cls, document: dict[str, Any]) -> "Marks":
        model = document["model"]
        stages = stage_types([document["normalizer"], document["pre_tokenizer"], document["decoder"]])
        return cls(
            byte_level="ByteLevel" in stages,
            byte_fallback=bool(model.get("byte_fallback")),
            continuation=model.get("continuing_subword_prefix") or "",
            end_of_word=model.get("end_of_word_suffix") or "",
            space=SPACE_MARK if "Metaspace" in stages or model.get("byte_fallback") else "",
            spaces_implied=model["type"] == "WordLevel" and document["decoder"] is None,
        )

    def spelled(self, token: str) -> bytes:
        """The bytes of `token`, after a space if it is marked as a word's start (or as its end)."""
        if self.byte_fallback and (raw := _RAW_BYTE.fullmatch(token)):
            return bytes.fromhex(raw[1])
        if self.continuation and token.startswith(self.continuation) and token != self.continuation:
            return self.bytes_of(token.removeprefix(self.continuation))
        if self.end_of_word and token.endswith(self.end_of_word):
            return b" " + self.bytes_of(token.removesuffix(self.end_of_word))
        return b" " * bool(self.continuation or self.spaces_implied) + self.bytes_of(token)

    def bytes_of(self, token: str) -> bytes:
        if self.byte_level and (data := byte_level.read(token)) is not None:
            return data
        return (token.replace(self.space, " ") if self.space else token).encode()
