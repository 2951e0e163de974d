"""What leaves the app for other programs."""

import shlex
from pathlib import Path
from typing import get_args

import pytest
from click.testing import CliRunner

from ion_engine import build
from ion_engine.export import Target
from ion_tui.app import preferences
from ion_tui.app.screens.ship import TARGETS
from ion_tui.cli import ion
from ion_tui.display.source import Source
from tests.tui.app.driving import driving


def run(lines):
    names = {}
    exec(lines, names)
    return names


async def test_the_lines_that_an_export_shows_load_it(prose):
    tokenizer = build(prose[:10], 500, match="words")
    tokenizer.save("words.json")
    text = Path("corpus.txt").read_text(encoding="utf-8")
    Path("tokenizer-tiktoken").mkdir()
    Path("tokenizer-tiktoken/encoding.json").write_text("mine")
    async with driving("words.json") as user:
        await user.press("escape", "6", "right", "right", "enter")
        await user.see("ion did not write")
        await user.press("enter")
        assert Path("tokenizer-tiktoken/encoding.json").read_text() == "mine"
        await user.press("enter", "right", "enter")
        await user.click("#copy_code")
        assert run(user.app.clipboard)["encoding"].encode(text) == tokenizer.encode(text)

        user.find("Tabs").focus()
        await user.press("right", "enter")
        await user.see("“Match” set to bytes")
        await user.fill("#inexact", True)
        await user.click("#run")
        await user.see("llama-tokenize --ids --no-bos -m tokenizer.gguf")
        assert Path("tokenizer.gguf").read_bytes().startswith(b"GGUF")

        user.find("Tabs").focus()
        await user.press("right", "enter")
        await user.see("“Reserved ids” set to 9")


def test_every_target_is_offered():
    assert set(TARGETS) == {*get_args(Target), "shards"}


async def test_shards_ask_for_a_corpus_and_list_every_file(tokenizer, tokenizer_file):
    ids = [*tokenizer.encode(Path("corpus.txt").read_text(encoding="utf-8")), tokenizer.eos_token_id]
    async with driving(tokenizer_file, source=None, size=(80, 40)) as user:
        await user.press("escape", "2")
        await user.see("This page needs a corpus")
        await user.press("6", "left")
        await user.click("#change")
        await user.fill("#path", "corpus.txt", "enter")
        await user.fill("#validation", "lots", "enter")
        await user.see("“Validation”: 'lots' is not a share")
        await user.fill("#validation", "10%")
        user.find("#validation_by").value = "tail"
        await user.fill("#shard_size", "5k", "enter")
        files = sorted(Path("shards").glob("[!.]*"))
        assert all(file.name in user.text for file in files) and len(files) > 3
        assert run(user.app.screen.code)["ids"].tolist() == ids[:5000]
    assert Path("shards/val_000000.bin").stat().st_size / 2 == pytest.approx(len(ids) / 10, abs=2)


async def test_a_tokenizer_remembers_its_corpus(monkeypatch):
    async with driving(source=Source(("corpus.txt",), {"max_sentences": 300})) as user:
        await user.press("2", "enter", "s", "enter")
    Path("elsewhere").mkdir()
    Path("tokenizer.json").rename("elsewhere/moved.json")
    corpus = Path("corpus.txt").resolve()
    monkeypatch.chdir("elsewhere")
    async with driving("moved.json", source=None) as user:
        assert user.session.corpus == Source((str(corpus),), {"max_sentences": 300})
    corpus.unlink()
    assert preferences.build_of(Path("moved.json"))[0] is None


async def test_earlier_shards_are_replaced_only_after_asking_and_a_long_list_scrolls(tokenizer_file):
    async with driving(tokenizer_file) as user:
        await user.press("escape", "6", "left")
        await user.fill("#shard_size", "1k", "enter")
        files = sorted(Path("shards").glob("*.bin"))
        assert files[-1].name not in user.text
        for _ in files:
            await user.press("pagedown")
            if files[-1].name in user.text:
                break
        assert files[-1].name in user.text
        await user.fill("#shard_size", "", "enter")
        await user.see("shards holds an earlier result")
        await user.press("enter")
        assert sorted(Path("shards").glob("*.bin")) == files
        await user.press("enter", "right", "enter")
        await user.until(Path("shards/train.bin").exists)


async def test_the_commands_that_the_page_shows_write_the_same_files(tokenizer_file):
    async with driving(tokenizer_file) as user:
        await user.press("escape", "6", "left")
        await user.fill("#shuffle", True)
        await user.fill("#special_in_text", True)
        await user.fill("#validation", "10%", "enter", "y")
        commands = {"shards/train.bin": user.app.clipboard}
        user.find("Tabs").focus()
        await user.press("right")
        await user.fill("#allow_special", False)
        await user.click("#run")
        await user.press("y")
        commands["tokenizer-hf/tokenizer_config.json"] = user.app.clipboard
    for file, command in commands.items():
        assert (
            CliRunner().invoke(ion, [*shlex.split(command)[1:], "-o", f"again-{Path(file).parent}"]).exit_code
            == 0
        )
        assert Path(f"again-{file}").read_bytes() == Path(file).read_bytes()
