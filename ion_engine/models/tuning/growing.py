"""The steps from a base model to the folder of its extended model."""

import hashlib
import random
import shutil
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from ion_engine.building.extending.extension import Extension
from ion_engine.building.extending.texts import is_prompt
from ion_engine.corpus import Conversation
from ion_engine.interface.base import BaseTokenizer
from ion_engine.models.loading import Model, load_model
from ion_engine.models.tuning import batches, checking, embeddings, replies, saving, tuning
from ion_engine.models.tuning.budget import TuningBudget
from ion_engine.models.tuning.examples import encodings
from ion_engine.models.tuning.plan import Extended, ExtendedModel, ModelPlan
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import Job, Scoring
from ion_engine.runtime.output import Output, output_folder

# What the base may spend on writing, beside the budget: on its own replies, and on the corpus's prompts.
# Either is then read about twice.
_OWN_SHARE, _ANSWERS_SHARE = batches.OWN_SHARE / 2, (1 - batches.OWN_SHARE) / 2


def write_model(
    plan: ModelPlan,
    tokenizer: BaseTokenizer,
    sample: Sequence[str],
    identity: object,
    extension_of: Callable[[Sequence[str]], Extension],
    other: Sequence[str],
    job: Job,
) -> Extended:
    """`extension_of` chooses the phrases, once the base has answered any prompts in `sample`.

    `identity` is all else that decides them, which a resumed run must share.
    """
    job.emit(Scoring("base", None))
    try:
        run = _Run(plan, tokenizer, job)
        key = _key(sample, identity, plan.weights, plan.adapt, plan.keep_tied, run.fingerprints)
        options: dict[str, Any] = {"inputs": plan.inputs, "force": plan.force, "resume": plan.budget and key}
        with output_folder(plan.directory, plan.result, **options) as output:
            extension = extension_of(run.answered(sample, output.work))
            return Extended(extension, run.write(extension, other, output))
    except torch.OutOfMemoryError:
        fix = (" Try ", Setting("weights", "rows"), ".") if plan.weights != "rows" else ()
        raise IonError(f"The GPU has too little memory for {plan.source}.", *fix) from None


class _Run:
    """The base is the teacher, and a second copy of it grows into the student."""

    def __init__(self, plan: ModelPlan, tokenizer: BaseTokenizer, job: Job) -> None:
        self.plan, self.tokenizer, self.job = plan, tokenizer, job
        self.teacher, self.stored_type = load_model(plan.source, plan.device)
        _check_fit(self.teacher, tokenizer, plan.source)
        self.base_folder = saving.local_folder(plan.source)
        start = str(plan.directory) if plan.resume else plan.source
        self.student, _ = load_model(
            start, plan.device, full_precision=bool(plan.budget) and plan.weights == "all"
        )
        self.fingerprints = _fingerprint(self.teacher) + _fingerprint(self.student)
        self.seed = zlib.crc32(self.fingerprints) if plan.resume else 0  # so that it reads other text first
        self.chats = bool(plan.budget and tokenizer.chat_template)

    def answered(self, sample: Sequence[str], work: Path) -> Sequence[str]:
        """`sample` with the base's replies to as many of its prompts as the budget allows."""
        if not self.chats or not (prompts := [text for text in sample if is_prompt(text)]):
            return sample
        random.Random(self.seed).shuffle(prompts)
        answers = self._replies(
            lambda a, b: prompts[a:b], len(prompts), _ANSWERS_SHARE, work / "answers.json"
        )
        return [text for text in sample if not is_prompt(text)] + answers

    def write(self, extension: Extension, other: Sequence[str], output: Output) -> ExtendedModel:
        plan, teacher, job = self.plan, self.teacher, self.job
        for text in extension.training if self.chats else ():  # now, and not an hour into tuning
            if isinstance(text, Conversation) and text.untrainable:
                raise IonError(text.untrainable)
        saving.check_auto_tokenizer(extension, teacher, self.base_folder)
        scored, (before, after) = checking.held_out_texts(extension), encodings(extension)

        def score(stage: str) -> float:
            job.emit(Scoring(stage, None))
            model, encoding = (teacher, before) if stage == "base" else (self.student, after)
            bits = checking.bits_on(model, encoding, scored, job)
            job.emit(Scoring(stage, bits))
            return bits

        base, own = score("base"), self._own_replies(extension, output.work)
        head = embeddings.measure_head(teacher, batches.sample_rows(teacher, extension, own))
        if not plan.resume:
            keep_old = not plan.budget or plan.weights == "rows"
            embeddings.grow(self.student, extension, head, keep_tied=plan.keep_tied, keep_old=keep_old)
        untuned, tuned, status, report = score("before" if plan.resume else "untuned"), None, None, None
        sizes = teacher.num_parameters(), self.student.num_parameters()
        if plan.budget:
            recipe = tuning.Recipe(plan.budget, plan.weights, plan.adapt, self.seed)
            checkpoint = output.work / "tuning.pt"
            status = tuning.tune(self.student, teacher, extension, own, head, recipe, checkpoint, job)
        shutil.rmtree(output.draft)  # an interrupted run's
        output.draft.mkdir()
        saving.save(_cast(self.student, self.stored_type), extension, self.base_folder, output.draft)
        self.student = None
        if plan.budget:  # what is checked is what was written
            self.student, _ = load_model(str(output.draft), plan.device)
            report = checking.compare(teacher, self.student, extension, other, job)
            tuned = report.measures["held_out"].extended if "held_out" in report.measures else score("tuned")
            self.student = None  # its weights may be mapped from files that are about to move
        return ExtendedModel(base, untuned, tuned, checking.size_of(scored), status, *sizes, report)

    def _own_replies(self, extension: Extension, work: Path) -> list[str]:
        if not self.chats:
            return []
        prompts = replies.invented_prompts(
            self.teacher, self.tokenizer, extension.training, self.seed, self.job
        )
        # No more than go with all the passes over the corpus, at about 600 characters each.
        useful = int(_OWN_SHARE * tuning.MAX_PASSES * sum(map(len, extension.training)) / 600) + 2
        return self._replies(prompts, min(replies.MAX_OWN, useful), _OWN_SHARE, work / "replies.json")

    def _replies(self, prompts: replies.Prompts, limit: int, share: float, path: Path) -> list[str]:
        budget = TuningBudget(*(share * each for each in self.plan.budget or ()))
        return replies.write_replies(self.teacher, self.tokenizer, prompts, limit, budget, path, self.job)


def _check_fit(model: Model, tokenizer: BaseTokenizer, source: str) -> None:
    rows = len(model.get_input_embeddings().weight)
    if not set(range(rows, len(tokenizer))) <= set(tokenizer.all_special_ids):  # unused ones may lack rows
        raise IonError(f"{source} has {rows:,} embeddings, too few for its {len(tokenizer):,} tokens.")
    if getattr(model.config, "quantization_config", None):
        raise IonError(f"{source} is quantized: extend the original, and quantize the result.")
    if getattr(model.config.get_text_config(), "hidden_size_per_layer_input", 0):
        raise IonError(f"{source} has embeddings for each layer, which ion cannot extend.")


def _cast(model: Model, dtype: torch.dtype) -> Model:
    """Some models keep a few weights in float32, so one that is of this type already is left as it is."""
    return model if model.dtype == dtype else model.to(dtype)


def _fingerprint(model: Model) -> bytes:
    """The first values of each weight, which tell two tunings of one model apart."""
    tables = model.get_input_embeddings().weight[-1], *model.parameters()
    return torch.cat([weight.flatten()[:64].float() for weight in tables]).cpu().numpy().tobytes()


def _key(texts: Sequence[str], *options: object) -> str:
    digest = hashlib.sha256(repr(options).encode())
    for text in texts:
        digest.update(ascii(text.messages if isinstance(text, Conversation) else text).encode())
    return digest.hexdigest()
