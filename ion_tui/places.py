"""The screens of the app, as the top bar, the menu, the palette and the help all list them."""

from importlib import import_module
from typing import Any, NamedTuple


class Place(NamedTuple):
    name: str
    key: str
    title: str
    purpose: str

    def screen(self) -> Any:
        """A new screen. Its module loads only now, which keeps the first frame quick."""
        return getattr(import_module(f"ion_tui.screens.{self.name}"), f"{self.name.title()}Screen")()


HOME = Place("home", "0", "Home", "Start here")
JOURNEY = (
    Place("corpus", "1", "Corpus", "Choose the text to learn from"),
    Place("settings", "2", "Settings", "Choose the size and the recipe"),
    Place("discovery", "3", "Discovery", "Watch phrases being found"),
    Place("preview", "4", "Preview", "Type and see the tokens"),
    Place("compare", "5", "Compare", "See tokenizers side by side"),
    Place("steps", "6", "Steps", "See how each kind splits text"),
    Place("benchmark", "7", "Benchmark", "Measure on held-out text"),
    Place("vocabulary", "8", "Vocabulary", "Search and sort the tokens"),
)
TOOLS = (
    Place("stats", "9", "Stats", "Measure on any corpus"),
    Place("clean", "c", "Clean", "Tidy a corpus, rule by rule"),
    Place("iterate", "i", "Iterate", "Adapt a tokenizer to new text"),
)
PLACES = {place.name: place for place in (HOME, *JOURNEY, *TOOLS)}
