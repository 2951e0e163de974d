"""Letting a model continue many prompts at once."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import torch
from transformers import GenerationConfig

from ion_engine.corpus import Conversation
from ion_engine.interface.base import BaseTokenizer
from ion_engine.models.loading import Model, context_length, end_ids, mixed_precision
from ion_engine.models.tuning.texts import with_reply
from ion_engine.runtime.events import Job

TEMPERATURE = 0.7  # as chat models are commonly run
_CACHE_BYTES = 2**30  # for the keys and values of one batch
MAX_ROWS = 192


class Generated(NamedTuple):
    """What a model wrote, without any end token. It is not `finished` if it was cut off."""

    ids: list[int]
    text: str
    finished: bool

    def as_reply_to(self, prompt: str) -> Conversation:
        return with_reply(prompt, self.text, finished=self.finished)


def batch_rows(model: Model, length: int) -> int:
    """How many sequences of `length` tokens to generate at once."""
    config = model.config.get_text_config()
    heads = getattr(config, "num_attention_heads", 1)
    width = config.hidden_size * (getattr(config, "num_key_value_heads", None) or heads) // heads
    per_token = 2 * config.num_hidden_layers * width * model.dtype.itemsize
    return max(1, min(MAX_ROWS, _CACHE_BYTES // (per_token * length)))


def generate(
    model: Model,
    tokenizer: BaseTokenizer,
    prompts: Sequence[Sequence[int]],
    tokens: int,
    job: Job,
    *,
    seed: int | None = None,
    temperature: float = TEMPERATURE,
) -> list[Generated]:
    """Up to `tokens` after each prompt: the likeliest, or with a `seed`, sampled."""
    context = context_length(model, 2**20)
    tokens = min(tokens, context // 2)
    prompts = [prompt[tokens - context :] for prompt in prompts]
    stops = sorted(end_ids(model).union(tokenizer.all_special_ids))  # no text goes on through a special token
    random = torch.Generator().manual_seed(seed or 0)

    def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """On a CPU, the library's own sampling takes half as long as a small model does."""
        job.check()
        logits = logits[:, : len(tokenizer)]  # some tables have spare rows
        if seed is None:
            return logits
        sums = (logits / temperature).softmax(-1).cumsum(-1)
        return (sums >= torch.rand(len(sums), 1, generator=random).to(sums) * sums[:, -1:]).float()

    settings = GenerationConfig(
        max_new_tokens=tokens, do_sample=False, repetition_penalty=1.0, eos_token_id=stops, pad_token_id=0
    )
    written, waiting = {}, sorted(range(len(prompts)), key=lambda at: -len(prompts[at]))
    while waiting:
        length = len(prompts[waiting[0]])
        batch = waiting[: batch_rows(model, length + tokens)]
        del waiting[: len(batch)]
        ids = torch.tensor([[-1] * (length - len(prompts[at])) + list(prompts[at]) for at in batch])
        ids = ids.to(model.device)
        with mixed_precision(model.device):
            rows = model.generate(
                ids.clamp(min=0), settings, logits_processor=[choose], attention_mask=(ids >= 0).long()
            )
        for at, row in zip(batch, rows[:, length:].tolist(), strict=True):
            kept = list(takewhile(lambda id: id not in stops, row))
            written[at] = Generated(kept, tokenizer.decode(kept), kept != row)
    return [written[at] for at in range(len(prompts))]
