"""The form that chooses a corpus: the sample, a file or folder, a Hugging Face data set, or a mix."""

import os
import shlex
from importlib.util import find_spec
from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.containers import Grid, Vertical
from textual.message import Message
from textual.widgets import Button, Input, Tab, Tabs

from ion_engine.runtime.errors import IonError
from ion_tui.app.widgets.form import Action, Field, Note
from ion_tui.app.widgets.option_field import OptionField, fields_in
from ion_tui.app.widgets.paths import PathInput, browse
from ion_tui.display.job_options import MIX, READING
from ion_tui.display.source import SAMPLE, Source

_KINDS = {
    "sample": "Built-in sample",
    "file": "File or folder",
    "hub": "Hugging Face data set",
    "mix": "Mix file",
}
_NAME_BOXES = {"file": "#path", "hub": "#data_set", "mix": "#mix"}
# The kinds of source that have an option for reading. Any other option applies to all but a mix.
_ONLY_FOR = {
    **dict.fromkeys(("text_field", "encoding", "document_separator"), "file"),
    **dict.fromkeys(("hf_config", "hf_split", "ignore_key"), "file hub"),
    "hf_text_field": "hub",
}


def _kind_of(source: Source) -> str:
    if source.mix or source.paths == (SAMPLE,):
        return "mix" if source.mix else "sample"
    path = os.path.expanduser(source.paths[0])
    could_be_remote = not Path(path).suffix or any(option.startswith("hf_") for option in source.options)
    is_remote = path and could_be_remote and not os.path.exists(path)
    return "hub" if is_remote or "hf_text_field" in source.options else "file"


def _name_of(source: Source) -> str:
    return shlex.join(source.paths) if source.paths[1:] else source.paths[0]


class SourceForm(Vertical):
    class Changed(Message):
        pass

    def __init__(self, source: Source | None) -> None:
        """With no source, the form starts by asking for a file."""
        super().__init__()
        self._given = source or Source(("",))
        self.kind, self._last_name = _kind_of(self._given), ""

    def compose(self) -> ComposeResult:
        yield Tabs(*(Tab(title, id=kind) for kind, title in _KINDS.items()), active=self.kind)
        sample = "English Wikipedia and news" if find_spec("gensim") else "Python's own documentation"
        yield Note(f"{sample}. It comes with ion, so it needs no network.", classes="sample")
        path = PathInput(placeholder="text, JSON Lines, CSV, Parquet…", id="path")
        yield Field(
            "Path", path, Action("File…", "pick_file"), Action("Folder…", "pick_folder"), classes="file"
        )
        box = PathInput(placeholder="wikitext, org/name or the address of its page", id="data_set")
        yield Field("Data set", box, classes="hub")
        yield OptionField(MIX.but(help="The mix's file."), classes="mix")
        yield Note("A TOML file that lists sources and weights. Corpus (1) edits it.", classes="mix")
        with Grid():
            for name, option in READING.items():
                yield OptionField(option, classes=_ONLY_FOR.get(name, "sample file hub"))

    def show(self, source: Source) -> None:
        if source is not self._given:
            self._given = source
            self.query_one(Tabs).active = self.kind = _kind_of(source)
            self.on_mount()

    def on_mount(self) -> None:
        for name, field in fields_in(self).items():
            field.show(self._given.options.get(name))
        with self.prevent(Input.Changed):
            for kind, id in _NAME_BOXES.items():
                self.query_one(id, Input).value = _name_of(self._given) if kind == self.kind else ""
        self._show_kind()

    def _show_kind(self) -> None:
        self._last_name = self._typed_name
        for part in self.query(".sample, .file, .hub, .mix"):
            part.display = part.has_class(self.kind)

    @property
    def _typed_name(self) -> str:
        return SAMPLE if self.kind == "sample" else self.query_one(_NAME_BOXES[self.kind], Input).value

    @property
    def source(self) -> Source:
        name = self._typed_name
        if not name.strip():
            raise IonError("Type a data set's name." if self.kind == "hub" else "Type a path.")
        if name.strip() == "-":
            raise IonError("The app cannot read standard input. For a pipe, use `ion --no-ui -`.")
        if self.kind == "mix":
            return Source((name.strip(),), mix=True)
        # The command line can give several paths, and options that this tab does not show.
        start = self._given
        if name != _name_of(start):
            start = Source((name if os.path.exists(name) else name.strip().strip("'\""),))
        options = {
            **start.options,
            **{key: field.value for key, field in fields_in(self).items() if field.display},
        }
        source = Source(
            start.paths, {key: value for key, value in options.items() if value not in (None, ())}
        )
        return start if source == start else source

    @on(Tabs.TabActivated)
    def _switched(self, event: Tabs.TabActivated) -> None:
        event.stop()
        self.kind = str(event.tab.id)
        self._show_kind()
        self.post_message(self.Changed())

    def on_input_changed(self, event: Input.Changed) -> None:
        """Another name forgets how the last source was read, unless the last led nowhere."""
        event.stop()
        last, name = self._last_name, self._typed_name
        path, self._last_name = os.path.expanduser(last), name
        # A folder may only be on the way to a file.
        found = os.path.isfile(path) or (os.path.isdir(path) and not name.startswith(last))
        if last not in ("", name) and (self.kind == "hub" or found):
            for option, field in fields_in(self).items():
                if self.kind in _ONLY_FOR.get(option, ""):
                    field.show(None)
        self.post_message(self.Changed())

    @on(Button.Pressed)
    def _pick(self, event: Button.Pressed) -> None:
        event.stop()
        box = self.query_one("#path", PathInput)
        browse(self.screen, box.take, folder=event.button.id == "pick_folder")
