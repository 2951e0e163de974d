"""The four models in plain Python. Each spells one word a step at a time; its last step is the answer."""

import math
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, islice, pairwise
from typing import Any

from ion_engine.interface.base import Step
from ion_engine.runtime.errors import IonError

Pair = tuple[str, str]


@dataclass(kw_only=True)
class Model(ABC):
    """`show` writes a token for a reader."""

    vocabulary: Mapping[str, int]
    unknown: str | None
    show: Callable[[str], str] = str
    byte_fallback: bool = False

    @abstractmethod
    def spell(self, word: str) -> Iterator[Step]: ...

    def pieces(self, word: str) -> tuple[str, ...]:
        return deque(self.spell(word), maxlen=1)[0].pieces

    def encode(self, words: Sequence[str]) -> list[int]:
        pieces = {word: self.pieces(word) for word in set(words)}
        return [self.vocabulary[piece] for word in words for piece in pieces[word]]

    def raw_steps(self, words: Sequence[str]) -> Iterator[Step]:
        """The steps of each word in turn, among the finished words and those still to come."""
        done: list[str] = []
        for index, word in enumerate(words):
            for step in self.spell(word):
                whole = chain(islice(done, len(done)), step.pieces, islice(words, index + 1, None))
                yield Step(whole, None if step.focus is None else len(done) + step.focus, step.explanation)
            done += step.pieces

    def steps(self, words: Sequence[str]) -> Iterator[Step]:
        """`raw_steps` for a reader, with a first and a last step."""
        if not words:
            return
        show = cache(self.show)
        yield Step(map(show, words), None, f"Cut the text into {_counted(words, 'part')}.")
        for step in self.raw_steps(words):
            yield (last := Step(map(show, step.source), step.focus, step.explanation))
        yield Step(last.pieces, None, f"Done: {_counted(last.pieces, 'token')}.")

    def _quoted(self, token: str) -> str:
        return f"“{self.show(token)}”"

    def _known(self, pieces: Iterable[str], *, fuse_unknown: bool = False) -> list[str]:
        """`pieces`, with its bytes or the unknown token for each that is not in the vocabulary."""
        known: list[str] = []
        for piece in pieces:
            if piece in self.vocabulary:
                known.append(piece)
                continue
            raw = [f"<0x{byte:02X}>" for byte in piece.encode(errors="replace")]
            if self.byte_fallback and all(token in self.vocabulary for token in raw):
                known += raw
            elif self.unknown is not None and not (fuse_unknown and known[-1:] == [self.unknown]):
                known.append(self.unknown)
        return known


@dataclass(kw_only=True)
class WordLevel(Model):
    def spell(self, word: str) -> Iterator[Step]:
        if word in self.vocabulary:
            yield Step((word,), 0, f"{self._quoted(word)} is in the vocabulary: id {self.vocabulary[word]}.")
        else:
            yield Step(tuple(self._known([word])), 0, f"{self._quoted(word)} is not in the vocabulary.")


@dataclass(kw_only=True)
class BPE(Model):
    """Start from single characters, and keep joining the neighbours whose merge was learnt first."""

    ranks: Mapping[Pair, int]
    continuation: str = ""
    end_of_word: str = ""
    fuse_unknown: bool = False
    ignore_merges: bool = False

    def spell(self, word: str) -> Iterator[Step]:
        if self.ignore_merges and word in self.vocabulary:
            yield Step((word,), 0, f"{self._quoted(word)} is in the vocabulary as a whole.")
            return
        symbols = [word[0], *(self.continuation + character for character in word[1:])]
        symbols[-1] += self.end_of_word
        pieces = self._known(symbols, fuse_unknown=self.fuse_unknown)
        yield Step(tuple(pieces), None, f"Break {self._quoted(word)} into {_counted(pieces, 'symbol')}.")
        ranks = [self.ranks.get(pair, math.inf) for pair in pairwise(pieces)]
        while (rank := min(ranks, default=math.inf)) < math.inf:
            at = ranks.index(rank)
            left, right = pieces[at : at + 2]
            pieces[at : at + 2] = [left + right.removeprefix(self.continuation)]
            first = max(at - 1, 0)
            ranks[first : at + 2] = [
                self.ranks.get(two, math.inf) for two in pairwise(pieces[first : at + 2])
            ]
            joined = f"{self._quoted(left)} + {self._quoted(right)}"
            yield Step(tuple(pieces), at, f"Join {joined}: merge {rank + 1:,}, the earliest that applies.")


@dataclass(kw_only=True)
class WordPiece(Model):
    """Take the longest piece that starts the rest of the word. One dead end makes the whole word unknown."""

    continuation: str
    longest_word: int

    def spell(self, word: str) -> Iterator[Step]:
        pieces: list[str] = []
        rest = word
        while rest:
            mark = self.continuation if pieces else ""
            lengths = range(len(rest), 0, -1) if len(word) <= self.longest_word else ()
            length = next((length for length in lengths if mark + rest[:length] in self.vocabulary), 0)
            if not length:
                why = f"No piece fits {self._quoted(rest)}" if lengths else "This is too long to spell"
                yield Step((self.unknown or "",), 0, f"{why}, so the whole word is unknown.")
                return
            pieces.append(mark + rest[:length])
            why = f"{self._quoted(pieces[-1])} is the longest piece that starts {self._quoted(rest)}."
            rest = rest[length:]
            yield Step((*pieces, rest) if rest else tuple(pieces), len(pieces) - 1, why)


@dataclass(kw_only=True)
class Unigram(Model):
    """Find the best path to each position in turn (Viterbi). A path scores its pieces' log probabilities."""

    scores: Mapping[str, float]

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self.scores))

    @cached_property
    def _unknown_score(self) -> float:
        return min(self.scores.values()) - 10

    def spell(self, word: str) -> Iterator[Step]:
        best: list[tuple[float, tuple[str, ...]]] = [(0.0, ())]
        for end in range(1, len(word) + 1):
            paths = [
                (best[start][0] + self.scores.get(piece, self._unknown_score), (*best[start][1], piece))
                for start in range(max(end - self._longest, 0), end)
                if (piece := word[start:end]) in self.scores or len(piece) == 1
            ]
            best.append(max(paths, key=lambda path: path[0]))
            score, path = best[end]
            route = " + ".join(map(self._quoted, path))
            if end < len(word):
                why = f"The best path to {self._quoted(word[:end])} is {route}: log probability {score:.1f}."
                yield Step((*path, word[end:]), len(path) - 1, why)
            else:
                pieces = tuple(self._known(path, fuse_unknown=True))
                yield Step(
                    pieces, len(pieces) - 1, f"Keep the best path, {route}: log probability {score:.1f}."
                )


def model_of(model: dict[str, Any], show: Callable[[str], str]) -> Model:
    """The plain twin of the `model` section of a Hugging Face tokenizer.json."""
    common: dict[str, Any] = {"show": show, "byte_fallback": bool(model.get("byte_fallback"))}
    if model["type"] == "Unigram":
        ids = {token: id for id, (token, _) in enumerate(model["vocab"])}
        unknown = None if model["unk_id"] is None else model["vocab"][model["unk_id"]][0]
        return Unigram(vocabulary=ids, unknown=unknown, scores=dict(model["vocab"]), **common)
    common |= {"vocabulary": model["vocab"], "unknown": model["unk_token"]}
    continuation = model.get("continuing_subword_prefix") or ""
    if model["type"] == "WordLevel":
        return WordLevel(**common)
    if model["type"] == "WordPiece":
        return WordPiece(continuation=continuation, longest_word=model["max_input_chars_per_word"], **common)
    if model["dropout"]:
        raise IonError("This BPE drops merges at random, so it has no reference encoder.")
    return BPE(
        ranks={(left, right): rank for rank, (left, right) in enumerate(model["merges"])},
        continuation=continuation,
        end_of_word=model["end_of_word_suffix"] or "",
        fuse_unknown=model["fuse_unk"],
        ignore_merges=model["ignore_merges"],
        **common,
    )


def split_at_added(text: str, added_tokens: list[dict[str, Any]]) -> Iterator[tuple[str, list[int]]]:
    """Each stretch that the model sees, with the id of the ordinary added token after it, if there is one."""
    tokens = sorted(
        (each for each in added_tokens if not each["special"]), key=lambda each: -len(each["content"])
    )
    start = 0
    for match in re.finditer("|".join(map(_pattern, tokens)) or "(?!)", text):
        yield text[start : match.start()], [tokens[(match.lastindex or 0) - 1]["id"]]
        start = match.end()
    yield text[start:], []


def _pattern(added: dict[str, Any]) -> str:
    word = f"({re.escape(added['content'])})"
    if added["single_word"]:
        word = rf"(?<!\w){word}(?!\w)"
    return r"\s*" * added["lstrip"] + word + r"\s*" * added["rstrip"]


def _counted(items: Sequence[str], noun: str) -> str:
    return f"{len(items):,} {noun}{'s' * (len(items) != 1)}"
