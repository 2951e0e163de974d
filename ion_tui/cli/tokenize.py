"""`ion tokenize`"""

import time
from collections import Counter
from typing import Any

from rich import filesize
from rich.text import Text

from ion_engine.runtime.files import check_output, check_unnamed, sole_writer
from ion_tui.cli.commands import job_command, settings_of, sources_argument
from ion_tui.cli.console import err, print_lines
from ion_tui.cli.progress import reporting, show_notice
from ion_tui.display.build_log import BuildLog
from ion_tui.display.job_options import DEFAULT_TOKENIZER, TOKENIZE
from ion_tui.display.mixes import mix_lines
from ion_tui.display.source import Source
from ion_tui.display.text import visible
from ion_tui.display.wording import counted

EXAMPLES = """
  ion tokenize sample
  ion tokenize books/ news.jsonl.gz -o tokenizer.json --max-vocab 32000
  ion tokenize corpus.txt -tn -o tokenizer_full.json
  ion tokenize wikitext --max-samples 100000 --special "<mask>"
"""


@job_command("tokenize", TOKENIZE, EXAMPLES)
@sources_argument
def command(source: Source, threads: int | None, cluster: str | None, **options: Any) -> None:
    """Build a tokenizer from a corpus.

    A SOURCE is a file, a directory, - for standard input, a Hugging Face data set, or `sample`.
    """
    started = time.perf_counter()
    settings, corpus = settings_of(options), source.open(show_notice)
    output = options.get("output", DEFAULT_TOKENIZER)
    check_output(output, [corpus, *settings.files])
    if "output" not in options:
        check_unnamed(output, "tokenizer")
    from ion_engine.building.cluster import build_on_cluster
    from ion_engine.building.pipeline import count
    from ion_engine.evaluation.inventory import Inventory
    from ion_engine.runtime.events import Job

    log = BuildLog(source.name, settings)
    with sole_writer(output), reporting(log.record) as progress:
        if cluster:
            tokenizer = build_on_cluster(corpus, settings, cluster, Job(progress), threads)
        else:
            found = count(corpus, settings, Job(progress), threads)
            tokenizer = found.select(Job(progress), last=True)
        tokenizer.save(output)

    classes, several = Counter(tokenizer.vocabulary.classes), Inventory(tokenizer).phrases_of_several_words()
    lines = [
        f"{counted(classes['phrase'], 'phrase')} ({several:,} of several words), "
        f"{counted(classes['word'], 'word')}, {classes['fallback']:,} fallback (bytes and word pieces), "
        f"{classes['special']:,} special"
    ]
    if not settings.take_needed and tokenizer.vocab_size < settings.max_vocab:
        cause = "the corpus is too small to fill it"
        if settings.selection == "classic":
            cause += ", or its other phrases score too low"
        lines.append(f"That is fewer than the cap of {settings.max_vocab:,}: {cause}.")
    read = log.counted
    assert read is not None
    if read.sampled_bytes < read.bytes:
        chosen = "Phrases were found in" if settings.take_needed else "Tokens were chosen on"
        share = f"{filesize.decimal(read.sampled_bytes)} of {filesize.decimal(read.bytes)}"
        lines.append(f"{chosen} an even sample, {share}.")
    if log.needs_a_look:
        lines.append(f"{log.needs_a_look} `ion stats -c CORPUS` lists them.")
    if not read.words:
        lines.append("The corpus holds only white space, so this tokenizer knows no words.")
    if not tokenizer.lossless:
        lines.append("This tokenizer is lossy: decoding does not restore the case or white space it drops.")
    lines += mix_lines(corpus, tokenizer)
    headline = f": {tokenizer.vocab_size:,} tokens in {time.perf_counter() - started:.1f} s"
    print_lines(err, Text.assemble("Wrote ", (visible(output), "bold"), headline), *lines)
