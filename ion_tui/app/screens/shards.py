"""Writing a corpus as files of ids, for a trainer."""

from os.path import expanduser
from pathlib import Path
from typing import Any, ClassVar

from rich import filesize
from textual import on
from textual.app import ComposeResult
from textual.containers import Grid, Vertical
from textual.widgets import Input

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_tui.app.dialogs.choosers import PickSource
from ion_tui.app.fields import LABELS
from ion_tui.app.saving import confirm_replacing
from ion_tui.app.screens.ship_page import ShipPage
from ion_tui.app.widgets.form import Action, Choice, Field, Note, NumberInput, Toggle, field, titled
from ion_tui.app.widgets.paths import PathInput
from ion_tui.display import loading
from ion_tui.display.options import parse_count
from ion_tui.display.shards import written_lines
from ion_tui.display.source import Source


def _parse_share(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        raise IonError(f"{text!r} is not a share such as 1% or 0.01.") from None


class ShardsScreen(ShipPage):
    NAME = "shards"
    NEEDS_CORPUS = True
    FIRST_FOCUS = "#output"
    ABOUT: ClassVar[dict[str, str]] = {
        "output": "The folder for the shards.",
        "layout": "The files' format: bin for nanoGPT, llm.c for llm.c and modded-nanogpt, or Megatron's.",
        "validation": "The share of the text that goes into validation files instead of training files.",
        "validation_by": "passage: documents from all over the corpus, and passages of very long ones. "
        "document: whole ones only. tail: the corpus's end.",
        "shard_size": "The most tokens in one file. If empty, there is no limit.",
        "document_marks": "end puts <eos> after each document, and start puts <bos> before it. "
        "auto is end, or both if the tokenizer starts prompts with <bos>.",
        "allow_special": "Text such as “<eos>” in a document becomes that special token.",
        "as_text": "Encodes only what a conversation's messages say, with no roles or loss mask.",
    }

    _chosen: Source | None = None
    _subject: object = None

    def body(self) -> ComposeResult:
        with titled(Vertical(id="choices"), "What to write"):
            yield Field("Corpus", Note(id="corpus"), Action("Choose…", "change"))
            yield field(PathInput("shards", id="output"))
            yield field(Choice(("bin", "llm.c", "megatron"), id="layout"))
            with Grid():
                yield field(NumberInput(placeholder="none, or e.g. 1%", id="validation"))
                yield field(Choice(("passage", "document", "tail"), id="validation_by"))
                yield field(NumberInput(placeholder="e.g. 100M tokens", id="shard_size"))
                yield field(Choice(("auto", "end", "start", "both"), id="document_marks"))
                for name in ("allow_special", "as_text"):
                    yield Toggle(LABELS[name], id=name)
        yield from self.outcome("Write shards")

    @property
    def _source(self) -> Source:
        return self._chosen or self.session.corpus

    def sync(self) -> None:
        current = self.session.current
        if current is not None and self._subject != (subject := (current.tokenizer, self._source)):
            self._subject = subject
            self.query_one("#corpus", Note).say(self._source.name)
            self.clear()

    def action_change(self) -> None:
        def chosen(source: Source) -> None:
            self._chosen = source
            self.session.sources_read.append(source)
            self.sync()

        self.ask(PickSource("The corpus to write as shards", self._source), chosen)

    @on(Input.Submitted)
    def action_write(self) -> None:
        current, source = self.session.current, self._source
        assert current is not None
        options: dict[str, Any] = {
            str(one.id): one.value for one in (*self.query(Choice), *self.query(Toggle))
        }
        if options["document_marks"] == "auto":
            del options["document_marks"]
        try:
            options["validation"] = self.query_one("#validation", NumberInput).parsed(_parse_share) or 0
            options["shard_size"] = self.query_one("#shard_size", NumberInput).parsed(parse_count)
        except IonError as error:
            self.summary.complain(error)
            return

        def work(path: Path, job: Job, force: bool) -> tuple[list[str], str]:
            from ion_engine.shards.writing import write_shards

            shared: dict[str, Any] = {"force": force, "progress": job.progress, "cancel": job.cancel}
            manifest = write_shards(current.tokenizer, source.open(job.progress), path, **options, **shared)
            files = [
                f"  {name:<20}{filesize.decimal((path / name).stat().st_size):>10}"
                for name in ("manifest.json", *manifest.files)
            ]
            first = manifest.shards[0]
            return [*written_lines(path, manifest), *files], loading.shards(
                path / first.file, manifest.dtype, len(manifest.header(first))
            )

        if self.is_active and not self.app.jobs.running(self.job):
            folder = expanduser(self.query_one("#output", Input).value.strip())
            confirm_replacing(self.app, folder, lambda: self.write(work))
