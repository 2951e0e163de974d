"""The steps from a base model to the folder of its extended model."""

import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from xxhash import xxh3_64_hexdigest

from ion_engine.building.extending.extension import Extender, Extension, split
from ion_engine.interface.base import BaseTokenizer
from ion_engine.models.checkpoints import Checkpoint
from ion_engine.models.loading import Model, load_model
from ion_engine.models.tuning import batches, checking, embeddings, saving
from ion_engine.models.tuning.certainty import Certainty
from ion_engine.models.tuning.distilling import Distiller
from ion_engine.models.tuning.examples import Encoding, encodings
from ion_engine.models.tuning.output_rows import fit_output_rows
from ion_engine.models.tuning.plan import ExtendedModel, ModelPlan
from ion_engine.models.tuning.replies import answered
from ion_engine.models.tuning.row_descent import RowDescent
from ion_engine.models.tuning.texts import is_mostly_replies
from ion_engine.models.tuning.training import learning
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job, Notice, Scoring
from ion_engine.runtime.output import output_folder


class ModelWriter:
    """The base is the teacher, and a second copy of it grows into the student."""

    def __init__(self, plan: ModelPlan, job: Job) -> None:
        self.plan, self.job = plan, job

    @contextmanager
    def started(self, tokenizer: BaseTokenizer, sample: Sequence[str]) -> Iterator["ModelWriter"]:
        """Load the models and open the folder. What `write` leaves there is published when the block ends."""
        plan = self.plan
        self.job.emit(Scoring("base", None))
        try:
            self.teacher, self.stored_type = load_model(plan.source, plan.device)
            _check_fit(self.teacher, tokenizer, plan.source)
            self.base_folder = saving.local_folder(plan.source)
            start = str(plan.directory) if plan.resume else plan.source
            self.student, _ = load_model(start, plan.device, full_precision=plan.weights == "all")
            weights = _fingerprint(self.teacher) + _fingerprint(self.student)
            self.seed = zlib.crc32(weights) if plan.resume else 0  # so that it reads other text first
            texts = [_digest(getattr(text, "messages", text)) for text in sample]
            key = _digest(texts, weights, plan.weights, plan.adapt, plan.keep_tied) if plan.budget else None
            with output_folder(
                plan.directory, plan.result, inputs=plan.inputs, force=plan.force, resume=key
            ) as output:
                self.draft, self.work = output
                self.sample, self.encoding = sample, Encoding.of(tokenizer)
                if plan.budget and tokenizer.chat_template:
                    path = self.work / "answered.json"
                    self.sample = answered(
                        sample, self.teacher, self.encoding, plan.budget, self.seed, path, self.job
                    )
                yield self
        except torch.OutOfMemoryError:
            raise IonError(f"The GPU has too little memory for {plan.source}.") from None

    def extend(self, extender: Extender) -> Extension:
        """Choose the phrases. For the replies of a write-only model, only those that the base is sure of."""
        if extender.write_only and extender.base.chat_template and is_mostly_replies(self.sample):
            training, _ = split(self.sample, write_only=True)
            rows = batches.sample_rows(self.teacher, self.encoding, training, batches.SAMPLED_REPLIES)
            extender.is_sure_of = Certainty(self.teacher, rows, self.job).is_sure_of
        return extender.extend(self.sample, self.job)

    def write(self, extension: Extension, other: Sequence[str] = ()) -> ExtendedModel:
        """Grow the student to fit `extension`, tune it, save it and compare it with the base."""
        plan, teacher, job = self.plan, self.teacher, self.job
        saving.check_auto_tokenizer(extension, teacher, self.base_folder)
        if plan.budget:
            for text in extension.training:  # now, and not an hour into tuning
                if extension.base.chat_template and (reason := getattr(text, "untrainable", None)):
                    raise IonError(reason)
            counts = f"{extension.tokens_after:,} tokens in place of {extension.tokens_before:,}"
            job.emit(Notice(f"With its {extension.added:,} phrases, held-out text takes {counts}."))
        scored, (before, after) = checking.held_out_texts(extension), encodings(extension)

        def score(stage: str, model: Model, encoding: Encoding) -> float:
            job.emit(Scoring(stage, None))
            bits = checking.Candidate(model, encoding).bits_per_byte(scored, job)
            job.emit(Scoring(stage, bits))
            return bits

        base = score("base", teacher, before)
        sample = batches.sample_rows(teacher, before, extension.training, batches.SAMPLED_ROWS)
        head = embeddings.measure_head(teacher, sample, job)
        if not plan.resume:
            embeddings.grow(self.student, extension, head, keep_tied=plan.keep_tied)
        untuned = score("before" if plan.resume else "untuned", self.student, after)
        sizes = teacher.num_parameters(), self.student.num_parameters()
        tuned = status = report = None
        if plan.budget:
            # A run with other phrases has its own checkpoint.
            checkpoint = Checkpoint(self.work / f"{_digest(extension.parts, extension.write_only)}.pt", job)
            steps = batches.steps_of(self.student, extension, self.seed)
            rows = RowDescent(self.student, extension.parts, head)
            fitted = extension.sure and not rows.tied and not plan.adapt
            distiller = Distiller(teacher, extension.parts, head.scale, adapt=plan.adapt, reading_only=fitted)
            with learning(rows, distiller, plan.weights or ("lora" if extension.sure else "rows")) as learner:
                status = learner.tune(steps, plan.budget, checkpoint, job)
            del steps, rows, learner  # they hold the student, whose memory is needed below
            if fitted:
                sample = batches.sample_rows(
                    teacher, after, extension.training, batches.FITTED_REPLIES, renaming=True
                )
                fit_output_rows(self.student, extension.parts, sample, head.scale, job)
        self._save(extension)
        if plan.budget:  # what is checked is what was written
            written, _ = load_model(str(self.draft), plan.device)
            report = checking.compare(teacher, written, extension, other, job)
            held_out = report.measures.get("held_out")
            tuned = held_out.extended if held_out else score("tuned", written, after)
        return ExtendedModel(base, untuned, tuned, checking.size_of(scored), status, *sizes, report)

    def _save(self, extension: Extension) -> None:
        shutil.rmtree(self.draft)  # an interrupted run's
        self.draft.mkdir()
        if self.student.dtype != self.stored_type:  # else the few weights that some keep in float32 stay so
            self.student.to(self.stored_type)
        saving.save(self.student, extension, self.base_folder, self.draft)
        del self.student


def _check_fit(model: Model, tokenizer: BaseTokenizer, source: str) -> None:
    rows = len(model.get_input_embeddings().weight)
    if not set(range(rows, len(tokenizer))) <= set(tokenizer.all_special_ids):  # unused ones may lack rows
        raise IonError(f"{source} has {rows:,} embeddings, too few for its {len(tokenizer):,} tokens.")
    if getattr(model.config, "quantization_config", None):
        raise IonError(f"{source} is quantized: extend the original, and quantize the result.")
    if getattr(model.config.get_text_config(), "hidden_size_per_layer_input", 0):
        raise IonError(f"{source} has embeddings for each layer, which ion cannot extend.")


def _fingerprint(model: Model) -> bytes:
    """The first values of each weight, which tell two tunings of one model apart."""
    tables = model.get_input_embeddings().weight[-1], *model.parameters()
    return torch.cat([weight.flatten()[:64].float() for weight in tables]).cpu().numpy().tobytes()


def _digest(*values: object) -> str:
    return xxh3_64_hexdigest(ascii(values).encode())
