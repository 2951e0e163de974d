"""The base's replies to a corpus of prompts, for its extended model to learn from."""

import random
import time
from collections.abc import Sequence
from itertools import filterfalse
from pathlib import Path

import orjson

from ion_engine.building.extending.texts import is_prompt
from ion_engine.corpus import Conversation
from ion_engine.models.loading import Model
from ion_engine.models.scoring import Row
from ion_engine.models.tuning.budget import TuningBudget
from ion_engine.models.tuning.examples import Encoding, shortened
from ion_engine.models.tuning.generating import MAX_ROWS, Generated, generate
from ion_engine.runtime.events import Job, Replying
from ion_engine.runtime.files import write_atomically

FIRST_BATCH = 16  # replies, which show how many the budget allows
SHARE = 0.5  # what the base may spend on writing, beside the budget. Each reply is then read about twice.
_CPU_TOKENS, _GPU_TOKENS = 128, 512  # in a reply


def answered(
    sample: Sequence[str],
    model: Model,
    encoding: Encoding,
    budget: TuningBudget,
    seed: int,
    path: Path,
    job: Job,
) -> Sequence[str]:
    """`sample` with replies to as many of its prompts as the budget allows, and without the other prompts.

    What has been written is kept at `path`, for a resumed run.
    """
    if not (prompts := list(filter(is_prompt, sample))):
        return sample
    random.Random(seed).shuffle(prompts)
    chats, seconds, tokens = orjson.loads(path.read_bytes()) if path.exists() else ([], 0, 0)
    length = _CPU_TOKENS if model.device.type == "cpu" else _GPU_TOKENS
    while (count := len(chats)) < len(prompts) and (used := budget.used(seconds, tokens) / SHARE) < 0.9:
        job.emit(Replying(max(used, count / len(prompts)), count))
        more = min(MAX_ROWS, round(count * (1 / used - 1)) + 1) if used else FIRST_BATCH
        started, batch = time.perf_counter(), prompts[count : count + more]
        rows = [shortened(Row(encoding.prompt(each), []), 4 * length).given for each in batch]
        written = generate(model, encoding.prompts, rows, length, job, seed=count)
        chats += [
            (chat.messages, chat.tools, chat.options) for chat in map(Generated.as_reply_to, written, batch)
        ]
        tokens += sum(map(len, rows)) + sum(len(each.ids) for each in written)
        seconds += time.perf_counter() - started
        write_atomically(path, orjson.dumps((chats, seconds, tokens)))
    job.emit(Replying(1, len(chats)))
    return [*filterfalse(is_prompt, sample), *(Conversation(*each) for each in chats)]
