"""Cleaning a corpus, with the text before and after as each rule is switched."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Checkbox

from ion_engine.cleaning.cleaner import Cleaner
from ion_engine.cleaning.paths import clean_path, default_output
from ion_engine.cleaning.report import CleaningReport
from ion_engine.cleaning.rules import PRESETS, RULES
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.text import beginning
from ion_tui.app.dialogs.questions import question
from ion_tui.app.jobs import listeners, task
from ion_tui.app.keys import FORM_KEYS
from ion_tui.app.preferences import shortened
from ion_tui.app.saving import ask_where
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.form import Form, Note, Toggle, titled
from ion_tui.display.job_options import CLEAN
from ion_tui.display.messages import with_labels
from ion_tui.display.source import SAMPLE, Source, shell_command
from ion_tui.display.text import visible
from ion_tui.display.wording import cleaning_summary

EXAMPLE = """\
Well, um, it's a <b>very</b> unique house (built in 1904), and I like it.
However, the the end result was REALLY good!!! We're gonna need a lot of chairs.
Write to help@example.com or see https://example.com/house ★ “It can't wait…”"""
_PREVIEW_CHARACTERS = 3000


def _marked(before: str, after: str) -> tuple[Content, Content]:
    """The two texts, with what went struck out of the first and what came underlined in the second."""
    old, new = (re.findall(r"\w+|\s+|.", visible(text, keep="\n")) for text in (before, after))
    left: list[tuple[str, str]] = []
    right: list[tuple[str, str]] = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        left.append(("".join(old[start:end]), "" if kind == "equal" else "strike $error on $error 15%"))
        right.append(("".join(new[new_start:new_end]), "" if kind == "equal" else "bold underline $success"))
    return Content.assemble(*left), Content.assemble(*right)


class CleanScreen(Page):
    BUTTONS: ClassVar = {"write": "Write the cleaned corpus…"}
    FIRST_FOCUS = "Toggle"
    BINDINGS: ClassVar = [
        Binding("r", "write", "Write", tooltip="Write the cleaned corpus"),
        Binding("x", "swap", "Example/corpus", tooltip="Switch between an example and the corpus"),
        *FORM_KEYS,
    ]

    _source: Source | None = None
    _example = True

    def body(self) -> ComposeResult:
        with Horizontal(id="workbench"):
            with titled(Form(id="rules"), "Presets and rules"):
                for name in PRESETS:
                    yield Toggle(name, id=name, classes="preset")
                for name in sorted(RULES):
                    yield Toggle(name, id=name, classes="rule")
            with Vertical():
                for side in ("before", "after"):
                    with titled(VerticalScroll(id=side), side.title()):
                        yield Note()
        yield Note(id="about")

    @property
    def rules(self) -> list[str]:
        return [str(toggle.id) for toggle in self.query(".rule").results(Toggle) if toggle.value]

    def sync(self) -> None:
        if self._source != (source := self.session.source):
            self._source, self._example = source, source.paths == (SAMPLE,)
            if not self.busy:
                self.summary.say(f"Corpus: {source.name}")
            self._preview()

    @on(Checkbox.Changed)
    def _switched(self, event: Checkbox.Changed) -> None:
        with self.prevent(Checkbox.Changed):
            if preset := PRESETS.get(str(event.checkbox.id)):
                for name in preset.rules:
                    self.query_one(f"#{name}", Toggle).value = event.value
            chosen = set(self.rules)
            for name, preset in PRESETS.items():
                self.query_one(f"#{name}", Toggle).value = chosen.issuperset(preset.rules)
        self._preview()

    def command(self) -> str:
        source = self.session.source
        if len(source.paths) > 1 or source.mix:
            return ""
        return shell_command("clean", CLEAN, *source.arguments(), *(f"--{rule}" for rule in self.rules))

    def explain(self) -> None:
        name = str(self.focused and self.focused.id)
        if rule := RULES.get(name):
            about = rule.description, "  Discards information." * rule.discards
        elif preset := PRESETS.get(name):
            about = preset.description.replace("--", ""), f"  {preset.warning or ''}"
        else:
            about = "Unicode, control characters and spacing are always tidied.", ""
        self.query_one("#about", Note).say(Content.assemble(about[0], (about[1], "$warning")))

    @task
    async def _preview(self) -> None:
        source, cleaner, example = self.session.source, Cleaner(self.rules), self._example
        before, after = self.query(VerticalScroll)

        def work(job: Job) -> tuple[Content, Content]:
            texts = [EXAMPLE] if example else beginning(source.open(job.progress), _PREVIEW_CHARACTERS)
            return _marked("\n".join(texts), "\n".join(map(cleaner.clean, texts)))

        try:
            old, new = await self.jobs.run("clean preview", work)
        except IonError as error:
            old, new = Content.styled(f"✗ {with_labels(error)}", "$text-error"), Content()
        before.border_title = Content(
            "Before: an example" if example else f"Before: the start of {source.name}"
        )
        for panel, text, words in (
            (before, old, cleaner.report.words_before),
            (after, new, cleaner.report.words_after),
        ):
            panel.query_one(Note).say(text)
            panel.border_subtitle = f"{words:,} words"

    def action_swap(self) -> None:
        self._example = not self._example
        self._preview()

    @task
    async def action_write(self) -> None:
        source, rules = self.session.source, self.rules
        if not self.command():
            raise IonError("Cleaning takes one file, folder or data set at a time: choose one as the corpus.")

        def work(path: Path, job: Job, force: bool) -> CleaningReport:
            return clean_path(source.paths[0], path, rules, force=force, **source.options, **listeners(job))

        title, explanation = "Write the cleaned corpus", f"Where to write the cleaned {source.name}:"
        suggestion = default_output(source.paths[0])
        path, report = await ask_where(
            self.app, title, explanation, suggestion, work, self.page_name, self.heard
        )
        self.summary.say(summary := cleaning_summary(report))
        if not self.is_active:
            self.app.tell(f"Wrote {path}")
            return
        edits = ", ".join(
            f"{name} {effect.edits:,}" for name, effect in report.effects.items() if effect.edits
        )
        news = f"Wrote {path}. {summary}.\n\nEdits: {edits or 'none'}."
        await self.app.ask(question("Cleaned", news, use="Use it as the corpus", cancel="Close"))
        kept = {name: value for name, value in source.options.items() if name == "text_field"}
        self.session.chosen_source = Source((shortened(path),), kept)
        await self.app.action_go("corpus")
