"""Replies that the base writes for its extended model to learn from."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

import orjson

from ion_engine.building.extending.texts import is_prompt
from ion_engine.corpus import Conversation
from ion_engine.corpus.split import blocks
from ion_engine.interface.base import BaseTokenizer
from ion_engine.models.loading import Model
from ion_engine.models.scoring import Row
from ion_engine.models.tuning.batches import MAX_PASSES, OWN_SHARE
from ion_engine.models.tuning.budget import TuningBudget
from ion_engine.models.tuning.examples import Encoding, shortened
from ion_engine.models.tuning.generating import MAX_ROWS, Generated, generate
from ion_engine.models.tuning.texts import as_conversation, spread
from ion_engine.runtime.events import Job, Replying
from ion_engine.runtime.files import atomic_write

FIRST_BATCH = 16  # replies, which show how many the budget allows
MAX_OWN = 20_000
# What the base may spend on writing, beside the budget: on its own replies, and on the corpus's prompts.
# Either is then read about twice.
_OWN_SHARE, _ANSWERS_SHARE = OWN_SHARE / 2, (1 - OWN_SHARE) / 2
_REPLY_CHARACTERS = 600  # about
_CPU_TOKENS, _GPU_TOKENS = 128, 512  # in a reply
_QUESTION_TOKENS = 26
_PASSAGE_CHARACTERS = 240
_OPENERS = ("What", "How", "Why", "Can you", "Explain", "Write", "Give me", "I need", "Describe", "Suggest")
# Replies to these quote their prompts. A model that saw none would choose phrases that the prompt lacks.
_TASKS = (
    "Summarize this:\n\n{}",
    "{}\n\nWhat are the main facts here?",
    "Correct any spelling mistakes in this text:\n\n{}",
    "Rewrite the following more formally:\n\n{}",
    "{}\n\nQuote the most important part.",
)


@dataclass
class Replier:
    """The base as a chat model. What it has written is kept in the folder `work`, for a resumed run."""

    model: Model
    tokenizer: BaseTokenizer
    budget: TuningBudget
    seed: int
    work: Path
    job: Job

    def answered(self, sample: Sequence[str]) -> Sequence[str]:
        """`sample` with replies to as many of its prompts as the budget allows, and without the rest."""
        if not (prompts := list(filter(is_prompt, sample))):
            return sample
        random.Random(self.seed).shuffle(prompts)
        answers = self._write(
            lambda start, end: prompts[start:end], len(prompts), _ANSWERS_SHARE, "answers.json"
        )
        return [*filterfalse(is_prompt, sample), *answers]

    def own_replies(self, texts: Sequence[str]) -> list[str]:
        """Half reply to tasks on a passage of `texts`, and half to questions that the model made up."""
        passages = [
            block.strip() for text in spread(texts, 10**7) for block in blocks(text, _PASSAGE_CHARACTERS)
        ]

        def prompts(start: int, end: int) -> list[str]:
            draw = random.Random(self.seed + start)
            questions = self._questions(draw.choices(_OPENERS, k=(end - start) // 2), self.seed + start)
            tasks = range(end - start - len(questions))
            return questions + [draw.choice(_TASKS).format(draw.choice(passages)) for _ in tasks]

        # No more than go with all the passes over the corpus.
        useful = int(_OWN_SHARE * MAX_PASSES * sum(map(len, texts)) / _REPLY_CHARACTERS) + 2
        return self._write(prompts, min(MAX_OWN, useful), _OWN_SHARE, "replies.json")

    def _questions(self, openers: list[str], seed: int) -> list[str]:
        """A user's turn that starts with each of `openers`, cut after its last whole sentence."""
        turns = (as_conversation(opener).messages for opener in openers)
        rows = [
            self.tokenizer.apply_chat_template(turn, continue_final_message=True)["input_ids"]
            for turn in turns
        ]
        written = generate(self.model, self.tokenizer, rows, _QUESTION_TOKENS, self.job, seed=seed)
        questions = (opener + each.text for opener, each in zip(openers, written, strict=True))
        return [text[: max(map(text.rfind, ".?")) + 1] or text for text in questions]

    def _write(
        self, prompts: Callable[[int, int], list[str]], limit: int, share: float, name: str
    ) -> list[str]:
        """Answer up to `limit` prompts, within `share` of the budget. `prompts` gives a range of them."""
        path = self.work / name
        chats, seconds, tokens, done = orjson.loads(path.read_bytes()) if path.exists() else ([], 0, 0, False)
        encoding = Encoding(self.tokenizer, self.tokenizer, {})
        length = _CPU_TOKENS if self.model.device.type == "cpu" else _GPU_TOKENS
        while not done:
            count, used = len(chats), self.budget.used(seconds, tokens) / share
            self.job.emit(Replying(max(used, count / limit), count))
            more = min(MAX_ROWS, round(count * (1 / used - 1)) + 1) if used else FIRST_BATCH
            started = time.perf_counter()
            batch = prompts(count, min(limit, count + more))
            rows = [shortened(Row(encoding.prompt(each), []), 4 * length).given for each in batch]
            written = generate(self.model, self.tokenizer, rows, length, self.job, seed=count)
            chats += [
                (chat.messages, chat.tools, chat.options)
                for chat in map(Generated.as_reply_to, written, batch)
            ]
            tokens += sum(map(len, rows)) + sum(len(each.ids) for each in written)
            seconds += time.perf_counter() - started
            done = len(chats) >= limit or self.budget.used(seconds, tokens) > 0.9 * share
            with atomic_write(path) as file:
                file.write(orjson.dumps((chats, seconds, tokens, done)))
        self.job.emit(Replying(1, len(chats)))
        return [Conversation(*each) for each in chats]
