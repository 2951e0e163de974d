"""No screen writes over the corpus."""

import os
from pathlib import Path

import pytest

from ion_engine import IonError
from ion_engine.runtime.files import guard
from ion_tui.display.source import Source
from tests.tui.app.driving import driving


@pytest.mark.parametrize("keys", [("escape", "1", "ctrl+n", "r"), ("f2",)], ids=["clean", "save"])
async def test_the_corpus_is_not_written_over(tokenizer_file, keys):
    Path("raw.txt").write_text("a  very old house")
    os.link("raw.txt", "other.txt")
    async with driving(tokenizer_file, source="raw.txt") as user:
        await user.press(*keys)
        for name in ("raw.txt", "other.txt"):
            await user.fill("Input", name, "enter")
            await user.see(f"{name} is one of the files being read")
    assert Path("raw.txt").read_text() == Path("other.txt").read_text() == "a  very old house"


def test_a_source_that_has_gone_still_guards_the_others():
    os.mkdir("texts")
    Path("texts/a.txt").touch()
    source = Source(("gone.txt", "texts"))
    guard(["tokenizer.json"], [source])
    with pytest.raises(IonError, match="being read"):
        guard(["texts/a.txt"], [source])


async def test_saving_says_that_another_run_has_changed_the_file(tokenizer):
    tokenizer.save("tokenizer.json")
    async with driving("tokenizer.json") as user:
        tokenizer.truncated(500).save("tokenizer.json")
        await user.press("f2", "enter")
        await user.see("tokenizer.json was changed by another program")


async def test_the_suggested_gguf_file_is_not_replaced_unasked(tokenizer_file):
    Path("tokenizer.gguf").write_text("a model")
    async with driving(tokenizer_file) as user:
        await user.go("ship")
        user.find("Tabs").active = "gguf"
        await user.idle()
        await user.fill("#inexact", True)
        await user.click("#run")
        await user.see("tokenizer.gguf already exists")
        await user.press("enter")
    assert Path("tokenizer.gguf").read_text() == "a model"
