"""The engine's messages, with each setting named as the user knows it: by its flag, or by its label."""

import re
import shlex

from ion_engine.runtime.errors import Setting, worded
from ion_tui.display.options import Option
from ion_tui.display.text import visible


def _option(name: str) -> Option:
    from ion_tui.display.job_options import NAMED  # which loads NumPy, as `ion --help` must not

    return NAMED.get(name) or Option(name, name.replace("_", " ").capitalize(), "")


def _as_flag(setting: Setting) -> str:
    option = _option(setting.name)
    return option.flag if setting.value is None else shlex.join(option.words(setting.value))


def _as_label(setting: Setting) -> str:
    label = f"“{_option(setting.name).label}”"
    if setting.value is None or setting.value is True:
        return label
    return f"{label} off" if setting.value is False else f"{label} set to {setting.value}"


def with_flags(message: object) -> str:
    """A message or an error, ready to print."""
    return visible(worded(message, _as_flag))


def with_labels(message: object) -> str:
    """A message or an error, ready for the app to show.

    >>> from ion_engine import IonError
    >>> with_labels(IonError("Build with ", Setting("match", "bytes"), "."))
    'Build with “Match” set to bytes.'
    """
    return visible(worded(message, _as_label))


def hint(option: Option) -> str:
    """An option's help for the app, where other options go by their labels."""
    return re.sub("--([a-z-]+)", lambda flag: _as_label(Setting(flag[1].replace("-", "_"))), option.help)
