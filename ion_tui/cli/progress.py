"""The engine's events, drawn on stderr: live bars on a terminal, and a line for each finished step."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich import progress as bars
from rich.table import Column
from rich.text import Text

from ion_engine import events
from ion_tui.cli.console import err
from ion_tui.display.messages import with_flags
from ion_tui.display.progress import step_of


def show_notice(event: events.Event) -> None:
    if isinstance(event, events.Notice):
        err.print(Text(with_flags(event.message), "yellow"), soft_wrap=True)


class Reporter:
    """A progress callback. For events of its own, a command calls `step`."""

    def __init__(self, display: bars.Progress, listener: events.Progress | None, brief: bool) -> None:
        self._display, self._listener, self._brief = display, listener, brief
        self._tasks: dict[str, bars.TaskID] = {}
        self._finished: set[str] = set()
        self._compiling = False

    def step(self, name: str, fraction: float | None, detail: str = "") -> None:
        """Move the bar called `name`: to `fraction` of its length, or to and fro if that is `None`."""
        if fraction is None or fraction < 1:
            self._finished.discard(name)
            if name not in self._tasks:
                self._tasks[name] = self._display.add_task(name, total=None, detail=detail)
            total = None if fraction is None else 1
            self._display.update(self._tasks[name], total=total, completed=fraction, detail=detail)
        elif name not in self._finished:
            self._finished.add(name)
            if name in self._tasks:
                self._display.remove_task(self._tasks.pop(name))
            err.print(Text.assemble(("✓ ", "green"), (f"{name:<11} ", "bold"), detail), soft_wrap=True)

    def __call__(self, event: events.Event) -> None:
        if self._listener:
            self._listener(event)
        show_notice(event)
        if isinstance(event, events.Compiling) and not self._compiling:
            self._compiling = True
            err.print(Text("Compiling kernels. Only the first run does this.", "dim"), soft_wrap=True)
        if step := step_of(event):
            if self._brief and not hasattr(event, "result"):
                self.step("Working", None, f"{step.name}: {step.detail}")
            else:
                self.step(*step)


@contextmanager
def reporting(listener: events.Progress | None = None, *, brief: bool = False) -> Iterator[Reporter]:
    """`listener` hears every event too. `brief` is for many builds in a row: only results get a line."""
    display = bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description:<11}", "bold", markup=False),
        bars.BarColumn(bar_width=20),
        bars.TextColumn("{task.fields[detail]}", markup=False, table_column=Column(no_wrap=True)),
        bars.TimeElapsedColumn(),
        console=err,
        transient=True,
        redirect_stdout=False,  # results must reach stdout, wherever that leads
    )
    with display if err.is_interactive else nullcontext():
        yield Reporter(display, listener, brief)
