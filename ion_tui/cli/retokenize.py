"""`ion retokenize`, which is also `ion encode`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from ion_engine.runtime.files import check_output, is_stdout, open_output
from ion_engine.runtime.inputs import tokenizer_files
from ion_tui.cli.build_options import Count
from ion_tui.cli.options import cluster_option, force_option, tokenizer_option
from ion_tui.cli.sections import SectionedCommand
from ion_tui.cli.source_options import OpenCorpus, source_options, sources_or_mix
from ion_tui.display.flags import flag_of
from ion_tui.display.mixes import mix_lines
from ion_tui.display.shards import written_lines
from ion_tui.display.text import visible

if TYPE_CHECKING:
    import numpy as np

    from ion_engine import BaseTokenizer, Corpus
    from ion_engine.runtime.events import Event, Progress

EXAMPLES = """\b
Examples:
  echo "as soon as we can" | ion encode - --format tokens
  ion encode story.txt -t tokenizer.json -o story.ids
  ion encode books/ --format bin -o shards --val-split 0.01
  ion encode web/ --format llm.c -o shards --shard-size 100M --document-marks start
  ion encode web.jsonl --format megatron -o shards --val-split 0.01 --val-by document

`ion encode` and `ion retokenize` are the same command.
"""
_LISTINGS = ("ids", "tokens", "both")
_LAYOUTS = ("bin", "llm.c", "megatron")
_SECTIONS = {
    "For shards": [
        "document_marks",
        "validation",
        "validation_by",
        "validation_seed",
        "shard_size",
        "force",
        "cluster",
    ]
}


@click.command("retokenize", cls=SectionedCommand, sections=_SECTIONS, epilog=EXAMPLES)
@sources_or_mix
@tokenizer_option
@click.option("-o", "--output", metavar="PATH", help="A file, or for shards a directory.  [default: stdout]")
@click.option(
    "--format",
    type=click.Choice(_LISTINGS + _LAYOUTS, case_sensitive=False),
    default="ids",
    show_default=True,
    help="ids: a line of numbers for each document. tokens: each token's text, in brackets. "
    "both: an id and its token on each line. The rest are binary shards for training: bin for nanoGPT, "
    "llm.c for llm.c and modded-nanogpt, and megatron for Megatron.",
)
@click.option(
    "--allow-special",
    is_flag=True,
    help="Encode `<eos>` in the text as the end token, and likewise every special token. "
    "By default it is five ordinary characters.",
)
@click.option(
    "--as-text",
    is_flag=True,
    help="Encode only what a conversation's messages say, with no roles, chat template or loss mask.",
)
@click.option(
    "--document-marks",
    type=click.Choice(["end", "start", "both"], case_sensitive=False),
    help="Put <eos> after each document, <bos> before it, or both.  "
    "[default: both if the tokenizer adds a start token to prompts, else end]",
)
@click.option(
    "--val-split",
    "validation",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="SHARE",
    help="Set this share of the corpus, such as 0.01, aside for validation in val.bin.",
)
@click.option(
    "--val-by",
    "validation_by",
    type=click.Choice(["passage", "document", "tail"], case_sensitive=False),
    help="What to set aside. passage: documents from all over the corpus, with their copies, and passages of "
    "very long ones. document: whole documents only. tail: the end of the corpus, even if training has "
    "copies of it.  [default: passage]",
)
@click.option(
    "--val-seed",
    "validation_seed",
    type=int,
    metavar="N",
    help="Another seed picks other documents.  [default: 0]",
)
@click.option("--shard-size", type=Count(), help="The most tokens in one file, such as 100M.")
@force_option
@cluster_option
@source_options
def command(
    sources: tuple[str, ...],
    tokenizer_path: str,
    output: str | None,
    format: str,
    allow_special: bool,
    as_text: bool,
    open_corpus: OpenCorpus,
    **shard_options: Any,
) -> None:
    """Turn text into ids, tokens or training shards. `ion decode` turns ids and shards back."""
    from ion_engine.families.loading.sources import load
    from ion_tui.cli.progress import reporting, show_notice

    given = {name: value for name, value in shard_options.items() if value is not None and value is not False}
    reading = {"allow_special": allow_special, "as_text": as_text}
    if format in _LAYOUTS:
        if output is None or is_stdout(output):
            raise click.UsageError(f"--format {format} needs -o DIRECTORY.")
        if not given.get("validation") and (idle := given.keys() & {"validation_by", "validation_seed"}):
            raise click.UsageError(f"{flag_of(min(idle))} needs --val-split SHARE.")
        if "validation_seed" in given and given.get("validation_by") == "tail":
            raise click.UsageError("--val-seed has no effect with --val-by tail.")
        options = {"layout": format, **reading, **given}
        _write_shards(load(tokenizer_path), open_corpus(sources), output, options)
    elif given:
        flag = flag_of(next(iter(given)))
        raise click.UsageError(f"{flag} is for shards: add --format bin, llm.c or megatron.")
    elif output is not None and output.lower().endswith(".bin"):
        raise click.UsageError("This would write text to a .bin file. For shards: --format bin -o DIRECTORY.")
    else:
        corpus = open_corpus(sources, verbatim=True)
        tokenizer = load(tokenizer_path)
        check_output(output or "-", [corpus, *tokenizer_files(tokenizer_path)], compresses=True)
        # A live bar would be drawn over results that go to the same terminal.
        with (
            open_output(output) as file,
            nullcontext(show_notice) if is_stdout(output) else reporting() as progress,
        ):
            file.writelines(_listing(tokenizer, corpus, format, reading, progress))


def _listing(
    tokenizer: BaseTokenizer, corpus: Corpus, format: str, options: dict[str, Any], progress: Progress
) -> Iterator[bytes]:
    from ion_engine.shards import listing

    @cache
    def shown(id: int) -> str:
        token = tokenizer.id_to_token(id)
        if format == "both":
            return f"{id}\t{visible(token)}\n"
        return f"[{visible(token)}]" + ("\n" if "\n" in tokenizer.decode([id]) else " ")

    def token_lines(runs: Iterable[np.ndarray]) -> Iterator[bytes]:
        text = ""
        for ids in runs:
            yield text.encode()
            text = "".join(map(shown, ids.tolist()))
        yield (text if format == "both" else text[:-1]).encode() + b"\n"

    lines = listing.ids_line if format == "ids" else token_lines
    for document in listing.encode_documents(tokenizer, corpus, progress=progress, **options):
        yield from lines(document)


def _write_shards(tokenizer: BaseTokenizer, corpus: Corpus, directory: str, options: dict[str, Any]) -> None:
    from rich.filesize import decimal

    from ion_engine.shards.writing import Sharding, write_shards
    from ion_tui.cli.console import err
    from ion_tui.cli.progress import reporting
    from ion_tui.display.wording import counted

    with reporting() as reporter:

        def progress(event: Event) -> None:
            if isinstance(event, Sharding):
                fraction = min(event.bytes / event.total, 0.99) if event.total else None
                reporter.step("Encoding", fraction, f"about {decimal(event.bytes)}")
            else:
                reporter(event)

        manifest = write_shards(tokenizer, corpus, directory, progress=progress, **options)
        reporter.step(
            "Encoding", 1, f"{decimal(manifest.text_bytes)} in {counted(manifest.documents, 'document')}"
        )
    for line in (*written_lines(directory, manifest), *mix_lines(corpus, tokenizer)):
        err.print(line, soft_wrap=True)
