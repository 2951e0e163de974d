"""The form that chooses a corpus: the sample, a file or folder, a Hugging Face data set, or a mix."""

import os
import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Any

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
_NAME_BOXES = {"file": "path", "hub": "data_set", "mix": "mix"}
# The kinds of source that have an option for reading. Any other option applies to all but a mix.
_ONLY_FOR = {
    **dict.fromkeys(("text_field", "encoding", "document_separator"), "file"),
    **dict.fromkeys(("hf_config", "hf_split", "ignore_key"), "file hub"),
    "hf_text_field": "hub",
}


class SourceForm(Vertical):
    class Changed(Message):
        pass

    def __init__(self, source: Source | None) -> None:
        """With no source, the form starts by asking for a file."""
        super().__init__()
        self._given = source
        self._names: dict[str, str] = {}

    def compose(self) -> ComposeResult:
        yield Tabs(*(Tab(title, id=kind) for kind, title in _KINDS.items()), active=self._given_kind)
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

    def on_mount(self) -> None:
        self._fill()

    @property
    def _given_kind(self) -> str:
        given = self._given
        if given is None:
            return "file"
        if given.mix or given.paths == (SAMPLE,):
            return "mix" if given.mix else "sample"
        path = os.path.expanduser(given.paths[0])
        could_be_remote = not Path(path).suffix or any(option.startswith("hf_") for option in given.options)
        return (
            "hub"
            if "hf_text_field" in given.options or (could_be_remote and not os.path.exists(path))
            else "file"
        )

    @property
    def _given_name(self) -> str:
        paths = self._given.paths if self._given else ("",)
        return paths[0] if len(paths) == 1 else shlex.join(paths)

    def show(self, source: Source) -> None:
        if source is not self._given:
            self._given = source
            self.query_one(Tabs).active = self._given_kind
            self._fill()

    def _fill(self) -> None:
        for name, field in fields_in(self).items():
            field.show(self._given.options.get(name) if self._given else None)
        with self.prevent(Input.Changed):
            for kind, id in _NAME_BOXES.items():
                self.query_one(f"#{id}", Input).value = self._given_name if kind == self._given_kind else ""
        self._names = {"file": self._typed("path"), "hub": self._typed("data_set")}
        self._show_kind(self._given_kind)

    def _show_kind(self, kind: str) -> None:
        self.kind = kind
        for part in self.query(".sample, .file, .hub, .mix"):
            part.display = part.has_class(kind)

    def _typed(self, id: str) -> str:
        return self.query_one(f"#{id}", Input).value

    @property
    def source(self) -> Source:
        name = SAMPLE if self.kind == "sample" else self._typed(_NAME_BOXES[self.kind])
        if not name.strip():
            raise IonError("Type a data set's name." if self.kind == "hub" else "Type a path.")
        if name.strip() == "-":
            raise IonError("The app cannot read standard input. For a pipe, use `ion --no-ui -`.")
        if self.kind == "mix":
            return Source((name.strip(),), mix=True)
        options: dict[str, Any] = {}
        if self._given is not None and name == self._given_name:
            # The command line can mix kinds of source, and so options that this tab does not show.
            paths, options = self._given.paths, dict(self._given.options)
        else:
            paths = (name if os.path.exists(name) else name.strip().strip("'\""),)
        options |= {name: field.value for name, field in fields_in(self).items() if field.display}
        source = Source(paths, {name: value for name, value in options.items() if value not in (None, ())})
        return self._given if self._given and source == self._given else source

    @on(Tabs.TabActivated)
    def _switched(self, event: Tabs.TabActivated) -> None:
        event.stop()
        self._show_kind(str(event.tab.id))
        self.post_message(self.Changed())

    @on(Input.Changed)
    def _edited(self, event: Input.Changed) -> None:
        event.stop()
        if kind := {"path": "file", "data_set": "hub"}.get(str(event.input.id)):
            self._renamed(kind, event.value)
        self.post_message(self.Changed())

    def _renamed(self, kind: str, name: str) -> None:
        """Forget how the last source was read. A path that led nowhere is only being corrected."""
        last, self._names[kind] = self._names.get(kind, ""), name
        path = os.path.expanduser(last)
        # A folder may only be on the way to a file.
        found = os.path.isfile(path) or (os.path.isdir(path) and not name.startswith(last))
        if last and last != name and (kind == "hub" or found):
            for option, field in fields_in(self).items():
                if kind in _ONLY_FOR.get(option, ""):
                    field.show(None)

    @on(Button.Pressed)
    def _pick(self, event: Button.Pressed) -> None:
        event.stop()
        box = self.query_one("#path", PathInput)
        browse(self.screen, box.take, folder=event.button.id == "pick_folder")
