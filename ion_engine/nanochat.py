"""nanochat's CORE score for a model that was trained with `ion export --to nanochat`.

nanochat's own code assumes that a prompt's ids start the ids of the prompt with its answer, which a phrase
can break. This scores the same prompts as text. In nanochat's scripts/base_eval.py, import `evaluate_task`
from here in place of `nanochat.core_eval`.
"""

import re
from os.path import commonprefix
from pathlib import Path
from random import Random
from typing import Any

import torch

from ion_engine.export.nanochat_files import START
from ion_engine.families.loading.sources import load
from ion_engine.inference import TextModel
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.text import byte_size

_SHOT_SEED = 1234  # nanochat's, so that the prompts are the same
_through_last_space = re.compile(r".*\s", re.DOTALL).match


def evaluate_task(
    model: Any, tokenizer: Any, data: list[Any], device: Any, task_meta: dict[str, Any]
) -> float:
    """The share of right answers. Under `torchrun`, the processes share the questions."""
    from nanochat.common import get_base_dir

    own = load(folder := Path(get_base_dir(), "tokenizer"))
    if len(own) != tokenizer.get_vocab_size() or own.encode(repr(data[0])) != tokenizer.encode(repr(data[0])):
        raise IonError(
            f"The ion.json in {folder} is not the tokenizer that nanochat loaded: export it again."
        )
    text_model = TextModel(model, own, start=START, context_length=model.rotary_seq_len, truncate=True)
    shared = torch.distributed.is_initialized()
    rank, size = (torch.distributed.get_rank(), torch.distributed.get_world_size()) if shared else (0, 1)
    right = sum(_is_right(text_model, data, index, task_meta) for index in range(rank, len(data), size))
    total = torch.tensor(float(right), device=device)
    if shared:
        torch.distributed.all_reduce(total)
    return total.item() / len(data)


def _is_right(model: TextModel, data: list[Any], index: int, task: dict[str, Any]) -> bool:
    from nanochat import core_eval

    others = Random(_SHOT_SEED + index).sample(range(len(data) - 1), task["num_fewshot"])
    item = data[index]
    given = item, task["continuation_delimiter"], [data[other + (other >= index)] for other in others]
    match task["task_type"]:
        case "language_modeling":
            context, whole = core_eval.render_prompts_lm(*given)
            return model.scores([(context, whole[len(context) :])], whole_words=True)[0].greedy
        case "multiple_choice":
            prompts = core_eval.render_prompts_mc(*given)
            cut = _shared_words(prompts)
            pairs = [(prompt[:cut], prompt[cut:]) for prompt in prompts]
        case "schema":
            prompts = core_eval.render_prompts_schema(*given)
            ending = max(_shared_words([prompt[::-1] for prompt in prompts]) + 1, len(item["continuation"]))
            pairs = [(prompt[:-ending], prompt[-ending:]) for prompt in prompts]
        case kind:
            raise IonError(f"CORE has no task of the type {kind!r}.")
    # nanochat takes the mean over tokens. Over bytes, it does not depend on which phrases are tokens.
    logs = model.log_probabilities(pairs, whole_words=True)
    means = [log / byte_size([answer]) for log, (_, answer) in zip(logs, pairs, strict=True)]
    return means.index(max(means)) == item["gold"]


def _shared_words(texts: list[str]) -> int:
    """The length of the whole words with which all texts start, without the space after them.

    >>> _shared_words(["It is a cat", "It is a car"])
    7
    """
    match = _through_last_space(commonprefix(texts))  # noqa: RUF071 (characters are meant)
    return match.end() - 1 if match else 0
