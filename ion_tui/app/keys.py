"""The keys that several screens share. Most come in pairs, since a text box takes the plain one."""

from textual.binding import Binding

from ion_tui.app.navigation import PLACES

HELP = Binding("question_mark,f1", "app.help", "Help", tooltip="Show this help", id="help")
KEYS = [
    Binding("u", "undo", "Undo", tooltip="Undo the last removal or addition of tokens"),
    Binding(
        "right_square_bracket,ctrl+n",
        "turn(1)",
        "Next page",
        tooltip="Go to this place's next page",
        priority=True,
    ),
    Binding(
        "left_square_bracket,ctrl+b", "turn(-1)", "", False, tooltip="Go to its previous page", priority=True
    ),
    Binding("escape", "screen.back", "", False, tooltip="Cancel a job, leave a text box, or go home"),
    Binding("s,f2,ctrl+s", "save", "Save", tooltip="Save the tokenizer"),
    Binding("o,f3", "open", "", False, tooltip="Open a tokenizer, or return to an earlier build"),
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
PLACE_KEYS = [
    Binding(place.key, f"go({place.pages[0].name!r})", place.title, False, priority=True) for place in PLACES
]
PAGE_CHARACTERS = frozenset("123456[]")
COPY = Binding("y,f9", "copy", "Copy command", tooltip="Copy the command that does the same in a shell")
# For every widget in which a token can be selected.
TOKEN_KEYS = [
    Binding("enter", "screen.inspect", "Details", tooltip="Open or close the token's details"),
    Binding("x,delete", "screen.remove_token", "Remove", tooltip="Remove the token from your tokenizer"),
]
FORM_KEYS = [
    Binding("down", "app.focus_next", "Next field", show=False),
    Binding("up", "app.focus_previous", "Previous field", show=False),
]
