"""What long jobs report, and the handle through which they report it and learn of a cancellation."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from ion_engine.runtime.errors import Cancelled


@dataclass(frozen=True)
class Event:
    """The base of all events. A listener ignores the kinds that it does not know."""


@dataclass(frozen=True)
class Notice(Event):
    """One line that the user should see, such as a skipped file or a default that was chosen."""

    message: str


@dataclass(frozen=True)
class Compiling(Event):
    """A kernel is being compiled, which happens on the first run only."""

    kernel: str


@dataclass(frozen=True)
class Reading(Event):
    """Running totals of the text read."""

    documents: int
    bytes: int


@dataclass(frozen=True)
class Counted(Event):
    """The text is split into units. `sampled_bytes` is below `bytes` if the build works on a sample."""

    documents: int
    bytes: int
    sampled_bytes: int
    words: int
    units: int
    distinct_units: int


@dataclass(frozen=True)
class Reviewed(Event):
    """For each reason to look at a token, how many of those just selected it applies to."""

    counts: dict[str, int]


class Phrase(NamedTuple):
    """A discovered phrase, as a reader would see it. `score` is its normalised PMI."""

    text: str
    frequency: int
    score: float


@dataclass(frozen=True)
class LayerProgress(Event):
    """Discovery layer `layer` of `layers`, counted from 1. It has ended when `fraction` is 1.

    `units` have been examined in `seconds`; `found` and `best` (real multi-word phrases first) are
    of this layer alone.
    """

    layer: int
    layers: int
    fraction: float
    units: int
    seconds: float
    found: int
    best: tuple[Phrase, ...]


@dataclass(frozen=True)
class SelectionProgress(Event):
    """One round of selection, with the tokens per word that it reached on the training text."""

    round: int
    rounds: int
    tokens_per_word: float


@dataclass(frozen=True)
class Scoring(Event):
    """The `base`, `untuned` or `tuned` model is being measured, until there is a result."""

    model: str
    bits_per_byte: float | None


@dataclass(frozen=True)
class Tuning(Event):
    """A model has trained on `tokens` for `seconds`. It has ended when `fraction` is 1."""

    fraction: float
    seconds: float
    tokens: int
    loss: float


@dataclass(frozen=True)
class Replying(Event):
    """The base has written `replies` to learn from. It has ended when `fraction` is 1."""

    fraction: float
    replies: int


@dataclass(frozen=True)
class Checking(Event):
    """An extended model is being compared with its base on `measure`. It has ended when `fraction` is 1."""

    measure: str
    fraction: float


Item = TypeVar("Item")
Progress = Callable[[Event], None]
CancelCheck = Callable[[], bool]


@dataclass(frozen=True)
class Job:
    """A caller's progress callback and cancel check, either of which may be absent."""

    progress: Progress | None = None
    cancel: CancelCheck | None = None

    @property
    def silent(self) -> "Job":
        """For a step whose progress would mislead the listener. It can still be cancelled."""
        return Job(cancel=self.cancel)

    def check(self) -> None:
        if self.cancel is not None and self.cancel():
            raise Cancelled

    def checked(self, items: Iterable[Item]) -> Iterator[Item]:
        """The items, with a look at the cancel check before each."""
        for item in items:
            self.check()
            yield item

    def emit(self, event: Event) -> None:
        self.check()
        if self.progress is not None:
            self.progress(event)


UNWATCHED = Job()  # nobody listens to it, or can cancel it
