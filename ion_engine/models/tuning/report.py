"""How an extended model compares with its base, and whether to ship it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Verdict = Literal["ship", "worse", "lost"]

MIN_BYTES = 2000  # on less text than this, a percentage would be noise
BITS = ("held_out", "other", "replies")  # bits per byte on each kind of text; lower is better
AGREEMENT = "agreement"  # how often the greedy reply to a held-out prompt is the base's
SKILLS = (AGREEMENT, "copying", "recall", "stopping")  # shares from 0 to 1; higher is better
MIN_PROMPTS = 20  # agreement on fewer does not show that a model is fit
FEW_BITS = 0.25  # a byte, as for replies that are mostly fixed text. A percentage of fewer would mislead.
SPEED = "bytes_per_token"
# By how much a model may be worse: as a share of the base's bits, and in points of a skill.
AS_GOOD = dict.fromkeys(SKILLS, 0.05) | dict.fromkeys(BITS, 0.03)
LOST = dict.fromkeys(AS_GOOD, 0.15)


class Measure(NamedTuple):
    """Both models' figures, over `amount` bytes, or for a skill that many probes."""

    base: float
    extended: float
    amount: int


class Answer(NamedTuple):
    prompt: str
    base: str
    extended: str


@dataclass(frozen=True)
class ExtensionReport:
    """`measures` has the names in `BITS`, `SKILLS` and `SPEED`, except those that could not be measured,
    and skills that the base itself lacks.

    Unless `unseen`, the corpus has changed, and the model may have learnt from the text of "held_out".
    """

    measures: dict[str, Measure]
    answers: list[Answer]
    unseen: bool = True
    for_task: bool = False  # then only agreement can show that the model is fit

    def harm(self, name: str) -> float:
        base, extended, _ = self.measures[name]
        return (extended - base) / max(base, FEW_BITS) if name in BITS else base - extended

    def beyond(self, limits: dict[str, float]) -> list[str]:
        """The measures on which the model is worse than its base by more than `limits` allow."""
        return [name for name in limits if name in self.measures and round(self.harm(name), 6) > limits[name]]

    @property
    def verdict(self) -> Verdict:
        """It is "worse" too if nothing that was measured shows that the model still does its work."""
        if self.beyond(LOST):
            return "lost"
        agreement, skills = self.measures.get(AGREEMENT), self.measures.keys() & {"copying", "recall"}
        is_shown = agreement.amount >= MIN_PROMPTS if agreement else skills and not self.for_task
        return "ship" if is_shown and not self.beyond(AS_GOOD) else "worse"
