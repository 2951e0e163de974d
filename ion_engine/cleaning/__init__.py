"""Cleaning text by rules that look at context, and leave the text alone when unsure."""

from ion_engine.cleaning.cleaner import Cleaner, clean
from ion_engine.cleaning.paths import Cleaning, clean_path, default_output
from ion_engine.cleaning.report import Effect, Report
from ion_engine.cleaning.rules import PRESETS, RULES, Preset, Rule

__all__ = [
    "PRESETS",
    "RULES",
    "Cleaner",
    "Cleaning",
    "Effect",
    "Preset",
    "Report",
    "Rule",
    "clean",
    "clean_path",
    "default_output",
]
