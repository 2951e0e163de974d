"""`ion iterate`"""

import click

from ion_engine.runtime.files import check_output, sole_writer
from ion_engine.runtime.inputs import Input, tokenizer_files
from ion_tui.cli.build_options import Count, exclude_option, memory_option
from ion_tui.cli.console import out
from ion_tui.cli.options import tokenizer_option
from ion_tui.cli.progress import reporting
from ion_tui.cli.sections import SectionedCommand
from ion_tui.cli.source_options import OpenCorpus, source_options, sources_or_mix
from ion_tui.display.mixes import mix_lines
from ion_tui.display.text import visible
from ion_tui.display.wording import counted

EXAMPLES = """\b
Examples:
  ion iterate more_data.txt -t tokenizer.json -o tokenizer.json
  ion iterate news/ --add 4000 -o with_news.json
  ion iterate news/ --replace --add 2000 -o same_size.json
"""


@click.command(cls=SectionedCommand, epilog=EXAMPLES)
@sources_or_mix
@tokenizer_option
@click.option("-o", "--output", metavar="FILE", help="The file to write.  [default: the -t file]")
@click.option("--add", type=Count(), help="How many new tokens.  [default: a tenth of the vocabulary]")
@click.option(
    "--max-vocab", type=Count(), help="In place of --add: add tokens until the vocabulary has this many."
)
@click.option(
    "--replace",
    is_flag=True,
    help="Keep the vocabulary's size: new tokens take the ids of those that the new text uses least. "
    "Needs -o. With -o new.json, the changed ids are listed in new.changes.json.",
)
@exclude_option
@memory_option
@source_options
def command(
    sources: tuple[str, ...],
    tokenizer_path: str,
    output: str | None,
    add: int | None,
    max_vocab: int | None,
    replace: bool,
    exclude: str | None,
    max_memory: int | None,
    open_corpus: OpenCorpus,
) -> None:
    """Add tokens for new text to a tokenizer that ion built.

    Every existing id keeps its meaning, so a model's embeddings stay valid, unless you use --replace. A
    tokenizer that was built with --take-needed gains every new word and phrase.
    """
    from ion_engine.building.iterating import iterate
    from ion_engine.families.loading.sources import load
    from ion_engine.tokenizer.changes import check_with_changes

    if replace and output is None:
        raise click.UsageError("--replace changes what ids mean, so name the file to write with -o.")
    output = output or tokenizer_path
    click.get_current_context().with_resource(sole_writer(output))
    tokenizer, corpus = load(tokenizer_path), open_corpus(sources)
    inputs: list[Input] = [corpus, *tokenizer_files(tokenizer_path, updating=True), *filter(None, [exclude])]
    (check_with_changes if replace else check_output)(output, inputs)
    with reporting() as progress:
        result = iterate(
            tokenizer,
            corpus,
            add=add,
            max_vocab=max_vocab,
            replace=replace,
            exclude=exclude,
            max_memory=max_memory,
            progress=progress,
        )
    changes = result.save(output)

    lines = [f"Wrote {visible(output)}: {result.tokenizer.vocab_size:,} tokens"]
    if changes:
        lines.append(
            f"{counted(len(result.replaced), 'id')} changed meaning, as listed in {visible(str(changes))}"
        )
    else:
        lines.append(f"{counted(result.added, 'token')} added; every existing id keeps its meaning")
    text = "held-out new text" if result.held_out else "the new text (too small to hold any out)"
    change = result.tokens_after / result.tokens_before - 1
    lines.append(
        f"Tokens on {text}: {result.tokens_before:,} before, {result.tokens_after:,} after ({change:+.1%})"
    )
    out.print(*lines, *mix_lines(corpus, result.tokenizer), sep="\n", soft_wrap=True)
