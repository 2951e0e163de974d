"""SuperBPE (arXiv 2503.13423): BPE inside words, then a second BPE over those tokens.

One list of merges over whole lines would need no class of its own, but the first stage's merges would then
cross the borders of words, which costs indented text over 4% more tokens.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from ion_engine.families.fast import FastTokenizer
from ion_engine.families.recipes import LINE_RULE, RECIPES, Recipe
from ion_engine.families.reference import BPE, Model, Pair, model_of
from ion_engine.interface.base import Located, Step
from ion_engine.interface.byte_level import read, spell
from ion_engine.interface.roles import DEFAULT_SPECIALS
from ion_engine.runtime.errors import IonError
from ion_engine.tokenizer.formats.v2.rule import crosses_line

if TYPE_CHECKING:
    import tokenizers

FORMAT_VERSION = 1
# The second stage reads each id of the first as one character, from above the surrogates.
FIRST_CODE = 0xE000


def as_characters(ids: Iterable[int]) -> str:
    return "".join([chr(FIRST_CODE + id) for id in ids])


def first_stage(digits: str) -> Recipe:
    """BPE's recipe, with numbers split as ion's `digits` rule says."""
    most = {"grouped": 3, "pairs": 2, "single": 1}[digits]
    return replace(RECIPES["bpe"], rule=RECIPES["bpe"].rule.replace("{1,3}", f"{{1,{most}}}"))


def stored(subwords: dict[str, Any], merges: list[Pair], digits: str) -> bytes:
    """The file: the first stage as `tokenizers` writes a model, and the second's merges as runs of ids."""
    runs = [[[ord(code) - FIRST_CODE for code in part] for part in pair] for pair in merges]
    header = {"tokenizer_class": "SuperBPETokenizer", "version": FORMAT_VERSION}
    return orjson.dumps(header | {"digits": digits, "subwords": subwords, "merges": runs})


@dataclass(kw_only=True)
class TwoStages(Model):
    """The reference encoder. Its word is the whole text, or a line if no merge crosses one."""

    split: Callable[[str], list[str]]
    subwords: Model
    lines: BPE
    names: dict[int, str]

    def spell(self, word: str) -> Iterator[Step]:
        words = self.split((read(word) or b"").decode())
        yield from self.subwords.raw_steps(words)
        for step in self.lines.spell(as_characters(self.subwords.encode(words))):
            pieces = tuple(piece.translate(self.names) for piece in step.pieces)
            why = "Second stage: merges may now cross words." if step.focus is None else step.explanation
            yield Step(pieces, step.focus, why)


class _Stored(NamedTuple):
    subwords: dict[str, Any]
    merges: list[Pair]
    recipe: Recipe


class SuperBPETokenizer(FastTokenizer):
    @cached_property
    def _stored(self) -> _Stored:
        document = orjson.loads(self.source)
        if document.get("version") != FORMAT_VERSION:
            raise IonError(f"{self.name} has SuperBPE format {document.get('version')!r}: upgrade ion.")
        merges = [(as_characters(left), as_characters(right)) for left, right in document["merges"]]
        return _Stored(document["subwords"], merges, first_stage(document.get("digits", "grouped")))

    @cached_property
    def _names(self) -> dict[int, str]:
        """For `str.translate`: the token that each character of the second stage stands for."""
        return {FIRST_CODE + id: token for token, id in self._stored.subwords["vocab"].items()}

    @cached_property
    def _runs(self) -> dict[str, int]:
        """The second stage's own vocabulary. Two of its runs may spell one token."""
        runs = dict.fromkeys([*map(chr, self._names), *map("".join, self._stored.merges)])
        return {run: id for id, run in enumerate(runs)}

    @cached_property
    def _run_ids(self) -> list[int]:
        vocabulary = self.get_vocab()
        return [vocabulary[run.translate(self._names)] for run in self._runs]

    @cached_property
    def _second(self) -> tokenizers.Tokenizer:
        import tokenizers

        return tokenizers.Tokenizer(tokenizers.models.BPE(self._runs, self._stored.merges))

    def _library_file(self) -> bytes:
        """The first stage, with the whole vocabulary, so that it also decodes."""
        subwords = self._stored.subwords
        vocabulary = dict(subwords["vocab"])
        for run in self._runs:
            vocabulary.setdefault(run.translate(self._names), len(vocabulary))
        stages = self._stored.recipe.pipeline()
        by_line = RECIPES["superbpe"].pipeline()["pre_tokenizer"]["pretokenizers"][0]
        stages["pre_tokenizer"]["pretokenizers"].insert(0, by_line)
        return orjson.dumps(stages | {"model": subwords | {"vocab": vocabulary}})

    def parsed(self) -> tokenizers.Tokenizer:
        backend = super().parsed()
        backend.add_special_tokens(list(DEFAULT_SPECIALS))
        return backend

    def _library_rows(self, texts: Iterable[str]) -> list[list[int]]:
        # No merge was learnt across a place that must stay a cut, so the second stage need not split.
        rows = [as_characters(ids) for ids in super()._library_rows(texts)]
        encodings = self._second.encode_batch_fast(rows)
        return [[self._run_ids[id] for id in encoding.ids] for encoding in encodings]

    def _located(self, text: str) -> Located:
        ids, starts, ends = super()._located(text)
        (second,) = self._second.encode_batch([as_characters(ids)])
        ids, runs = [self._run_ids[id] for id in second.ids], second.offsets
        return ids, [starts[first] for first, _ in runs], [ends[last - 1] for _, last in runs]

    @cached_property
    def _model(self) -> Model:
        lines = BPE(
            vocabulary=self._runs,
            unknown=None,
            ranks={pair: rank for rank, pair in enumerate(self._stored.merges)},
            show=lambda run: self._shown(run.translate(self._names)),
        )
        return TwoStages(
            vocabulary=self.get_vocab(),
            unknown=None,
            show=self._shown,
            subwords=model_of(self.document["model"], self._shown),
            split=super()._words,
            lines=lines,
            names=self._names,
        )

    def _words(self, text: str) -> list[str]:
        parts = re.findall(r"[\s\S]+" if self._crosses_lines else LINE_RULE, text)
        return [spell(part.encode()) for part in parts]

    @cached_property
    def _crosses_lines(self) -> bool:
        return any(crosses_line(self.spelled(id)) for id in self._run_ids[len(self._names) :])


ReferenceSuperBPE = SuperBPETokenizer  # the name in stored pickles of a `reference`
