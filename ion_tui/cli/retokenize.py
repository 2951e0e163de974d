"""`ion retokenize`, which is also `ion encode`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from ion_engine.runtime.events import Job
from ion_engine.runtime.files import check_output, is_stdout, open_output
from ion_engine.runtime.inputs import tokenizer_files
from ion_tui.cli.commands import job_command, sources_argument
from ion_tui.cli.console import err, print_lines
from ion_tui.cli.progress import reporting, show_notice
from ion_tui.display.job_options import ENCODE, LAYOUTS
from ion_tui.display.mixes import mix_lines
from ion_tui.display.progress import amount
from ion_tui.display.shards import written_lines
from ion_tui.display.source import Source
from ion_tui.display.text import visible

if TYPE_CHECKING:
    import numpy as np

    from ion_engine import BaseTokenizer, Corpus
    from ion_engine.runtime.events import Progress

EXAMPLES = """
  echo "as soon as we can" | ion encode - --format tokens
  ion encode story.txt -t tokenizer.json -o story.ids
  ion encode books/ --format bin -o shards --val-split 0.01 --shuffle
  ion encode web/ --format llm.c -o shards --shard-size 100M --document-marks start
  ion encode web.jsonl --format megatron -o shards --val-split 0.01 --val-by document

`ion encode` and `ion retokenize` are the same command.
"""


@job_command("retokenize", ENCODE, EXAMPLES)
@sources_argument
def command(source: Source, tokenizer: str, output: str | None, layout: str, **options: Any) -> None:
    """Turn text into ids, tokens or training shards. `ion decode` turns ids and shards back."""
    from ion_engine.families.loading.sources import load

    if layout in LAYOUTS:
        if output is None or is_stdout(output):
            raise click.UsageError(f"--format {layout} needs -o DIRECTORY.")
        if not options.get("validation") and (idle := options.keys() & {"validation_by", "validation_seed"}):
            raise click.UsageError(f"{ENCODE[min(idle)].flag} needs --val-split SHARE.")
        if "validation_seed" in options and options.get("validation_by") == "tail":
            raise click.UsageError("--val-seed has no effect with --val-by tail.")
        if "seed" in options and not options.get("shuffle"):
            raise click.UsageError("--seed needs --shuffle. For validation, use --val-seed.")
        from ion_engine.shards.writing import write_shards

        loaded, corpus = load(tokenizer), source.open(show_notice)
        with reporting() as bars:
            manifest = write_shards(loaded, corpus, output, layout=layout, job=Job(bars), **options)
            bars.step("Encoding", 1, amount(manifest.text_bytes, manifest.documents))
        print_lines(err, *written_lines(output, manifest), *mix_lines(corpus, loaded))
    elif idle := options.keys() - {"allow_special", "as_text"}:
        raise click.UsageError(
            f"{ENCODE[min(idle)].flag} is for shards: add --format bin, llm.c or megatron."
        )
    elif output is not None and output.lower().endswith(".bin"):
        raise click.UsageError("This would write text to a .bin file. For shards: --format bin -o DIRECTORY.")
    else:
        corpus = replace(source, options={**source.options, "verbatim": True}).open(show_notice)
        loaded = load(tokenizer)
        check_output(output or "-", [corpus, *tokenizer_files(tokenizer)], compresses=True)
        # A live bar would be drawn over results that go to the same terminal.
        with (
            open_output(output) as file,
            nullcontext(show_notice) if is_stdout(output) else reporting() as progress,
        ):
            file.writelines(_listing(loaded, corpus, layout, options, progress))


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
    for document in listing.encode_documents(tokenizer, corpus, job=Job(progress), **options):
        yield from lines(document)
