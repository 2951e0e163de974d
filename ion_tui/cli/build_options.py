"""The options of every command that builds a tokenizer."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from ion_engine.building.settings import CLASSIC, DEFAULT_EFFORT, DEFAULT_THRESHOLDS, MAX_LAYERS, Settings
from ion_engine.runtime.errors import IonError
from ion_tui.display.flags import flag_of
from ion_tui.display.options import parse_count, parse_size

_DEFAULTS = Settings()


class Count(click.ParamType):
    name = "N"
    parse = staticmethod(parse_count)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return self.parse(str(value))
        except IonError as error:
            self.fail(str(error), param, ctx)


class Size(Count):
    name = "SIZE"
    parse = staticmethod(parse_size)


def _option(name: str, *flags: str, help: str, **attributes: Any) -> Callable[..., Any]:
    """An option that is None unless given, so that `--classic` can change its default."""
    default = getattr(_DEFAULTS, name, None)
    if default and "[default" not in help:
        help += f"  [default: {default}]"
    return click.option(*(flags or [flag_of(name)]), name, default=None, help=help, **attributes)


def _choice(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


_thresholds = ", ".join(f"{value:g} for {name}" for name, value in DEFAULT_THRESHOLDS.items())
_OPTIONS = {
    "max_vocab": _option(
        "max_vocab", type=Count(), help="The largest size of the vocabulary, special tokens included."
    ),
    "take_needed": _option(
        "take_needed",
        "-tn",
        "--take-needed",
        is_flag=True,
        help="In place of --max-vocab: give every word and every phrase that is found a token.",
    ),
    "special_tokens": _option(
        "special_tokens", multiple=True, metavar="TOKEN", help="Add a special token. Repeat it for more."
    ),
    "reserve": _option(
        "reserve", type=Count(), help="Keep N ids for special tokens, to be named later with `ion name`."
    ),
    "chat": _option(
        "chat",
        metavar="chatml|FILE",
        help="Store a chat template: the built-in chatml, or a Jinja file. Its markers, such as "
        "<|im_start|>, become special tokens.",
    ),
    "exclude": _option(
        "exclude",
        metavar="FILE",
        help="A file of strings, one on each line, that no token may contain, such as people's names.",
    ),
    "match": _option(
        "match",
        type=_choice("auto", "words", "bytes"),
        help="Whether a phrase may end inside a word. With bytes it may: `of theory` can become `of the` + "
        "`ory`, which is how llama.cpp matches. With words it may not. auto is bytes, but words with "
        "--take-needed or --selection classic.",
    ),
    "digits": _option(
        "digits",
        type=_choice("grouped", "pairs", "single"),
        help="How 12345 is split. grouped: into any tokens that are learnt. pairs: 12 34 5. "
        "single: 1 2 3 4 5.",
    ),
    "split_lines": _option(
        "split_lines",
        "--split-lines/--no-split-lines",
        help="Keep each token within one line, so that a prompt may end with a line break.  [default: on]",
    ),
    "split_sentences": _option(
        "split_sentences",
        "--split-sentences/--no-split-sentences",
        help="End each token at the end of a sentence, after a colon and before a number, so that a prompt "
        "may end there.  [default: on]",
    ),
    "shortest": _option(
        "shortest",
        is_flag=True,
        help="The fewest tokens: phrases cross lines and sentences, and count as much as words. A model then "
        "goes wrong where a prompt ends, unless you send it ids or use TextModel.",
    ),
    "effort": _option(
        "effort",
        type=int,
        metavar="N",
        help="How many times to choose the tokens, each time improving on the last. 1 builds sooner, but a "
        f"text then takes up to 1% more tokens.  [default: {DEFAULT_EFFORT}]",
    ),
    "phrase_weight": _option(
        "phrase_weight",
        type=float,
        metavar="W",
        help="How much a phrase's savings count against a word's, above 0 and up to 1. A higher weight gives "
        "more phrases and shorter sequences, but models learnt better with a lower one.  [default: 0.12]",
    ),
    "min_phrase_freq": _option(
        "min_phrase_freq", type=Count(), help="How often a phrase must occur to be considered."
    ),
    "phrase_threshold": _option(
        "phrase_threshold",
        type=float,
        metavar="NPMI",
        help="How strongly a phrase's words must go together, from -1 (any phrase) to 1 (never seen apart).  "
        f"[default: {_thresholds}]",
    ),
    "max_phrase_layers": _option(
        "max_phrase_layers",
        type=int,
        metavar="L",
        help="Limits a phrase to 2^L words, numbers and punctuation marks, so 4 allows 16. "
        f"From 0, for no phrases, to {MAX_LAYERS}.",
    ),
    "classic": _option(
        "classic",
        is_flag=True,
        help="Short for --lowercase --whitespace drop --fallback characters --discovery gensim "
        "--selection classic.",
    ),
    "implicit_space": _option(
        "implicit_space",
        is_flag=True,
        help="Write format 1.0, in which a word is the same token with or without a space before it. "
        "JavaScript, tiktoken and llama.cpp cannot run it.",
    ),
    "lowercase": _option(
        "lowercase", "--lowercase/--no-lowercase", help="Turn text into lower case. Decoding cannot undo it."
    ),
    "whitespace": _option(
        "whitespace",
        type=_choice("keep", "drop"),
        help="drop turns all white space into single spaces. Decoding cannot undo it.",
    ),
    "fallback": _option(
        "fallback",
        type=_choice("fragments", "characters"),
        help="How to encode a word that has no token: in pieces such as `walk` + `ing`, or letter by letter.",
    ),
    "discovery": _option(
        "discovery",
        type=_choice("native", "gensim"),
        help="Find phrases by counting every run of words, or with the gensim library.",
    ),
    "selection": _option(
        "selection",
        type=_choice("savings", "classic"),
        help="savings: measure how many tokens each candidate saves on the corpus. "
        "classic: estimate that from its frequency and length.",
    ),
    "max_memory": _option(
        "max_memory",
        type=Size(),
        help="If the corpus needs more memory than this, build from a sample taken from all over it.  "
        "[default: 4GB]",
    ),
}
READING = "Reading the sources"
SECTIONS: dict[str, list[str]] = {
    READING: [],  # `SectionedCommand` fills it in
    "Where tokens may start and end": ["split_lines", "split_sentences", "match", "digits"],
    "Choosing phrases": [
        "effort",
        "phrase_weight",
        "min_phrase_freq",
        "phrase_threshold",
        "max_phrase_layers",
    ],
    "Memory and cores": ["max_memory", "threads", "cluster"],
    "Simpler methods, and the older file format": ["classic", "implicit_space", *CLASSIC],
}
memory_option, exclude_option = _OPTIONS["max_memory"], _OPTIONS["exclude"]


def build_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and pass `settings` in their place."""

    @wraps(function)
    def with_settings(*args: Any, **arguments: Any) -> Any:
        options = {name: arguments.pop(name, None) for name in _OPTIONS}
        if options["take_needed"] and options["max_vocab"] is not None:
            raise click.UsageError("--take-needed sets no limit on the size: give either it or --max-vocab.")
        return function(*args, settings=Settings.of(**options), **arguments)

    for option in reversed(_OPTIONS.values()):
        with_settings = option(with_settings)
    return with_settings
