"""Writing the tokenizer for another program, and showing how to load it there."""

from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Input, OptionList

from ion_engine.runtime.events import Job
from ion_engine.runtime.text import beginning
from ion_tui.app import preferences
from ion_tui.app.jobs import listeners
from ion_tui.app.screens.job_page import JobPage, Parts
from ion_tui.app.screens.page import Obstacle
from ion_tui.app.widgets.form import titled
from ion_tui.app.widgets.option_field import fields
from ion_tui.display import loading
from ion_tui.display.job_options import EXPORT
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
}


# The targets that have each option.
_ONLY_FOR = {
    "allow_special": ("transformers", "tokenizers"),
    "end_of_turn": ("transformers", "tokenizers", "gguf"),
    "model": ("gguf",),
    "inexact": ("gguf",),
}


class ExportScreen(JobPage):
    NAME = "export"
    NEEDS_TOKENIZER = True
    FIRST_FOCUS = "OptionList"
    BUTTONS: ClassVar = {"copy": "Copy the code", "run": "Export"}

    def body(self) -> ComposeResult:
        rows = (
            Content.assemble((f" {target.title:<16}", "bold"), (target.purpose, "dim"))
            for target in TARGETS.values()
        )
        yield titled(OptionList(*rows), "For which program?")
        yield from super().body()

    def form(self) -> ComposeResult:
        return fields(EXPORT, "output", *_ONLY_FOR)

    def obstacle(self) -> Obstacle | None:
        current = self.session.current
        if current is None or current.explorer.resizable:
            return super().obstacle()
        return f"{current.name} was not built by ion, so it needs no export.", {
            "shards": "Write shards with it"
        }

    def sync(self) -> None:
        if self.is_new(self.current.tokenizer):
            self._offer()

    @property
    def _target(self) -> Any:
        return list(TARGETS)[self.query_one(OptionList).highlighted or 0]

    @on(OptionList.OptionHighlighted)
    def _offer(self) -> None:
        current, box = self.session.current, self.query_one("#output", Input)
        for name, targets in _ONLY_FOR.items():
            self.fields[name].display = self._target in targets
        if current is not None and not current.tokenizer.chat_template:
            self.fields["end_of_turn"].display = False
        if box.value in ("", *(target.suggestion for target in TARGETS.values())):
            box.value = TARGETS[self._target].suggestion
        self.clear()

    @on(OptionList.OptionSelected)
    def _chosen(self) -> None:
        self.query_one("#output").focus()

    def action_run(self) -> None:
        session, tokenizer, to, options = self.session, self.current.tokenizer, self._target, self.options()
        path = Path(self.required("output"))
        del options["output"]
        # An inexact file's notice says how many tokens differ, which is best measured on the user's own text.
        corpus, inputs = None if session.lacks_corpus or to != "gguf" else session.corpus, session.inputs

        def work(job: Job, force: bool) -> None:
            from ion_engine.export import export

            texts = beginning(corpus.open(), _CHECKED_CHARACTERS) if corpus else ()
            export(
                tokenizer, path, to=to, texts=texts, inputs=inputs, force=force, **options, **listeners(job)
            )

        def report(_: None) -> Parts:
            preferences.add_to_history(str(path))
            self.code = (
                loading.llama_cpp(path, has_model="model" in options)
                if to == "gguf"
                else getattr(loading, to)(path)
            )
            yield Text(f"✓ Wrote {visible(str(path))}", "bold")

        # A GGUF file does not show who wrote it, and its name may be only our suggestion.
        self.run_job(work, report, replaces=str(path) if to == "gguf" else None)
