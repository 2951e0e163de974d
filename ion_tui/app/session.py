"""What the user has chosen and made so far, shared by all the screens."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ion_engine
from ion_engine import families
from ion_engine.building.settings import Settings
from ion_engine.evaluation.sizes import ION, Baselines, Explorer
from ion_engine.interface import probing
from ion_engine.runtime.errors import IonError, Message
from ion_engine.runtime.events import Job
from ion_engine.runtime.inputs import Input
from ion_engine.tokenizer.formats.names import RESERVED
from ion_tui.app import preferences
from ion_tui.app.jobs import Jobs
from ion_tui.display.build_log import BuildLog
from ion_tui.display.job_options import DEFAULT_TOKENIZER, TOKENIZE, changed_options, command_line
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
    def before_removals(self) -> Current:
        return self.previous.before_removals if self.removed and self.previous else self

    @property
    def description(self) -> str:
        return f"{self.tokenizer.vocab_size:,} tokens, {visible(self.origin)}"

    def __str__(self) -> str:
        return f"#{self.number} {self.name}"

    def built_with(self, settings: Settings) -> Current:
        flags = shlex.join(command_line(changed_options(settings))) or "the default settings"
        return replace(self, settings=settings, origin=f"built with {flags}")


# A tokenizer to compare or open: a build, `ION` for the current one, or a name as `--against` takes it.
Selection = Current | str


def is_family(selection: Selection) -> bool:
    """Whether it names a kind of tokenizer to train, such as bpe or bpe:8192."""
    return str(selection).partition(":")[0].lower() in families.FAMILIES


def _without_corpus(build: Current) -> Current:
    explorer = build.explorer.at(build.tokenizer)
    previous = build.previous and _without_corpus(build.previous)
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
            implicit_space=rules.IMPLICIT_SPACE,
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


class Session:
    """Lives on the interface's thread. `changed` is called whenever a screen may need redrawing."""

    def __init__(self, jobs: Jobs, changed: Callable[[], None]) -> None:
        self._jobs, self.changed = jobs, changed
        self._modified: dict[str, float] = {}
        self._numbers = count(1)
        self._baselines: tuple[Source, Baselines] | None = None
        self.files: dict[BaseTokenizer, str] = {}
        """Where each tokenizer was saved, or opened from."""
        self.chosen_source: Source | None = None
        self.compared: list[Selection] = [ION, "bpe"]
        """The tokenizers that the Compare pages share: two or more."""
        self.sources_read: list[Source] = []
        """Those that a screen has read besides `source`, which no write may replace either."""
        self.test_source: Source | None = None
        self.conversations: list[Conversation] = []
        """Those to go through in the text box. The first is the one on show."""
        self.catalogues: list[tuple[object, Catalogue]] = []
        """The latest tokenizers whose tokens were counted, each with the corpus that they were counted on."""
        self.shards: dict[BaseTokenizer, str] = {}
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

    @property
    def corpus(self) -> Source | None:
        """The corpus to train and measure beside the current tokenizer: its own, if that is known.

        There is none if a tokenizer was opened with no corpus: the sample has nothing to do with that one.
        """
        return (self.current.source or self.chosen_source) if self.current else self.source

    @property
    def ours(self) -> Current | None:
        """The current tokenizer, if it is one of ion's own, which can be resized, extended and exported."""
        return self.current if self.current and self.current.explorer.resizable else None

    @property
    def size(self) -> int:
        """The size at which other kinds of tokenizer are trained."""
        return self.current.tokenizer.vocab_size if self.current else self.settings.max_vocab

    @property
    def unsaved(self) -> bool:
        return self.current is not None and self.current.tokenizer not in self.files

    def file_of(self, build: Current) -> str:
        """How a command names a build. One that is not saved goes by the name that Save would suggest."""
        return self.files.get(build.tokenizer, self.output)

    @property
    def inputs(self) -> list[Input]:
        """What no write may replace."""
        sources = (self.source, self.test_source, *self.sources_read, *(one.source for one in self.builds))
        return [each for each in (*sources, *self.settings.files) if each]

    @property
    def baselines(self) -> Baselines:
        corpus = self.corpus or _SAMPLE
        if not self._baselines or self._baselines[0] != corpus:
            self._baselines = corpus, Baselines(corpus.open)
        return self._baselines[1]

    @property
    def against(self) -> list[str]:
        """Those of `compared` that `--against` can name."""
        return [one for one in self.compared if isinstance(one, str) and one != ION]

    def set_against(self, names: list[str]) -> None:
        own = [one for one in self.compared if one not in self.against]
        self.compared = [*(own or [ION]), *names]

    def earlier_builds(self) -> dict[Selection, str]:
        """Each build but the current one, newest first, with its description."""
        return {
            build: f"{'saved' if build.tokenizer in self.files else 'unsaved'}, {build.description}"
            for build in reversed(self.builds)
            if build is not self.current
        }

    def build_of(self, selection: Selection) -> Current | None:
        if isinstance(selection, Current):
            return selection
        return self.current if selection == ION else None

    def _hold(self, current: Current) -> None:
        """Make it the current one, and list it in place of its earlier state."""
        self.current = current
        others = (build for build in self.builds if build.number != current.number)
        self.builds = sorted([*others, current], key=lambda build: build.number)
        self.changed()

    def adopt(self, current: Current) -> None:
        self._jobs.cancel("prepare", "open")
        if current.explorer.has_corpus:  # which may take gigabytes, so only one build keeps its own
            self.builds = list(map(_without_corpus, self.builds))
        self.chosen_source = self.chosen_source or current.source
        self._hold(replace(current, number=current.number or next(self._numbers)))

    def set_size(self, size: int, *, take_needed: bool = False) -> None:
        self.settings = replace(self.settings, max_vocab=size, take_needed=take_needed)

    def restore(self, build: Current) -> None:
        """Return to an earlier build, and to the choices that made it."""
        if build.source and build.settings:
            self.chosen_source, self.settings, self.settings_problem = build.source, build.settings, ""
        self.adopt(build)

    def undo(self) -> None:
        if self.current and (earlier := self.current.previous):
            self.builds.remove(self.current)
            self.adopt(earlier)

    async def build(self) -> None:
        source = self.chosen_source = self.source  # the sample too now counts as chosen
        settings, self.conversations = self.settings, []
        preferences.add_to_history(*source.paths)
        log = self.log = BuildLog(source.name, settings)
        self._jobs.cancel("open")
        self.changed()
        try:
            explorer = await self._jobs.run(
                "build", lambda job: Explorer.build(source.open(job.progress), settings, job), log.record
            )
        except IonError as error:
            log.end("failed", Message(error))
            self.changed()
            raise
        log.end("done", explorer.summary())
        self._baselines = None  # the files may have changed since the last build
        self.adopt(
            Current(explorer.tokenizer, source.name, explorer.size, explorer, source).built_with(settings)
        )

    def tested(self, source: Source) -> list[str]:
        """The words that give a command its corpus, and the text to test on."""
        test = self.test_source
        return source.arguments() + (Source(test.paths).arguments("--test") if test else [])

    def build_command(self, settings: Settings) -> str:
        flags = command_line(changed_options(settings))
        return shell_command("tokenize", TOKENIZE, *self.source.arguments(), "-o", self.output, *flags)

    def cancel_build(self) -> None:
        if self.log and self.log.state == "running":
            self._jobs.cancel("build")
            self.log.end("cancelled", "Cancelled. The settings are kept.")
            self.changed()

    async def open(
        self,
        path: str,
        source: Source | None = None,
        settings: Settings | None = None,
        output: str | None = None,
    ) -> None:
        """Open a tokenizer with the corpus, settings and name that it had, unless others are given."""
        file = Path(os.path.expanduser(path))

        def work(job: Job) -> tuple[Explorer, Source | None, Settings | None]:
            explorer = Explorer(ion_engine.load(path, cancel=job.cancel))
            corpus, built_with = preferences.build_of(file)
            own = (built_with or _settings_in(explorer.tokenizer)) if explorer.resizable else None
            return explorer, None if source else corpus, own

        try:
            explorer, corpus, own = await self._jobs.run("open", work)
        except IonError:
            self.changed()  # for a page that was waiting
            raise
        self.cancel_build()
        preferences.add_to_history(path)
        self.files[explorer.tokenizer] = path
        if file.exists():  # or it is a name on the Hub
            self._remember(file)
        if own and settings in (None, Settings()):
            self.settings, self.settings_problem = own, ""
        if own and not output and file.is_file():
            self.output = preferences.shortened(file)
        self.chosen_source = corpus or self.chosen_source
        name, origin = visible(file.name), f"opened from {path}"
        self.adopt(Current(explorer.tokenizer, name, explorer.size, explorer, corpus, origin=origin))

    def take_size(self, current: Current, tokenizer: BaseTokenizer, size: int) -> None:
        """Make a build at another size a new build. The one before stays in the list."""
        resized = replace(current, tokenizer=tokenizer, size=size, number=0, previous=None, removed=())
        if built := current.explorer.settings:  # keeps the settings' command true of this tokenizer
            uncapped = built.take_needed and size == current.explorer.size
            self.set_size(max(size, self.settings.min_vocab), take_needed=uncapped)
            built = replace(built, max_vocab=max(size, built.min_vocab), take_needed=uncapped)
            self.adopt(resized.built_with(built))
        else:
            self.adopt(replace(resized, origin=f"cut down from #{current.number}"))

    def _remember(self, path: Path) -> None:
        preferences.remember(path)
        self._modified[os.path.realpath(path)] = os.path.getmtime(path)

    def has_changed(self, path: Path) -> bool:
        """Whether another run, such as `ion iterate`, wrote the file since it was opened or saved here."""
        return self._modified.get(os.path.realpath(path)) not in (None, os.path.getmtime(path))

    def mark_saved(self, tokenizer: BaseTokenizer, path: Path) -> None:
        self._remember(path)
        self.output = self.files[tokenizer] = str(path)
        if self.current and self.current.tokenizer is tokenizer:
            self._hold(replace(self.current, name=visible(path.name)))
