"""What the user has chosen and made so far, shared by all the screens."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ion_engine.building.settings import Settings
from ion_engine.evaluation.sizes import Baselines, Explorer
from ion_engine.interface import probing
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.inputs import Input
from ion_engine.tokenizer.formats.names import RESERVED
from ion_tui.app import preferences
from ion_tui.app.jobs import Jobs
from ion_tui.display.build_log import BuildLog
from ion_tui.display.job_options import DEFAULT_TOKENIZER, TOKENIZE, changed_options, command_line
from ion_tui.display.kinds import parse_count
from ion_tui.display.source import Source, shell_command
from ion_tui.display.text import visible
from ion_tui.display.wording import EXAMPLE_TEXT

if TYPE_CHECKING:
    from ion_engine.building.iterating import Iteration, Replacement
    from ion_engine.corpus import Conversation
    from ion_engine.evaluation.describing import Catalogue
    from ion_engine.interface.base import BaseTokenizer

_SAMPLE = Source()


@dataclass(frozen=True, eq=False)
class Current:
    """A tokenizer that the user has built or opened. `size` is the cap that made it.

    `source` is its corpus, if that is known, and `settings` are set if it was built in this run.
    `origin` says how it came about, and `number` is its place in the list of builds.
    `previous` is what Undo returns to, and `removed` are the texts of the tokens that the user took out.
    """

    tokenizer: BaseTokenizer
    name: str
    size: int
    explorer: Explorer
    source: Source | None = None
    iteration: Iteration | None = None
    origin: str = ""
    number: int = 0
    settings: Settings | None = None
    previous: Current | None = None
    removed: tuple[str, ...] = ()

    @property
    def changes(self) -> list[Replacement]:
        """The ids that changed meaning, in this step and in the steps that Undo would take back."""
        found = {one.id: one for one in (self.previous.changes if self.previous else ())}
        for one in self.iteration.replaced if self.iteration else ():
            found[one.id] = found.get(one.id, one)._replace(new=one.new)
        return list(found.values())

    @property
    def description(self) -> str:
        return f"{self.tokenizer.vocab_size:,} tokens, {visible(self.origin)}"


class Selection(NamedTuple):
    """A tokenizer to compare or open. Only a build exists already: the others must be trained or loaded."""

    kind: Literal["current", "build", "family", "saved"]
    name: str
    build: Current | None = None


CURRENT = Selection("current", "ion")


def _built(current: Current, settings: Settings) -> Current:
    flags = shlex.join(command_line(changed_options(settings))) or "the default settings"
    return replace(current, settings=settings, origin=f"built with {flags}")


def _without_corpus(build: Current) -> Current:
    explorer, previous = (
        build.explorer.at(build.tokenizer),
        build.previous and _without_corpus(build.previous),
    )
    return replace(build, explorer=explorer, size=explorer.size, previous=previous)


def _settings_in(tokenizer: Any) -> Settings | None:
    """What one of ion's tokenizers itself shows of the settings that built it."""
    vocabulary = tokenizer.vocabulary
    rules, specials = vocabulary.rules, vocabulary.specials
    with suppress(IonError, TypeError):  # such as an extension's, which no build makes
        settings = Settings.of(
            max_vocab=len(vocabulary),
            chat="chatml" if vocabulary.chat_template == probing.template_named("chatml") else None,
            reserve=sum(RESERVED.format(number) in specials for number in range(len(specials))),
            implicit_space=rules.VERSION == "1.0",
            **{
                name: value
                for name, value in vars(rules).items()
                if value != vars(Settings().rules).get(name)
            },
        )
        return replace(
            settings, special_tokens=tuple(one for one in specials if one not in settings.specials)
        )
    return None


def _modified(path: Path) -> float:
    return os.path.getmtime(path) if os.path.exists(path) else 0


class Session:
    """Lives on the interface's thread. `changed` is called whenever a screen may need redrawing."""

    def __init__(self, jobs: Jobs, changed: Callable[[], None], warn: Callable[[str], None]) -> None:
        self._jobs, self._changed, self._warn = jobs, changed, warn
        self._saved: dict[BaseTokenizer, str] = {}
        self._modified: dict[str, float] = {}
        self._numbers = count(1)
        self._baselines: tuple[Source, Baselines] | None = None
        self.chosen_source: Source | None = None
        self.compared = [CURRENT, Selection("family", "bpe")]
        """The tokenizers that the Compare pages share: two or more."""
        self.sources_read: list[Source] = []
        """Those that a screen has read besides `source`, which no write may replace either."""
        self.test_source: Source | None = None
        self.conversations: list[Conversation] = []
        """Those to go through in the text box. The first is the one on show."""
        self.catalogues: list[tuple[tuple[BaseTokenizer, Source | None], Catalogue]] = []
        """The latest tokenizers whose tokens were counted, each on a corpus."""
        self.shards: dict[BaseTokenizer, Path] = {}
        """Where shards were last written with each tokenizer."""
        self.settings = Settings()
        self.settings_problem = ""
        self.output = DEFAULT_TOKENIZER
        self.text = EXAMPLE_TEXT
        self.log: BuildLog | None = None
        self.current: Current | None = None
        self.builds: list[Current] = []
        """Every tokenizer of this run, oldest first."""

    @property
    def source(self) -> Source:
        """The corpus of the next build: the built-in sample, until the user chooses one."""
        return self.chosen_source or _SAMPLE

    @source.setter
    def source(self, source: Source) -> None:
        self.chosen_source = source

    @property
    def lacks_corpus(self) -> bool:
        """Whether a tokenizer was opened with no corpus. The sample has nothing to do with such a one."""
        return self.chosen_source is None and self.current is not None

    @property
    def unsaved(self) -> bool:
        return self.current is not None and not self.is_saved(self.current)

    def is_saved(self, build: Current) -> bool:
        return build.tokenizer in self._saved

    def file_of(self, build: Current) -> str:
        """How a command names a build. One that is not saved goes by the name that Save would suggest."""
        return self._saved.get(build.tokenizer, self.output)

    @property
    def corpus(self) -> Source:
        """The corpus to train and measure beside the current tokenizer: its own, if that is known."""
        return self.current.source if self.current and self.current.source else self.source

    @property
    def text_to_measure(self) -> Source | None:
        return self.test_source or (None if self.lacks_corpus else self.corpus)

    @property
    def inputs(self) -> list[Input]:
        """What no write may replace."""
        sources = (self.source, self.test_source, *self.sources_read, *(one.source for one in self.builds))
        return [each for each in (*sources, *self.settings.files) if each]

    @property
    def baselines(self) -> Baselines:
        if not self._baselines or self._baselines[0] != self.corpus:
            self._baselines = self.corpus, Baselines(self.corpus.open)
        return self._baselines[1]

    @property
    def against(self) -> list[str]:
        """Those of `compared` that `--against` can name."""
        return [one.name for one in self.compared if one.kind in ("family", "saved")]

    @against.setter
    def against(self, names: list[str]) -> None:
        from ion_engine.families import FAMILIES

        own = [one for one in self.compared if one.kind in ("current", "build")] or [CURRENT]
        self.compared = own + [
            Selection("family" if name.partition(":")[0].lower() in FAMILIES else "saved", name)
            for name in names
        ]

    def earlier_builds(self) -> dict[Selection, str]:
        """Each build but the current one, newest first, with its description."""
        return {
            Selection("build", f"#{build.number} {build.name}", build): (
                f"{'saved' if self.is_saved(build) else 'unsaved'}, {build.description}"
            )
            for build in reversed(self.builds)
            if build is not self.current
        }

    def title_of(self, selection: Selection) -> str:
        published = self.current and not self.current.explorer.resizable
        return self.current.name if selection == CURRENT and self.current and published else selection.name

    def plan(self, selection: Selection) -> tuple[object, Callable[[Job], BaseTokenizer]]:
        """A value that changes whenever the selected tokenizer would, and the job that gets it."""
        kind, name, build = selection
        build = self.current if kind == "current" else build
        size = self.current.tokenizer.vocab_size if self.current else self.settings.max_vocab
        family, _, own_size = name.lower().partition(":")  # as in bpe:8192
        baselines = None if self.lacks_corpus else self.baselines
        waiting = kind == "current" and self._jobs.running("build", "open")

        def work(job: Job) -> BaseTokenizer:
            from ion_engine.families.loading.sources import load

            if build is not None:
                return build.tokenizer
            if kind == "saved":
                return load(name, cancel=job.cancel)
            if waiting:
                raise IonError("Your tokenizer is not ready yet.")
            if baselines is None:
                raise IonError(f"{name} needs a corpus to train on: choose one under Corpus.")
            # Until the user has a tokenizer, "ion" is trained like any other kind.
            return baselines.trained(family, parse_count(own_size) if own_size else size, job)

        return (kind, name, build.tokenizer if build else kind == "saved" or (baselines, size, waiting)), work

    def _hold(self, current: Current) -> None:
        """Make it the current one, and list it in place of its earlier state."""
        self.current = current
        others = (build for build in self.builds if build.number != current.number)
        self.builds = sorted([*others, current], key=lambda build: build.number)

    def adopt(self, current: Current) -> None:
        self._jobs.cancel("prepare", "open")
        if not current.number:
            current = replace(current, number=next(self._numbers))
        if current.explorer.has_corpus:  # which may take gigabytes, so only one build keeps its own
            self.builds = list(map(_without_corpus, self.builds))
        self._hold(current)
        self.chosen_source = self.chosen_source or current.source
        if not current.explorer.prepared:
            self._jobs.start("prepare", current.explorer.prepare, self._heard, event=self._heard)
        self._changed()

    def set_size(self, size: int, *, take_needed: bool = False) -> None:
        self.settings = replace(self.settings, max_vocab=size, take_needed=take_needed)

    def _heard(self, _: object) -> None:
        self._changed()

    def restore(self, build: Current) -> None:
        """Return to an earlier build, and to the choices that made it."""
        if build.source is not None and build.settings is not None:
            self.source, self.settings, self.settings_problem = build.source, build.settings, ""
        self.adopt(build)

    def undo(self) -> None:
        if self.current and (earlier := self.current.previous):
            self.builds.remove(self.current)
            self.adopt(earlier)

    def build(self) -> None:
        source, settings = self.source, self.settings
        self.source = source  # the sample too now counts as chosen
        self.conversations = []
        preferences.add_to_history(*source.paths)
        log = self.log = BuildLog(source.name, settings)

        def work(job: Job) -> Explorer:
            return Explorer.build(source.open(job.progress), settings, job)

        def done(explorer: Explorer) -> None:
            log.end("done", explorer.summary())
            self._baselines = None  # the files may have changed since the last build
            self.adopt(
                _built(Current(explorer.tokenizer, source.name, explorer.size, explorer, source), settings)
            )

        def failed(message: str) -> None:
            log.end("failed", message)
            self._warn(message)
            self._changed()

        self._jobs.cancel("open")
        self._jobs.start("build", work, done, event=log.record, failed=failed)
        self._changed()

    def tested(self, source: Source) -> list[str]:
        """The words that give a command its corpus, and the text to test on."""
        test = self.test_source
        return source.arguments() + (Source(test.paths).arguments("--test") if test else [])

    def build_command(self, settings: Settings) -> str:
        return shell_command(
            "tokenize",
            TOKENIZE,
            *self.source.arguments(),
            "-o",
            self.output,
            *command_line(changed_options(settings)),
        )

    def cancel_build(self) -> None:
        if self.log is not None and self.log.state == "running":
            self._jobs.cancel("build")
            self.log.end("cancelled", "Cancelled. The settings are kept.")
            self._changed()

    def open(
        self,
        path: str,
        then: Callable[[], object],
        source: Source | None = None,
        settings: Settings | None = None,
        output: str | None = None,
    ) -> None:
        """Open a tokenizer with the corpus, settings and name that it had, unless others are given."""

        def work(job: Job) -> tuple[Explorer, Source | None, Settings | None]:
            from ion_engine.families.loading.sources import load

            explorer = Explorer(load(path, cancel=job.cancel))
            own = (
                preferences.settings_of(file) or _settings_in(explorer.tokenizer)
                if explorer.resizable
                else None
            )
            return explorer, None if source else preferences.corpus_of(file), own

        def done(opened: tuple[Explorer, Source | None, Settings | None]) -> None:
            explorer, corpus, own = opened
            self.cancel_build()
            preferences.add_to_history(path)
            if file.exists():
                self._remember(file)
            if own and settings in (None, Settings()):
                self.settings, self.settings_problem = own, ""
            if own and not output and file.is_file():
                self.output = preferences.shortened(file)
            self.chosen_source = corpus or self.chosen_source
            self._saved[explorer.tokenizer] = path
            current = Current(explorer.tokenizer, visible(file.name), explorer.size, explorer, corpus)
            self.adopt(replace(current, origin=f"opened from {path}"))
            then()

        def failed(message: str) -> None:
            self._warn(message)
            self._changed()

        file = Path(os.path.expanduser(path))
        self._jobs.start("open", work, done, failed=failed)
        self._changed()

    def take_size(self, tokenizer: BaseTokenizer, size: int) -> None:
        """Make the current build at another size a new build. The one before stays in the list."""
        assert self.current is not None
        explorer = self.current.explorer
        resized = replace(self.current, tokenizer=tokenizer, size=size, number=0, previous=None, removed=())
        if built := explorer.settings:  # keeps the settings' command true of this tokenizer
            uncapped = built.take_needed and size == explorer.size
            self.set_size(max(size, self.settings.min_vocab), take_needed=uncapped)
            self.adopt(
                _built(resized, replace(built, max_vocab=max(size, built.min_vocab), take_needed=uncapped))
            )
        else:
            self.adopt(replace(resized, origin=f"cut down from #{self.current.number}"))

    def _remember(self, path: Path) -> None:
        preferences.remember(path)
        self._modified[os.path.realpath(path)] = _modified(path)

    def has_changed(self, path: Path) -> bool:
        """Whether another run, such as `ion iterate`, wrote the file since it was opened or saved here."""
        return self._modified.get(os.path.realpath(path)) not in (None, _modified(path))

    def mark_saved(self, tokenizer: BaseTokenizer, path: Path) -> None:
        self._remember(path)
        self.output = self._saved[tokenizer] = str(path)
        if self.current is not None and self.current.tokenizer is tokenizer:
            self._hold(replace(self.current, name=visible(path.name)))
        self._changed()
