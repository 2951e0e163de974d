"""The line of keys at the foot of each page."""

from itertools import groupby

from textual.binding import Binding
from textual.content import Content
from textual.style import Style
from textual.widget import Widget


def clickable(text: Content, action: str) -> Content:
    return text.stylize(Style.from_meta({"@click": action}))


class Bar(Widget):
    """Drawn again whenever the keys on offer change."""

    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False  # or what can be clicked would be underlined
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())


class KeyBar(Bar):
    """Textual's own footer mounts a widget for each key whenever the focus moves, which shows as a lag."""

    def render(self) -> Content:
        actions: dict[str, Binding] = {}  # the first key of each
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if enabled and binding.show:
                actions.setdefault(binding.action, binding)
        entries = {}
        for label, group in groupby(actions.values(), lambda one: (one.group or one).description):
            bindings = list(group)
            keys = "".join(map(self.app.get_key_display, bindings))
            entry = Content.assemble(" ", (keys, "bold $primary"), f" {label} ")
            entries[label] = clickable(entry, f"app.simulate_key({bindings[-1].key!r})")
        for label in reversed(list(entries)):  # where room is short Help stays, since it lists the rest
            if label != "Help" and sum(entry.cell_length for entry in entries.values()) > self.size.width:
                del entries[label]
        return Content().join(entries.values())
