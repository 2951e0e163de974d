"""The tables of options and the words for events name things of the engine's, and must not drift from it."""

import inspect
import re
from typing import get_args

import pytest

from ion_engine import trial
from ion_engine.building.iterating import iterate
from ion_engine.cleaning.paths import Cleaning
from ion_engine.evaluation import Measured, compare
from ion_engine.evaluation.advice import Model
from ion_engine.export import Target, export
from ion_engine.models.tuning.job import write_extension
from ion_engine.runtime.events import Event
from ion_engine.shards.writing import write_shards
from ion_tui.display import job_options, progress

# The commands deal with these themselves.
NOT_PASSED_ON = {"mix", "sources", "tokenizer", "output", "as_json", "threads", *job_options.READING}


@pytest.mark.parametrize(
    ("table", "function", "others"),
    [
        (job_options.ITERATE, iterate, ()),
        (job_options.EXPORT, export, ()),
        (job_options.ENCODE, write_shards, ()),
        (job_options.COMPARE, compare, ()),
        (job_options.EXTEND, write_extension, ("all_weights", "check")),
        (job_options.TRIAL, trial, job_options.SETTINGS),
        (job_options.ADVISE, Model, ("parameters", "training_text", *job_options.SETTINGS)),
    ],
)
def test_an_option_is_a_keyword_of_its_job_and_tells_its_default_truly(table, function, others):
    keywords = inspect.signature(function).parameters
    for name in table.keys() - NOT_PASSED_ON - set(others):
        default, implied = keywords[name].default, table[name].implied
        assert default is None or implied in (None, default), name


def test_export_offers_every_target():
    assert set(job_options.EXPORT["to"].kind.choices) == set(get_args(Target))


def test_every_event_that_has_words_exists():
    named = set(re.findall(r'case "(\w+)"', inspect.getsource(progress)))
    kinds = [Cleaning, Measured, *Event.__subclasses__()]
    assert len(named) > 10 and named <= {kind.__name__ for kind in kinds}
