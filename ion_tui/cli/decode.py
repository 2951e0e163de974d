"""`ion decode`."""

import click

from ion_engine.runtime.files import check_output, open_output
from ion_engine.runtime.inputs import tokenizer_files
from ion_tui.cli.options import tokenizer_option
from ion_tui.display.text import visible

EXAMPLES = """\b
Examples:
  ion decode story.ids -t tokenizer.json -o story.txt
  echo 412 77 1093 | ion decode -
  ion decode shards/val.bin --format jsonl
"""


@click.command("decode", epilog=EXAMPLES)
@click.argument("source", metavar="INPUT")
@tokenizer_option
@click.option("-o", "--output", metavar="FILE", help="Where to write the text.  [default: stdout]")
@click.option(
    "--format",
    type=click.Choice(["text", "jsonl"], case_sensitive=False),
    help="Plain text, where each document starts on a new line, or a JSON record for each document.  "
    "[default: jsonl if -o ends in .jsonl, else text]",
)
@click.option("--encoding", metavar="NAME", help="The encoding of a file of ids.  [default: UTF-8]")
def command(
    source: str, tokenizer_path: str, output: str | None, format: str | None, encoding: str | None
) -> None:
    """Turn ids back into text. INPUT is a file of ids, `-`, a directory of shards or one shard."""
    from ion_engine.corpus.opening import kind_of
    from ion_engine.families.loading.sources import load
    from ion_engine.shards.listing import as_json_lines, as_lines, decode_file
    from ion_engine.shards.reading import decode_shards, is_shards, shard_files

    if encoding is not None and is_shards(source):
        raise click.UsageError("--encoding is for a text file of ids, and shards are binary: leave it out.")
    tokenizer = load(tokenizer_path)
    documents = (
        decode_shards(tokenizer, source) if is_shards(source) else decode_file(tokenizer, source, encoding)
    )
    as_records = (format or kind_of(output or "")[0]) == "jsonl"
    # The output may not replace any file of the shards, even if only one of them is being decoded.
    read = shard_files(source) if is_shards(source) else [source]
    check_output(output or "-", [*read, *tokenizer_files(tokenizer_path)], compresses=True)
    with open_output(output) as file:
        on_screen = file.isatty()
        last = "\n"
        for text in filter(None, as_json_lines(documents) if as_records else as_lines(documents)):
            # UTF-8 has no lone surrogates. Their escapes are also how JSON spells them.
            shown = visible(text.replace("\r\n", "\n"), keep="\n\t") if on_screen else text
            file.write(shown.encode("utf-8", "backslashreplace"))
            last = text
        if on_screen and not last.endswith("\n"):
            file.write(b"\n")
