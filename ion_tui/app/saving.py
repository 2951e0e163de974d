"""Writing files and quitting, with the questions that keep anything from being lost."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ion_engine.runtime.errors import Cancelled, IonError, Message, Setting
from ion_engine.runtime.events import Job
from ion_engine.runtime.files import check_output, explained, guard, sole_writer
from ion_tui.app import preferences
from ion_tui.app.base import BaseApp
from ion_tui.app.dialogs.questions import AskPath, question
from ion_tui.display.messages import with_labels


async def _confirmed(app: BaseApp, title: str, text: str, no: str, yes: str) -> Any:
    return await app.push_screen(question(title, text, cancel=no, yes=yes), wait_for_dismiss=True)


async def write_asking(app: BaseApp, name: str, work: Callable[..., Any], *listeners: Any) -> Any:
    """Run `work(job, force)`. If it meets files that ion did not write, ask, and run it again with force."""
    try:
        return await app.jobs.run(name, partial(work, force=False), *listeners)
    except IonError as error:
        if not any(isinstance(part, Setting) and part.name == "force" for part in Message(error).parts):
            raise
        if not await _confirmed(app, "Replace?", with_labels(error), "Keep the files", "Replace"):
            raise IonError("Nothing was replaced. Choose another name.") from None
    return await app.jobs.run(name, partial(work, force=True), *listeners)


async def confirm_replacing(app: BaseApp, path: str) -> None:
    """Ask if `path` is a file, or a folder with an earlier result.

    The engine replaces its own files unasked, as a command should. Here one stray Enter would do it.
    """
    from ion_engine.runtime.output import recorded

    if os.path.isfile(path) or recorded(Path(path)):
        news = "already exists" if os.path.isfile(path) else "holds an earlier result"
        await app.ask(question("Replace?", f"{path} {news}. Replace it?", cancel="Keep it", yes="Replace"))


async def _may_write(app: BaseApp, path: Path) -> Any:
    if os.path.exists(path):
        news = "was changed by another program" if app.session.has_changed(path) else "already exists"
        return await _confirmed(
            app, "Overwrite?", f"{path} {news}. Write over it?", "Change the path", "Overwrite"
        )
    return os.path.exists(path.parent) or await _confirmed(
        app, "New folder?", f"There is no folder {path.parent}. Create it?", "Change the path", "Create it"
    )


async def ask_where(
    app: BaseApp,
    title: str,
    explanation: str,
    path: Any,
    work: Callable[[Path, Job, bool], Any],
    name: str = "",
    event: Callable | None = None,
    inputs: list[Any] | None = None,
) -> tuple[Path, Any]:
    """Suggest `path`, and run `work(path, job, force)`. If that fails, ask again with the path as typed."""

    def write(job: Job, force: bool) -> Any:
        with explained(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        return work(path, job, force)

    path, inputs = await app.ask(AskPath(title, explanation, path)), inputs or app.session.inputs
    while path:
        problem = ""
        try:
            await app.jobs.run("guard", lambda _: guard([path], inputs))  # noqa: B023 (slow on a large folder)
            if await _may_write(app, path):
                # With a name of its own, a write cannot be cancelled by a later one.
                result = await write_asking(app, name or f"write {id(write)}", write, event)
                preferences.add_to_history(str(path))
                return path, result
            if app.in_dialog:  # quitting closed the question, and asks for a path of its own
                break
        except IonError as error:
            problem = with_labels(error)
        path = await app.push_screen(AskPath(title, explanation, path, problem), wait_for_dismiss=True)
    raise Cancelled


async def save(app: BaseApp) -> None:
    current, inputs = app.session.current, app.session.inputs
    assert current is not None

    def work(path: Path, job: Job, force: bool) -> None:
        from ion_engine.tokenizer.changes import check_with_changes

        (check_with_changes if current.changes else check_output)(path, inputs)
        with sole_writer(path):
            if current.iteration is None:
                current.tokenizer.save(path)
            else:  # which also lists any ids that changed meaning
                replace(current.iteration, tokenizer=current.tokenizer, replaced=current.changes).save(path)  # type: ignore[arg-type]
        if current.source:
            preferences.remember_build(path, current.source, current.settings)

    path, _ = await ask_where(app, "Save the tokenizer", "The file to write:", app.session.output, work)
    app.session.mark_saved(current.tokenizer, path)
    app.tell(f"Saved {current.tokenizer.vocab_size:,} tokens to {path}")


async def save_before_quitting(app: BaseApp) -> None:
    """Return once each build is saved, or the user gives the rest up."""
    session, saved_one = app.session, False
    while unsaved := [build for build in session.builds if build.tokenizer not in session.files]:
        lines = ["Not saved:"]
        for build in unsaved:
            lines.append(f"{build}: {build.description}")
            if folder := session.shards.get(build.tokenizer):
                lines.append(f"   The shards in “{folder}” cannot be decoded without it.")
        last = unsaved[-1]
        dialog = question(
            "Quit?",
            "\n".join(lines),
            save=f"Save #{last.number}",
            discard="Quit without saving",
            cancel="Cancel",
        )
        dialog.id = "quitting"
        answer = await app.push_screen(dialog, wait_for_dismiss=True)
        if answer is None:
            raise Cancelled
        if answer == "discard":
            return
        while app.in_dialog:
            app.screen.dismiss()
        session.restore(last)
        if saved_one:  # or Save would suggest the file that was just written
            session.output = str(Path(session.output).with_name(f"tokenizer-{last.number}.json"))
        await save(app)
        saved_one = True
