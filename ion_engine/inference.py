"""Scoring and continuing a text exactly, wherever it is cut. It needs the `train` extra."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, groupby, islice, takewhile
from operator import itemgetter
from os.path import commonprefix
from random import Random
from typing import Any, NamedTuple

from ion_engine.building.extending.write_only import unread_parts
from ion_engine.families.loading.sources import load
from ion_engine.families.serving import StreamDecoder, opened, split_prompt
from ion_engine.interface.stopping import stop_ids
from ion_engine.models.covers import Covers, Distributions, draw, draw_cover, leads_to, total
from ion_engine.models.loading import device_named, end_ids, load_model
from ion_engine.models.predicting import Predictor, Run, Tree
from ion_engine.models.ways import Ways
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.text import any_of, batched
from ion_engine.tokenizer.formats.codec import Prompt
from ion_engine.tokenizer.formats.v2.rule import LETTER_BYTES

_CHOICES = 16  # continuations that share one pass over their context
_LETTERS = {bytes([byte]) for byte in LETTER_BYTES}


class Score(NamedTuple):
    """`greedy` is whether `complete` starts with the continuation at temperature 0."""

    log_probability: float
    greedy: bool


class _CoverSet(NamedTuple):
    """The covers of a context, and of the context with each continuation, after the ids that all share."""

    prompt: Prompt
    shared: list[int]
    context: Covers
    choices: list[tuple[Covers, float]]  # each with a log to add to its total

    @property
    def runs(self) -> list[Run]:
        return [(), *self.context, *(run for covers, _ in self.choices for run in covers)]


class _Cover(NamedTuple):
    read: list[int]  # what the model is given: after the start token, and perhaps truncated
    within: list[int]  # the ids that stay within the prompt
    passing: list[int]  # the last id, if it passes the prompt's end


class TextModel:
    """A language model over text instead of ids.

    `model` is a causal model of `transformers`, or a function from ids [batch, time] to logits [batch, time,
    vocabulary]. `start` is the token, id or list of them that a text follows. A text that is longer than
    `context_length`, by default the one in `model.config`, is an error, or with `truncate` loses its start.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        start: str | int | Sequence[str | int] | None = None,
        context_length: int | None = None,
        truncate: bool = False,
        batch_size: int = 8,
    ) -> None:
        if not callable(model):
            raise IonError(
                f"TextModel takes a loaded model, not a {type(model).__name__}: see from_pretrained."
            )
        if batch_size < 1:
            raise IonError(Setting("batch_size"), " must be at least 1.")
        self.tokenizer = own = opened(tokenizer)
        self._pieces = own.codec.vocabulary.pieces
        self._predictor = Predictor(model, len(own), context_length, batch_size)
        self._check_size(self._predictor.width)
        self._truncate, self._batch_size = truncate, batch_size
        parts = {id: each for id, each in unread_parts(own).items() if self._pieces[id]}
        self._ways = Ways(parts) if parts else None

        self._separator = own.ids_before_text
        tokens = [start] if isinstance(start, str | int) else start
        self.start = self._separator if tokens is None else list(map(self._id_of, tokens))
        ends = own.eos_token_id, own.document_end_id, *(id for id in self.start if not self._pieces[id])
        self._stops = end_ids(model).union(ends) - {None}
        with suppress(IonError):  # a chat template may have no end of turn
            self._stops.update(stop_ids(own))

    @classmethod
    def from_pretrained(cls, source: StrPath, *, device: str | None = None, **options: Any) -> "TextModel":
        """The model and the tokenizer of a folder or a Hub name, by default on the GPU if there is one."""
        tokenizer, on_cpu = load(source), device_named(device).type == "cpu"
        return cls(load_model(os.fspath(source), device, full_precision=on_cpu)[0], tokenizer, **options)

    def log_probability(self, context: str, continuation: str, **options: bool) -> float:
        """The log of P(a text starts with both) / P(it starts with `context`). Options are as in `scores`."""
        return self.log_probabilities([(context, continuation)], **options)[0]

    def log_probabilities(self, pairs: Iterable[tuple[str, str]], **options: bool) -> list[float]:
        return [score.log_probability for score in self.scores(pairs, **options)]

    def scores(
        self, pairs: Iterable[tuple[str, str]], *, whole_words: bool = False, allow_special: bool = False
    ) -> list[Score]:
        """A score for each context and continuation. With `whole_words`, no letter may follow."""
        pairs = [(context, continuation) for context, continuation in pairs]
        longest_first = sorted(set(pairs), key=lambda pair: (-len(pair[0]), pair))
        groups = [
            (context, some)
            for context, same in groupby(longest_first, itemgetter(0))
            for some in batched(map(itemgetter(1), same), _CHOICES, lambda _: 1)
        ]
        found = {}
        for batch in batched(groups, self._batch_size, lambda _: 1):
            cover_sets = [
                self._cover_set(context, some, whole_words, allow_special) for context, some in batch
            ]
            predicted = self._predictor.distributions(
                [self._tree(cover_set.shared, cover_set.runs) for cover_set in cover_sets]
            )
            for (context, some), cover_set, logs in zip(batch, cover_sets, predicted, strict=True):
                given, likeliest = (
                    total(cover_set.context, logs),
                    draw_cover(cover_set.context, logs, 0, Random()),
                )
                for continuation, (covers, added) in zip(some, cover_set.choices, strict=True):
                    greedy = leads_to(covers, likeliest, logs)
                    found[context, continuation] = Score(total(covers, logs) + added - given, greedy)
        return [found[pair] for pair in pairs]

    def complete(self, prompt: str, **options: Any) -> str:
        """The text that follows `prompt`. Options are as in `stream`."""
        return "".join(self.stream(prompt, **options))

    def stream(
        self,
        prompt: str,
        *,
        max_tokens: int = 256,
        temperature: float = 1.0,
        seed: int | None = None,
        stop: str | Iterable[str] | None = None,
        allow_special: bool = False,
    ) -> Iterator[str]:
        """The text that follows `prompt`, in pieces.

        It ends after `max_tokens`, before an end token or any text in `stop`, or where the context is full.
        """
        if not (max_tokens >= 0 and temperature >= 0):
            raise IonError("max_tokens and temperature may not be negative.")
        random = Random(seed)
        room = int(min(max_tokens, self._predictor.context_length / 2))
        (cover,) = self._draw_covers([prompt], room, temperature, random, allow_special)

        def following(ids: list[int]) -> Iterator[int]:
            for logs in self._predictor.steps(ids):
                ids.append(draw(logs, temperature, random))
                yield ids[-1]

        pieces = self._new_text(prompt, cover, following(cover.read), max_tokens, allow_special)
        return _until(pieces, [text for text in ([stop] if isinstance(stop, str) else stop or ()) if text])

    def _cover_set(
        self, context: str, continuations: list[str], whole_words: bool, allow_special: bool
    ) -> _CoverSet:
        given = split_prompt(self.tokenizer, context, allow_special=allow_special)
        texts = [context + more for more in continuations]
        if self._ways:  # the prompt keeps the base's ids, and a phrase may start anywhere after them
            rows = (self.tokenizer.encode(text, allow_special=allow_special) for text in texts)
            prompts = [self.tokenizer.codec.split_prompt(ids, written_from=len(given.ids)) for ids in rows]
        else:
            prompts = [split_prompt(self.tokenizer, text, allow_special=allow_special) for text in texts]
        shared = list(commonprefix([each.ids for each in (given, *prompts)]))  # noqa: RUF071 (ids are meant)

        def predict(runs: list[Run]) -> Distributions:
            return self._predictor.distributions([self._tree(shared, runs)])[0]

        every = (self._covers(prompt, len(shared), whole_words) for prompt in prompts)
        choices = [self._ways.expanded(covers, predict) if self._ways else (covers, 0.0) for covers in every]
        return _CoverSet(given, shared, self._covers(given, len(shared), False), choices)

    def _covers(self, prompt: Prompt, shared: int, whole_words: bool) -> Covers:
        """The covers of a text, without their first `shared` ids."""
        settled = tuple(prompt.ids[shared:])
        if not whole_words:
            covers = {settled + run: last for run, last in prompt._endings.items()}
            return covers or ({settled[:-1]: [settled[-1]]} if settled else {})
        if not prompt._endings:
            return {settled: self._word_ends}
        covers, pieces = {}, self._pieces
        for run, last in prompt._endings.items():
            left = len(prompt._unwritten) - sum(len(pieces[id]) for id in run)
            exact = [id for id in last if 0 < left == len(pieces[id])]
            covers[settled + run] = [
                id for id in last if id not in exact and pieces[id][left:][:1] not in _LETTERS
            ]
            covers |= {(*settled, *run, id): self._word_ends for id in exact}
        return covers

    @cached_property
    def _word_ends(self) -> list[int]:
        return [id for id, piece in enumerate(self._pieces) if piece[:1] not in _LETTERS]

    def _tree(self, shared: list[int], runs: list[Run], room: int = 0) -> Tree:
        has_start = shared[: len(self.start)] == self.start
        prefix = (shared if has_start else self.start + shared) or self._separator
        if not prefix:
            raise IonError(
                "This tokenizer has no token that a text follows: give one as ", Setting("start"), "."
            )
        if self._truncate:
            kept = self._predictor.context_length - max(map(len, runs)) - room
            prefix = prefix[-max(int(min(kept, len(prefix))), 1) :]
        return Tree(prefix, runs)

    def _draw_covers(
        self, prompts: Sequence[str], room: int, temperature: float, random: Random, allow_special: bool
    ) -> list[_Cover]:
        """A cover of each prompt, drawn by its weight. With `truncate`, it leaves `room` for more ids."""
        cover_sets = [self._cover_set(prompt, [], False, allow_special) for prompt in prompts]
        trees = [self._tree(cover_set.shared, cover_set.runs, room) for cover_set in cover_sets]
        covers = []
        for cover_set, tree, logs in zip(
            cover_sets, trees, self._predictor.distributions(trees), strict=True
        ):
            run = draw_cover(cover_set.context, logs, temperature, random)
            ids, pieces = [*cover_set.shared, *run], [self._pieces[id] for id in run]
            passes = b"" in pieces or sum(map(len, pieces)) > len(cover_set.prompt._unwritten)
            within, passing = (ids[:-1], ids[-1:]) if passes else (ids, [])
            covers.append(_Cover([*tree.prefix, *run], within, passing))
        return covers

    def _new_text(
        self, prompt: str, cover: _Cover, following: Iterable[int], max_tokens: int, allow_special: bool
    ) -> Iterator[str]:
        """The text of `cover` and the ids `following` it, without the prompt."""
        own, skip = self.tokenizer, not allow_special
        # How the prompt decodes when more follows: a lossy tokenizer changes it.
        known = own.decode(own.encode(prompt + "a", allow_special=allow_special), skip)[:-1]
        new = takewhile(lambda id: id not in self._stops and id < len(own), chain(cover.passing, following))
        decoder = StreamDecoder(self.tokenizer, skip_special_tokens=skip)
        for id in chain(cover.within, islice(new, max_tokens), [None]):
            text = decoder.finish() if id is None else decoder.step(id)
            same = len(commonprefix([known, text]))  # noqa: RUF071 (characters are meant)
            known = known[same:] if same == len(text) else ""
            if text[same:]:
                yield text[same:]

    def _id_of(self, token: str | int) -> int:
        id = self.tokenizer.token_to_id(token) if isinstance(token, str) else token
        if id is None or not 0 <= id < len(self._pieces):
            raise IonError(f"The start token {token!r} is not in the vocabulary.")
        return id

    def _check_size(self, width: int) -> None:
        """Trainers round a table up, to a multiple of 128 or by under 2%. Gemma 3 lacks its last special."""
        size = len(self._pieces)
        fitting = {size + -size % 2**bits for bits in range(8)} | {size - (not self._pieces[-1])}
        if width not in fitting and (width % 64 or not size < width < size * 1.02):
            raise IonError(
                f"The model has {width:,} ids and the tokenizer {size:,}: they do not belong together."
            )


def _until(pieces: Iterable[str], stops: list[str]) -> Iterator[str]:
    """`pieces` up to the first of `stops`. The last characters wait, as they may be the start of one."""
    held, waiting, find = "", max(map(len, stops), default=1) - 1, any_of(stops).search
    for piece in pieces:
        held += piece
        if found := find(held):
            held = held[: found.start()]
            break
        if (ready := len(held) - waiting) > 0:
            yield held[:ready]
            held = held[ready:]
    if held:
        yield held
