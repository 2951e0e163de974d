"""The two lines above every page: the places and the open tokenizer, then the pages and the running jobs."""

from textual.content import Content

from ion_tui.app.base import BaseApp
from ion_tui.app.navigation import HOME, PLACE_OF, PLACES, Destination
from ion_tui.app.widgets.key_bar import Bar, clickable

_RAISED = str.maketrans("123456", "¹²³⁴⁵⁶")
# The jobs that are worth announcing, each with its page and what it is doing.
_JOBS = {
    "build": ("discovery", "building"),
    "open": ("preview", "opening"),
    "remove": ("vocabulary", "removing a token"),
    "clean": ("clean", "cleaning"),
    "settings": ("settings", "trying sizes"),
    "compare": ("compare", "counting"),
    "benchmark": ("benchmark", "measuring"),
    "trial": ("trial", "running a trial"),
    "extend": ("extend", "extending"),
    "ship": ("ship", "writing"),
}


def _link(page: str, *parts: tuple[str, str]) -> Content:
    return clickable(Content.assemble(*parts), f"app.go({page!r})")


class TopBar(Bar):
    app: BaseApp

    def __init__(self, page: Destination) -> None:
        super().__init__()
        self._page = page

    def _status(self, room: int) -> Content:
        """Where room is short, the tokenizer's name is cut and its state is not."""
        session = self.app.session
        if session.current is None:
            return Content.styled("no tokenizer yet", "$muted")
        size = f" {session.current.tokenizer.vocab_size:,} " + "tokens " * (room > 50)
        state = Content.assemble(
            (size, "$muted"), ("● unsaved", "$warning") if session.unsaved else ("✓", "$success")
        )
        return Content(session.current.name).truncate(max(1, room - state.cell_length), ellipsis=True) + state

    def _line(self, left: Content, right: Content) -> Content:
        return left.truncate(self.size.width - 1 - right.cell_length, pad=True) + right

    def render(self) -> Content:
        width, here = self.size.width, PLACE_OF.get(self._page.name)
        has_keys = "1" in self.screen.active_bindings  # not while a text box takes digits
        first = [_link(HOME.name, (" ion ", "bold $primary" + " reverse" * (here is None)))]
        for place in PLACES:
            style = "bold reverse $primary" * (place is here)
            key = place.key.translate(_RAISED) if has_keys else " "
            first.append(
                _link(
                    place.pages[0].name,
                    (key, style or "$primary"),
                    (f"{place.title} ", style or "$foreground 75%"),
                )
            )
        places = Content(" " * (width >= 100)).join(first)
        pages = Content("  ").join(
            _link(
                page.name,
                (page.title, "bold underline $primary" if page == self._page else "$foreground 75%"),
            )
            for page in (here.pages if here else ())
        )
        running = Content("  ").join(
            _link(page, (f"◌ {doing}…", "$warning"))
            for job, (page, doing) in _JOBS.items()
            if self.app.jobs.running(job)
        )
        doing = running or Content.styled(self._page.purpose * bool(here), "$muted")
        status = self._status(width - places.cell_length - 2)
        return self._line(places, status) + "\n" + self._line(pages.pad_left(6), doing)
