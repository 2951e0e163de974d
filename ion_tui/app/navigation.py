"""The app's six places and their pages, as the top bar, the menu, the palette and the help all list them."""

from importlib import import_module
from typing import Any, NamedTuple


class Destination(NamedTuple):
    """A page. `topics` are further words by which the palette finds it."""

    name: str
    title: str
    purpose: str
    topics: str = ""

    def screen(self) -> Any:
        """A new screen. Its module loads only now, which keeps the first frame quick."""
        module = import_module(f"ion_tui.app.screens.{self.name}")
        return getattr(module, f"{self.name.title().replace('_', '')}Screen")()


class Place(NamedTuple):
    key: str
    title: str
    purpose: str
    pages: tuple[Destination, ...]


def _place(key: str, title: str, purpose: str, *pages: tuple[str, ...]) -> Place:
    return Place(key, title, purpose, tuple(Destination(*page) for page in pages))


HOME = Destination("home", "Home", "Start here")
PLACES = (
    _place(
        "1",
        "Corpus",
        "Choose the text to learn from",
        ("corpus", "Sources", "Choose the text to learn from", "file, folder, data set, mix, weights"),
        ("clean", "Clean", "Tidy the corpus, rule by rule", "HTML, links"),
    ),
    _place(
        "2",
        "Build",
        "Make a tokenizer from it",
        ("settings", "Settings", "Choose a size and build", "advice, model size, chat, special tokens"),
        ("discovery", "Discovery", "Watch phrases being found", "progress"),
    ),
    _place(
        "3",
        "Explore",
        "See how it splits text",
        ("preview", "Text", "Type and see the tokens", "preview, resize, conversation, chat, mask"),
        ("vocabulary", "Vocabulary", "Search, inspect and remove tokens", "search, remove a token"),
        ("steps", "Steps", "Watch a text being split", "BPE, WordPiece, Unigram"),
    ),
    _place(
        "4",
        "Compare",
        "Is it better than BPE?",
        ("compare", "Side by side", "Split a text or a corpus several ways", "count a corpus"),
        ("benchmark", "Benchmark", "Measure on held-out text", "stats, charts"),
        ("trial", "Trial", "Will my model be better?", "model quality, bits per byte"),
    ),
    _place(
        "5",
        "Extend",
        "Add tokens to one that exists",
        ("extend", "Add tokens", "To your tokenizer, or to a published model", "iterate, tune, check"),
    ),
    _place(
        "6",
        "Ship",
        "Write it for other programs",
        ("ship", "Exports and shards", "Write it for another program", "transformers, tiktoken, GGUF"),
    ),
)
DESTINATIONS = {page.name: page for page in (HOME, *(page for place in PLACES for page in place.pages))}
PLACE_OF = {page.name: place for place in PLACES for page in place.pages}
