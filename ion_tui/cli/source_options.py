"""The options of every command that reads a corpus."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

import click

from ion_tui.cli.build_options import Count
from ion_tui.display.options import parse_separator

if TYPE_CHECKING:
    from ion_engine.corpus import Corpus

OpenCorpus = Callable[..., "Corpus"]


def _one_or_more(context: click.Context, parameter: click.Parameter, names: tuple[str, ...]) -> Any:
    return names if len(names) > 1 else next(iter(names), None)


def _unescaped(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    return text and parse_separator(text)


_COUNT = {"type": Count(), "metavar": "N"}
_FIELDS = {"metavar": "NAME", "multiple": True, "callback": _one_or_more}
_OPTIONS: dict[str, dict[str, Any]] = {
    "text_field": {
        **_FIELDS,
        "help": "The field or column that holds a record's text, such as body or data.body. "
        "Repeat the option to join several.  [default: `text`, or else the record's chat messages]",
    },
    "ignore_key": {
        **_FIELDS,
        "help": "Read chat records and their messages without this key. Repeat the option for several.",
    },
    "document_separator": {
        "metavar": "TEXT",
        "callback": _unescaped,
        "help": "Start a new document wherever a text file has this text. Write a line break as \\n.",
    },
    "encoding": {"metavar": "NAME", "help": "The encoding of the files.  [default: UTF-8]"},
    "max_samples": {**_COUNT, "help": "Read only the first N records, or lines of plain text."},
    "max_sentences": {**_COUNT, "help": "Read only the first N sentences."},
    "hf_config": {"metavar": "NAME", "help": "Which configuration of a data set to read, downloaded or not."},
    "hf_split": {
        "metavar": "NAME",
        "help": "Which split of a data set, or of a folder of records, to read.  [default: train]",
    },
    "hf_text_field": {
        **_FIELDS,
        "help": "The data set's column that holds the text.  [default: --text-field]",
    },
}


class MixFile(tuple[str, ...]):
    """The `sources` of a command that was given `--mix`: the file's name alone."""


def _open_corpus(sources: Sequence[str] | str, **options: Any) -> "Corpus":
    from ion_engine.corpus import Corpus, Mix
    from ion_tui.cli.progress import show_notice

    if isinstance(sources, MixFile):
        if given := [name for name in options if name in _OPTIONS]:
            flag = "--" + given[0].replace("_", "-")
            raise click.UsageError(f"With --mix, each source has its own {flag}: put it in the file.")
        return Mix.from_file(sources[0], progress=options.get("progress", show_notice))
    return Corpus(sources, **{"progress": show_notice, **options})


def sources_or_mix(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add SOURCE... and `--mix`, and pass either as `sources`, for `open_corpus`."""

    @click.argument("sources", metavar="SOURCE...", nargs=-1)
    @click.option(
        "--mix",
        metavar="FILE",
        help="In place of SOURCE: a TOML file of sources and their weights. See `ion help sources`.",
    )
    @wraps(function)
    def with_sources(*args: Any, sources: tuple[str, ...], mix: str | None, **arguments: Any) -> Any:
        if mix is not None and sources:
            raise click.UsageError("Give a SOURCE or --mix, not both.")
        if mix is None and not sources:
            raise click.UsageError("Missing argument 'SOURCE...'.")
        return function(*args, sources=sources if mix is None else MixFile([mix]), **arguments)

    return with_sources


def source_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and pass `open_corpus(sources, **overrides)`, which applies them, in their place.

    The corpus prints its notices on stderr, unless the overrides name another `progress`.
    `open_corpus.keywords` holds the options that were given.
    """

    @wraps(function)
    def with_opener(*args: Any, **arguments: Any) -> Any:
        options = {name: value for name in _OPTIONS if (value := arguments.pop(name)) is not None}
        return function(*args, open_corpus=partial(_open_corpus, **options), **arguments)

    for name, attributes in reversed(_OPTIONS.items()):
        with_opener = click.option("--" + name.replace("_", "-"), **attributes)(with_opener)
    return with_opener
