"""Truncating and padding rows of ids, with the option names that Hugging Face uses."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from ion_engine.interface.roles import Preferences, Side
from ion_engine.runtime.errors import IonError

Padding = bool | Literal["longest", "max_length", "do_not_pad"]
Truncation = bool | Literal["longest_first", "only_first", "do_not_truncate"] | None
Tensors = Literal["np", "pt"] | None
Columns = dict[str, list[list[Any]]]

# What pads each column besides `input_ids`.
_FILLERS: dict[str, Any] = {
    "assistant_masks": 0,
    "attention_mask": 0,
    "offset_mapping": (0, 0),
    "special_tokens_mask": 1,
    "token_type_ids": 0,
}


class Batch(dict[str, Any]):
    """A model's inputs by name. `batch.input_ids` is `batch["input_ids"]`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def to(self, device: Any) -> Batch:
        """Move the tensors of a `return_tensors="pt"` batch to `device`."""
        self.update({name: tensor.to(device) for name, tensor in self.items()})
        return self


def check_choice(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        raise IonError(f"{name} is one of {', '.join(map(repr, choices))}, not {value!r:.40}.")


def as_list(values: Any) -> list[Any]:
    """Plain Python values from a sequence, an array or a tensor."""
    return values.tolist() if hasattr(values, "tolist") else list(values)


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For making many rows or tuples, which Python would otherwise search for cycles again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass
class Batcher:
    """The options of one call. `max_length` and `padding_side` default to the tokenizer's."""

    tokenizer: Preferences
    padding: Padding = False
    truncation: Truncation = None
    max_length: int | None = None
    return_tensors: Tensors = None
    padding_side: Side | None = None
    pad_to_multiple_of: int | None = None

    def __post_init__(self) -> None:
        self.padding_side = self.padding_side or self.tokenizer.padding_side
        check_choice("padding", self.padding, True, False, "longest", "max_length", "do_not_pad")
        check_choice(
            "truncation", self.truncation, None, True, False, "longest_first", "only_first", "do_not_truncate"
        )
        check_choice("return_tensors", self.return_tensors, None, "np", "pt")
        check_choice("padding_side", self.padding_side, "left", "right")
        check_choice("truncation_side", self.tokenizer.truncation_side, "left", "right")
        if self.max_length is None:
            self.max_length = self.tokenizer.model_max_length
        elif self.truncation is None:  # as in `transformers`, a `max_length` with no other use asks for it
            self.truncation = not self.padding

    def truncated(
        self, rows: list[list[Any]], before: Sequence[Any] = (), after: Sequence[Any] = ()
    ) -> list[list[Any]]:
        """Each row between `before` and `after`, which are never cut off."""
        if self.max_length is not None:
            added = len(before) + len(after)
            if (room := self.max_length - added) < 0:
                raise IonError(f"max_length must be at least {added}, not {self.max_length}.")
            if self.truncation and self.truncation != "do_not_truncate":
                keeps_start = self.tokenizer.truncation_side == "right"
                rows = [row[:room] if keeps_start else row[max(len(row) - room, 0) :] for row in rows]
        return [[*before, *row, *after] for row in rows] if before or after else rows

    def batch(self, columns: Columns, *, single: bool) -> Batch:
        """As in `transformers`, one text gives flat lists, but tensors that have one row."""
        rows = columns["input_ids"]
        columns = {"input_ids": rows, "attention_mask": [[1] * len(row) for row in rows], **columns}
        if self.padding and self.padding != "do_not_pad":
            self._pad(columns)
        if self.return_tensors:
            return _as_tensors(columns, self.return_tensors)
        return Batch({name: values[0] if single else values for name, values in columns.items()})

    def _pad(self, columns: Columns) -> None:
        """Columns that do not hold a value for each token, such as a row's label, stay as they are."""
        longest = max(map(len, columns["input_ids"]), default=0)
        length = self.max_length if self.padding == "max_length" else longest
        if length is None:
            raise IonError('padding="max_length" needs max_length.')
        length += -length % (self.pad_to_multiple_of or 1)
        if (pad_id := self.tokenizer.pad_token_id) is None and length:
            raise IonError("Padding needs a token: set one, as in tokenizer.pad_token = tokenizer.eos_token.")
        for name, filler in (_FILLERS | {"input_ids": pad_id}).items():
            if name in columns:
                columns[name] = [self._padded(as_list(row), filler, length) for row in columns[name]]

    def _padded(self, row: list[Any], filler: Any, length: int) -> list[Any]:
        padding = [filler] * (length - len(row))
        return row + padding if self.padding_side == "right" else padding + row


def _as_tensors(columns: Columns, tensors: Tensors) -> Batch:
    lengths = set(map(len, columns["input_ids"]))
    if len(lengths) > 1:
        raise IonError("Rows of different lengths make no tensor: pass padding=True, and truncation=True.")
    import numpy as np

    shape = (len(columns["input_ids"]), max(lengths, default=0))
    arrays: dict[str, np.ndarray] = {}
    for name, rows in columns.items():
        if name == "input_ids" or name in _FILLERS:
            # Empty rows would otherwise give floats, and offsets without their last axis.
            arrays[name] = np.array(rows, np.int64).reshape(shape + np.shape(_FILLERS.get(name, 0)))
        else:
            arrays[name] = np.array(rows)
    if tensors == "np":
        return Batch(arrays)
    try:
        import torch
    except ImportError:
        raise IonError('return_tensors="pt" needs PyTorch: install torch, or pass "np".') from None
    return Batch({name: torch.from_numpy(array) for name, array in arrays.items()})
