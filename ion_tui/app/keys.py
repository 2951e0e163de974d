"""The keys that several screens share. Most come in pairs, since a text box takes the plain one."""

from textual.binding import Binding

from ion_tui.app.navigation import DESTINATIONS

HELP = Binding("question_mark,f1", "app.help", "Help", tooltip="Show this help", id="help")
KEYS = [
    Binding("ctrl+n,right_square_bracket", "turn(1)", "Next page", tooltip="Go to the next page"),
    Binding("ctrl+b,left_square_bracket", "turn(-1)", "", False, tooltip="Go to the previous page"),
    Binding("escape", "screen.back", "", False, tooltip="Cancel a job, leave a text box, or go home"),
    Binding("s,f2,ctrl+s", "save", "Save", tooltip="Save the tokenizer"),
    Binding("o,f3,u", "open", "", False, tooltip="Open a tokenizer, or return to an earlier build"),
    Binding("f4", "go('export')", "", False, tooltip="Export the tokenizer for another program"),
    Binding("t", "toggle_dark", "", False, tooltip="Switch between the light and dark themes"),
    HELP,
    Binding("q", "quit", "Quit"),
    Binding("ctrl+q", "quit", "Quit", priority=True),
    Binding("ctrl+c", "quit", "Quit", False, priority=True),
    Binding("ctrl+p", "command_palette", "Find", tooltip="Find a page or a command", priority=True),
]
# With priority, the focus moves before the next key is routed, however fast that follows.
TAB_KEYS = [
    Binding("tab", "app.tab", "Next control", show=False, priority=True),
    Binding("shift+tab", "app.focus_previous", "Previous control", show=False, priority=True),
]
PAGE_KEYS = [Binding(page.key, f"go({name!r})", page.title, False) for name, page in DESTINATIONS.items()]
FORM_KEYS = [
    Binding("down", "app.focus_next", "Next field", show=False),
    Binding("up", "app.focus_previous", "Previous field", show=False),
]
