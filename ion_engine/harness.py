"""The model `ion` of lm-evaluation-harness, which importing this module registers. It needs the `eval` extra.

`python -m ion_engine.harness` is the harness's own command line, with that model.
"""

import math
import os
import re
from collections.abc import Sequence
from random import Random, getrandbits
from tempfile import TemporaryDirectory
from typing import Any

from ion_engine.families.serving import opened
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.text import any_of, batched
from ion_engine.tokenizer.tokenizer import Tokenizer

try:
    import torch
    from lm_eval.__main__ import cli_evaluate
    from lm_eval.api.registry import register_model
    from lm_eval.models.huggingface import HFLM
    from lm_eval.models.utils import Collator, normalize_gen_kwargs, postprocess_generated_text
    from tqdm import tqdm
    from transformers import PreTrainedTokenizerFast

    from ion_engine.inference import TextModel
    from ion_engine.models.scoring import Row
except ModuleNotFoundError as error:
    refusal = SystemExit if __name__ == "__main__" else ImportError
    raise refusal(f"Scoring needs {error.name}: install ion with its `eval` extra.") from None

_AUTO_BATCH = 8
_REQUESTS_AT_ONCE = 256  # between two updates of the progress bar and of the cache


@register_model("ion")
class IonLM(HFLM):
    """The model `hf`, through `TextModel`. `tokenizer` may also be ion's own."""

    def __init__(
        self, pretrained: Any, *, tokenizer: Any = None, whole_words: bool = False, **options: Any
    ) -> None:
        if isinstance(tokenizer, str | os.PathLike) and os.path.isfile(tokenizer):
            tokenizer = Tokenizer.from_file(tokenizer)
        if isinstance(tokenizer, Tokenizer):
            with TemporaryDirectory() as folder:
                tokenizer.save_pretrained(folder)
                tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
        super().__init__(pretrained, tokenizer=tokenizer, **options)
        if self.backend != "causal":
            raise IonError("The model `ion` scores causal language models only.")
        self._whole_words, self._allow_special = whole_words, not self.tokenizer.split_special_tokens
        self._rows = self.batch_size if isinstance(self.batch_size, int) else _AUTO_BATCH

        start = self._start(options.get("prefix_token_id"))
        self.text_model = TextModel(
            self.model,
            self.tokenizer,
            start=start,
            context_length=self.max_length,
            truncate=True,
            batch_size=self._rows,
        )
        self.text_model._separator = [self.prefix_token_id]

    def _start(self, chosen: int | None) -> list[int]:
        """The ids that `hf` puts before a text. If there are none, ion's own get those of their shards."""
        framed = self.tok_encode("a")
        if added := framed[: framed.index(self.tok_encode("a", add_special_tokens=False)[0])]:
            return added
        if "<eos>" in self.tokenizer.get_added_vocab() and self.add_bos_token is None:
            own = opened(self.tokenizer)
            self.custom_prefix_token_id = own.ids_before_text[-1] if chosen is None else chosen
            return [self.prefix_token_id]
        return [self.prefix_token_id] if self.add_bos_token else []

    def loglikelihood(self, requests: list[Any], disable_tqdm: bool = False) -> list[tuple[float, bool]]:
        pairs = [tuple(request.args) for request in requests]
        ordered = sorted(set(pairs), key=lambda pair: (-len(pair[0]), pair))
        found = {}
        mixed = self.mixed_precision_dtype
        for some in tqdm(list(batched(ordered, _REQUESTS_AT_ONCE, lambda _: 1)), disable=disable_tqdm):
            with torch.autocast(self.device.type, mixed, enabled=mixed is not None):
                scores = self.text_model.scores(
                    some, whole_words=self._whole_words, allow_special=self._allow_special
                )
            for pair, (score, greedy) in zip(some, scores, strict=True):
                found[pair] = score, greedy
                self.cache_hook.add_partial("loglikelihood", pair, found[pair])
        return [found[pair] for pair in pairs]

    def _loglikelihood_tokens(self, requests: list[Any], *arguments: Any, **options: Any) -> list[Any]:
        """The windows of a perplexity task. A write-only model can write each in many ways."""
        if not (ways := self.text_model._ways):
            return super()._loglikelihood_tokens(requests, *arguments, **options)
        return [(-ways.bits(self.model, [Row(*ids)], Job()) * math.log(2), False) for _, *ids in requests]

    def generate_until(self, requests: list[Any], disable_tqdm: bool = False) -> list[str]:
        ordered = Collator(
            [each.args for each in requests], lambda each: -len(each[0]), group_by="gen_kwargs"
        )
        texts = []
        for batch in tqdm(list(ordered.get_batched(self._rows)), disable=disable_tqdm):
            prompts, options = zip(*batch, strict=True)
            for arguments, text in zip(batch, self._complete(prompts, options[0]), strict=True):
                texts.append(text)
                self.cache_hook.add_partial("generate_until", arguments, text)
        return ordered.get_original(texts)

    def _complete(self, prompts: Sequence[str], given: dict[str, Any]) -> list[str]:
        """As `TextModel.complete`, but `transformers` goes on from the covers, with all its options."""
        options = dict(normalize_gen_kwargs(given, self.max_gen_toks))
        until, tokens = options.pop("until"), options.pop("max_gen_toks")
        options.pop("max_length", None)
        if tokens >= self.max_length:
            raise IonError(
                f"max_gen_toks is {tokens:,}, but the model's context is {self.max_length:,} tokens."
            )
        model, random = self.text_model, Random(getrandbits(64))  # which the harness seeds
        covers = model._draw_covers(
            prompts, tokens + 1, options.get("temperature", 0), random, self._allow_special
        )
        batch = self.tokenizer.pad(
            {"input_ids": [cover.read for cover in covers]}, padding_side="left", return_tensors="pt"
        ).to(self.device)
        width = batch["input_ids"].shape[1]
        options |= {"attention_mask": batch["attention_mask"], "eos_token_id": sorted(model._stops)}
        rows = self._model_generate(batch["input_ids"], width + tokens, until, **options)[:, width:].tolist()
        think_end = self.think_end_token
        if isinstance(think_end, int):
            think_end = self.tokenizer.decode(think_end)
        texts = []
        for prompt, cover, row in zip(prompts, covers, rows, strict=True):
            text = "".join(model._new_text(prompt, cover, row, tokens, self._allow_special))
            text = postprocess_generated_text(text, until, think_end)
            texts.append(any_of(model.tokenizer.special_tokens).sub("", text))  # as `hf` leaves them out
        return texts


def has_phrases(tokenizer: Any) -> bool:
    try:
        vocabulary = opened(tokenizer).codec.vocabulary
    except IonError:
        return False
    two_words = re.compile(rb"[A-Za-z] [A-Za-z]").search
    return "phrase" in vocabulary.classes or any(map(two_words, vocabulary.pieces))


def main() -> None:
    create_tokenizer = HFLM._create_tokenizer

    def refusing_phrases(model: HFLM, *arguments: Any, **options: Any) -> None:
        create_tokenizer(model, *arguments, **options)
        if not isinstance(model, IonLM) and has_phrases(model.tokenizer):
            raise IonError("This tokenizer has phrases, which `hf` scores wrongly: use --model ion.")

    HFLM._create_tokenizer = refusing_phrases  # type: ignore[method-assign,assignment]
    try:
        cli_evaluate()
    except IonError as error:
        raise SystemExit(str(error)) from None
    finally:
        HFLM._create_tokenizer = create_tokenizer  # type: ignore[method-assign]


if __name__ == "__main__":
    main()
