"""A token's details, its removal, and undoing that."""

import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from ion_engine import Tokenizer
from ion_tui.app.widgets.token_table import shortened
from ion_tui.cli import ion
from ion_tui.display.highlight import DARK, token_style
from tests.tui.app.driving import driving


async def test_tokens_are_removed_undone_and_saved_with_every_changed_id(tokenizer, tokenizer_file):
    async with driving(tokenizer_file) as user:
        await user.press("ctrl+n", "f", "f", "enter")
        first = user.app.screen.selected[1]
        await user.see(f"id {first}, phrase")
        await user.press("x")
        once = user.session.current.tokenizer
        assert tokenizer.id_to_token(first) not in once.get_vocab() and len(once) == len(tokenizer)
        await user.press("y")
        assert CliRunner().invoke(ion, shlex.split(user.app.clipboard)[1:]).exit_code == 0
        assert tokenizer.id_to_token(first) not in Tokenizer.from_file("corrected.json").get_vocab()
        await user.press("x")
        assert user.session.current.tokenizer is not once
        await user.press("u")
        assert user.session.current.tokenizer is once
        await user.press("u")
        assert not user.session.unsaved and len(user.session.builds) == 1

        await user.press("x", "5")
        await user.fill("#replace", True)
        await user.fill("#add", "5", "enter")
        Path("new.txt").write_text("".join(f"the {n} quick zebras jumped over {n % 7}\n" for n in range(200)))
        await user.fill("#path", "new.txt", "enter", "f2")
        await user.fill("Input", "less.json", "enter")
    saved = Tokenizer.from_file("less.json")
    changed = {id for id in range(len(saved)) if saved.id_to_token(id) != tokenizer.id_to_token(id)}
    listed = json.loads(Path("less.changes.json").read_text(encoding="utf-8"))["replaced"]
    assert first in changed and {change["id"] for change in listed} == changed


async def test_the_pane_stands_beside_every_list_of_tokens_in_a_wide_window():
    async with driving(size=(140, 40)) as user:
        await user.press("2", "enter")
        tokenizer, phrases = user.session.current.tokenizer, user.session.log.best_phrases()
        ids = [tokenizer.get_vocab().get(phrase.text.strip()) for phrase in phrases]
        user.find("Phrases").highlighted = row = next(row for row, id in enumerate(ids) if id)
        await user.see(f"id {ids[row]}, phrase")
        second = tokenizer.tokens(user.session.text)[1]
        for place in ("3", "4"):
            await user.press(place, "tab", "right")
            await user.see(f"id {second.id}, {second.token_class}")
        await user.press("tab")  # BPE's tokens cannot be removed
        assert "x Remove" not in user.text and user.app.screen.selected[0] is not tokenizer
        await user.press("3", "ctrl+n", "f")
        await user.see("Needs a look")


@pytest.mark.parametrize("names", [("-" * 60, "-" * 61), ("of the " * 9 + "cat", "of the " * 9 + "dog")])
def test_tokens_that_are_cut_short_still_differ(names):
    assert len({shortened(name, 20) for name in names}) == 2


def test_the_classes_differ_without_colour():
    assert len({token_style(kind).without_color for kind in DARK}) == len(DARK)
