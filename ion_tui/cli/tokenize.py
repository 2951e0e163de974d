"""`ion tokenize`"""

import time
from collections import Counter

import click
from rich import filesize
from rich.text import Text

from ion_engine.building.settings import Settings
from ion_engine.runtime.events import Counted, Event
from ion_engine.runtime.files import check_output, check_unnamed, sole_writer
from ion_tui.cli.build_options import build_options
from ion_tui.cli.console import err
from ion_tui.cli.options import DEFAULT_TOKENIZER, cluster_option
from ion_tui.cli.progress import reporting
from ion_tui.cli.sections import SectionedCommand
from ion_tui.cli.source_options import OpenCorpus, source_options, sources_or_mix
from ion_tui.display.mixes import mix_lines
from ion_tui.display.text import visible
from ion_tui.display.wording import counted

EXAMPLES = """\b
Examples:
  ion tokenize sample
  ion tokenize books/ news.jsonl.gz -o tokenizer.json --max-vocab 32000
  ion tokenize corpus.txt -tn -o tokenizer_full.json
  ion tokenize wikitext --max-samples 100000 --special "<mask>"
"""


@click.command(cls=SectionedCommand, epilog=EXAMPLES)
@sources_or_mix
@click.option(
    "-o", "--output", "named", metavar="FILE", help=f"The file to write.  [default: {DEFAULT_TOKENIZER}]"
)
@build_options
@source_options
@click.option("--threads", type=click.IntRange(min=1), metavar="N", help="Cores to use.  [default: all]")
@cluster_option
def command(
    sources: tuple[str, ...],
    named: str | None,
    settings: Settings,
    open_corpus: OpenCorpus,
    threads: int | None,
    cluster: str | None,
) -> None:
    """Build a tokenizer from a corpus.

    A SOURCE is a file, a directory, - for standard input, a Hugging Face data set, or `sample`.
    """
    started = time.perf_counter()
    corpus = open_corpus(sources)
    output = DEFAULT_TOKENIZER if named is None else named
    check_output(output, [corpus, *settings.files])
    if named is None:
        check_unnamed(output, "tokenizer")
    from ion_engine.building.cluster import build_on_cluster
    from ion_engine.building.pipeline import count
    from ion_engine.runtime.events import Job

    counts: list[Counted] = []
    with sole_writer(output), reporting() as report:

        def progress(event: Event) -> None:
            if isinstance(event, Counted):
                counts.append(event)
            report(event)

        if cluster:
            tokenizer = build_on_cluster(corpus, settings, cluster, Job(progress), threads)
        else:
            found = count(corpus, settings, Job(progress), threads)
            tokenizer = found.select(Job(progress), last=True)
        tokenizer.save(output)

    classes = Counter(tokenizer.vocabulary.classes)
    lines = [
        f"{counted(classes['phrase'], 'phrase')}, {counted(classes['word'], 'word')}, "
        f"{classes['fallback']:,} fallback (bytes and word pieces), {classes['special']:,} special"
    ]
    if not settings.take_needed and tokenizer.vocab_size < settings.max_vocab:
        cause = "the corpus is too small to fill it"
        if settings.selection == "classic":
            cause += ", or its other phrases score too low"
        lines.append(f"That is fewer than the cap of {settings.max_vocab:,}: {cause}.")
    if (read := counts[-1]).sampled_bytes < read.bytes:
        chosen = "Phrases were found in" if settings.take_needed else "Tokens were chosen on"
        share = f"{filesize.decimal(read.sampled_bytes)} of {filesize.decimal(read.bytes)}"
        lines.append(f"{chosen} an even sample, {share}, to stay within --max-memory.")
    if not read.words:
        lines.append("The corpus holds only white space, so this tokenizer knows no words.")
    if not tokenizer.lossless:
        lines.append("This tokenizer is lossy: decoding does not restore the case or white space it drops.")
    lines += mix_lines(corpus, tokenizer)
    headline = f": {tokenizer.vocab_size:,} tokens in {time.perf_counter() - started:.1f} s"
    err.print(Text.assemble("Wrote ", (visible(output), "bold"), headline), *lines, sep="\n", soft_wrap=True)
