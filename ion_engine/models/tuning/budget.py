"""How long to tune: a time, or a number of tokens."""

import math
import re
from typing import NamedTuple

from ion_engine.runtime.errors import IonError

_SECONDS = {"h": 3600, "m": 60, "s": 1}
_NUMBER = r"([0-9]{1,15}(?:\.[0-9]{1,15})?)"
_SPAN = _NUMBER + r" *(h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"
_TOKENS = _NUMBER + r" *([kmb]?)[ -]*tokens?"
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}


class TuningBudget(NamedTuple):
    seconds: float = math.inf
    tokens: float = math.inf

    @classmethod
    def of(cls, value: str | float) -> "TuningBudget":
        """A number is seconds.

        >>> TuningBudget.of("1h30m").seconds, TuningBudget.of("2M-tokens").tokens
        (5400.0, 2000000.0)
        """
        budget = _parsed(value) if isinstance(value, str) else cls(seconds=value)
        if not 0 < min(budget) < math.inf:
            raise IonError(
                f"{value!r:.40} is not a time such as 90s, 20m or 1h30m, nor a count such as 2M-tokens."
            )
        return budget

    def used(self, seconds: float, tokens: int) -> float:
        """The share of the budget that these take."""
        return max(seconds / self.seconds, tokens / self.tokens)


def _parsed(text: str) -> TuningBudget:
    """It has no limit if `text` is neither a time nor a count."""
    text = re.sub(r"[,_](?=\d{3}(?!\d))", "", text.strip().lower())
    if match := re.fullmatch(_TOKENS, text):
        return TuningBudget(tokens=float(match[1]) * _MULTIPLES[match[2]])
    if re.fullmatch(f"(?:{_SPAN})+", text):
        return TuningBudget(
            sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_SPAN, text))
        )
    return TuningBudget()


def parse_seconds(text: str) -> float:
    """
    >>> parse_seconds("10m")
    600.0
    """
    seconds = _parsed(text).seconds
    if not 0 < seconds < math.inf:
        raise IonError(f"{text!r:.40} is not a time such as 90s, 20m or 1h30m.")
    return seconds
