"""The `ion` program, which joins the commands and the app. Neither of those imports the other."""

import atexit
import gc
import os
from typing import Any

from ion_tui import cli


def _open_app(*arguments: Any) -> int:
    from ion_tui.app.application import run

    return run(*arguments)


def main() -> None:
    # The process is ours, so here the Hub's clients may be told not to draw over ion's own progress.
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("DATASETS_VERBOSITY", "critical")
    os.environ.setdefault("HF_HUB_VERBOSITY", "critical")
    # Collecting garbage while Numba is imported, and again at exit, took a fifth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    cli.main(_open_app)


if __name__ == "__main__":
    main()
