"""How `ion` ends when something goes wrong: one line or none, a non-zero status, and no traceback."""

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import click

from ion_engine.runtime.errors import Cancelled, IonError
from ion_tui.display.messages import with_flags
from ion_tui.display.text import visible

SIGNALLED = 128  # shells report a death by signal as this plus the signal's number


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()  # so that a full disk is met here, and not while the interpreter exits
    except click.UsageError as error:
        message = " ".join(error.format_message().split())
        if not message.endswith((".", "?", "?)")):
            message += "."
        hint = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
        _fail(message + hint, error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except IonError as error:
        _fail(with_flags(error))
    except (click.Abort, Cancelled):
        sys.exit(SIGNALLED + signal.SIGINT)
    except BrokenPipeError:
        sys.exit(1)
    except OSError as error:
        _fail(f"{error.filename or 'Cannot write the output'}: {error.strerror or error}.")
    except MemoryError:
        _fail("Out of memory. Give a build a lower --max-memory, or read less with --max-samples.")


def _fail(message: str, status: int = 1) -> NoReturn:
    with suppress(OSError):
        click.echo(f"Error: {visible(message)}", err=True)
    sys.exit(status)


@contextmanager
def clean_exits() -> Iterator[None]:
    """Make Ctrl+C and a kill unwind the stack, so that every draft file is removed on the way out."""
    received: list[int] = []

    def stop(number: int, frame: Any) -> None:
        received.append(number)
        raise SystemExit(SIGNALLED + number)

    def stop_again(unraisable: Any) -> None:
        # A finalizer or a compiler's callback swallows the exception that `stop` raises inside it.
        if received:
            threading.Timer(0.05, signal.raise_signal, received[:1]).start()
        else:
            sys.__unraisablehook__(unraisable)

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), stop)
    sys.unraisablehook = stop_again
    warnings.formatwarning = lambda message, *_: f"Warning: {visible(str(message))}\n"  # type: ignore[assignment]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        yield
    except Exception:
        if not received:
            raise
        sys.exit(SIGNALLED + received[0])  # compiled code rewraps an interruption as an error of its own
    finally:
        try:
            sys.stdout.flush()
        except OSError:  # what cannot be written would be reported again as the interpreter exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
