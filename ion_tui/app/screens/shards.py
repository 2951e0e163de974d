"""Writing a corpus as files of ids, for a trainer."""

from pathlib import Path
from typing import Any, ClassVar

from rich import filesize
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Grid

from ion_engine.runtime.events import Job
from ion_tui.app import preferences
from ion_tui.app.screens.job_page import JobPage, Parts
from ion_tui.app.widgets.form import Note
from ion_tui.app.widgets.option_field import OptionField, fields
from ion_tui.display import loading
from ion_tui.display.job_options import ENCODE, LAYOUT, OUTPUT
from ion_tui.display.kinds import FOLDER
from ion_tui.display.shards import written_lines
from ion_tui.display.source import Source


class ShardsScreen(JobPage):
    NAME = "shards"
    NEEDS_TOKENIZER = NEEDS_CORPUS = True
    FIRST_FOCUS = "#output"
    FORM_TITLE = "What to write"
    BUTTONS: ClassVar = {"copy": "Copy the code", "run": "Write shards"}

    def form(self) -> ComposeResult:
        yield self.corpus_field()
        yield OptionField(OUTPUT.but(help="The folder for the shards.", kind=FOLDER, default="shards"))
        yield OptionField(LAYOUT)
        yield Grid(
            *fields(
                ENCODE,
                "validation",
                "validation_by",
                "shard_size",
                "document_marks",
                "allow_special",
                "as_text",
            )
        )

    @property
    def _source(self) -> Source:
        return self.chosen_source or self.session.corpus

    def sync(self) -> None:
        if self.is_new(self.current.tokenizer, self._source):
            self.query_one("#corpus", Note).say(self._source.name)
            self.clear()

    def action_run(self) -> None:
        tokenizer, source, options = self.current.tokenizer, self._source, self.options()
        folder = Path(self.required("output"))
        del options["output"]

        def work(job: Job, force: bool) -> Any:
            from ion_engine.shards.writing import write_shards

            return write_shards(tokenizer, source.open(job.progress), folder, force=force, job=job, **options)

        def report(manifest: Any) -> Parts:
            preferences.add_to_history(str(folder))
            first = manifest.shards[0]
            self.code = loading.shards(folder / first.file, manifest.dtype, len(manifest.header(first)))
            yield from map(Text, written_lines(folder, manifest))
            for name in ("manifest.json", *manifest.files):
                yield Text(f"  {name:<20}{filesize.decimal((folder / name).stat().st_size):>10}")

        self.run_job(work, report, replaces=str(folder))
