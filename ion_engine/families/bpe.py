"""The textbook BPE, whole, in plain Python: small enough to read, slow enough to watch."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson

from ion_engine.families import vocabulary_files
from ion_engine.families.fast import encodable
from ion_engine.families.merging import MergeLearner
from ion_engine.families.reference import BPE
from ion_engine.families.spelling import Marks, class_of
from ion_engine.families.vocabulary_files import MERGES_FILE, VOCAB_FILE
from ion_engine.interface import pretrained
from ion_engine.interface.base import BaseTokenizer, Located, Step, TokenClass
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import CancelCheck, Job, Progress
from ion_engine.runtime.files import StrPath, write_atomically

FORMAT_VERSION = 1
_ROLES = ("pad_token", "unk_token", "bos_token", "eos_token")
_OPTIONS = (*_ROLES, "lowercase", "clean_text", "end_of_word_suffix")
# Spelling a word takes time quadratic in its length, so a longer one counts as several.
_WORDS = re.compile(r"\w{1,256}|\S")


class BPETokenizer(BaseTokenizer):
    """BPE over characters, with a suffix on the last symbol of each word.

    Give `vocab` and `merges`, or `vocab_file` and `merges_file`, or nothing and train it.
    `clean_text` drops control and format characters.
    """

    name = "BPETokenizer"

    def __init__(
        self,
        vocab: Mapping[str, int] | None = None,
        merges: Iterable[str | Sequence[str]] | None = None,
        *,
        vocab_file: StrPath | None = None,
        merges_file: StrPath | None = None,
        unk_token: str = "<unk>",
        pad_token: str | None = "<pad>",
        bos_token: str | None = "<bos>",
        eos_token: str | None = "<eos>",
        lowercase: bool = True,
        clean_text: bool = True,
        end_of_word_suffix: str = "</w>",
    ) -> None:
        for name, value, file in (("vocab", vocab, vocab_file), ("merges", merges, merges_file)):
            if value is not None and file is not None:
                raise IonError(f"Give {name} or {name}_file, not both.")
        if not unk_token or not isinstance(end_of_word_suffix, str):
            raise IonError("BPETokenizer needs an unk_token, and a string as its end_of_word_suffix.")
        self.unk_token, self.pad_token = unk_token, pad_token
        self.bos_token, self.eos_token = bos_token, eos_token
        self.lowercase, self.clean_text = lowercase, clean_text
        self.end_of_word_suffix = end_of_word_suffix
        self._adopt(
            (vocab or {}) if vocab_file is None else pretrained.read_json(vocab_file),
            (merges or ()) if merges_file is None else vocabulary_files.read_merges(merges_file),
        )

    def _adopt(self, vocab: Mapping[str, int], merges: Iterable[str | Sequence[str]]) -> None:
        self.merges = vocabulary_files.checked_merges(vocab, merges)
        ids = dict(vocab)
        specials = [token for role in _ROLES if (token := getattr(self, role))]
        for token in specials:
            ids.setdefault(token, max(ids.values(), default=-1) + 1)
        self._index(ids, specials, self.unk_token)

    def _index(self, ids: dict[str, int], specials: Iterable[str], unknown: str) -> None:
        self._ids, self._specials = ids, {token: ids[token] for token in specials}
        self._tokens = {id: token for token, id in self._ids.items()}
        self._size = max(self._tokens) + 1
        self._model = BPE(
            vocabulary=self._ids,
            unknown=unknown,
            ranks={pair: rank for rank, pair in reversed(list(enumerate(self.merges)))},
            end_of_word=self.end_of_word_suffix,
        )

    def __getstate__(self) -> dict[str, Any]:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return public | {"tables": (self._ids, list(self._specials), self._model.unknown)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # Without "tables", it is a release's that stored every attribute.
        tables = vars(self).pop("tables", None)
        self._index(*tables or (state["_ids"], state["_specials"], state["_model"].unknown))

    def train_from_iterator(
        self,
        texts: Iterable[str],
        vocab_size: int = 20_000,
        min_frequency: int = 2,
        *,
        progress: Progress | None = None,
        cancel: CancelCheck | None = None,
    ) -> None:
        """Replace the vocabulary with one learnt from `texts`. `progress` gets each `MergeLearnt`."""
        if isinstance(texts, str):
            raise IonError("texts takes a list of documents, not one string.")
        job = Job(progress, cancel)
        words: Counter[str] = Counter()
        for text in job.checked(texts):
            words.update(self._words(text))
        if not words:
            raise IonError("The corpus is empty: there is no text to train on.")
        letters = sorted(set("".join(words)))
        tokens = dict.fromkeys(
            [*self._specials, *letters, *(one + self.end_of_word_suffix for one in letters)]
        )
        if vocab_size < len(tokens):
            raise IonError(f"The special tokens and this corpus's characters need {len(tokens):,} tokens.")
        merges = []
        for merge in MergeLearner(words, self.end_of_word_suffix).merges(min_frequency):
            if len(tokens) == vocab_size:
                break
            job.emit(merge)
            merges.append((merge.left, merge.right))
            tokens[merge.left + merge.right] = None
        self._adopt({token: id for id, token in enumerate(tokens)}, merges)

    def _forms(self, text: str) -> dict[str, str]:
        """What each distinct character of `text` becomes."""
        forms = {character: encodable(character) for character in set(text)}
        for character, form in forms.items():
            if self.clean_text and unicodedata.category(character) in ("Cc", "Cf", "Cs"):
                forms[character] = " " if character.isspace() else ""
            elif self.lowercase:
                forms[character] = form.lower()
        return forms

    def _words(self, text: str) -> list[str]:
        return _WORDS.findall(text.translate(str.maketrans(self._forms(text))))

    def _encode(self, text: str) -> list[int]:
        return self._model.encode(self._words(text))

    def _decode(self, ids: list[int]) -> str:
        suffix = self.end_of_word_suffix
        # A special token is a word of its own, except the unknown one, which stands for a character.
        apart = set(self._specials) - {self._model.unknown}
        parts = [
            token.removesuffix(suffix) + " " * (token in apart or bool(suffix and token.endswith(suffix)))
            for token in map(self.id_to_token, ids)
        ]
        return "".join(parts).removesuffix(" ")

    def _located(self, text: str) -> Located:
        forms = self._forms(text)
        origins = [index for index, character in enumerate(text) for _ in forms[character]]
        ids, starts, ends = [], [], []
        for word in _WORDS.finditer(text.translate(str.maketrans(forms))):
            start = word.start()
            for piece in self._model.pieces(word[0]):
                end = min(start + (1 if piece == self._model.unknown else len(piece)), word.end())
                ids.append(self._ids[piece])
                starts.append(origins[start])
                ends.append(origins[end - 1] + 1)
                start = end
        return ids, starts, ends

    def steps(self, text: str) -> Iterator[Step]:
        return self._model.steps(self._words(text))

    @property
    def vocab_size(self) -> int:
        return self._size

    @property
    def special_tokens(self) -> dict[str, int]:
        return self._specials

    def get_vocab(self) -> dict[str, int]:
        return dict(self._ids)

    def token_to_id(self, token: str) -> int | None:
        return self._ids.get(token)

    def id_to_token(self, id: int) -> str:
        self._check_id(id)
        return self._tokens.get(id, "")

    def spelled(self, id: int) -> bytes:
        return Marks(end_of_word=self.end_of_word_suffix).spelled(self.id_to_token(id))

    def token_class(self, id: int) -> TokenClass:
        return "special" if self.id_to_token(id) in self._specials else class_of(self.spelled(id))

    def _options(self) -> dict[str, Any]:
        preferences = {name: getattr(self, name) for name in (*pretrained.PREFERENCES, *_OPTIONS)}
        return {"tokenizer_class": "BPETokenizer", "version": FORMAT_VERSION, **preferences}

    def save(self, path: StrPath) -> None:
        """Write one file, which `load` reads."""
        write_atomically(path, orjson.dumps(self._options() | {"vocab": self._ids, "merges": self.merges}))

    _pretrained_files = (VOCAB_FILE, MERGES_FILE)

    def write_pretrained(self, draft: Path, model_type: str | None = None) -> None:
        (draft / VOCAB_FILE).write_bytes(orjson.dumps(self._ids))
        lines = ["#version: 0.2", *map(" ".join, self.merges), ""]
        (draft / MERGES_FILE).write_bytes("\n".join(lines).encode())
        pretrained.write_config(draft, self._options())

    @classmethod
    def from_pretrained(cls, source: StrPath, **options: Any) -> BPETokenizer:
        """Load a folder, its vocab.json, or a file that `save` wrote. `options` override the saved ones."""
        if unknown := set(options) - {*_OPTIONS, *pretrained.PREFERENCES}:
            raise IonError(f"from_pretrained has no option {min(unknown)}.")
        vocab_file = Path(source, VOCAB_FILE) if Path(source).is_dir() else Path(source)
        content = pretrained.read_json(vocab_file)
        if content.get("tokenizer_class") != "BPETokenizer":
            merges = vocabulary_files.read_merges(vocab_file.with_name(MERGES_FILE))
            content = pretrained.read_config(vocab_file.parent) | {"vocab": content, "merges": merges}
        return cls.from_saved(content | options)

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> BPETokenizer:
        if saved.get("version", FORMAT_VERSION) != FORMAT_VERSION:
            raise IonError(f"This BPETokenizer has format {saved['version']!r:.40}: upgrade ion to read it.")
        options = {
            name: saved[name] for name in _OPTIONS if isinstance(saved.get(name, 0), str | bool | None)
        }
        tokenizer = cls(saved.get("vocab"), saved.get("merges"), **options)
        pretrained.configure(tokenizer, saved)
        return tokenizer
