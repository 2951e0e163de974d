"""`ion name`."""

import click

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import check_output, sole_writer
from ion_engine.runtime.inputs import tokenizer_files
from ion_tui.cli.options import tokenizer_option
from ion_tui.display.text import visible

EXAMPLES = """\b
Examples:
  ion tokenize corpus.txt --reserve 16
  ion name "<|tool|>" "<|think|>" -t tokenizer.json
"""


@click.command("name", epilog=EXAMPLES)
@click.argument("tokens", metavar="TOKEN...", nargs=-1, required=True)
@tokenizer_option
@click.option("-o", "--output", metavar="FILE", help="The file to write.  [default: the -t file]")
def command(tokens: tuple[str, ...], tokenizer_path: str, output: str | None) -> None:
    """Name the special tokens that `ion tokenize --reserve` set aside.

    Each TOKEN takes the next free id: <|reserved_0|> becomes the first, and so on. No other id changes.
    """
    from ion_engine import Tokenizer, load

    output = output or tokenizer_path
    click.get_current_context().with_resource(sole_writer(output))
    tokenizer = load(tokenizer_path)
    if not isinstance(tokenizer, Tokenizer):
        raise IonError("Only a tokenizer that `ion tokenize --reserve` built has ids to name.")
    check_output(output, tokenizer_files(tokenizer_path, updating=True))
    named = tokenizer.with_special_tokens(tokens)
    named.save(output)
    for token in tokens:
        click.echo(f"{named.special_tokens[token]}\t{visible(token)}")
    click.echo(f"Wrote {visible(output)}", err=True)
