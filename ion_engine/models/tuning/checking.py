"""Putting the same probes to a base and to its extended model."""

from collections.abc import Sequence
from itertools import cycle, islice
from statistics import fmean
from typing import Any, NamedTuple

from ion_engine.building.extending.extension import Extension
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
from ion_engine.models.tuning.report import AGREEMENT, MIN_BYTES, SPEED, Answer, ExtensionReport, Measure
from ion_engine.models.tuning.texts import (
    as_conversation,
    is_mostly_replies,
    replies_in,
    spread,
    with_messages,
    with_reply,
)
from ion_engine.models.ways import Ways
from ion_engine.runtime.events import Checking, Job
from ion_engine.runtime.text import byte_size

SCORED_CHARACTERS = 20_000  # of each kind of text
PROBES = 40  # of copying, of recall, and of free generation
PROMPTS = 100  # held out, which both models answer
TASK_TOKENS = 256  # how far those replies are compared
MIN_SKILL = 0.25  # a base that scores less fails the probe, which then says nothing of the extended model
ANSWER_TOKENS = 48
REPLY_TOKENS = 96
_REPLY_CHARACTERS = 1500
_OPENING_WORDS = 12


def held_out_texts(extension: Extension) -> list[str]:
    """About `SCORED_CHARACTERS` from all over the held-out text: passages, or conversations up to a reply."""
    if texts := _held_out_chats(extension):
        return texts[:: max(1, size_of(texts) // SCORED_CHARACTERS)]
    return spread(extension.held_out, SCORED_CHARACTERS, replies_only=extension.write_only)


def _held_out_chats(extension: Extension) -> list[Any]:
    """There are none if the corpus is mostly documents."""
    is_chat = extension.base.chat_template and is_mostly_replies(extension.held_out)
    return [_with_start_of_first_reply(text) for text in extension.held_out if is_chat and replies_in(text)]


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

    def answers(self, prompts: list[Sequence[int]], tokens: int, job: Job) -> list[Generated]:
        """Its likeliest answer to each. The text is cut by the base's tokens, so phrases add no length."""
        tokenizer, answers = self.encoding.prompts, []
        for each in generate(self.model, tokenizer, prompts, tokens, job):
            parts = spelled(each.ids, self.encoding.parts)
            finished = each.finished and len(parts) < tokens
            answers.append(Generated(each.ids, tokenizer.decode(parts[:tokens]), finished))
        return answers

    def continuations(self, texts: Sequence[str], job: Job) -> list[Generated]:
        """What it writes freely after the first words of passages."""
        starts = (" ".join(text.split(" ")[:_OPENING_WORDS]) for text in islice(cycle(texts), PROBES))
        prompts = [self.encoding.opening(start[: 10 * _OPENING_WORDS]) for start in starts]
        return generate(self.model, self.encoding.prompts, prompts, ANSWER_TOKENS, job, seed=0)


def compare(
    base: Model, model: Model, extension: Extension, other: Sequence[str], job: Job
) -> ExtensionReport:
    """`other` is text of another kind than the corpus. By default it is Python's own reference manual."""
    from pydoc_data.topics import topics

    both = list(map(Candidate, (base, model), encodings(extension)))
    chat, measures = bool(extension.base.chat_template), {}
    is_general = not extension.sure  # a task model need not be good at manuals, or at open questions
    other = spread(other or (sorted(set(topics.values())) if is_general else []), SCORED_CHARACTERS)
    texts = {"held_out": held_out_texts(extension), "other": other}
    job.emit(Checking("replies", 0))
    texts["replies"] = _own_replies(both[0], job) if chat and is_general else []
    for name, each in texts.items():
        job.emit(Checking(name, 0.2))
        if (size := size_of(each)) >= MIN_BYTES:
            before, after = (candidate.bits_per_byte(each, job) for candidate in both)
            measures[name] = Measure(before, after, size)

    job.emit(Checking("copying", 0.5))
    held_out = spread(extension.held_out, 10 * SCORED_CHARACTERS, replies_only=extension.write_only)
    skills, answers = _skills(both, [*held_out, *other], chat, job)

    job.emit(Checking(SPEED, 0.8))
    if chats := _held_out_chats(extension):
        chats = chats[:: max(1, len(chats) // PROMPTS)][:PROMPTS]
        prompts = ([each.encoding.row(chat).given for chat in chats] for each in both)
        tokens = context_length(base, 2 * TASK_TOKENS) // 2
        written = [each.answers(asked, tokens, job) for each, asked in zip(both, prompts, strict=True)]
        pairs = zip((chat.messages[-2]["content"] for chat in chats), *written, strict=True)
        # Two empty replies, as when both start with a special token, show nothing.
        if replies := [Answer(question, old.text, new.text) for question, old, new in pairs if old.text]:
            different = [each for each in replies if each.base != each.extended]
            measures = {AGREEMENT: Measure(1, 1 - len(different) / len(replies), len(replies)), **measures}
            answers = (different or replies)[:3]
    else:  # other text would show little, as the phrases are not for it
        written = [each.continuations(texts["held_out"], job) for each in both]
    old, new = ([id for each in said for id in each.ids] for said in written)
    old_bytes, new_bytes = (byte_size([extension.tokenizer.decode(ids)]) for ids in (old, new))
    if min(old_bytes, new_bytes) >= MIN_BYTES:
        measures[SPEED] = Measure(old_bytes / len(old), new_bytes / len(new), new_bytes)
    job.emit(Checking(SPEED, 1))
    return ExtensionReport(measures | skills, answers, extension.unseen, extension.sure)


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
    groups["stopping"] = [probes.Probe(question, "") for question in probes.SHORT_QUESTIONS if chat]

    def put(candidate: Candidate, group: list[probes.Probe]) -> tuple[float, str]:
        """Its mean score, and its first answer."""
        encode = candidate.encoding.prompt if chat else candidate.encoding.opening
        said = candidate.answers([encode(probe.prompt) for probe in group], ANSWER_TOKENS, job)
        pairs = zip(group, said, strict=True)
        return fmean(
            probe.score(each.text) if probe.wanted else each.finished for probe, each in pairs
        ), said[0].text

    measures, answers = {}, []
    for name, group in groups.items():
        if group and (old := put(both[0], group))[0] >= MIN_SKILL:
            new = put(both[1], group)
            measures[name] = Measure(old[0], new[0], len(group))
            answers.append(Answer(group[0].prompt, old[1], new[1]))
    return measures, answers
