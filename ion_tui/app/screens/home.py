"""The home screen: the atom, the menu and the recent tokenizers."""

from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from ion_tui.app import preferences
from ion_tui.app.navigation import PLACES, Place
from ion_tui.app.screens.page import Page
from ion_tui.app.widgets.atom import Atom
from ion_tui.app.widgets.form import Menu
from ion_tui.display.text import visible

_WORDMARK = """\
▀  ▄▄▄  ▄ ▄▄ 
█ █   █ █▀  █
█ ▀▄▄▄▀ █   █"""  # noqa: W291
_TAGLINE = "[$phrase]“as well as”[/] [$muted]is one token[/]"


def _place(place: Place) -> Option:
    pages = " · ".join(page.title for page in place.pages)
    prompt = Content.assemble(_heading(place.key, place.title, place.purpose), "\n", " " * 13, (pages, "dim"))
    return Option(prompt, id=f"app.go({place.pages[0].name!r})")


def _heading(key: str, title: str, purpose: str) -> Content:
    return Content.assemble((f" {key}  ", "$primary"), (f"{title:<9}", "bold"), purpose)


def _recent(path: Path) -> Option:
    folder = preferences.shortened(path.parent)
    prompt = Content.assemble((" ↺  ", "dim"), visible(path.name), "  ", (visible(f"{folder}/"), "dim"))
    return Option(prompt, id=f"app.open({str(path)!r})")


class HomeScreen(Page):
    FIRST_FOCUS = "Menu"

    def body(self) -> ComposeResult:
        with Horizontal(id="stage"):
            with Vertical(id="brand"):
                yield Atom()
                yield Static(_WORDMARK, id="wordmark")
                yield Static("the phrase-first tokenizer\n" + _TAGLINE, id="tagline")
            with Vertical(id="choices"):
                yield Menu()

    def sync(self) -> None:
        self.query_one(Menu).show(
            [
                *map(_place, PLACES),
                None,
                Option(_heading("o", "Open", "A saved file or an earlier build"), id="app.open"),
                *map(_recent, preferences.recent()),
            ]
        )

    @on(OptionList.OptionSelected)
    async def _choose(self, event: OptionList.OptionSelected) -> None:
        await self.run_action(str(event.option.id))
