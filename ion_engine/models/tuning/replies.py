"""Replies that the base writes for its extended model to learn from."""

import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import orjson

from ion_engine.building.extending.texts import spread
from ion_engine.corpus import Conversation
from ion_engine.corpus.split import blocks
from ion_engine.interface.base import BaseTokenizer
from ion_engine.models.bits_per_byte import Row
from ion_engine.models.loading import Model
from ion_engine.models.tuning.budget import TuningBudget
from ion_engine.models.tuning.examples import Encoding, shortened
from ion_engine.models.tuning.generating import MAX_ROWS, generate
from ion_engine.runtime.events import Job, Replying
from ion_engine.runtime.files import atomic_write

FIRST_BATCH = 16  # replies, which show how many the budget allows
MAX_OWN = 20_000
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

Prompts = Callable[[int, int], Sequence[str]]  # those from one number up to another


def invented_prompts(
    model: Model, tokenizer: BaseTokenizer, texts: Sequence[str], seed: int, job: Job
) -> Prompts:
    """Half are tasks on a passage of `texts`. The model writes the rest itself, as a user's turn."""
    cut = (blocks(text, _PASSAGE_CHARACTERS) for text in spread(texts, 10**7, replies_only=False))
    passages = [block.strip() for each in cut for block in each]

    def prompts(start: int, end: int) -> list[str]:
        draw = random.Random(seed + start)
        openers = draw.choices(_OPENERS, k=(end - start) // 2)
        turns = ([{"role": "user", "content": opener}] for opener in openers)
        rows = [
            tokenizer.apply_chat_template(turn, continue_final_message=True)["input_ids"] for turn in turns
        ]
        written = generate(model, tokenizer, rows, _QUESTION_TOKENS, job, seed=seed + start)
        questions = [
            opener + tokenizer.decode(each.ids) for opener, each in zip(openers, written, strict=True)
        ]
        whole = [text[: max(map(text.rfind, ".?")) + 1] or text for text in questions]
        return whole + [
            draw.choice(_TASKS).format(draw.choice(passages)) for _ in range(end - start - len(whole))
        ]

    return prompts


def write_replies(
    model: Model,
    tokenizer: BaseTokenizer,
    prompts: Prompts,
    limit: int,
    budget: TuningBudget,
    path: Path,
    job: Job,
) -> list[str]:
    """Answer up to `limit` prompts, until `budget` is spent. What is at `path` is not written again."""
    state: dict[str, Any] = {"seconds": 0.0, "tokens": 0, "done": False, "chats": []}
    state = orjson.loads(path.read_bytes()) if path.exists() else state
    encoding = Encoding(tokenizer, tokenizer, {})
    length = _CPU_TOKENS if model.device.type == "cpu" else _GPU_TOKENS
    while not state["done"]:
        count, used = len(state["chats"]), budget.used(state["seconds"], state["tokens"])
        job.emit(Replying(max(used, count / limit), count))
        more = min(MAX_ROWS, round(count * (1 / used - 1)) + 1) if used else FIRST_BATCH
        started = time.perf_counter()
        batch = prompts(count, min(limit, count + more))
        rows = [shortened(Row(encoding.prompt(each), []), 4 * length).given for each in batch]
        written = generate(model, tokenizer, rows, length, job, seed=count)
        for prompt, row, each in zip(batch, rows, written, strict=True):
            answered = each.as_reply_to(prompt, tokenizer)
            state["chats"].append([answered.messages, answered.tools, answered.options])
            state["tokens"] += len(row) + len(each.ids)
        state["seconds"] += time.perf_counter() - started
        state["done"] = len(state["chats"]) >= limit or budget.used(state["seconds"], state["tokens"]) > 0.9
        with atomic_write(path) as file:
            file.write(orjson.dumps(state))
    job.emit(Replying(1, len(state["chats"])))
    return [Conversation(*each) for each in state["chats"]]
