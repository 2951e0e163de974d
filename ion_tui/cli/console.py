"""The two consoles: results go to `out`; progress, notices and summaries go to `err`.

Neither reads a plain string as markup, because strings often hold users' text. Style with `rich.text.Text`.
"""

from rich.console import Console

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)
