"""The protocol that ion's tokenizer, the trainable families and published tokenizers share."""

from __future__ import annotations

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from msgspec import Struct

from ion_engine.interface import batching, chat, pretrained
from ion_engine.interface.batching import (
    Batch,
    Batcher,
    Padding,
    Tensors,
    Truncation,
    without_garbage_collection,
)
from ion_engine.interface.roles import Preferences, TokenClass
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.output import output_folder
from ion_engine.runtime.text import any_of

if TYPE_CHECKING:
    import numpy as np
    from typing_extensions import Self

Located = tuple[list[int], list[int], list[int]]  # the ids, their starts and their ends


class Token(Struct, frozen=True, gc=False):  # a named tuple takes three times as long to make and to collect
    """A token in a text. `text[start:end]` is what it covers; parts of one character share its span."""

    id: int
    token: str
    start: int
    end: int
    token_class: TokenClass


@dataclass(eq=False)
class Step:
    """One step of a reference encoder: the text's `pieces` after it, the one that it made, and why.

    `source` is read only when `pieces` is. Listing a whole text at each step would take quadratic time.
    """

    source: Iterable[str] = field(repr=False)
    focus: int | None
    explanation: str

    @cached_property
    def pieces(self) -> tuple[str, ...]:
        return tuple(self.source)

    def __eq__(self, other: object) -> bool:
        fields = attrgetter("pieces", "focus", "explanation")
        return isinstance(other, Step) and fields(self) == fields(other)


@lru_cache(maxsize=8)
def _integers(count: int) -> np.ndarray:
    """Each id as a Python int. Lists that share these take half the time and a fifth of the memory."""
    import numpy as np

    return np.arange(count, dtype=object)


class BaseTokenizer(Preferences):
    """A subclass supplies the abstract methods; everything else is written in terms of them."""

    name: str = "tokenizer"
    published_config: Mapping[str, Any] = {}  # the tokenizer_config.json, if `is_published`
    _pretrained_files: tuple[str, ...] = (pretrained.TOKENIZER_FILE,)

    @property
    @abstractmethod
    def vocab_size(self) -> int: ...

    @abstractmethod
    def get_vocab(self) -> dict[str, int]: ...

    @abstractmethod
    def token_class(self, id: int) -> TokenClass: ...

    @abstractmethod
    def save(self, path: StrPath) -> None: ...

    @abstractmethod
    def _encode(self, text: str) -> list[int]:
        """The ids of ordinary text: a spelled special token is not one."""

    @abstractmethod
    def _decode(self, ids: list[int]) -> str:
        """The text of ids that are all in range."""

    @abstractmethod
    def _located(self, text: str) -> Located: ...

    def tokens(self, text: str) -> list[Token]:
        """The tokens of `encode(text)`, with their character offsets."""
        ids, starts, ends = self._located(text)
        names, classes = self._names_and_classes(ids)
        return list(map(Token, ids, [names[id] for id in ids], starts, ends, [classes[id] for id in ids]))

    def _names_and_classes(self, ids: list[int]) -> tuple[Any, Any]:
        """Two tables by id, with at least these ids."""
        used = set(ids)
        return {id: self.id_to_token(id) for id in used}, {id: self.token_class(id) for id in used}

    def spelled(self, id: int) -> bytes:
        """The text that a token stands for, with a space before a word and without its family's marks."""
        return self.id_to_token(id).encode()

    def steps(self, text: str) -> Iterator[Step]:
        """How the reference encoder splits `text`, a step at a time."""
        raise IonError(f"{self.name} has no step-by-step encoder.")

    def encode(
        self, text: str, *, add_special_tokens: bool = False, allow_special: bool = False
    ) -> list[int]:
        """The ids of `text`.

        `add_special_tokens` puts `<bos>` and `<eos>`, or the tokenizer's equivalents, around them.
        With `allow_special`, text that spells a special token becomes that token.
        """
        if not isinstance(text, str):
            raise TypeError(f"encode takes a str, not {type(text).__name__}.")
        ids = self._encode_with_specials(text) if allow_special else self._encode(text)
        if add_special_tokens:
            before, after = self._frame()
            return before + ids + after
        return ids

    def _encode_with_specials(self, text: str) -> list[int]:
        ids: list[int] = []
        for part, special in self._stretches(text):
            ids += self._encode(part) if special is None else [special]
        return ids

    def encode_batch(self, texts: Iterable[str], threads: int | None = None) -> list[np.ndarray]:
        """A NumPy array of ids for each text, on `threads` cores: all of them by default."""
        import numpy as np

        if isinstance(texts, str):
            raise TypeError("encode_batch takes a list of texts, not one string.")
        return [np.asarray(ids, np.int32) for ids in self._rows(texts, threads)]

    def _rows(self, texts: Iterable[str], threads: int | None) -> Iterable[Any]:
        """The ids of each text, as a list or an array."""
        return map(self._encode, texts)

    def decode(self, ids: int | Iterable[int], skip_special_tokens: bool = False) -> str:
        """The text of one id or of a row of ids: a sequence, an array or a tensor."""
        values: Any = ids.tolist() if hasattr(ids, "tolist") else ids
        values = [values] if isinstance(values, int) else list(values)
        if values and isinstance(values[0], list):
            raise IonError("decode takes one row of ids: use batch_decode for several.")
        if values:
            self._check_id(min(values))
            self._check_id(max(values))
        if skip_special_tokens:
            special = set(self.special_tokens.values())
            values = [id for id in values if id not in special]
        return self._decode(values)

    def batch_decode(self, rows: Iterable[Iterable[int]], skip_special_tokens: bool = False) -> list[str]:
        return [self.decode(ids, skip_special_tokens) for ids in rows]

    def tokenize(
        self, text: str, *, add_special_tokens: bool = False, allow_special: bool = False
    ) -> list[str]:
        """The tokens of `text`, as `get_vocab` writes them."""
        ids = self.encode(text, add_special_tokens=add_special_tokens, allow_special=allow_special)
        return list(map(self._names_and_classes(ids)[0].__getitem__, ids))

    @overload
    def convert_tokens_to_ids(self, tokens: str) -> int: ...  # type: ignore[overload-overlap]
    @overload
    def convert_tokens_to_ids(self, tokens: Iterable[str]) -> list[int]: ...
    def convert_tokens_to_ids(self, tokens: str | Iterable[str]) -> int | list[int]:
        """A token that is not in the vocabulary gives `unk_token_id`, or an error if there is none."""
        if not isinstance(tokens, str):
            return [self.convert_tokens_to_ids(token) for token in tokens]
        id = self.token_to_id(tokens)
        if id is None and (id := self.unk_token_id) is None:
            raise IonError(f"{tokens!r} is not in the vocabulary, and there is no unknown token.")
        return id

    @overload
    def convert_ids_to_tokens(self, ids: int, skip_special_tokens: bool = False) -> str: ...
    @overload
    def convert_ids_to_tokens(self, ids: Iterable[int], skip_special_tokens: bool = False) -> list[str]: ...
    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> str | list[str]:
        values = ids.tolist() if hasattr(ids, "tolist") else ids
        if isinstance(values, int):
            return self.id_to_token(values)
        skipped = set(self.all_special_ids) if skip_special_tokens else ()
        return [self.id_to_token(int(id)) for id in values if id not in skipped]

    def convert_tokens_to_string(self, tokens: Iterable[str]) -> str:
        return self.decode(self.convert_tokens_to_ids(tokens))

    @without_garbage_collection()
    def __call__(
        self,
        text: str | Iterable[str],
        *,
        add_special_tokens: bool | None = None,
        allow_special: bool = False,
        return_offsets_mapping: bool = False,
        **options: Any,
    ) -> Batch:
        """`input_ids` and `attention_mask` for one text or several, as a Hugging Face tokenizer gives them.

        By default a published tokenizer adds the special tokens that its file says, such as BERT's `[CLS]`
        and `[SEP]`, and others add none. Truncation keeps the added tokens. Offsets index the text as it was
        given; added tokens and padding have `(0, 0)`. The other `options` are `padding`, `truncation`,
        `max_length`, `return_tensors`, `padding_side` and `pad_to_multiple_of`.
        """
        if add_special_tokens is None:
            add_special_tokens = self.is_published
        texts = [text] if isinstance(text, str) else list(text)
        for item in texts:
            if not isinstance(item, str):
                raise TypeError(f"A tokenizer takes a str or a list of them, not {type(item).__name__}.")
        batcher = Batcher(self, **options)
        before, after = self._frame() if add_special_tokens else ([], [])
        columns = {}
        if return_offsets_mapping:
            located = [self._ids_and_spans(item, allow_special) for item in texts]
            rows = [ids for ids, _ in located]
            columns["offset_mapping"] = batcher.truncated(
                [spans for _, spans in located], [(0, 0)] * len(before), [(0, 0)] * len(after)
            )
        elif allow_special or len(texts) == 1:
            rows = [self.encode(item, allow_special=allow_special) for item in texts]
        else:
            # One thread: callers spread this work themselves, over the processes of a map or a loader.
            arrays, integers = self.encode_batch(texts, threads=1), _integers(self.vocab_size)
            rows = [integers.take(ids).tolist() for ids in arrays]
        columns["input_ids"] = batcher.truncated(rows, before, after)
        return batcher.batch(columns, single=isinstance(text, str))

    def apply_chat_template(
        self,
        conversation: Sequence[chat.Message] | Sequence[Sequence[chat.Message]],
        tools: Sequence[Mapping[str, Any]] | None = None,
        *,
        chat_template: str | None = None,
        tokenize: bool = True,
        return_dict: bool = True,
        return_assistant_tokens_mask: bool = False,
        padding: Padding = False,
        truncation: Truncation = None,
        max_length: int | None = None,
        return_tensors: Tensors = None,
        **variables: Any,
    ) -> Any:
        """The ids of a conversation, or of a list of them, as `transformers` gives them.

        What a message says stays text, even if it spells a special token. `variables`, such as
        `add_generation_prompt`, go to the template.
        """
        template, masked = chat.ChatTemplate.of(self, chat_template), return_assistant_tokens_mask
        if masked and not (tokenize and return_dict):
            raise IonError("return_assistant_tokens_mask needs tokenize=True and return_dict=True.")
        if masked and not template.marks_replies:
            raise IonError(
                "A mask needs a chat template that puts {% generation %} blocks around the replies."
            )
        several = isinstance(conversation, list | tuple) and any(
            isinstance(first, list | tuple) for first in conversation[:1]
        )
        conversations: Any = conversation if several else [conversation]
        rendered = [template.render(messages, tools=tools, **variables) for messages in conversations]
        if not tokenize:
            return [item.text for item in rendered] if several else rendered[0].text
        batcher = Batcher(self, padding, truncation, max_length, return_tensors)
        encoded = [self._encode_rendered(item if masked else item._replace(replies=[])) for item in rendered]
        columns = {"input_ids": batcher.truncated([ids for ids, _ in encoded])}
        if masked:
            columns["assistant_masks"] = batcher.truncated([mask for _, mask in encoded])
        batch = batcher.batch(columns, single=not several)
        return batch if return_dict else batch["input_ids"]

    def pad(
        self,
        encoded: Sequence[Mapping[str, Any]] | Mapping[str, Any],
        padding: Padding = True,
        **options: Any,
    ) -> Batch:
        """One batch from encoded rows, or from their columns. The collators of `transformers` call this.

        `options` are those of a call, but nothing is truncated.
        """
        if not isinstance(encoded, Mapping):
            names = encoded[0] if encoded else ["input_ids"]
            encoded = {name: [row[name] for row in encoded] for name in names}
        ids = batching.as_list(encoded["input_ids"])
        single = bool(ids) and isinstance(ids[0], int)
        columns = {name: [values] if single else values for name, values in encoded.items()}
        return Batcher(self, padding, **options).batch(columns, single=single)

    def save_pretrained(self, directory: StrPath, *, force: bool = False) -> None:
        """Write a folder for `from_pretrained`, with the special tokens' roles and the padding side.

        `force` replaces files that ion did not write, such as a model's own tokenizer.json.
        """
        with output_folder(directory, pretrained.result(*self._pretrained_files), force=force) as output:
            self.write_pretrained(output.draft, pretrained.model_type_in(directory))
            pretrained.renew_template(self, output.draft, Path(directory))

    def write_pretrained(self, draft: Path, model_type: str | None = None) -> None:
        """Write the files of `save_pretrained` into the draft of a larger result, such as a model."""
        self.save(draft / pretrained.TOKENIZER_FILE)
        pretrained.write_config(draft, pretrained.config_of(self), model_type)

    @classmethod
    def from_pretrained(cls, source: StrPath, **preferences: Any) -> Self:
        """Load a folder, a file or a Hub name. `preferences` set attributes, such as `padding_side`."""
        from ion_engine.families.loading.sources import load

        tokenizer: Any = load(source)
        if not cls._loads(tokenizer):
            raise IonError(
                f"{source} holds a {type(tokenizer).__name__}, not a {cls.__name__}: "
                "BaseTokenizer.from_pretrained loads any kind."
            )
        for name, value in preferences.items():
            batching.check_choice("An option of from_pretrained", name, *pretrained.PREFERENCES)
            setattr(tokenizer, name, value)
        return tokenizer

    @classmethod
    def _loads(cls, tokenizer: BaseTokenizer) -> bool:
        return isinstance(tokenizer, cls)

    def __len__(self) -> int:
        return self.vocab_size

    def __bool__(self) -> bool:
        return True

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, so that `datasets` sees the same tokenizer before and after use."""
        return {
            name: value
            for name, value in vars(self).copy().items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    def _ids_and_spans(self, text: str, allow_special: bool) -> tuple[list[int], list[chat.Span]]:
        ids: list[int] = []
        spans: list[chat.Span] = []
        at = 0
        for part, special in self._stretches(text) if allow_special else [(text, None)]:
            row, starts, ends = self._located(part) if special is None else ([special], [0], [len(part)])
            ids += row
            if at:
                starts, ends = [at + start for start in starts], [at + end for end in ends]
            spans += zip(starts, ends, strict=True)
            at += len(part)
        return ids, spans

    def _encode_rendered(self, rendered: chat.Rendered) -> tuple[list[int], list[int]]:
        """The ids of a conversation, and for each a 1 if it covers any of a reply."""
        special = self.special_tokens
        encode = cache(self.encode)  # headers and line breaks repeat
        edges = [*chain(*rendered.replies), len(rendered.text)]
        ids: list[int] = []
        mask: list[int] = []
        for start, end, is_marker in rendered.stretches():
            text = rendered.text[start:end]
            row = [special[text]] if is_marker else encode(text)
            ids += row
            # After an odd number of edges, the text is inside a reply.
            passed = bisect_right(edges, start)
            if end <= edges[passed]:
                mask += [passed % 2] * len(row)
                continue
            # Offsets are slow, and needless where a token ends at the only edge, as after a chat header.
            head = encode(text[: edges[passed] - start]) if end <= edges[passed + 1] else []
            if head and row[: len(head)] == head:
                mask += [passed % 2] * len(head) + [1 - passed % 2] * (len(row) - len(head))
            else:
                _, spans = self._ids_and_spans(text, allow_special=is_marker)
                mask += rendered.mask((start + first, start + last) for first, last in spans)
        return ids, mask

    def _stretches(self, text: str) -> list[tuple[str, int | None]]:
        """`text` cut at spelled special tokens, each of which comes with its id."""
        special = self.special_tokens
        parts = any_of(special).split(text)  # not kept, as training a tokenizer may change its special tokens
        return [(part, special[part] if index % 2 else None) for index, part in enumerate(parts)]

    def _check_id(self, id: int) -> None:
        if not 0 <= id < self.vocab_size:
            raise IonError(f"Id {id} is out of range: this tokenizer has ids 0 to {self.vocab_size - 1}.")
