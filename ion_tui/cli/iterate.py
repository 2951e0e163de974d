"""`ion iterate`"""

from typing import Any

import click

from ion_engine.runtime.files import check_output, sole_writer
from ion_engine.runtime.inputs import Input, tokenizer_files
from ion_tui.cli.commands import job_command, sources_argument
from ion_tui.cli.console import out, print_lines
from ion_tui.cli.progress import reporting, show_notice
from ion_tui.display.job_options import ITERATE
from ion_tui.display.mixes import mix_lines
from ion_tui.display.source import Source
from ion_tui.display.text import visible
from ion_tui.display.wording import iteration_lines

EXAMPLES = """
  ion iterate more_data.txt -t tokenizer.json -o tokenizer.json
  ion iterate news/ --add 4000 -o with_news.json
  ion iterate news/ --replace --add 2000 -o same_size.json
  ion iterate corpus/ --remove "Jane Doe" -o corrected.json
"""


@job_command("iterate", ITERATE, EXAMPLES)
@sources_argument
def command(source: Source, tokenizer: str, output: str | None, **options: Any) -> None:
    """Add tokens for new text to a tokenizer that ion built.

    Every existing id keeps its meaning, so a model's embeddings stay valid, unless you use --replace or
    --remove, which need -o. A tokenizer that was built with --take-needed gains every new word and phrase.
    """
    from ion_engine.building.iterating import iterate
    from ion_engine.families.loading.sources import load
    from ion_engine.tokenizer.changes import check_with_changes

    changing, exclude = [name for name in ("replace", "remove") if options.get(name)], options.get("exclude")
    if changing and output is None:
        raise click.UsageError(f"--{changing[0]} changes what ids mean, so name the file to write with -o.")
    output = output or tokenizer
    click.get_current_context().with_resource(sole_writer(output))
    loaded, corpus = load(tokenizer), source.open(show_notice)
    inputs: list[Input] = [corpus, *tokenizer_files(tokenizer, updating=True), *filter(None, [exclude])]
    (check_with_changes if changing else check_output)(output, inputs)
    with reporting() as progress:
        result = iterate(loaded, corpus, progress=progress, **options)
    lines = iteration_lines(result, visible(str(result.save(output))))
    headline = f"Wrote {visible(output)}: {result.tokenizer.vocab_size:,} tokens"
    print_lines(out, headline, *lines, *mix_lines(corpus, result.tokenizer))
