"""What the engine has reported of one build, for the screen that draws it."""

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal

from ion_engine import events
from ion_engine.building.settings import Settings
from ion_tui.display.progress import Step, step_of

_MAX_PHRASES = 60


@dataclass
class BuildLog:
    corpus: str
    settings: Settings
    state: Literal["running", "done", "cancelled", "failed"] = "running"
    outcome: str = ""
    needs_a_look: str = ""
    compiling: bool = False
    steps: dict[str, Step] = field(default_factory=dict)
    counted: events.Counted | None = None
    layers: dict[int, events.LayerProgress] = field(default_factory=dict)
    rounds: list[events.SelectionProgress] = field(default_factory=list)

    def record(self, event: events.Event) -> None:
        if step := step_of(event):
            self.steps[step.name] = step
        self.compiling = isinstance(event, events.Compiling)
        match event:
            case events.Counted():
                self.counted = event
            case events.LayerProgress():
                self.layers[event.layer] = event
            case events.SelectionProgress():
                self.rounds.append(event)
            case events.Reviewed() if any(event.counts.values()):
                counts = ", ".join(f"{reason} {count:,}" for reason, count in event.counts.items())
                self.needs_a_look = f"Tokens that need a look: {counts}."

    def end(self, state: Literal["done", "cancelled", "failed"], outcome: str) -> None:
        self.state, self.outcome, self.compiling = state, outcome, False

    def best_phrases(self) -> list[events.Phrase]:
        """Each layer's best in turn, so that a new layer shows at once."""
        turns = zip_longest(*(layer.best for layer in self.layers.values()))
        return [phrase for turn in turns for phrase in turn if phrase][:_MAX_PHRASES]
