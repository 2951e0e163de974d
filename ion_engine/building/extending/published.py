"""The BPE tokenizer that is being extended: its words, and how it writes them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import orjson
from tokenizers import pre_tokenizers

from ion_engine.families import FastTokenizer
from ion_engine.interface import byte_level
from ion_engine.runtime.errors import IonError

SPACE_MARK = "▁"
_KINDS = "Only byte-level BPE, BPE with byte fallback (as in Llama) and ion's own tokenizers can be extended."


def stages_of(component: dict[str, Any] | None) -> list[dict[str, Any]]:
    """A pre-tokenizer's stages in order, however its sequences nest."""
    if component and component["type"] == "Sequence":
        return [stage for inner in component["pretokenizers"] for stage in stages_of(inner)]
    return [component] if component else []


def unsupported(name: str, reason: str) -> IonError:
    return IonError(f"{name} {reason}. {_KINDS}")


def as_transformers_runs(tokenizer: FastTokenizer) -> FastTokenizer:
    """Llama 2's file puts a ▁ after every special token. `LlamaTokenizer` does not, unless it is `legacy`."""
    config, document = tokenizer.published_config, orjson.loads(tokenizer.stock.to_str())
    kinds = [stage["type"] for stage in (document["normalizer"] or {}).get("normalizers", [])]
    is_llama = str(config.get("tokenizer_class")).removesuffix("Fast") == "LlamaTokenizer"
    if not is_llama or config.get("legacy") or kinds != ["Prepend", "Replace"]:
        return tokenizer
    scheme = "never" if config.get("add_prefix_space") is False else "first"
    stage = {"type": "Metaspace", "replacement": SPACE_MARK, "prepend_scheme": scheme, "split": False}
    mended = document | {"normalizer": None, "pre_tokenizer": stage}
    return tokenizer.with_document(orjson.dumps(mended), config)


class PublishedBPE:
    """A *word* is a stretch that no token crosses. A *phrase* is a run of one or more words."""

    def __init__(self, tokenizer: FastTokenizer) -> None:
        self.tokenizer = tokenizer
        self.name, self.backend = tokenizer.name, tokenizer.stock
        self.document = orjson.loads(self.backend.to_str())
        self.stages = stages_of(self.document["pre_tokenizer"])
        self.vocabulary = dict(sorted(self.backend.get_vocab().items(), key=lambda item: item[1]))
        self.byte_level = any(stage["type"] == "ByteLevel" for stage in self.stages)
        model = self.document["model"]
        if model["type"] != "BPE":
            raise unsupported(self.name, f"is a {model['type']} tokenizer")
        if model["continuing_subword_prefix"] or model["end_of_word_suffix"]:
            raise unsupported(self.name, "marks where its words end")
        if not self.byte_level and not (model["byte_fallback"] and SPACE_MARK in self.vocabulary):
            raise unsupported(self.name, "is a BPE of characters")
        if any(stage["type"] == "ByteLevel" and stage["add_prefix_space"] for stage in self.stages):
            raise IonError(f"{self.name} cannot be extended with add_prefix_space: turn that off.")
        # A Llama-style BPE runs over the whole text, but was trained on words much like these.
        self._splitter = self.backend.pre_tokenizer
        if not self.byte_level:
            self._splitter = pre_tokenizers.Sequence(
                [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(False)]
            )
        added = sorted((token["content"] for token in self.document["added_tokens"]), key=len, reverse=True)
        self._added = re.compile("|".join(map(re.escape, added)) or "(?!)")

    def file(self, entries: Mapping[str, int], stages: list[dict[str, Any]] | None = None) -> bytes:
        """The tokenizer.json with more vocabulary `entries`, and any `stages` that find them in text."""
        # The library numbers added tokens on from the model's vocabulary, unless they are in it.
        document = dict(self.document)
        model = document["model"] | {"vocab": {**self.vocabulary, **entries}}
        if stages:
            document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": stages}
            model["ignore_merges"] = True
        elif self.tokenizer.family:  # `load` would take it for a plain BPE of ion's, and ignore its config
            document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [document["pre_tokenizer"]]}
        # llama.cpp would encode with the new entries of a Llama-style BPE by a rule of its own. Its converter
        # stops at a model with no type, which `tokenizers` reads as it reads older files.
        if not self.byte_level:
            del model["type"]
        return orjson.dumps(document | {"model": model})

    def stretches(self, text: str) -> Iterator[str]:
        """What the pre-tokenizer is given: the normalised text between added tokens."""
        for stretch in self._added.split(text):
            if stretch and self.backend.normalizer:
                stretch = self.backend.normalizer.normalize_str(stretch)
            yield stretch if self.byte_level else stretch.replace(SPACE_MARK, " ")

    def words(self, stretch: str) -> list[tuple[str, tuple[int, int]]]:
        """Each word, in the byte-level alphabet, with its span."""
        return self._splitter.pre_tokenize_str(stretch)

    def name_of(self, text: str) -> str:
        """How the vocabulary would write `text`."""
        return byte_level.spell(text.encode()) if self.byte_level else text.replace(" ", SPACE_MARK)

    def cost(self, text: str) -> int:
        """The tokens of one word."""
        return len(self.backend.model.tokenize(self.name_of(text)))

    def parts(self, text: str) -> list[int]:
        """The ids that a phrase replaces."""
        words = [text[start:end] for _, (start, end) in self.words(text)] if self.byte_level else [text]
        return [token.id for word in words for token in self.backend.model.tokenize(self.name_of(word))]
