"""`ion help`."""

import click

from ion_tui.cli import COMMANDS, load_command, unknown_command

SOURCES = """\
A SOURCE is one of these. Several are read in the order given.

  notes.txt            a text file: UTF-8, or what --encoding names
  data.jsonl           JSON Lines, JSON, CSV, TSV or Parquet, with the text
                       in the field that --text-field names, or conversations
  data.jsonl.gz        any of those as .gz, .bz2, .xz, .zst, .lz4 or .br
  books/               every file in a directory, at any depth; of a downloaded
                       data set, only the records of one split (--hf-split)
  books.zip            the same in a zip or tar archive
  -                    standard input
  sample               the English prose that is installed with ion
  wikitext, org/name   a Hugging Face data set, by its id or its address;
                       see --hf-config, --hf-split and --hf-text-field
  saved/               a folder written by datasets' save_to_disk

--mix FILE takes the place of SOURCE, and gives each source a share of the text:

  [[source]]
  path = "web/"
  weight = 95

  [[source]]
  path = "questions.json"
  text_field = ["question", "answer"]
  weight = 5

Examples:
  ion tokenize sample
  ion tokenize books/ more.jsonl.zst --max-samples 100000
  ion tokenize reviews.csv --text-field body
  ion tokenize HuggingFaceFW/fineweb --hf-config sample-10BT --max-samples 50000"""

EXAMPLES = """\b
Examples:
  ion help
  ion help tokenize
  ion help sources
"""


@click.command("help", epilog=EXAMPLES)
@click.argument("name", metavar="[COMMAND]", required=False)
@click.pass_context
def command(context: click.Context, name: str | None) -> None:
    """Show a command's options and examples."""
    root = context.find_root()
    if name is None:
        click.echo(root.get_help())
    elif name == "sources":
        click.echo(SOURCES)
    elif name in COMMANDS:
        click.echo(click.Context(load_command(name), parent=root, info_name=name).get_help())
    else:
        raise unknown_command(name)
