"""Measuring tokenizers: one on its own, several side by side, or ion against baselines trained alike."""

from ion_engine.evaluation.benchmarking import Measured, Report, benchmark
from ion_engine.evaluation.comparing import Comparison, compare
from ion_engine.evaluation.describing import Stats, stats
from ion_engine.evaluation.measuring import Measurement, Measuring, measure
from ion_engine.evaluation.results import Result
from ion_engine.evaluation.savings import Usage, usage

__all__ = [
    "Comparison",
    "Measured",
    "Measurement",
    "Measuring",
    "Report",
    "Result",
    "Stats",
    "Usage",
    "benchmark",
    "compare",
    "measure",
    "stats",
    "usage",
]
