"""The two lines above every screen: the tabs, then what the screen is for and which tokenizer is open."""

from textual.content import Content
from textual.events import Click
from textual.style import Style
from textual.widget import Widget

from ion_tui.places import HOME, JOURNEY, TOOLS, Place

_RAISED = str.maketrans("123456789ci", "¹²³⁴⁵⁶⁷⁸⁹ᶜⁱ")
WIDE = 120


class TopBar(Widget):
    ALLOW_SELECT = False

    def __init__(self, place: Place) -> None:
        super().__init__()
        self._place = place
        self._status = Content()

    def show_status(self, status: Content) -> None:
        self._status = status
        self.refresh()

    def _tab(self, place: Place, wide: bool) -> Content:
        title = "Vocab" if place.name == "vocabulary" and not wide else place.title
        key, gap = place.key.translate(_RAISED), " " * wide
        if place == HOME:
            tab = Content.styled(" ion ", "bold $primary" + " reverse" * (place == self._place))
        elif place == self._place:
            tab = Content.styled(f"{key}{title} ", "bold reverse $primary")
        else:
            tab = Content.assemble((key, "$primary"), (f"{title} ", "$foreground 75%"))
        return tab.stylize(Style.from_meta({"place": place.name})) + gap

    def render(self) -> Content:
        width = self.size.width
        wide = width >= WIDE
        tabs = Content().join(self._tab(place, wide) for place in (HOME, *JOURNEY, *(TOOLS if wide else ())))
        heading = Content.assemble(" ", (self._place.title, "bold"), ("  " + self._place.purpose, "$muted"))
        if self._place == HOME:
            heading = Content()
        status = self._status.truncate(width // 2, ellipsis=True)
        room = width - status.cell_length - 2
        return Content.assemble(tabs, "\n", heading.truncate(room, ellipsis=True, pad=True), " ", status)

    async def on_click(self, event: Click) -> None:
        if name := event.style.meta.get("place"):
            self.app.call_later(self.app.run_action, f"go({name!r})")
