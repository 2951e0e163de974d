"""`ion export`: a tokenizer for `transformers`, tiktoken, llama.cpp or nanochat."""

import os
from typing import Any

import click

from ion_tui.cli.console import err
from ion_tui.cli.options import force_option, tokenizer_option
from ion_tui.cli.progress import reporting
from ion_tui.cli.sections import SectionedCommand
from ion_tui.cli.source_options import OpenCorpus, source_options
from ion_tui.display.text import visible

EXAMPLES = """\b
Examples:
  ion export -t tokenizer.json -o exported
  ion export -o exported -c held_out.txt      check it on your own text too
  ion export --to tiktoken -o encoding
  ion export --to gguf --model model -o model.gguf
  ion export --to nanochat -o ~/.cache/nanochat/tokenizer
"""
_SECTIONS = {"For llama.cpp, with --to gguf": ["model", "inexact"]}


@click.command("export", cls=SectionedCommand, sections=_SECTIONS, epilog=EXAMPLES)
@tokenizer_option
@click.option("-o", "--output", metavar="PATH", required=True, help="The folder to write, or the GGUF file.")
@click.option(
    "--to",
    type=click.Choice(["transformers", "tokenizers", "tiktoken", "gguf", "nanochat"], case_sensitive=False),
    default="transformers",
    show_default=True,
    help="The program to write for. gguf is for llama.cpp. tokenizers is a variant of transformers that "
    "runs much faster in version 1.0 of the tokenizers library, but not in JavaScript.",
)
@click.option(
    "--allow-special/--no-allow-special",
    default=True,
    help="Whether transformers encodes `<eos>` in a text as the end token. By default it does, because "
    "trainers such as TRL end each example by appending that text.",
)
@click.option(
    "--end-of-turn",
    metavar="TOKEN",
    help="The special token at which a chat model stops. By default, the one that the chat template writes "
    "after a reply.",
)
@click.option(
    "--model", metavar="FOLDER", help="A Llama model that transformers saved, to put in the GGUF file."
)
@click.option(
    "--inexact",
    is_flag=True,
    help="Write the file even if llama.cpp would encode text differently from ion. "
    "Then encode your prompts with ion, and send llama.cpp the ids.",
)
@force_option
@click.option(
    "-c", "--corpus", "sources", metavar="SOURCE", multiple=True, help="Check the export on this text too."
)
@source_options
def command(
    tokenizer_path: str,
    output: str,
    to: Any,
    allow_special: bool,
    end_of_turn: str | None,
    model: str | None,
    inexact: bool,
    force: bool,
    sources: tuple[str, ...],
    open_corpus: OpenCorpus,
) -> None:
    """Write a tokenizer that transformers, tiktoken, llama.cpp or nanochat runs without ion.

    The export is checked first, and nothing is written unless it gives the same ids as ion. For nanochat,
    build the tokenizer with --reserve 9.
    """
    from ion_engine.export import export
    from ion_engine.families.loading.sources import load
    from ion_engine.interface.pretrained import ION_FILE
    from ion_engine.runtime.inputs import tokenizer_files

    tokenizer = load(tokenizer_path)
    texts = open_corpus(sources) if sources else ()
    # `-t exported -o exported` and `-t exported/ion.json -o exported` renew an export.
    renews = os.path.isdir(tokenizer_path) or os.path.basename(tokenizer_path) == ION_FILE
    inputs = [] if renews and to not in ("tiktoken", "gguf") else tokenizer_files(tokenizer_path)
    with reporting() as progress:
        progress.step("Export", None, "writing and checking")
        checked = export(
            tokenizer,
            output,
            to=to,
            allow_special=allow_special,
            end_of_turn=end_of_turn,
            model=model,
            inexact=inexact,
            force=force,
            texts=texts,
            inputs=inputs,
            progress=progress,
        )
        progress.step("Export", 1, f"checked on {checked:,} texts")
    what = f"a tokenizer of {tokenizer.vocab_size:,} tokens" + " and the model" * bool(model)
    err.print(f"Wrote {what} to {visible(output)}", soft_wrap=True)
