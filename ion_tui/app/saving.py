"""Writing files and quitting, with the questions that keep anything from being lost."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ion_engine.runtime.errors import Message, Setting
from ion_engine.runtime.events import Job
from ion_engine.runtime.files import explained, guard, sole_writer
from ion_tui.app import preferences
from ion_tui.app.base import BaseApp
from ion_tui.app.dialogs.questions import AskPath, Question
from ion_tui.app.session import Current
from ion_tui.display.messages import with_labels


def _confirm(
    app: BaseApp, question: Question, yes: Callable[[], object], no: Callable[[], object] = lambda: None
) -> None:
    def answered(answer: str | None) -> None:
        app.call_later(yes if answer else no)

    app.push_screen(question, answered)


def write_asking(
    app: BaseApp,
    name: str,
    work: Callable[[Job, bool], Any],
    done: Callable[[Any], object],
    failed: Callable[[Message], object],
    **listeners: Any,
) -> None:
    """Run `work(job, force)`. If it meets files that ion did not write, ask, and run it again with force."""

    def start(force: bool) -> None:
        app.jobs.start(name, lambda job: work(job, force), done, failed=refused, **listeners)

    def refused(message: Message) -> None:
        if any(isinstance(part, Setting) and part.name == "force" for part in message.parts):
            question = Question("Replace?", with_labels(message), cancel="Keep the files", yes="Replace")
            kept = Message("Nothing was replaced. Choose another name.")
            _confirm(app, question, lambda: start(force=True), lambda: failed(kept))
        else:
            failed(message)

    start(force=False)


def confirm_replacing(app: BaseApp, path: str | None, proceed: Callable[[], object]) -> None:
    """Call `proceed`, after asking if `path` is a file, or a folder with an earlier result.

    The engine replaces its own files unasked, as a command should. Here one stray Enter would do it.
    """
    from ion_engine.runtime.output import recorded

    if path and (os.path.isfile(path) or recorded(Path(path))):
        news = (
            f"{path} {'already exists' if os.path.isfile(path) else 'holds an earlier result'}. Replace it?"
        )
        _confirm(app, Question("Replace?", news, cancel="Keep it", yes="Replace"), proceed)
    else:
        proceed()


def ask_where(
    app: BaseApp,
    title: str,
    explanation: str,
    suggestion: str,
    work: Callable[[Path, Job, bool], Any],
    done: Callable[[Path, Any], object],
    *,
    name: str = "",
    inputs: list[Any] | None = None,
    **listeners: Any,
) -> None:
    """Ask for a path, and run `work(path, job, force)`. If that fails, ask again with the path as typed."""

    def ask(typed: object, problem: str = "") -> None:
        app.push_screen(AskPath(title, explanation, str(typed), problem), chosen)

    def chosen(path: Path | None) -> None:
        if path is None:
            return

        def confirm(heading: str, question: str, verb: str) -> None:
            dialog = Question(heading, question, cancel="Change the path", yes=verb)
            _confirm(app, dialog, lambda: write(path), lambda: ask(path))

        def checked(_: None) -> None:
            if os.path.exists(path):
                news = "was changed by another program" if app.session.has_changed(path) else "already exists"
                confirm("Overwrite?", f"{path} {news}. Write over it?", "Overwrite")
            elif not os.path.exists(path.parent):
                confirm("New folder?", f"There is no folder {path.parent}. Create it?", "Create it")
            else:
                write(path)

        read = inputs or app.session.inputs  # searching them takes time if one is a large folder
        app.jobs.start("guard", lambda _: guard([path], read), checked, failed=lambda why: ask(path, why))

    def write(path: Path) -> None:
        def run(job: Job, force: bool) -> Any:
            with explained(path):
                path.parent.mkdir(parents=True, exist_ok=True)
            return work(path, job, force)

        def written(result: Any) -> None:
            preferences.add_to_history(str(path))
            done(path, result)

        # With a name of its own, a write cannot be cancelled by a later one.
        write_asking(app, name or f"write {id(run)}", run, written, lambda why: ask(path, why), **listeners)

    ask(suggestion)


def save(app: BaseApp, then: Callable[[], object] | None = None) -> None:
    current, inputs = app.session.current, app.session.inputs
    assert current is not None
    changes = current.changes

    def work(path: Path, job: Job, force: bool) -> None:
        from ion_engine.runtime.files import check_output
        from ion_engine.tokenizer.changes import check_with_changes

        (check_with_changes if changes else check_output)(path, inputs)
        with sole_writer(path):
            if current.iteration is None:
                current.tokenizer.save(path)
            else:  # which also lists any ids that changed meaning
                replace(current.iteration, tokenizer=current.tokenizer, replaced=changes).save(path)  # type: ignore[arg-type]
        if current.source is not None:
            preferences.remember_build(path, current.source, current.settings)

    def done(path: Path, _: None) -> None:
        app.session.mark_saved(current.tokenizer, path)
        app.tell(f"Saved {current.tokenizer.vocab_size:,} tokens to {path}")
        if then is not None:
            then()

    ask_where(app, "Save the tokenizer", "The file to write:", app.session.output, work, done)


def confirm_quitting(app: BaseApp, saved_one: bool = False) -> None:
    """Quit, once each build is saved or the user gives the rest up."""
    session = app.session
    unsaved = [build for build in session.builds if not session.is_saved(build)]

    def line(build: Current) -> str:
        folder = session.shards.get(build.tokenizer)
        needed = f"\n   The shards in “{folder}” cannot be decoded without it." if folder else ""
        return f"#{build.number} {build.name}: {build.description}{needed}"

    def answered(answer: str | None) -> None:
        if answer == "save":
            session.restore(unsaved[-1])
            if saved_one:  # or Save would suggest the file that was just written
                session.output = str(Path(session.output).with_name(f"tokenizer-{unsaved[-1].number}.json"))
            save(app, lambda: confirm_quitting(app, saved_one=True))
        elif answer == "discard":
            app.exit()

    if unsaved:
        news = "\n".join(["Not saved:", *map(line, unsaved)])
        answers = {
            "save": f"Save #{unsaved[-1].number}",
            "discard": "Quit without saving",
            "cancel": "Cancel",
        }
        question = Question("Quit?", news, **answers)
        question.id = "quitting"
        app.push_screen(question, answered)
    else:
        app.exit()
