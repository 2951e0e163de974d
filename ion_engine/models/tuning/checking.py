"""Putting the same probes to a base and to its extended model."""

from collections.abc import Sequence
from itertools import cycle, islice
from statistics import fmean
from typing import Any, NamedTuple

from ion_engine.building.extending.extension import Extension
from ion_engine.corpus import Conversation
from ion_engine.models.loading import Model, context_length
from ion_engine.models.scoring import WINDOW, Row, total_bits
from ion_engine.models.tuning import probes
from ion_engine.models.tuning.examples import (
    Encoding,
    encodings,
    shortened,
    spelled,
)
from ion_engine.models.tuning.generating import Generated, generate
from ion_engine.models.tuning.report import MIN_BYTES, SPEED, Answer, ExtensionReport, Measure
from ion_engine.models.tuning.texts import as_conversation, replies_in, spread, with_messages, with_reply
from ion_engine.models.ways import Ways
from ion_engine.runtime.events import Checking, Job
from ion_engine.runtime.text import byte_size

SCORED_CHARACTERS = 20_000  # of each kind of text
PROBES = 40  # of copying, of recall, and of free generation
ANSWER_TOKENS = 48
REPLY_TOKENS = 96
_REPLY_CHARACTERS = 1500
_OPENING_WORDS = 12


def held_out_texts(extension: Extension) -> list[str]:
    """About `SCORED_CHARACTERS` from all over the held-out text: passages, or conversations up to a reply."""
    chats = list(filter(replies_in, extension.held_out))
    if not extension.base.chat_template or 2 * len(chats) <= len(extension.held_out):
        return spread(extension.held_out, SCORED_CHARACTERS, replies_only=extension.write_only)
    texts = list(map(_with_start_of_first_reply, chats))
    return texts[:: max(1, size_of(texts) // SCORED_CHARACTERS)]


def _with_start_of_first_reply(chat: Any) -> str:
    *asked, reply = chat.messages[: replies_in(chat)[0] + 1]
    return with_reply(with_messages(chat, asked), reply["content"][:_REPLY_CHARACTERS], finished=False)


def size_of(texts: Sequence[str]) -> int:
    """The bytes that are scored: of a conversation, its last message."""
    return byte_size(as_conversation(text).messages[-1]["content"] for text in texts)


class Candidate(NamedTuple):
    """The base, or the extended model."""

    model: Model
    encoding: Encoding

    def bits_per_byte(self, texts: Sequence[str], job: Job) -> float:
        length, parts, rows = context_length(self.model, WINDOW), self.encoding.parts, []
        for given, written in map(self.encoding.row, texts):
            ids = spelled(written, parts)
            for start in range(0, len(ids), length // 2):
                rows.append(shortened(Row([*given, *ids[:start]], ids[start : start + length // 2]), length))
        bits = Ways(parts).bits if parts else total_bits
        return bits(self.model, rows, job) / max(1, size_of(texts))

    def answers(self, questions: list[str], chat: bool, job: Job) -> dict[str, Generated]:
        """Its likeliest answer to each. It is cut by the base's tokens, so phrases make none longer."""
        tokenizer = self.encoding.prompts
        prompts = list(map(self.encoding.prompt if chat else self.encoding.opening, questions))
        answers, written = {}, generate(self.model, tokenizer, prompts, ANSWER_TOKENS, job)
        for question, each in zip(questions, written, strict=True):
            ids = spelled(each.ids, self.encoding.parts)[:ANSWER_TOKENS]
            answers[question] = Generated(
                ids, tokenizer.decode(ids), each.finished and len(ids) < ANSWER_TOKENS
            )
        return answers

    def speed(self, texts: Sequence[str], job: Job) -> tuple[int, int]:
        """The bytes and the tokens that it writes freely, in place of a reply or after a passage's start."""
        prompts = []
        for text in islice(cycle(texts), PROBES):
            if isinstance(text, Conversation):
                prompts.append(shortened(Row(self.encoding.row(text).given, []), WINDOW).given)
            else:
                opening = " ".join(text.split(" ")[:_OPENING_WORDS])[: 10 * _OPENING_WORDS]
                prompts.append(self.encoding.opening(opening))
        written = generate(self.model, self.encoding.prompts, prompts, ANSWER_TOKENS, job, seed=0)
        return byte_size(each.text for each in written), sum(len(each.ids) for each in written)


def compare(
    base: Model, model: Model, extension: Extension, other: Sequence[str], job: Job
) -> ExtensionReport:
    """`other` is text of another kind than the corpus. By default it is Python's own reference manual."""
    from pydoc_data.topics import topics

    both = list(map(Candidate, (base, model), encodings(extension)))
    chat, measures = bool(extension.base.chat_template), {}
    other = spread(other or sorted(set(topics.values())), SCORED_CHARACTERS)
    texts = {"held_out": held_out_texts(extension), "other": other}
    job.emit(Checking("replies", 0))
    texts["replies"] = _own_replies(both[0], job) if chat else []
    for name, each in texts.items():
        job.emit(Checking(name, 0.2))
        if (size := size_of(each)) >= MIN_BYTES:
            before, after = (candidate.bits_per_byte(each, job) for candidate in both)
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


def _own_replies(base: Candidate, job: Job) -> list[str]:
    """They are sampled at temperature 1, so a model's extra bits on them say how far it is from the base."""
    questions = probes.OPEN_QUESTIONS[:PROBES]
    prompts = list(map(base.encoding.prompt, questions))
    written = generate(base.model, base.encoding.prompts, prompts, REPLY_TOKENS, job, seed=0, temperature=1)
    return list(map(Generated.as_reply_to, written, questions))


def _skills(
    both: list[Candidate], texts: list[str], chat: bool, job: Job
) -> tuple[dict[str, Measure], list[Answer]]:
    """The sentences to copy come from `texts`. Only a chat model is expected to stop."""
    groups = {"copying": probes.copying(texts, PROBES, chat), "recall": probes.recall(PROBES, chat)}
    groups = {name: group for name, group in groups.items() if group}
    short = probes.SHORT_QUESTIONS if chat else []
    questions = [probe.prompt for group in groups.values() for probe in group] + short
    before, after = (candidate.answers(questions, chat, job) for candidate in both)
    measures = {}
    if chat:
        old, new = (fmean(said[question].finished for question in questions) for said in (before, after))
        measures["stopping"] = Measure(old, new, len(questions))
    for name, group in groups.items():
        old, new = (
            fmean(probe.score(said[probe.prompt].text) for probe in group) for said in (before, after)
        )
        measures[name] = Measure(old, new, len(group))
    shown = [group[0].prompt for group in groups.values()] + short[:2]
    return measures, [Answer(question, before[question].text, after[question].text) for question in shown]
