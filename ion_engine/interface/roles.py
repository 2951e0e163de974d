"""The registry of special tokens: which token pads, begins, ends and so on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Literal

from ion_engine.runtime.errors import IonError

Side = Literal["left", "right"]
TokenClass = Literal["special", "phrase", "word", "fallback"]

DEFAULT_SPECIALS = ("<pad>", "<unk>", "<bos>", "<eos>")

# The spellings by which a special token gets a role when nobody assigns one.
_CUSTOMARY = {
    "pad_token": ("<pad>", "[PAD]", "<|pad|>"),
    "unk_token": ("<unk>", "[UNK]"),
    "bos_token": ("<bos>", "<s>", "<|begin_of_text|>"),
    "eos_token": ("<eos>", "</s>", "<|end_of_text|>", "<|endoftext|>"),
    "cls_token": ("<cls>", "[CLS]"),
    "sep_token": ("<sep>", "[SEP]"),
    "mask_token": ("<mask>", "[MASK]"),
}
ROLES = tuple(_CUSTOMARY)


class _RoleToken:
    """`pad_token` and its kin: the customary token, if any. An assignment to the instance hides it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.role = name

    def __get__(self, tokenizer: Preferences | None, owner: type | None = None) -> str | None:
        if tokenizer is None:
            return None
        return next((token for token in _CUSTOMARY[self.role] if token in tokenizer.special_tokens), None)


def _id_of(role: str) -> Any:
    """`pad_token_id` and its kin."""

    def get(tokenizer: Preferences) -> int | None:
        if (token := getattr(tokenizer, role)) is None:
            return None
        id = tokenizer.special_tokens.get(token, tokenizer.token_to_id(token))
        if id is None:
            raise IonError(f"The {role} {token!r} is not in the vocabulary.")
        return id

    def assign(tokenizer: Preferences, id: int | None) -> None:
        setattr(tokenizer, role, None if id is None else tokenizer.id_to_token(id))

    return property(get, assign)


class Preferences(ABC):
    """What a tokenizer_config.json sets. Assign a role by token or id: `t.pad_token = t.eos_token`."""

    padding_side: Side = "right"
    truncation_side: Side = "right"
    model_max_length: int | None = None
    chat_template: str | None = None
    model_input_names = ("input_ids", "attention_mask")
    pad_token: Any = _RoleToken()
    unk_token: Any = _RoleToken()
    bos_token: Any = _RoleToken()
    eos_token: Any = _RoleToken()
    cls_token: Any = _RoleToken()
    sep_token: Any = _RoleToken()
    mask_token: Any = _RoleToken()
    pad_token_id = _id_of("pad_token")
    unk_token_id = _id_of("unk_token")
    bos_token_id = _id_of("bos_token")
    eos_token_id = _id_of("eos_token")
    cls_token_id = _id_of("cls_token")
    sep_token_id = _id_of("sep_token")
    mask_token_id = _id_of("mask_token")

    @property
    @abstractmethod
    def special_tokens(self) -> dict[str, int]:
        """Each special token and its id."""

    @abstractmethod
    def token_to_id(self, token: str) -> int | None: ...

    @abstractmethod
    def id_to_token(self, id: int) -> str: ...

    @property
    def special_tokens_map(self) -> dict[str, str]:
        """The token of each role that has one."""
        return {role: token for role in ROLES if (token := getattr(self, role)) is not None}

    @property
    def all_special_tokens(self) -> list[str]:
        return list(self.special_tokens)

    @property
    def all_special_ids(self) -> list[int]:
        return list(self.special_tokens.values())

    @property
    def document_start_id(self) -> int | None:
        """The token before a document in training data: the start token, or else the end token."""
        usual = (self.special_tokens.get(token) for token in _CUSTOMARY["bos_token"])
        return next((id for id in (*self._frame()[0], *usual) if id is not None), self.document_end_id)

    @property
    def document_end_id(self) -> int | None:
        """The token after a document in training data.

        A chat model's config names its end of turn as `eos_token`. Its documents still end with `<eos>` or
        the like, so a tokenizer gives the same shards whether it is opened by its file or by its folder.
        """
        usual = [self.special_tokens[name] for name in _CUSTOMARY["eos_token"] if name in self.special_tokens]
        if usual and self.eos_token_id not in usual:
            return usual[0]
        return self.sep_token_id if self.eos_token_id is None else self.eos_token_id

    @property
    def ids_before_text(self) -> list[int]:
        """What a model has seen just before each text, as shards are written by default.

        That is the start token if the tokenizer adds one to a prompt, as Llama's does. Otherwise it is the
        end token of the document before, such as ion's `<eos>`. A tokenizer may have neither.
        """
        added = self._frame()[0] if self.is_published else []
        return added or [id for id in [self.document_end_id] if id is not None]

    @property
    def is_published(self) -> bool:
        """Whether this runs another program's tokenizer.json, as that file says."""
        return False

    def _frame(self) -> tuple[list[int], list[int]]:
        """The ids that `add_special_tokens` puts before and after a text."""
        before = [id for id in (self.bos_token_id, self.cls_token_id) if id is not None]
        after = [id for id in (self.eos_token_id, self.sep_token_id) if id is not None]
        return before[:1], after[:1]
