"""Times the app as a user meets it: the installed `ion` in a pseudo-terminal, from a key to its answer.

    python benchmarks/app_latency.py CORPUS

CORPUS should take some seconds to build. Run it on a quiet machine, after the kernels have been compiled.
"""

import os
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import click
import pexpect

from ion_engine import Tokenizer, build
from ion_engine.corpus import Corpus

LEFT, RIGHT, ESCAPE, QUIT, HELP = "\x1b[D", "\x1b[C", "\x1b", "\x11", "?"
LEAVE_SCREEN = "\x1b[?1049l"
LARGE_VOCABULARY = 500_000


class Terminal:
    def __init__(self, arguments: list[str], folder: str) -> None:
        self.started = time.perf_counter()
        self.seen = b""
        environment = os.environ | {"TERM": "xterm-256color", "XDG_CONFIG_HOME": folder}
        ion = str(Path(sys.executable).with_name("ion"))
        self.process = pexpect.spawn(ion, arguments, dimensions=(40, 140), env=environment)
        self.process.delaybeforesend = None

    def _read(self, seconds: float) -> None:
        try:
            self.seen += self.process.read_nonblocking(2**16, seconds)
        except pexpect.TIMEOUT:
            return

    def wait(self, text: str, patience: float = 300) -> None:
        """Until `text` has been drawn since the last key."""
        deadline = time.perf_counter() + patience
        while text.encode() not in self.seen:
            if time.perf_counter() > deadline:
                raise click.ClickException(f"{text!r} was never drawn.")
            self._read(0.005)

    def rest(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while time.perf_counter() < deadline:
            self._read(0.01)

    def press(self, keys: str, answer: str) -> float:
        self.seen = b""
        started = time.perf_counter()
        for start in range(0, len(keys), 1024):  # reading as well, so that neither side's buffer fills
            self.process.send(keys[start : start + 1024])
            self._read(0)
        self.wait(answer)
        return time.perf_counter() - started

    def start_build(self) -> None:
        self.wait("First lines")
        self.press("2", "Vocabulary size")
        self.rest(0.5)
        self.press("b", "Escape cancels")


@contextmanager
def running(*arguments: str) -> Iterator[Terminal]:
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(list(arguments), folder)
        try:
            yield terminal
        finally:
            terminal.process.kill(signal.SIGKILL)
            terminal.process.wait()


def report(name: str, seconds: list[float], target: float | None = None) -> None:
    median, worst = statistics.median(seconds) * 1000, max(seconds) * 1000
    goal = f"target {target * 1000:,.0f}" if target else ""
    click.echo(f"{name:<44}{len(seconds):>4} times  median {median:>6,.0f} ms  worst {worst:>6,.0f}  {goal}")


def first_frame(repeats: int) -> None:
    seconds = []
    for _ in range(repeats):
        with running() as terminal:
            terminal.wait("Make a tokenizer")
            seconds.append(time.perf_counter() - terminal.started)
    report("first frame", seconds, 1)


def keys_during_a_build(corpus: str, repeats: int) -> None:
    helps, changes = [], []
    for _ in range(repeats):
        with running(corpus) as terminal:
            terminal.start_build()
            terminal.rest(0.5)
            helps.append(terminal.press(HELP, "Everywhere"))
            terminal.press(HELP, "Progress")
            terminal.rest(0.2)
            changes.append(terminal.press("2", "Vocabulary size"))
    report("opening the help, during a build", helps, 0.1)
    report("changing screens, during a build", changes, 0.1)
    with running(corpus) as terminal:
        terminal.start_build()
        terminal.press("2", "Vocabulary size")
        seconds = []
        for key, answer in cycle([(RIGHT, "22,000"), (LEFT, "20,000")]):
            terminal.rest(0.1)
            if b"unsaved" in terminal.seen:
                break
            seconds.append(terminal.press(key, answer))
        report("a key, during a build", seconds, 0.1)


def stopping(corpus: str, repeats: int) -> None:
    cancels, quits = [], []
    for delay in (0.3, 1.5, 3)[:repeats]:
        with running(corpus) as terminal:
            terminal.start_build()
            terminal.rest(delay)
            if b"unsaved" in terminal.seen:
                break
            cancels.append(terminal.press(ESCAPE, "Cancelled"))
            terminal.press("b", "Escape cancels")
            terminal.rest(delay)
            if b"unsaved" in terminal.seen:
                break
            started = time.perf_counter()
            terminal.press(QUIT, LEAVE_SCREEN)
            terminal.process.expect(pexpect.EOF)
            quits.append(time.perf_counter() - started)
    report("Escape, during a build", cancels, 1)
    report("quitting, during a build", quits, 2)


def preview() -> None:
    with running("sample") as terminal:
        terminal.start_build()
        terminal.wait("Try it")
        terminal.press("\r", "unseen text")
        terminal.rest(15)
        terminal.press("\t\t", "◉")
        upwards = (22, 25, 28, 32, 36)  # the sample fills only about 40,000
        moves = [(RIGHT, size) for size in upwards] + [
            (LEFT, size) for size in (*upwards[-2::-1], 20, 18, 16)
        ]
        seconds = []
        for key, size in moves:
            # The box writes the size too, but only the new token count puts a colour change after its space.
            seconds.append(terminal.press(key, f"m{size},000 \x1b"))
            terminal.rest(0.1)
        report("the slider, on the sample", seconds, 0.2)
        terminal.press("\x1b[Z\x1b[Z", "Clear")  # Shift+Tab
        text = " ".join(Corpus("sample")).encode("ascii", "ignore").decode()[: 2**20]
        report(
            "pasting 1 MB, until it shows", [terminal.press(f"\x1b[200~{text}\x1b[201~", "more characters")]
        )
        seconds = []
        for count in range(1, 21):
            seconds.append(terminal.press("q", "q" * count))
            terminal.rest(0.1)
        report("a key, while that is tokenized", seconds, 0.1)


def large_vocabulary() -> None:
    small = build(Corpus("sample"))
    words = (
        f" {number:x}".translate(str.maketrans("0123456789", "ghijklmnop")) for number in range(2**24, 2**25)
    )
    entries = ((id, (next(words).encode(), "word")) for id in range(small.vocab_size, LARGE_VOCABULARY))
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "large.json")
        Tokenizer(small.vocabulary.with_entries(entries)).save(path)
        with running("sample", "-t", path) as terminal:
            terminal.wait("500,000 ")
            report("opening 500,000 tokens", [time.perf_counter() - terminal.started])
            terminal.wait("characters")
            terminal.press(ESCAPE, "Next page")
            report("listing them", [terminal.press("]", "500,000 of 500,000")])
            terminal.wait("Counted on")
            terminal.rest(1)
            report("going to their end", [terminal.press("G", "499999")], 0.1)
            terminal.press("/", "f2")
            report("searching them", [terminal.press(key, " of 500,000") for key in "united"])


@click.command(help=__doc__)
@click.argument("corpus")
@click.option("--quick", is_flag=True, help="Time only the keys during a build.")
@click.option(
    "--repeats", type=click.IntRange(1), default=5, help="How often to restart the app for a figure."
)
def main(corpus: str, quick: bool, repeats: int) -> None:
    keys_during_a_build(corpus, repeats)
    if quick:
        return
    first_frame(repeats)
    stopping(corpus, repeats)
    preview()
    large_vocabulary()


if __name__ == "__main__":
    main()
