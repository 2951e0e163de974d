"""`ion export`: a tokenizer for `transformers`, tiktoken, llama.cpp or nanochat."""

import os
from typing import Any

import click

from ion_tui.cli.commands import job_command
from ion_tui.cli.console import err, print_lines
from ion_tui.cli.progress import reporting, show_notice
from ion_tui.display.job_options import EXPORT
from ion_tui.display.source import Source
from ion_tui.display.text import visible

EXAMPLES = """
  ion export -t tokenizer.json -o exported
  ion export -o exported -c held_out.txt      check it on your own text too
  ion export --to tiktoken -o encoding
  ion export --to gguf --model model -o model.gguf
  ion export --to nanochat -o ~/.cache/nanochat/tokenizer
"""


@job_command("export", EXPORT, EXAMPLES)
def command(tokenizer: str, output: str | None, source: Source | None = None, **options: Any) -> None:
    """Write a tokenizer that transformers, tiktoken, llama.cpp or nanochat runs without ion.

    The export is checked first, and nothing is written unless it gives the same ids as ion. For nanochat,
    build the tokenizer with --reserve 9.
    """
    from ion_engine.export import export
    from ion_engine.families.loading.sources import load
    from ion_engine.interface.pretrained import ION_FILE
    from ion_engine.runtime.inputs import tokenizer_files

    if output is None:
        raise click.UsageError("Missing option '-o' / '--output'.")
    loaded, texts = load(tokenizer), source.open(show_notice) if source else ()
    # `-t exported -o exported` and `-t exported/ion.json -o exported` renew an export.
    renews = os.path.isdir(tokenizer) or os.path.basename(tokenizer) == ION_FILE
    inputs = [] if renews and options["to"] not in ("tiktoken", "gguf") else tokenizer_files(tokenizer)
    with reporting() as progress:
        progress.step("Export", None, "writing and checking")
        checked = export(loaded, output, texts=texts, inputs=inputs, progress=progress, **options)
        progress.step("Export", 1, f"checked on {checked:,} texts")
    what = f"a tokenizer of {loaded.vocab_size:,} tokens" + " and the model" * ("model" in options)
    print_lines(err, f"Wrote {what} to {visible(output)}")
