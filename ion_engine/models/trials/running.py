"""`trial`: from a corpus to a report."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from math import ceil
from time import monotonic
from typing import Any

import orjson
from xxhash import xxh3_64_hexdigest

from ion_engine.building.settings import Settings
from ion_engine.corpus import Corpus
from ion_engine.families.loading.sources import load
from ion_engine.interface.pretrained import CONFIG_FILE, ION_FILE, MODEL_FILE, TOKENIZER_FILE, write_object
from ion_engine.models.trials.budget import (
    DEFAULT_FLOPS,
    DEFAULT_SEEDS,
    TrialBudget,
    check_options,
    scientific,
)
from ion_engine.models.trials.entries import TokenizerSource, entries, folder_names
from ion_engine.models.trials.passages import Passages
from ion_engine.models.trials.planning import Planner
from ion_engine.models.trials.results import Preparing, Sampled, TrialReport
from ion_engine.runtime.compiled.kernels import announcing
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import CancelCheck, Job, Progress
from ion_engine.runtime.files import StrPath, write_atomically
from ion_engine.runtime.folders import cache_dir
from ion_engine.runtime.inputs import tokenizer_files
from ion_engine.runtime.output import Result, check_folder, output_folder
from ion_engine.runtime.text import byte_size

REPORT_FILE = "trial.json"
MAX_PASSES = 4
_MODEL_FILES = (MODEL_FILE, "model.safetensors", TOKENIZER_FILE, CONFIG_FILE, ION_FILE)


def trial(
    texts: Iterable[str],
    test: Iterable[str] | None = None,
    *,
    tokenizer: TokenizerSource | None = None,
    against: TokenizerSource | Sequence[TokenizerSource] = ("bpe",),
    flops: float | None = None,
    time: float | None = None,
    seeds: int = DEFAULT_SEEDS,
    width: int | None = None,
    depth: int | None = None,
    rate: float = 1.0,
    plain: bool = False,
    half_run: bool = True,
    device: str | None = None,
    output: StrPath | None = None,
    force: bool = False,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
    **options: Any,
) -> TrialReport:
    """Train one small model with each tokenizer, at equal FLOPs, and score all on the same held-out bytes.

    `tokenizer` is ion's. Without it, one is built with `options`, which are those of `build`. `against` names
    families, which are trained at ion's size or as in "bpe:8192", and files or Hub names. A tokenizer
    of your own may have been built from `texts`, so it needs `test`.

    The budget is `flops` for each model, or `time` in seconds for the whole trial. It decides the model's
    `width` and `depth`, unless they are given. `rate` multiplies the learning rates. `plain` leaves out
    `compose_embeddings`. `output` is a folder in which to keep each tokenizer's first model.
    `half_run` trains the best rival once more at half the budget, for the report's `worth`. `device` is such
    as "cpu" or "cuda:1". If a trial is cancelled or killed, the same call resumes it.
    """
    started, job = monotonic(), Job(progress, cancel)
    check_options(flops, time, seeds, width, depth, rate)
    options = {name: value for name, value in options.items() if value is not None}
    _check_build_options(options, tokenizer)
    settings = Settings.of(**options)  # it holds what the files of `exclude` and `chat` say today
    if not all(map(find_spec, ["torch"] if output is None else ["torch", "safetensors"])):
        raise IonError("A trial needs torch: install ion's `train` extra, as in pip install '.[train]'.")
    compared = entries(tokenizer, against, job)
    may_know_corpus = any(entry.may_know_corpus for entry in compared)
    if may_know_corpus and test is None:
        raise IonError(
            "A tokenizer that is already built may have seen the corpus, which would flatter it. Give ",
            Setting("test"),
            " text that it was not built from, or let the trial build it.",
        )
    inputs: list[Any] = [each for each in (texts, test) if isinstance(each, Corpus)]
    inputs += [file for entry in compared if entry.ready for file in tokenizer_files(entry.ready.name)]
    kept = [f"{folder}/{name}" for folder in folder_names(compared) for name in _MODEL_FILES]
    files = Result("trial", (REPORT_FILE, *kept))
    if output is not None:
        check_folder(output, files, inputs=inputs, force=force)

    from ion_engine.models.loading import device_named
    from ion_engine.models.trials.experiment import Experiment, Prepared

    target, half_run = device_named(device), half_run and len(compared) > 1
    planner = Planner(compared, seeds, options.get("max_vocab"), width, depth, half_run)
    budget = planner.for_flops(flops or planner.least_flops(DEFAULT_FLOPS))
    wanted = planner.characters(flops, time, target.type == "cpu")
    passages = Passages.of(texts, test, wanted, job, built=may_know_corpus)
    text_bytes, scored_bytes = byte_size(passages.train), byte_size(passages.test)
    job.emit(Sampled(text_bytes, scored_bytes))

    identities = [entry.identity for entry in compared]
    asked = identities, settings, settings.excluded, flops, time, width, depth, rate, plain
    key = xxh3_64_hexdigest(ascii((passages.digest, asked)).encode())
    folder = cache_dir() / "trials" / key if output is None else output
    with (
        output_folder(folder, files, inputs=inputs, force=force, resume=key) as (draft, work),
        announcing(job),
    ):
        planned = work / "budget.json"  # a budget that depends on speed must stay the same on resuming
        if planned.exists():
            budget = TrialBudget(**orjson.loads(planned.read_bytes()))
        elif flops is None:
            if time is not None:
                budget = planner.for_time(time - (monotonic() - started), target)
            budget = planner.within(budget, text_bytes)
            write_atomically(planned, orjson.dumps(budget))
        prepared: list[Prepared] = []
        for entry, name in zip(compared, folder_names(compared), strict=True):
            job.emit(Preparing(entry.name))
            saved = work / f"{name}.tokenizer.json"
            if not entry.ready and not saved.exists():
                # A small corpus may not fill ion's size, and the families must have what it reached.
                ours = prepared[0].tokenizer if prepared else None
                size = len(ours) if ours else planner.sizes(budget)[0]
                entry.built(passages, size, options, ours, job).save(saved)
            prepared.append(Prepared(entry.name, name, entry.ready or load(saved), passages, job))
            job.emit(Preparing(entry.name, done=True))
        _check_text(
            budget, max(budget.tokens(each.size) * each.bytes_per_token for each in prepared), text_bytes
        )

        keep = None if output is None else draft
        experiment = Experiment(budget, seeds, rate, not plain, work, keep, job, target, ceil(planner.runs))
        results = experiment.results(prepared)
        report = TrialReport(results, budget, rate, not plain, text_bytes, scored_bytes)
        if half_run and report.rival:
            rival = prepared[results.index(report.rival)]
            report = replace(report, rival_at_half=experiment.at_half_budget(rival))
        write_object(draft / REPORT_FILE, report.to_dict())
    if output is None:
        shutil.rmtree(folder, ignore_errors=True)
    return report


def _check_build_options(options: dict[str, Any], tokenizer: object) -> None:
    if options and tokenizer is not None:
        raise IonError(
            Setting(next(iter(options))),
            " is for a build, so it does not go with ",
            Setting("tokenizer"),
            ".",
        )
    if options.get("take_needed"):
        raise IonError(
            "A trial needs a size: give ", Setting("max_vocab"), " in place of ", Setting("take_needed"), "."
        )


def _check_text(budget: TrialBudget, read: float, text_bytes: int) -> None:
    if read > MAX_PASSES * text_bytes:
        raise IonError(
            f"A budget of {scientific(budget.flops)} FLOPs needs {read / 1e6:,.2f} MB of text to train on, "
            f"and there is {text_bytes / 1e6:,.2f} MB: bring more, or lower ",
            Setting("flops"),
            ".",
        )
