"""`ion stats`."""

import click

from ion_tui.cli.commands import job_command
from ion_tui.cli.console import print_json, print_parts
from ion_tui.cli.progress import reporting, show_notice
from ion_tui.display.job_options import STATS
from ion_tui.display.source import Source

EXAMPLES = """
  ion stats -t tokenizer.json
  ion stats -t tokenizer.json -c held_out.txt
  ion stats -t tokenizer.json -c corpus.txt --token "of the"
  ion stats -t openai-community/gpt2 -c sample --json
"""


@job_command("stats", STATS, EXAMPLES, context_settings={"allow_extra_args": True})
def command(tokenizer: str, top: int, token: str | None, as_json: bool, source: Source | None = None) -> None:
    """Describe a tokenizer, and measure it on a corpus.

    The tokenizer is an ion file, a Hugging Face tokenizer.json or folder, or a Hub name.
    """
    from ion_engine.evaluation.describing import Catalogue, stats
    from ion_engine.families.loading.sources import load
    from ion_engine.runtime.events import Job
    from ion_tui.display.stats import phrases_report, stats_report, token_report

    if extra := click.get_current_context().args:
        raise click.UsageError(f"Put -t before a tokenizer, or -c before a corpus: which is {extra[0]}?")
    loaded, corpus = load(tokenizer), source.open(show_notice) if source else None
    with reporting(brief=True) as progress:
        if token is None:
            found = stats(loaded, corpus, top=top, progress=progress)
            document, parts = found.to_dict(), [*stats_report(found), *phrases_report(found)]
        else:
            catalogue = Catalogue(loaded)
            id = catalogue.id_of(token)
            if corpus is not None:
                catalogue.measure(corpus, Job(progress))
            detail = catalogue.detail(id)
            document, parts = detail.to_dict(), [*token_report(detail)]
    if as_json:
        print_json(document)
    else:
        print_parts(*parts)
