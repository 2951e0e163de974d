"""Training a family in a child process: the library's trainers cannot be interrupted, but a process can."""

import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from ion_engine.families.fast import FastTokenizer, encodable
from ion_engine.families.recipes import family_named
from ion_engine.families.superbpe import SuperBPETokenizer
from ion_engine.interface.roles import DEFAULT_SPECIALS
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import CancelCheck, Event, Job, Progress
from ion_engine.runtime.text import check_documents
from ion_engine.tokenizer.formats.rules import Rules
from ion_engine.tokenizer.formats.v2 import rule as v2

MIN_VOCAB = len(DEFAULT_SPECIALS) + 256
WITHIN_LINES = v2.Rules(split_lines=True)

# The library needs some 100 bytes for each character of a text, and gives a text to one thread.
_CHUNKS = re.compile(r".{1,65536}(?:\Z|(?<=\n)(?=\S))|.{1,65536}(?= )|.{1,65536}", re.DOTALL)
# Unlike `multiprocessing`, this does not run the caller's main module again.
_CHILD = "import sys; sys.path[:] = sys.argv[1:]; from ion_engine.families.trainers import main; main()"


@dataclass(frozen=True)
class Training(Event):
    """A tokenizer has begun to train."""

    family: str
    vocab_size: int


def train(
    family: str,
    texts: Iterable[str],
    vocab_size: int = 20_000,
    *,
    limits: Rules = WITHIN_LINES,
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
) -> FastTokenizer:
    """A tokenizer of one of the `FAMILIES`, with at most `vocab_size` tokens, special ones included.

    `limits` are the rules of an ion vocabulary, which SuperBPE then keeps too.
    """
    return train_timed(family, texts, vocab_size, Job(progress, cancel), limits)[0]


def train_timed(
    family: str, texts: Iterable[str], vocab_size: int, job: Job, limits: Rules = WITHIN_LINES
) -> tuple[FastTokenizer, float]:
    """The tokenizer, and the seconds that it took without the start of the process and the hand-over."""
    family = family_named(family)
    if vocab_size < MIN_VOCAB:
        raise IonError(f"A vocabulary of {vocab_size:,} is too small: the minimum is {MIN_VOCAB}.")
    check_documents(texts)
    if limits.IMPLICIT_SPACE:  # such a format has no limits to choose, and keeps its tokens within lines
        limits = WITHIN_LINES
    job.emit(Training(family, vocab_size))
    with tempfile.TemporaryFile() as request:
        pickle.dump((os.getpid(), family, vocab_size, limits), request)
        _write_texts(texts, request, job)
        request.seek(0)
        answer = pickle.loads(_run_child(family, request, job))
    if isinstance(answer, IonError):
        raise answer
    document, seconds = answer
    kind = SuperBPETokenizer if family == "superbpe" else FastTokenizer
    return kind(document, family, family), seconds


def _write_texts(texts: Iterable[str], file: IO[bytes], job: Job) -> None:
    empty = True
    for text in texts:
        for chunk in job.checked(_CHUNKS.finditer(text)):
            empty = empty and chunk[0].isspace()
            pickle.dump(encodable(chunk[0]), file)
    if empty:
        raise IonError("The corpus is empty: there is no text to train on.")
    pickle.dump(None, file)


def _run_child(family: str, request: IO[bytes], job: Job) -> bytes:
    command = [sys.executable, "-c", _CHILD, *map(str, sys.path)]
    with subprocess.Popen(command, stdin=request, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            while True:
                job.check()
                with suppress(subprocess.TimeoutExpired):
                    output, errors = child.communicate(timeout=0.05)
                    break
        finally:
            child.kill()
    if child.returncode:
        lines = errors.decode(errors="replace").strip().splitlines()
        reason = lines[-1] if lines else "its process was killed, perhaps for lack of memory"
        raise IonError(f"Training {family} failed: {reason.rstrip('.')}.")
    return output
