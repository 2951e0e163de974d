"""Putting the same probes to a base and to its extended model."""

from collections.abc import Sequence
from itertools import cycle, islice
from statistics import fmean
from typing import NamedTuple

from ion_engine.building.extending.extension import Extension
from ion_engine.building.extending.texts import spread, with_messages
from ion_engine.corpus import Conversation
from ion_engine.models.bits_per_byte import WINDOW, Row, start_id, total_bits
from ion_engine.models.loading import Model, context_length
from ion_engine.models.tuning import probes
from ion_engine.models.tuning.examples import (
    UNFINISHED,
    Encoding,
    encodings,
    replies_in,
    shortened,
    spelled,
)
from ion_engine.models.tuning.generating import generate
from ion_engine.models.tuning.likelihood import bits_over_all_ways
from ion_engine.models.tuning.report import MIN_BYTES, SPEED, Answer, ExtensionReport, Measure
from ion_engine.runtime.events import Checking, Job
from ion_engine.runtime.text import byte_size

SCORED_CHARACTERS = 20_000  # of each kind of text
PROBES = 40  # of copying, of recall, and of free generation
ANSWER_TOKENS = 48
REPLY_TOKENS = 96
_REPLY_CHARACTERS = 1500
_OPENING_WORDS = 12

Text = tuple[str, int]  # a passage with 0, or a conversation with the place of a reply


def held_out_texts(extension: Extension) -> list[Text]:
    """About `SCORED_CHARACTERS` from all over the held-out text."""
    chats = [text for text in extension.held_out if isinstance(text, Conversation) and replies_in(text)]
    if not extension.base.chat_template or 2 * len(chats) <= len(extension.held_out):
        passages = spread(extension.held_out, SCORED_CHARACTERS, replies_only=extension.write_only)
        return [(passage, 0) for passage in passages]
    texts: list[Text] = []
    for chat in chats:
        at = replies_in(chat)[0]
        reply = {
            "role": "assistant",
            "content": chat.messages[at]["content"][:_REPLY_CHARACTERS],
            UNFINISHED: True,
        }
        texts.append((with_messages(chat, [*chat.messages[:at], reply]), at))
    return texts[:: max(1, size_of(texts) // SCORED_CHARACTERS)]


def size_of(texts: Sequence[Text]) -> int:
    return byte_size(
        text.messages[at]["content"] if isinstance(text, Conversation) else text for text, at in texts
    )


def bits_on(model: Model, encoding: Encoding, texts: Sequence[Text], job: Job) -> float:
    """Bits per byte."""
    length, rows = context_length(model, WINDOW), []
    for text, at in texts:
        given, written = (
            encoding.reply(text, at) if isinstance(text, Conversation) else encoding.document(text)
        )
        ids = spelled(written, encoding.parts)
        for start in range(0, len(ids), length // 2):
            rows.append(shortened(Row([*given, *ids[:start]], ids[start : start + length // 2]), length))
    if encoding.parts:
        return bits_over_all_ways(model, encoding.parts, rows, job) / max(1, size_of(texts))
    return total_bits(model, rows, job) / max(1, size_of(texts))


class _Candidate(NamedTuple):
    """The base, or the extended model."""

    model: Model
    encoding: Encoding

    def prompt(self, text: str, *, chat: bool) -> list[int]:
        tokenizer = self.encoding.prompts
        return self.encoding.prompt(text) if chat else [start_id(tokenizer), *tokenizer.encode(text)]

    def answers(self, questions: list[str], chat: bool, job: Job) -> tuple[list[str], list[bool]]:
        """Its likeliest answers, and whether each ended. Phrases do not let an answer run any longer."""
        tokenizer, prompts = self.encoding.prompts, [self.prompt(text, chat=chat) for text in questions]
        texts, ended = [], []
        for written in generate(self.model, tokenizer, prompts, ANSWER_TOKENS, job):
            ids = spelled(written.ids, self.encoding.parts)
            texts.append(tokenizer.decode(ids[:ANSWER_TOKENS]))
            ended.append(written.end is not None and len(ids) < ANSWER_TOKENS)
        return texts, ended

    def speed(self, texts: Sequence[Text], job: Job) -> tuple[int, int]:
        """The bytes and the tokens that it writes freely, in place of a reply or after a passage's start."""
        prompts = []
        for text, at in islice(cycle(texts), PROBES):
            if isinstance(text, Conversation):
                prompts.append(shortened(Row(self.encoding.reply(text, at).given, []), WINDOW).given)
            else:
                opening = " ".join(text.split(" ")[:_OPENING_WORDS])[: 10 * _OPENING_WORDS]
                prompts.append(self.prompt(opening, chat=False))
        tokenizer = self.encoding.prompts
        written = [each.ids for each in generate(self.model, tokenizer, prompts, ANSWER_TOKENS, job, seed=0)]
        return byte_size(map(tokenizer.decode, written)), sum(map(len, written))


def compare(
    base: Model, model: Model, extension: Extension, other: Sequence[str], job: Job
) -> ExtensionReport:
    """`other` is text of another kind than the corpus. By default it is Python's own reference manual."""
    from pydoc_data.topics import topics

    both = list(map(_Candidate, (base, model), encodings(extension)))
    chat, measures = bool(extension.base.chat_template), {}
    other = spread(other or sorted(set(topics.values())), SCORED_CHARACTERS, replies_only=False)
    texts = {"held_out": held_out_texts(extension), "other": [(passage, 0) for passage in other]}
    job.emit(Checking("replies", 0))
    texts["replies"] = _own_replies(both[0], job) if chat else []
    for name, each in texts.items():
        job.emit(Checking(name, 0.2))
        if (size := size_of(each)) >= MIN_BYTES:
            before, after = (bits_on(*candidate, each, job) for candidate in both)
            measures[name] = Measure(before, after, size)

    job.emit(Checking("copying", 0.5))
    held_out = spread(extension.held_out, 10 * SCORED_CHARACTERS, replies_only=extension.write_only)
    skills, answers = _skills(both, [*held_out, *other], chat, job)

    job.emit(Checking(SPEED, 0.8))
    # Other text would show little, as the phrases are not for it.
    openings = texts["held_out"] or texts["replies"]
    (old_bytes, old_tokens), (new_bytes, new_tokens) = (each.speed(openings, job) for each in both)
    if min(old_bytes, new_bytes) >= MIN_BYTES:
        measures[SPEED] = Measure(old_bytes / old_tokens, new_bytes / new_tokens, new_bytes)
    job.emit(Checking(SPEED, 1))
    return ExtensionReport(measures | skills, answers, extension.unseen)


def _own_replies(base: _Candidate, job: Job) -> list[Text]:
    """They are sampled at temperature 1, so a model's extra bits on them say how far it is from the base."""
    questions, tokenizer = probes.OPEN_QUESTIONS[:PROBES], base.encoding.prompts
    prompts = [base.prompt(question, chat=True) for question in questions]
    written = generate(base.model, tokenizer, prompts, REPLY_TOKENS, job, seed=0, temperature=1)
    return [(each.as_reply_to(text, tokenizer), 1) for text, each in zip(questions, written, strict=True)]


def _skills(
    both: list[_Candidate], texts: list[str], chat: bool, job: Job
) -> tuple[dict[str, Measure], list[Answer]]:
    """The sentences to copy come from `texts`. Only a chat model is expected to stop."""
    groups = {"copying": probes.copying(texts, PROBES, chat), "recall": probes.recall(PROBES, chat)}
    questions = [probe.prompt for group in groups.values() for probe in group]
    shown = {0, len(groups["copying"]), *[len(questions), len(questions) + 1] * chat}
    questions += probes.SHORT_QUESTIONS * chat
    (before, old_ends), (after, new_ends) = (candidate.answers(questions, chat, job) for candidate in both)
    measures = {"stopping": Measure(fmean(old_ends), fmean(new_ends), len(questions))} if chat else {}
    start = 0
    for name, group in groups.items():
        if group:
            old, new = (fmean(map(probes.Probe.score, group, said[start:])) for said in (before, after))
            measures[name] = Measure(old, new, len(group))
        start += len(group)
    return measures, [Answer(questions[at], before[at], after[at]) for at in sorted(shown)]
