"""A Hugging Face tokenizer.json behind ion's protocol: a family that ion trained, or a published one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from ion_engine.families.recipes import family_of
from ion_engine.families.reference import Model, model_of, split_at_added
from ion_engine.families.served_bpe import WRITE_ONLY_ROUNDS, ServedBPE
from ion_engine.families.spelling import Marks, class_of, readable
from ion_engine.families.vocabulary_files import check_ids
from ion_engine.interface import pretrained
from ion_engine.interface.base import BaseTokenizer, Located, Step, TokenClass
from ion_engine.interface.chat import Rendered, Span
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import StrPath, write_atomically
from ion_engine.tokenizer.formats.codec import Prompt

if TYPE_CHECKING:
    import tokenizers

_SURROGATES = re.compile("[\ud800-\udfff]")
# A model's own class, such as GPT2Tokenizer, takes only the vocabulary from the file, and builds the rest.
_ABOUT_THE_FILE = ("tokenizer_class", "vocab_size", "fast_tokenizer_files", "ion", WRITE_ONLY_ROUNDS)
_SAVED_BY_1_0 = re.compile(rb'"version":\s*"2\.')


def encodable(text: str) -> str:
    """`text` with U+FFFD for each lone surrogate, which the library refuses."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def fast_tokenizer(source: bytes, document: dict[str, Any], name: str) -> FastTokenizer:
    """The right kind for the tokenizer.json `source`, which parses as `document`."""
    family = family_of(document)
    return FastTokenizer(source, name, family) if family else PublishedTokenizer(source, name)


class FastTokenizer(BaseTokenizer):
    """A tokenizer that Hugging Face `tokenizers` runs. `family` is its key in `FAMILIES`, if it has one."""

    _is_reference = False

    def __init__(self, source: bytes, name: str = "tokenizer", family: str | None = None) -> None:
        self.source, self.name, self.family = source, name, family
        if not self.vocab_size:
            raise IonError(f"{name} has an empty vocabulary.")
        check_ids(self._backend.get_vocab(with_added_tokens=False).values(), name)
        if list(self.special_tokens) == ["<|endoftext|>"]:  # as in GPT-2, whose files do not say so
            self.bos_token = self.unk_token = self.eos_token

    def __reduce__(self) -> tuple[Any, ...]:
        preferences = {name: value for name, value in vars(self).items() if name in pretrained.PREFERENCES}
        state = preferences, dict(self.published_config), self._is_reference
        return type(self), (self.source, self.name, self.family), state

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):  # the attributes, as releases stored them when one class served all kinds
            source, name = state["_source"], state["name"]
            if type(self) is FastTokenizer:
                made = fast_tokenizer(source, orjson.loads(source), name)
            else:
                made = type(self)(source, name, "superbpe")
            self.__class__ = type(made)  # type: ignore[assignment]
            state = vars(made) | state, state.get("_config", {}), False
        attributes, self.published_config, self._is_reference = state
        vars(self).update(attributes)

    def with_document(self, source: bytes, config: Mapping[str, Any] | None = None) -> PublishedTokenizer:
        """Another tokenizer.json, with this one's preferences, and its config updated by `config`."""
        other = PublishedTokenizer(source, self.name)
        pretrained.copy_preferences(self, other)
        kept = {key: value for key, value in self.published_config.items() if key not in _ABOUT_THE_FILE}
        other.published_config = {**kept, **(config or {})}
        return other

    def _library_file(self) -> bytes:
        return self.source

    def parsed(self) -> tokenizers.Tokenizer:
        """A new object of the library's, which the caller may change."""
        import tokenizers

        try:
            backend = tokenizers.Tokenizer.from_buffer(self._library_file())
        except (KeyboardInterrupt, SystemExit, IonError):
            raise
        except BaseException as error:  # the library's panics do not derive from Exception
            if _SAVED_BY_1_0.search(self.source):
                raise IonError(
                    f"{self.name} was saved by `tokenizers` 1.0 or later, whose format ion cannot read: "
                    "use the model's original file."
                ) from None
            reason = str(error).removeprefix("Cannot instantiate Tokenizer from buffer: ")
            raise IonError(
                f"{self.name} is not a tokenizer that `tokenizers` can read: {reason:.200}."
            ) from None
        # A stored length would cut or pad every text, and with it every count.
        backend.no_truncation()
        backend.no_padding()
        return backend

    @cached_property
    def stock(self) -> tokenizers.Tokenizer:
        """The library's object as the file describes it. It is shared, so it may not be changed."""
        return self.parsed()

    def _untrimmed(self) -> tokenizers.Tokenizer:
        backend = self.parsed()
        # It would trim the spaces off the offsets. `_frame` keeps the tokens that it adds.
        backend.post_processor = None  # type: ignore[assignment]
        return backend

    @cached_property
    def _backend(self) -> tokenizers.Tokenizer:
        backend = self._untrimmed()
        backend.encode_special_tokens = True  # as ordinary text
        return backend

    @cached_property
    def document(self) -> dict[str, Any]:
        """The file as today's library writes it: older ones omit fields and write merges as strings."""
        return orjson.loads(self._backend.to_str())

    @cached_property
    def marks(self) -> Marks:
        return Marks.of(self.document)

    @cached_property
    def codec(self) -> ServedBPE:
        return ServedBPE(self, self.marks)

    def split_prompt(self, text: str, allow_special: bool) -> Prompt:
        prompt = self.codec.split_prompt(self.encode(text, allow_special=allow_special))
        # SentencePiece puts a space before a text's first word.
        return prompt if text.endswith(prompt.rest) else replace(prompt, rest=prompt.rest.removeprefix(" "))

    @cached_property
    def reference(self) -> FastTokenizer:
        """The same ids, from the models in plain Python that also give the steps."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _is_reference=True)
        return twin

    @cached_property
    def vocab_size(self) -> int:
        return max(self.get_vocab().values(), default=-1) + 1

    @cached_property
    def special_tokens(self) -> dict[str, int]:
        added = sorted(self._backend.get_added_tokens_decoder().items())
        return {token.content: id for id, token in added if token.special}

    def get_vocab(self) -> dict[str, int]:
        return self._backend.get_vocab()

    def token_to_id(self, token: str) -> int | None:
        return self._backend.token_to_id(encodable(token))

    def id_to_token(self, id: int) -> str:
        self._check_id(id)
        return self._backend.id_to_token(id) or ""

    def spelled(self, id: int) -> bytes:
        return self.marks.spelled(self.id_to_token(id))

    def token_class(self, id: int) -> TokenClass:
        if self.id_to_token(id) in self.special_tokens:
            return "special"
        if self.family == "character":
            return "fallback"
        return "word" if self.document["model"]["type"] == "WordLevel" else class_of(self.spelled(id))

    def save(self, path: StrPath) -> None:
        write_atomically(path, self.source)

    def _run(self, encode_batch: Any, texts: Iterable[str]) -> list[tokenizers.Encoding]:
        """Only the library's batch calls release the GIL, so even one text goes through them."""
        prepared = [encodable(text) for text in texts]
        try:
            return encode_batch(prepared, add_special_tokens=False)
        except Exception as error:
            raise IonError(f"{self.name} cannot encode this text: {error}.") from error

    def _library_rows(self, texts: Iterable[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._run(self._backend.encode_batch_fast, texts)]

    def _located(self, text: str) -> Located:
        (encoding,) = self._run(self._backend.encode_batch, [text])
        spans = encoding.offsets
        return encoding.ids, [start for start, _ in spans], [end for _, end in spans]

    def _encode(self, text: str) -> list[int]:
        if not self._is_reference:
            return self._library_rows([text])[0]
        ids: list[int] = []
        for ordinary, added in split_at_added(encodable(text), self.document["added_tokens"]):
            ids += self._model.encode(self._words(ordinary)) + added
        return ids

    def _rows(self, texts: Iterable[str], threads: int | None) -> Iterable[list[int]]:
        if self._is_reference or (threads is not None and threads <= 1):
            return map(self._encode, texts)
        if threads is None:
            return self._library_rows(texts)
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(self._encode, texts))

    def _decode(self, ids: list[int]) -> str:
        return self._backend.decode(ids, skip_special_tokens=False)

    def _shown(self, token: str) -> str:
        return readable(self.marks.bytes_of(token)) if self.marks.byte_level else token

    @cached_property
    def _model(self) -> Model:
        return model_of(self.document["model"], self._shown)

    def _words(self, text: str) -> list[str]:
        """What the model is given to spell.

        The library splits it, as Python's regexes know another version of Unicode and would cut elsewhere.
        """
        if not text:
            return []
        normalizer, pre_tokenizer = self._backend.normalizer, self._backend.pre_tokenizer
        text = normalizer.normalize_str(text) if normalizer else text
        words = [word for word, _ in pre_tokenizer.pre_tokenize_str(text)] if pre_tokenizer else [text]
        return [word for word in words if word]

    def steps(self, text: str) -> Iterator[Step]:
        return self._model.steps(self._words(encodable(text)))


class PublishedTokenizer(FastTokenizer):
    """Its file says which tokens go around a text, and what becomes of white space beside a special token."""

    is_published = True

    def write_pretrained(self, draft: Path, model_type: str | None = None) -> None:
        self.save(draft / pretrained.TOKENIZER_FILE)
        pretrained.write_config(draft, pretrained.updated_config(self, self.published_config), model_type)

    def _encode_with_specials(self, text: str) -> list[int]:
        return self._run(self.stock.encode_batch_fast, [text])[0].ids

    @cached_property
    def _finding_specials(self) -> tokenizers.Tokenizer:
        return self._untrimmed()

    def _ids_and_spans(self, text: str, allow_special: bool) -> tuple[list[int], list[Span]]:
        backend = self._finding_specials if allow_special else self._backend
        (encoding,) = self._run(backend.encode_batch, [text])
        return encoding.ids, encoding.offsets

    def _encode_rendered(self, rendered: Rendered) -> tuple[list[int], list[int]]:
        """The library encodes the whole, unless a message spells a special token."""
        spelled = sum(id is not None for _, id in self._stretches(rendered.text))
        if spelled != len(rendered.markers):
            return super()._encode_rendered(rendered)
        (encoding,) = self._run(self.stock.encode_batch, [rendered.text])
        return encoding.ids, rendered.mask(encoding.offsets)

    def _frame(self) -> tuple[list[int], list[int]]:
        encoding = self.stock.encode("a")
        own = [index for index, sequence in enumerate(encoding.sequence_ids) if sequence is not None]
        return (encoding.ids[: own[0]], encoding.ids[own[-1] + 1 :]) if own else (encoding.ids, [])


ReferenceTokenizer = FastTokenizer  # the name in stored pickles of a `reference`
