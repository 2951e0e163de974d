"""Writing the tokenizer for another program, or a corpus as shards, and showing how to load the result."""

from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from rich import filesize
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Grid
from textual.widgets import Input, Tab, Tabs

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.text import beginning
from ion_tui.app import preferences
from ion_tui.app.jobs import listeners, task
from ion_tui.app.screens.job_page import JobPage
from ion_tui.app.widgets.form import Note
from ion_tui.app.widgets.option_field import OptionField, fields
from ion_tui.display import loading
from ion_tui.display.job_options import ENCODE, EXPORT, LAYOUT
from ion_tui.display.shards import written_lines
from ion_tui.display.source import Source
from ion_tui.display.text import visible

_CHECKED_CHARACTERS = 2**18


class Target(NamedTuple):
    title: str
    purpose: str
    suggestion: str


TARGETS = {
    "transformers": Target(
        "transformers", "A folder for transformers, tokenizers, TRL and vLLM", "tokenizer-hf"
    ),
    "tokenizers": Target("tokenizers 1.0", "A form that runs faster in tokenizers 1.0", "tokenizer-fast"),
    "tiktoken": Target("tiktoken", "A folder from which to make a tiktoken.Encoding", "tokenizer-tiktoken"),
    "gguf": Target("llama.cpp", "A GGUF file: the tokenizer, or a whole Llama model", "tokenizer.gguf"),
    "nanochat": Target(
        "nanochat", "nanochat's files. Needs a build with 9 reserved ids", "tokenizer-nanochat"
    ),
    "shards": Target("Shards", "A corpus as files of ids, for a trainer", "shards"),
}
_SHARDING = ("validation", "validation_by", "shard_size", "document_marks", "shuffle", "seed", "as_text")
# The targets that have each option.
_ONLY_FOR = {
    **dict.fromkeys(("layout", *_SHARDING, "special_in_text"), ("shards",)),
    "allow_special": ("transformers", "tokenizers"),
    "end_of_turn": ("transformers", "tokenizers", "gguf"),
    "model": ("gguf",),
    "inexact": ("gguf",),
}


class ShipScreen(JobPage):
    NEEDS_TOKENIZER = True
    FIRST_FOCUS = "Tabs"
    BUTTONS: ClassVar = {"copy_code": "Copy the code", "run": "Write"}

    def body(self) -> ComposeResult:
        yield Tabs(*(Tab(target.title, id=name) for name, target in TARGETS.items()))
        yield from super().body()

    def form(self) -> ComposeResult:
        yield OptionField(EXPORT["output"])
        yield from fields(EXPORT, "allow_special", "end_of_turn", "model", "inexact")
        yield self.corpus_field()
        yield OptionField(LAYOUT)
        # Exports have an option of the same name, with another meaning.
        yield Grid(
            *fields(ENCODE, *_SHARDING), OptionField(ENCODE["allow_special"].but(name="special_in_text"))
        )

    @property
    def _target(self) -> Any:
        return self.query_one(Tabs).active or "transformers"

    @property
    def _source(self) -> Source | None:
        return self.chosen_source or self.session.corpus

    def sync(self) -> None:
        current, to, box = self.current, self._target, self.query_one("#output", Input)
        if not self.is_new(current.tokenizer, to, self._source):
            return
        for name, targets in _ONLY_FOR.items():
            self.fields[name].display = to in targets
        self.fields["end_of_turn"].display &= bool(current.tokenizer.chat_template)
        for part in self.query("#corpus_field, #choices Grid"):
            part.display = to == "shards"
        self.query_one("#corpus", Note).say(self._source.name if self._source else "none yet")
        self.query_one("#choices").border_title = TARGETS[to].purpose
        if box.value in ("", *(target.suggestion for target in TARGETS.values())):
            box.value = TARGETS[to].suggestion
        self.clear()

    def on_tabs_tab_activated(self) -> None:
        self.catch_up()

    def options(self) -> dict[str, Any]:
        options = super().options()
        return {"allow_special" if name == "special_in_text" else name: options[name] for name in options}

    def command(self) -> str:
        if self._target != "shards":
            return self.with_tokenizer("export", EXPORT, to=self._target, **self.options())
        words = self._source.arguments() if self._source else ["CORPUS"]
        return self.with_tokenizer("encode", ENCODE, *words, **self.options())

    @task
    async def action_run(self) -> None:
        path, options = self.required("output"), self.options()
        del options["output"]
        await (self._write_shards if self._target == "shards" else self._export)(Path(path), options)
        preferences.add_to_history(path)

    async def _write_shards(self, folder: Path, options: dict[str, Any]) -> None:
        tokenizer, source = self.current.tokenizer, self._source or await self.change_corpus()

        def work(job: Job, force: bool) -> Any:
            from ion_engine.shards.writing import write_shards

            return write_shards(tokenizer, source.open(job.progress), folder, force=force, job=job, **options)

        manifest = await self.run_job(work, replaces=str(folder))
        self.session.shards[tokenizer] = str(folder)
        first = manifest.shards[0]
        self.code = loading.shards(folder / first.file, manifest.dtype, len(manifest.header(first)))
        lines = written_lines(folder, manifest)
        for name in ("manifest.json", *manifest.files):
            lines.append(f"  {name:<20}{filesize.decimal((folder / name).stat().st_size):>10}")
        self.show_result(*map(Text, lines))

    async def _export(self, path: Path, options: dict[str, Any]) -> None:
        current, corpus, inputs, to = self.current, self.session.corpus, self.session.inputs, self._target
        if not self.session.ours:
            raise IonError(
                f"{current.name} was not built by ion, so it needs no export. It can write shards."
            )

        def work(job: Job, force: bool) -> None:
            from ion_engine.export import export

            # An inexact file's notice says how many tokens differ, which is best measured on the user's text.
            texts = beginning(corpus.open(), _CHECKED_CHARACTERS) if corpus and to == "gguf" else ()
            export(
                current.tokenizer,
                path,
                to=to,
                texts=texts,
                inputs=inputs,
                force=force,
                **options,
                **listeners(job),
            )

        # A GGUF file does not show who wrote it, and its name may be only our suggestion.
        await self.run_job(work, replaces=str(path) if to == "gguf" else None)
        self.code = loading.gguf(path, "model" in options) if to == "gguf" else getattr(loading, to)(path)
        self.show_result(Text(f"✓ Wrote {visible(str(path))}", "bold"))
