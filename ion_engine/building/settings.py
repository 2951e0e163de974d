"""The settings of a build, validated in one place for the API, the commands and the app.

Every command's help imports this, so what reads templates and exclusions is imported where it is used.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.util import find_spec
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin, get_type_hints

from ion_engine.interface.roles import DEFAULT_SPECIALS
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.tokenizer.formats.names import RESERVED, check_special
from ion_engine.tokenizer.formats.rules import Rules
from ion_engine.tokenizer.formats.v1 import rule as v1
from ion_engine.tokenizer.formats.v2 import rule as v2

if TYPE_CHECKING:
    from ion_engine.building.policy import TokenPolicy

MAX_LAYERS = 6
MAX_RESERVED = 10_000
MIN_MEMORY = 512 * 10**6
DEFAULT_EFFORT, MAX_EFFORT = 3, 16
DEFAULT_PHRASE_WEIGHT = 0.12
_HUGE_VOCAB = 2**18  # at 500,000 tokens, three passes took twice the time of one and saved nothing

# Stacked gensim models join greedily, so without a real threshold they would join everything.
DEFAULT_THRESHOLDS = {"native": -1.0, "gensim": 0.1}

CLASSIC = {
    "lowercase": True,
    "whitespace": "drop",
    "fallback": "characters",
    "discovery": "gensim",
    "selection": "classic",
}
SHORTEST = {"split_lines": False, "split_sentences": False}
_FORMAT_1 = ("implicit_space", "lowercase", "whitespace", "fallback")
_FORMAT_2 = ("chat", "match", "digits", "effort")
_FIT_ANY_BUILD = {"effort": 1, "match": "words"}
RANGES = {
    "effort": (1, MAX_EFFORT),
    "reserve": (0, MAX_RESERVED),
    "phrase_threshold": (-1, 1),
    "max_phrase_layers": (0, MAX_LAYERS),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything besides the corpus that decides what a build writes."""

    max_vocab: int = 20_000
    take_needed: bool = False
    min_phrase_freq: int = 4
    phrase_threshold: float | None = None
    max_phrase_layers: int = 4
    special_tokens: tuple[str, ...] = ()
    lowercase: bool = False
    whitespace: Literal["keep", "drop"] = "keep"
    fallback: Literal["fragments", "characters"] = "fragments"
    discovery: Literal["native", "gensim"] = "native"
    selection: Literal["savings", "classic"] = "savings"
    max_memory: int = 4 * 10**9
    implicit_space: bool = False
    match: Literal["auto", "words", "bytes"] = "auto"  # see `rules`
    digits: Literal["grouped", "single", "pairs"] = "grouped"
    split_lines: bool = True
    split_sentences: bool = True
    shortest: bool = False  # the fewest tokens, whatever they cost a model
    reserve: int = 0
    effort: int | None = None  # see `passes`
    phrase_weight: float | None = None  # see `weight_of_phrases`
    repeats: int = 1  # how many copies of a text a mix may have made; `for_corpus` sets it
    chat: str | None = None  # a built-in template's name, or a Jinja file
    chat_template: str | None = None  # its text, which is read once, as a cluster may not see the file
    exclude: str | Sequence[str] | None = None  # a file of strings that no token may hold, or a list of them
    excluded: tuple[str, ...] = field(default=(), repr=False)  # those strings

    @classmethod
    def of(cls, *, classic: bool = False, **options: Any) -> "Settings":
        """Settings from options, where `None` means not given. `classic` and `shortest` change defaults."""
        given = {name: value for name, value in options.items() if value is not None}
        defaults: dict[str, Any] = (CLASSIC if classic else {}) | (SHORTEST if given.get("shortest") else {})
        settings = cls(**defaults | given)
        settings._check_format([name for name in SHORTEST if given.get(name)])
        return settings

    def __post_init__(self) -> None:
        if isinstance(self.special_tokens, str):
            raise IonError("special_tokens takes a list of tokens, not one string.")
        object.__setattr__(self, "special_tokens", tuple(self.special_tokens))
        for name, hint in get_type_hints(Settings).items():
            value = getattr(self, name)
            if get_origin(hint) is Literal and value not in get_args(hint):
                raise IonError(Setting(name), f" is {' or '.join(get_args(hint))}, not {value!r:.40}.")
            if hint in (int, int | None) and not isinstance(value, Integral | None):
                raise IonError(Setting(name), f" is a whole number, not {value!r:.40}.")
        if self.chat is not None and self.chat_template is None:
            from ion_engine.interface import probing

            object.__setattr__(self, "chat", os.fspath(self.chat))
            object.__setattr__(self, "chat_template", probing.usable_template(self.chat))
        if self.exclude is not None and not self.excluded:
            from ion_engine.building.exclusions import read_excluded

            object.__setattr__(self, "excluded", read_excluded(self.exclude))
            path = os.fspath(self.exclude) if isinstance(self.exclude, str | os.PathLike) else None
            object.__setattr__(self, "exclude", path)
        self._check_ranges()
        self._check_combinations()
        for token in self.specials:
            check_special(token)
        if not self.take_needed and self.max_vocab < self.min_vocab:
            raise IonError(
                f"A vocabulary of {self.max_vocab:,} cannot hold the special tokens and the fixed "
                f"alphabet: the minimum is {self.min_vocab}."
            )

    def _check_ranges(self) -> None:
        for name, (low, high) in RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise IonError(Setting(name), f" must be from {low:,} to {high:,}, not {value}.")
        if self.phrase_weight is not None and not 0 < self.phrase_weight <= 1:
            raise IonError(
                Setting("phrase_weight"), f" must be above 0 and at most 1, not {self.phrase_weight}."
            )
        if self.min_phrase_freq < 1:
            raise IonError(Setting("min_phrase_freq"), f" must be at least 1, not {self.min_phrase_freq}.")
        if self.max_memory < MIN_MEMORY:
            raise IonError(Setting("max_memory"), f" must be at least {MIN_MEMORY // 10**6}MB.")

    def _changed(self, *names: str) -> list[str]:
        """Those of these settings that ask for something that not every build does."""
        return [
            name
            for name in names
            if getattr(self, name) not in (getattr(Settings, name), _FIT_ANY_BUILD.get(name))
        ]

    def _check_format(self, asked: list[str]) -> None:
        """`asked` are the options in use that only format 2.0 has."""
        if asked and (causes := self._changed(*_FORMAT_1)):
            cause = Setting(causes[0], getattr(self, causes[0]))
            raise IonError(Setting(asked[0]), " needs format 2.0, but ", cause, " writes format 1.0.")

    def _check_combinations(self) -> None:
        self._check_format(self._changed(*_FORMAT_2))
        if self.selection == "classic" and (idle := self._changed("effort", "phrase_weight")):
            raise IonError(Setting(idle[0]), " has no effect with ", Setting("selection", "classic"), ".")
        if self.passes > 1 and self.threshold > -1:
            needed = Setting("phrase_threshold", -1)
            raise IonError(Setting("effort"), " adds phrases of any score, so it needs ", needed, ".")
        if self.discovery == "gensim" and find_spec("gensim") is None:
            raise IonError(
                "This build needs gensim, which comes with ion up to Python 3.13. Use that Python, or ",
                Setting("discovery", "native"),
                ".",
            )

    def for_corpus(self, texts: object) -> "Settings":
        if not hasattr(texts, "shares"):  # importing `Mix` would load the readers with every command
            return self
        return replace(self, repeats=math.ceil(max(share.repeats for share in texts.shares())))

    @property
    def threshold(self) -> float:
        if self.phrase_threshold is None:
            return DEFAULT_THRESHOLDS[self.discovery]
        return self.phrase_threshold

    @property
    def weight_of_phrases(self) -> float:
        """A token that a phrase saves is worth less to a model than one that a word saves.

        In the largest trials the commonest phrases cost a model nothing, and rarer ones did harm. Format 1.0
        was tuned on smaller models, and its weight rises from 0.25 to 0.5 with the vocabulary's size.
        """
        if self.phrase_weight or self.shortest:
            return self.phrase_weight or 1
        if self.format_1:
            return round(min(max(self.max_vocab / 32_768, 0.25), 0.5), 2)
        return DEFAULT_PHRASE_WEIGHT

    @property
    def passes(self) -> int:
        """Later passes add phrases of any score, so with a threshold the default is one."""
        return self.effort or (
            DEFAULT_EFFORT if self.threshold == -1 and self.max_vocab <= _HUGE_VOCAB else 1
        )

    @property
    def specials(self) -> tuple[str, ...]:
        from ion_engine.interface import probing

        reserved = map(RESERVED.format, range(self.reserve))
        markers = probing.special_tokens_of(self.chat_template) if self.chat and self.chat_template else ()
        return tuple(dict.fromkeys([*DEFAULT_SPECIALS, *self.special_tokens, *markers, *reserved]))

    @cached_property
    def policy(self) -> "TokenPolicy":
        from ion_engine.building.policy import TokenPolicy

        return TokenPolicy(self.rules, self.specials, self.chat_template, self.excluded)

    @property
    def files(self) -> list[str]:
        """Those that the settings name, which no output may replace."""
        return [name for name in (self.chat, self.exclude) if isinstance(name, str)]

    @cached_property
    def rules(self) -> Rules:
        if self.format_1:
            return v1.Rules(self.lowercase, self.whitespace, self.fallback)
        # Every export can run `bytes`, but that rule may end a phrase inside a word.
        # Only selection by savings avoids such phrases.
        avoids_cuts = self.selection == "savings" and not self.take_needed
        match = self.match if self.match != "auto" else "bytes" if avoids_cuts else "words"
        return v2.Rules(match, self.digits, self.split_lines, self.split_sentences)

    @cached_property
    def format_1(self) -> bool:
        """Whether an option asks for something that only format 1.0 does."""
        return bool(self._changed(*_FORMAT_1))

    @property
    def min_vocab(self) -> int:
        return len(self.specials) + len(self.policy.alphabet)
