"""`ion name`."""

import click

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import check_output, sole_writer
from ion_engine.runtime.inputs import tokenizer_files
from ion_tui.cli.commands import job_command
from ion_tui.display.job_options import NAMING
from ion_tui.display.text import visible

EXAMPLES = """
  ion tokenize corpus.txt --reserve 16
  ion name "<|tool|>" "<|think|>" -t tokenizer.json
"""


@job_command("name", NAMING, EXAMPLES)
@click.argument("tokens", metavar="TOKEN...", nargs=-1, required=True)
def command(tokens: tuple[str, ...], tokenizer: str, output: str | None) -> None:
    """Name the special tokens that `ion tokenize --reserve` set aside.

    Each TOKEN takes the next free id: <|reserved_0|> becomes the first, and so on. No other id changes.
    """
    from ion_engine import Tokenizer, load

    output = output or tokenizer
    click.get_current_context().with_resource(sole_writer(output))
    loaded = load(tokenizer)
    if not isinstance(loaded, Tokenizer):
        raise IonError("Only a tokenizer that `ion tokenize --reserve` built has ids to name.")
    check_output(output, tokenizer_files(tokenizer, updating=True))
    named = loaded.with_special_tokens(tokens)
    named.save(output)
    for token in tokens:
        click.echo(f"{named.special_tokens[token]}\t{visible(token)}")
    click.echo(f"Wrote {visible(output)}", err=True)
