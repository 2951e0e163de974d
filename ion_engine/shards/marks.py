"""The tokens that mark where each document starts and ends."""

from dataclasses import dataclass

from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError, Setting

DOCUMENT_MARKS = ("end", "start", "both")


@dataclass(frozen=True)
class Marks:
    """`kind` is one of `DOCUMENT_MARKS`, and says which of the two ids are written."""

    kind: str
    bos_id: int
    eos_id: int

    @classmethod
    def of(cls, tokenizer: BaseTokenizer, kind: str | None) -> "Marks":
        """By default, documents have a start token only if the tokenizer adds one to a prompt."""
        bos_id, eos_id = tokenizer.document_start_id, tokenizer.document_end_id
        if bos_id is None or eos_id is None:
            raise IonError(f"{tokenizer.name} has no end-of-text token to put between documents.")
        if kind is None:
            kind = "both" if tokenizer("")["input_ids"][:1] == [bos_id] else "end"
        if kind not in DOCUMENT_MARKS:
            raise IonError(Setting("document_marks"), f" takes {', '.join(DOCUMENT_MARKS)}, not {kind!r}.")
        return cls(kind, bos_id, eos_id)

    @property
    def start(self) -> int | None:
        return None if self.kind == "end" else self.bos_id

    @property
    def end(self) -> int | None:
        return None if self.kind == "start" else self.eos_id
