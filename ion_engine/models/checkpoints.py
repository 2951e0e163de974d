"""The file from which interrupted training resumes."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_engine.runtime.files import atomic_write

CHECKPOINT_SECONDS = 30


class Checkpoint:
    def __init__(self, path: Path, job: Job) -> None:
        self.path, self._cancel = path, job.cancel
        self._next = time.monotonic() + CHECKPOINT_SECONDS

    @property
    def is_due(self) -> bool:
        """Whether it is time to save, or the job is about to stop."""
        return time.monotonic() >= self._next or bool(self._cancel and self._cancel())

    def save(self, *state: Any) -> None:
        started = time.monotonic()
        with atomic_write(self.path) as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:  # torch's own, which hides the failed write behind it
                raise error.__context__ or error from None
        # A large model is saved less often, so that saving takes a twentieth of the time at most.
        self._next = started + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - started))

    def restore(self, load: Callable[..., None]) -> None:
        """Call `load` with the arguments of the last `save`, if there was one."""
        try:
            if self.path.exists():
                load(*torch.load(self.path, "cpu", weights_only=True))
        except Exception as error:
            raise IonError(f"{self.path} is damaged: delete it to train from the start.") from error
