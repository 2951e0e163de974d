"""Extending a tokenizer and its model into a folder, and checking a result. Importing this needs no torch."""

import os
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from ion_engine.building.extending.extension import Extender, Extension, open_base
from ion_engine.building.extending.folder import TOKENIZER, Record, refuse_base
from ion_engine.building.extending.texts import sampled
from ion_engine.interface.pretrained import MODEL_FILE
from ion_engine.models.tuning.budget import TuningBudget
from ion_engine.models.tuning.plan import Extended, ExtendedModel, ModelPlan
from ion_engine.models.tuning.report import ExtensionReport
from ion_engine.models.tuning.texts import as_prompts
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import CancelCheck, Job, Progress
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.output import check_folder
from ion_engine.tokenizer.tokenizer import Tokenizer


def model_source(base: StrPath) -> str:
    """The folder or Hub name of the model that goes with the tokenizer `base`. Raises if none can be run."""
    if not all(map(find_spec, ("torch", "transformers", "peft"))):
        raise IonError("A model needs torch, transformers and peft: install ion with its `train` extra.")
    source = os.path.expanduser(base)
    source = os.path.dirname(os.path.abspath(source)) if os.path.isfile(source) else source
    if os.path.isdir(source) and not Path(source, MODEL_FILE).is_file():
        raise IonError(f"There is no model beside the tokenizer: {source} has no {MODEL_FILE}.")
    return source.removeprefix("https://huggingface.co/").rstrip("/")


def write_extension(
    base: StrPath,
    texts: Iterable[str],
    directory: StrPath,
    *,
    add: int | None = None,
    tune: str | float | None = None,
    untuned: bool = False,
    write_only: bool | None = None,
    keep_digits: bool | None = None,
    exclude: StrPath | Sequence[str] | None = None,
    prompts: bool = False,
    weights: str | None = None,
    adapt: bool = False,
    keep_tied: bool = False,
    other: Iterable[str] | None = None,
    resume: bool = False,
    force: bool = False,
    threads: int | None = None,
    device: str | None = None,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
) -> Extended:
    """Do what `ion extend` does: choose phrases from `texts`, and write the tokenizer to `directory`.

    With `tune` ("20m", "2M-tokens" or seconds) or `untuned`, write the model too. `write_only` is
    then true by default. After a kill or a cancellation, the same call resumes.
    With `resume`, the finished model in `directory` is tuned further. With `prompts`, each text is a user's
    prompt, which the base answers. `other` is text of another kind, for the report.
    `device` is such as "cpu" or "cuda:1", and by default the GPU if there is one.
    """
    job, budget = Job(progress, cancel), None if tune is None else TuningBudget.of(tune)
    has_model = bool(budget or untuned)
    _need_tuning(
        budget, weights=weights, adapt=adapt, resume=resume, other=other is not None, prompts=prompts
    )
    if budget and untuned:
        raise IonError("Give ", Setting("tune"), " or ", Setting("untuned", True), ", not both.")
    if (keep_tied or device) and not has_model:
        setting = Setting("keep_tied", True) if keep_tied else Setting("device")
        raise IonError(setting, " is for a model: add ", Setting("tune", "20m"), ".")
    if resume and (add, write_only, keep_digits, exclude, keep_tied) != (None, None, None, None, False):
        raise IonError(
            Setting("resume", True), " keeps the folder's phrases, so leave out what chooses them."
        )

    tokenizer = open_base(base, job)
    if write_only is None:
        write_only = has_model and not isinstance(tokenizer, Tokenizer)
    extender = Extender(tokenizer, texts, add, write_only, keep_digits, exclude, threads)
    if not has_model:
        refuse_base(directory, tokenizer.name)
        check_folder(directory, TOKENIZER, inputs=extender.inputs, force=force)
        extension = extender.extend(sampled(texts, job), job)
        extension.save(directory, force=force)
        return Extended(extension, None)

    if prompts and not tokenizer.chat_template:
        raise IonError(Setting("prompts", True), f" needs a chat model, and {base} has no chat template.")
    plan = ModelPlan(
        model_source(base),
        Path(directory),
        budget,
        weights,
        adapt,
        keep_tied,
        force,
        extender.inputs,
        device,
        resume,
    )
    if resume:  # each raises unless the folder holds a finished model
        Record.read(plan.directory)
        model_source(plan.directory)
    others = [] if other is None else sampled(other, Job(cancel=cancel))
    sample = sampled(as_prompts(texts) if prompts else texts, job)

    from ion_engine.models.tuning.growing import ModelWriter

    with ModelWriter(plan, job).started(tokenizer, sample) as writer:
        extension = (
            Extension.saved(directory, tokenizer, writer.sample) if resume else writer.extend(extender)
        )
        return Extended(extension, writer.write(extension, others))


def extend_model(
    extension: Extension,
    model: StrPath,
    directory: StrPath,
    *,
    tune: str | float = 0,
    weights: str | None = None,
    adapt: bool = False,
    keep_tied: bool = False,
    force: bool = False,
    device: str | None = None,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
) -> ExtendedModel:
    """The second half of `write_extension`: write `model`, a folder or a Hub name, to fit `extension`."""
    budget = TuningBudget.of(tune) if tune else None
    _need_tuning(budget, weights=weights, adapt=adapt)
    refuse_base(directory, extension.base.name)
    plan = ModelPlan(
        model_source(model),
        Path(directory),
        budget,
        weights,
        adapt,
        keep_tied,
        force,
        extension.sources,
        device,
    )

    from ion_engine.models.tuning.growing import ModelWriter

    with ModelWriter(plan, Job(progress, cancel)).started(extension.base, extension.training) as writer:
        return writer.write(extension)


def check_extension(
    directory: StrPath,
    base: StrPath | None = None,
    texts: Iterable[str] | None = None,
    *,
    other: Iterable[str] | None = None,
    device: str | None = None,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
) -> ExtensionReport:
    """Compare the model in `directory` with `base`, by default the one that it was made from.

    `texts` are the corpus that it was tuned on, of which the held-out part is scored. Any other
    corpus splits in another way, so the report is then not `unseen`.
    """
    job, record = Job(progress, cancel), Record.read(Path(directory))
    base = base or record.base_of(Path(directory))
    sources = model_source(base), model_source(directory)
    extension = Extension.saved(directory, open_base(base, job), [] if texts is None else sampled(texts, job))
    others = [] if other is None else sampled(other, Job(cancel=cancel))

    from ion_engine.models.loading import load_model
    from ion_engine.models.tuning.checking import compare

    before, after = (load_model(source, device)[0] for source in sources)
    return compare(before, after, extension, others, job)


def _need_tuning(budget: TuningBudget | None, **settings: object) -> None:
    for name, value in settings.items():
        if value and not budget:
            raise IonError(Setting(name), " is for tuning: add ", Setting("tune", "20m"), ".")
