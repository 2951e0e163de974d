"""Measuring tokenizers: one on its own, several side by side, or ion against baselines trained alike.

Each name loads its module on first use, so that the app can import `advice` without loading Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ion_engine.evaluation.benchmarking import Measured as Measured
    from ion_engine.evaluation.benchmarking import Report as Report
    from ion_engine.evaluation.benchmarking import benchmark as benchmark
    from ion_engine.evaluation.comparing import Comparison as Comparison
    from ion_engine.evaluation.comparing import compare as compare
    from ion_engine.evaluation.describing import Stats as Stats
    from ion_engine.evaluation.describing import stats as stats
    from ion_engine.evaluation.measuring import Measurement as Measurement
    from ion_engine.evaluation.measuring import Measuring as Measuring
    from ion_engine.evaluation.measuring import measure as measure
    from ion_engine.evaluation.results import Result as Result
    from ion_engine.evaluation.savings import Usage as Usage
    from ion_engine.evaluation.savings import usage as usage

_MODULES = {
    "Comparison": "comparing",
    "Measured": "benchmarking",
    "Measurement": "measuring",
    "Measuring": "measuring",
    "Report": "benchmarking",
    "Result": "results",
    "Stats": "describing",
    "Usage": "savings",
    "benchmark": "benchmarking",
    "compare": "comparing",
    "measure": "measuring",
    "stats": "describing",
    "usage": "savings",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
