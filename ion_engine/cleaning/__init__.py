"""Cleaning text by rules that look at context, and leave the text alone when unsure."""

from ion_engine.cleaning.cleaner import Cleaner, clean
from ion_engine.cleaning.report import Effect, Report
from ion_engine.cleaning.rules import PRESETS, RULES, Preset, Rule

__all__ = ["PRESETS", "RULES", "Cleaner", "Effect", "Preset", "Report", "Rule", "clean"]
