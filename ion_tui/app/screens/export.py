"""Writing the tokenizer for another program, and showing how to load it there."""

from os.path import expanduser
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from ion_engine.runtime.events import Job
from ion_engine.runtime.text import beginning
from ion_tui.app.fields import LABELS
from ion_tui.app.saving import confirm_replacing
from ion_tui.app.screens.page import Obstacle
from ion_tui.app.screens.ship_page import ShipPage
from ion_tui.app.widgets.form import Field, TextInput, Toggle, field, titled
from ion_tui.app.widgets.paths import PathInput
from ion_tui.display import loading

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


class ExportScreen(ShipPage):
    """Shows only the options of the highlighted target, whose name is among their classes."""

    NAME = "export"
    FIRST_FOCUS = "OptionList"
    ABOUT: ClassVar[dict[str, str]] = {
        "allow_special": "Trainers such as TRL add “<eos>” as text, and need it to become the end token.",
        "end_of_turn": "The special token at which a chat model stops. "
        "Leave it empty unless an error asks for it.",
        "model": "A folder with a Llama model that was trained with this tokenizer.",
        "inexact": "Exports even if llama.cpp would split text differently. "
        "Your program must then encode with ion, and send llama.cpp the ids.",
    }

    _tokenizer: object = None

    def body(self) -> ComposeResult:
        options = (
            Option(Content.assemble((f" {target.title:<16}", "bold"), (target.purpose, "dim")), id=name)
            for name, target in TARGETS.items()
        )
        yield titled(OptionList(*options), "For which program?")
        with titled(Vertical(id="choices"), "Options"):
            yield field(PathInput(id="output"), classes=" ".join(TARGETS))
            hint = "text such as <eos> becomes that token"
            yield Toggle(
                LABELS["allow_special"],
                True,
                hint=hint,
                id="allow_special",
                classes="transformers tokenizers",
            )
            turn = TextInput(placeholder="found from the chat template", id="end_of_turn")
            yield field(turn, classes="transformers tokenizers gguf")
            yield field(PathInput(placeholder="none: the vocabulary alone", id="model"), classes="gguf")
            yield Toggle(
                LABELS["inexact"], hint="my program sends ids, not text", id="inexact", classes="gguf"
            )
        yield from self.outcome("Export")

    def obstacle(self) -> Obstacle | None:
        current = self.session.current
        if current is None or current.explorer.resizable:
            return super().obstacle()
        return f"{current.name} was not built by ion, so it needs no export.", {
            "shards": "Write shards with it"
        }

    async def action_shards(self) -> None:
        await self.app.action_go("shards")

    def sync(self) -> None:
        current = self.session.current
        if current is not None and self._tokenizer is not current.tokenizer:
            self._tokenizer = current.tokenizer
            self._offer()

    @property
    def _target(self) -> Any:
        return list(TARGETS)[self.query_one(OptionList).highlighted or 0]

    @on(OptionList.OptionHighlighted)
    def _offer(self) -> None:
        current, box = self.session.current, self.query_one("#output", Input)
        for control in self.query_one("#choices").children:
            control.display = control.has_class(self._target)
        if current is not None and not current.tokenizer.chat_template:
            self.query_one("#end_of_turn").query_ancestor(Field).display = False
        if box.value in ("", *(target.suggestion for target in TARGETS.values())):
            box.value = TARGETS[self._target].suggestion
        self.clear()

    @on(OptionList.OptionSelected)
    def _chosen(self) -> None:
        self.query_one("#output").focus()

    @on(Input.Submitted)
    def action_write(self) -> None:
        session, current, to = self.session, self.session.current, self._target
        assert current is not None
        options: dict[str, Any] = {one.id: one.value for one in self.query(Toggle) if one.display and one.id}
        for box in self.query("#model, #end_of_turn").results(Input):
            if box.query_ancestor(Field).display:
                options[str(box.id)] = expanduser(box.value.strip()) or None
        # An inexact file's notice says how many tokens differ, which is best measured on the user's own text.
        corpus, inputs = None if session.lacks_corpus or to != "gguf" else session.corpus, session.inputs

        def work(path: Path, job: Job, force: bool) -> tuple[list[str], str]:
            from ion_engine.export import export

            texts = beginning(corpus.open(), _CHECKED_CHARACTERS) if corpus else ()
            shared: dict[str, Any] = {
                "inputs": inputs,
                "force": force,
                "progress": job.progress,
                "cancel": job.cancel,
            }
            export(current.tokenizer, path, to=to, texts=texts, **options, **shared)
            if to == "gguf":
                return [], loading.llama_cpp(path, has_model=bool(options["model"]))
            return [], getattr(loading, to)(path)

        # A GGUF file does not show who wrote it, and its name may be only our suggestion.
        file = expanduser(self.query_one("#output", Input).value.strip()) if to == "gguf" else None
        confirm_replacing(self.app, file, lambda: self.write(work))
