"""`ion --no-ui`: build, preview and measure a tokenizer. Results go to stdout and progress to stderr."""

from contextlib import nullcontext

from rich.table import Column, Table
from rich.text import Text

from ion_engine import families
from ion_engine.building.settings import Settings
from ion_engine.corpus import Corpus
from ion_engine.corpus.split import hold_out
from ion_engine.evaluation import benchmark, compare, stats
from ion_engine.evaluation.sizes import Explorer
from ion_engine.families.loading.sources import load
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.files import check_output, sole_writer
from ion_engine.runtime.inputs import tokenizer_files
from ion_engine.runtime.text import beginning
from ion_tui.cli.console import out
from ion_tui.cli.progress import reporting, show_notice
from ion_tui.display import reports
from ion_tui.display.build_log import BuildLog
from ion_tui.display.highlight import highlight, label, legend
from ion_tui.display.source import Source
from ion_tui.display.text import visible
from ion_tui.display.wording import EXAMPLE_TEXT, saving

_MEASURED_CHARACTERS = 2**26  # measuring holds its text in memory
_PHRASES_PER_LAYER = 5
_TOP_PHRASES = 10


def build_and_report(
    source: Source, settings: Settings, tokenizer_path: str | None, output: str | None
) -> None:
    corpus = source.open(show_notice)
    if output is not None:
        loaded = tokenizer_files(tokenizer_path, updating=True) if tokenizer_path else []
        check_output(output, [corpus, *loaded, *settings.files])
    log = BuildLog(source.name, settings)
    with nullcontext() if output is None else sole_writer(output):
        tokenizer = _build(corpus, log) if tokenizer_path is None else load(tokenizer_path)
        if output is not None:
            tokenizer.save(output)  # first, so that a closed pipe cannot lose the build
    texts = beginning(corpus, _MEASURED_CHARACTERS)
    if tokenizer_path is None:
        _show_discovery(log)
    _show_savings(tokenizer, texts, source.name)
    with reporting(brief=True) as progress:
        bpe = families.train("bpe", texts, tokenizer.vocab_size, progress=progress)
    _show_preview(tokenizer, bpe)
    try:
        train, test = hold_out(texts)
    except IonError as error:
        out.print(Text(f"\nNo benchmark. {error}", "yellow"), soft_wrap=True)
    else:
        cut = sum(map(len, texts)) >= _MEASURED_CHARACTERS
        part = f"the first {_MEASURED_CHARACTERS >> 20} MB of " * cut
        if tokenizer_path is None:
            out.print(reports.heading(f"Benchmark on a held-out tenth of {part}{source.name}"))
            _show_benchmark(train, test, settings)
        else:
            out.print(reports.heading(f"Tokens on a tenth of {part}{source.name}"))
            _show_comparison(tokenizer, bpe, train, test)
    ending = (
        "Nothing was saved: -o FILE saves the tokenizer." if output is None else f"Saved {visible(output)}"
    )
    out.print(Text(f"\n{ending}", "bold"), soft_wrap=True)


def _build(corpus: Corpus, log: BuildLog) -> BaseTokenizer:
    with reporting(log.record) as progress:
        explorer = Explorer.build(corpus, log.settings, Job(progress))
    log.end("done", f"{explorer.summary()} {log.needs_a_look}".strip())
    return explorer.tokenizer


def _show_discovery(log: BuildLog) -> None:
    out.print(reports.heading(f"Built from {log.corpus}: {log.outcome}"), soft_wrap=True)
    table = Table.grid(Column(style="bold"), Column(justify="right"), Column(overflow="fold"), padding=(0, 2))
    for layer in log.layers.values():
        best = Text(" · ", "dim").join(
            Text(label(phrase.text.strip(" ")), "not dim") for phrase in layer.best[:_PHRASES_PER_LAYER]
        )
        table.add_row(f"Layer {layer.layer}", f"{layer.found:,} candidates", best)
    out.print(table)


def _show_savings(tokenizer: BaseTokenizer, texts: list[str], corpus: str) -> None:
    with reporting(brief=True) as progress:
        phrases = stats(tokenizer, texts, top=_TOP_PHRASES, progress=progress).top_phrases
    if phrases:
        out.print(reports.heading(f"Top phrases, by tokens saved on {corpus}"))
        table = Table.grid(Column(justify="right"), Column(overflow="fold"), padding=(0, 2))
        for phrase in phrases:
            table.add_row(f"{phrase.saved:,}", Text(label(phrase.text)))
        out.print(table)


def _show_preview(tokenizer: BaseTokenizer, bpe: BaseTokenizer) -> None:
    ours, theirs = tokenizer.tokens(EXAMPLE_TEXT), bpe.tokens(EXAMPLE_TEXT)
    out.print(Text.assemble(reports.heading("Preview  "), legend(("phrase", "word", "fallback"))))
    for one, tokens, remark in ((tokenizer, ours, f", {saving(len(ours), len(theirs))}"), (bpe, theirs, "")):
        out.print(
            f"{visible(one.name)}, with a vocabulary of {one.vocab_size:,}: {len(tokens)} tokens{remark}"
        )
        out.print(highlight(EXAMPLE_TEXT, tokens))


def _show_benchmark(train: list[str], test: list[str], settings: Settings) -> None:
    with reporting(brief=True) as progress:
        report = benchmark(train, test, settings=settings, progress=progress)
    out.print(reports.tokens_chart(report.results))
    out.print(reports.verdicts(report, report.results[0].requested_size))
    out.print(Text(reports.CAVEAT, "dim"))


def _show_comparison(
    tokenizer: BaseTokenizer, seen: BaseTokenizer, train: list[str], test: list[str]
) -> None:
    """A saved tokenizer may have been built from `test`, so it stands beside a BPE that was, too."""
    with reporting(brief=True) as progress:
        bpe = families.train("bpe", train, tokenizer.vocab_size, progress=progress)
        seen.name, bpe.name = "bpe, seen", "bpe, unseen"
        entries = compare([tokenizer, seen, bpe], test, progress=progress).entries
    results = [entry.result for entry in entries if entry.result]
    out.print(reports.tokens_chart(results))
    out.print(
        f"If {visible(tokenizer.name)} was built from this corpus, compare it with the BPE that has seen "
        "this text. If not, compare it with the other."
    )
