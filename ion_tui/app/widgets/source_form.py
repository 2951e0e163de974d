"""The form that chooses a corpus: the sample, a file or folder, a Hugging Face data set, or a mix."""

import csv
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
from ion_tui.app.widgets.form import Action, Field, Note, NumberInput, TextInput, field
from ion_tui.app.widgets.paths import PathInput, browse
from ion_tui.display.options import parse_count, parse_separator, typed_separator
from ion_tui.display.source import SAMPLE, Source

_KINDS = {
    "sample": "Built-in sample",
    "file": "File or folder",
    "hub": "Hugging Face data set",
    "mix": "Mix file",
}
_NAME_BOXES = {"file": "path", "hub": "data_set", "mix": "mix"}
# For each option of `Corpus`: its placeholder, and the kinds of source that have it.
_OPTIONS = {
    "text_field": ("text", "file"),
    "encoding": ("utf-8", "file"),
    "document_separator": ("such as \\n\\n", "file"),
    "hf_config": ("default", "file hub"),
    "hf_split": ("train", "file hub"),
    "hf_text_field": ("text", "hub"),
    "ignore_key": ("none", "file hub"),
    "max_samples": ("all", "sample file hub"),
    "max_sentences": ("all", "sample file hub"),
}
_LISTS = ("text_field", "hf_text_field", "ignore_key")
ABOUT_SOURCE = {
    "text_field": "The field or column that holds each record's text.",
    "encoding": "The files' character encoding.",
    "document_separator": "A new document starts at this text. \\n is a line break.",
    "hf_config": "Which configuration of the data set to read.",
    "hf_split": "Which split of a data set, or of a folder of records, to read.",
    "hf_text_field": "The column that holds each record's text.",
    "ignore_key": "Keys of chat records to leave out, with commas between them.",
    "max_samples": "Read only this many records, or lines of plain text.",
    "max_sentences": "Read only this many sentences.",
}


def _parsed(option: str, typed: str) -> Any:
    if option in _LISTS:  # as in a CSV header, quotes keep a comma inside a name
        names = tuple(
            name.strip() for name in next(csv.reader([typed], skipinitialspace=True)) if name.strip()
        )
        return names[0] if len(names) == 1 else names or None
    if option == "document_separator":
        return parse_separator(typed)
    return parse_count(typed) if option.startswith("max") else typed.strip()


def _as_typed(option: str, value: Any) -> str:
    if option in _LISTS:
        names = [value] if isinstance(value, str) else value or ()
        return ", ".join(f'"{name}"' if "," in name else name for name in names)
    return typed_separator(value) if option == "document_separator" else str(value)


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
        name = PathInput(placeholder="wikitext, org/name or the address of its page", id="data_set")
        yield Field("Data set", name, classes="hub")
        yield field(PathInput(placeholder="mix.toml", id="mix"), classes="mix")
        yield Note("A TOML file that lists sources and weights. The Mix page writes one.", classes="mix")
        with Grid():
            for option, (placeholder, kinds) in _OPTIONS.items():
                box = NumberInput if option.startswith("max") else TextInput
                yield field(box(placeholder=placeholder, id=option), classes=kinds)

    def on_mount(self) -> None:
        self._fill()

    @property
    def _given_kind(self) -> str:
        given = self._given
        if given is not None and given.mix:
            return "mix"
        if given is not None and given.paths == (SAMPLE,):
            return "sample"
        remote = given and (
            "hf_text_field" in given.options
            or not (os.path.exists(os.path.expanduser(given.paths[0])) or Path(given.paths[0]).suffix)
            or (
                not os.path.exists(given.paths[0])
                and any(option.startswith("hf_") for option in given.options)
            )
        )
        return "hub" if remote else "file"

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
        values = dict(self._given.options) if self._given else {}
        if self._given_kind != "sample":
            values[_NAME_BOXES[self._given_kind]] = self._given_name
        with self.prevent(Input.Changed):
            for box in self.query(Input):
                box.value = _as_typed(str(box.id), values.get(str(box.id), ""))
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
        for option, (_, kinds) in _OPTIONS.items():
            if self.kind in kinds:
                options.pop(option, None)
                if (typed := self._typed(option)).strip():
                    options[option] = _parsed(option, typed)
        if (source := Source(paths, options)) != self._given:
            return source
        return self._given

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
            with self.prevent(Input.Changed):
                for option in (
                    option
                    for option, (_, kinds) in _OPTIONS.items()
                    if kind in kinds and "sample" not in kinds
                ):
                    self.query_one(f"#{option}", Input).value = ""

    @on(Button.Pressed)
    def _pick(self, event: Button.Pressed) -> None:
        event.stop()
        box = self.query_one("#path", PathInput)
        browse(self.screen, box.take, folder=event.button.id == "pick_folder")
