"""`ion decode`."""

import click

from ion_engine.runtime.files import check_output, open_output
from ion_engine.runtime.inputs import tokenizer_files
from ion_tui.cli.commands import job_command
from ion_tui.display.job_options import DECODE
from ion_tui.display.text import visible

EXAMPLES = """
  ion decode story.ids -t tokenizer.json -o story.txt
  echo 412 77 1093 | ion decode -
  ion decode shards/val.bin --format jsonl
"""


@job_command("decode", DECODE, EXAMPLES)
@click.argument("path", metavar="INPUT")
def command(path: str, tokenizer: str, output: str | None, format: str | None, encoding: str | None) -> None:
    """Turn ids back into text. INPUT is a file of ids, `-`, a directory of shards or one shard."""
    from ion_engine.corpus.opening import kind_of
    from ion_engine.families.loading.sources import load
    from ion_engine.shards.listing import as_json_lines, as_lines, decode_file
    from ion_engine.shards.reading import decode_shards, is_shards, shard_files

    if encoding is not None and is_shards(path):
        raise click.UsageError("--encoding is for a text file of ids, and shards are binary: leave it out.")
    loaded = load(tokenizer)
    documents = decode_shards(loaded, path) if is_shards(path) else decode_file(loaded, path, encoding)
    as_records = (format or kind_of(output or "")[0]) == "jsonl"
    # The output may not replace any file of the shards, even if only one of them is being decoded.
    read = shard_files(path) if is_shards(path) else [path]
    check_output(output or "-", [*read, *tokenizer_files(tokenizer)], compresses=True)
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
