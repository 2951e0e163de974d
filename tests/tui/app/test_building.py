"""From the home screen to a saved tokenizer, through the real engine."""

import gc
import shlex
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from click.testing import CliRunner

from ion_engine import Tokenizer, build, families
from ion_engine.building.settings import Settings
from ion_engine.corpus import Corpus
from ion_engine.evaluation.sizes import Explorer
from ion_engine.runtime.events import Job
from ion_tui.app import preferences
from ion_tui.app.application import IonApp, run
from ion_tui.app.session import Current
from ion_tui.cli import ion
from ion_tui.display.source import Source
from tests.tui.app.driving import PATIENCE, driving


def built(**settings):
    return build(Corpus("corpus.txt"), **settings).to_bytes()


async def test_a_newcomer_gets_a_tokenizer_by_pressing_enter():
    async with driving() as user:
        await user.press("escape", "j", "k", "enter")
        await user.see(Path("corpus.txt").read_text(encoding="utf-8")[:40])
        await user.see(" kB  corpus.txt")
        await user.press("enter")
        await user.see("$ ion tokenize corpus.txt -o tokenizer.json --max-vocab 800")
        await user.press("enter")
        await user.see("✓ Selection")
        assert user.session.log.best_phrases()[0].text.strip()[:15] in user.text
        await user.press("enter")
        await user.paste("we walk as soon as we ca")
        await user.press("n")
        tokenizer = user.session.current.tokenizer
        assert user.app.screen.reading.tiles.tokens == tokenizer.tokens("we walk as soon as we can")
        await user.see("% fewer")
        await user.see("per word on unseen text")
        await user.press("f2", "enter")
        assert Path("tokenizer.json").read_bytes() == built(max_vocab=800)
        assert preferences.recent() == [Path("tokenizer.json").resolve()]
        await user.tap("ctrl+q")
    assert user.app.return_code == 0


async def test_the_slider_changes_nothing_until_a_size_is_taken():
    expected = built(max_vocab=560)
    async with driving() as user:
        await user.press("2", "enter", "f2", "enter", "enter", "f5")
        first, explorer = user.session.current.tokenizer, user.session.current.explorer
        bpe = families.train("bpe", Corpus("corpus.txt"), 800)
        assert user.find("TokenView").tiles.tokens == bpe.tokens(user.session.text)
        await user.see("ion: ")
        Path("corpus.txt").rename("gone.txt")
        user.session.baselines.trained = lambda *_: bpe  # only BPE reads the corpus again
        await user.pilot.click("Slider", offset=(0, 0))
        await user.until(
            lambda: user.app.screen.reading.tiles.tokenizer and user.app.screen.reading.size == 500
        )
        assert "not ion's size" in user.text and "ion: " not in user.text
        assert user.session.current.tokenizer is first and not user.session.unsaved
        assert user.session.settings.max_vocab == 800

        await user.press("right")
        assert explorer.tokens_per_word(560) > explorer.tokens_per_word(800)
        await user.see(f"≈ {explorer.tokens_per_word(560):.3f} tokens per word")
        await user.press("enter")
        assert user.session.current.tokenizer.to_bytes() == expected
        assert user.session.unsaved and user.session.settings.max_vocab == 560
        await user.fill("SizePicker Input", "12")
        await user.see("The smallest possible size is 260")

        await user.press("f3", "enter")
        assert user.session.current.tokenizer is first and user.session.settings.max_vocab == 800
        await user.press("ctrl+q")
        await user.see("Not saved: #2 ")


async def test_the_command_on_the_settings_screen_builds_the_same_file():
    Path("corpus.txt").rename("-it's $mine.txt")
    Path("secrets.txt").write_text("the river\n")
    async with driving(source="-it's $mine.txt") as user:
        await user.press("2")
        await user.fill("#more", True)
        await user.fill("#classic", True)
        assert user.session.settings == Settings.of(classic=True, max_vocab=800)
        await user.fill("#for_chat", True)
        await user.see("✗ “Chat format”")
        user.find("#classic").value = False
        user.find("#match").value = "bytes"
        await user.fill("#digits", "single", "right")
        await user.fill("#split_lines", True)
        await user.fill("#exclude", "secrets.txt")
        await user.fill("#reserve", "3")
        await user.fill("#special_tokens", "<|user|> 'a b'")
        await user.fill("#min_phrase_freq", "6")
        await user.fill("SizePicker Input", "300k")
        assert user.session.settings == Settings(
            max_vocab=300_000,
            min_phrase_freq=6,
            special_tokens=("<|user|>", "a b"),
            chat="chatml",
            reserve=3,
            match="bytes",
            digits="pairs",
            split_lines=True,
            exclude="secrets.txt",
        )
        user.find("#take_needed").focus()
        await user.press("space")
        assert user.find("SizePicker").disabled
        await user.press("y", "b")
        await user.see("Take needed keeps every")
        assert CliRunner().invoke(ion, shlex.split(user.app.clipboard)[1:]).exit_code == 0
        assert Path("tokenizer.json").read_bytes() == user.session.current.tokenizer.to_bytes()


async def test_shortest_switches_the_splits_off_and_on_again():
    async with driving() as user:
        await user.press("2")
        await user.fill("#shortest", True)
        assert user.session.settings == Settings.of(shortest=True, max_vocab=800)
        await user.fill("#shortest", False)
        assert user.session.settings == Settings(max_vocab=800)


async def test_a_doubled_key_opens_one_dialog_and_quitting_saves_from_inside_another():
    async with driving() as user:
        await user.press("2", "enter")
        for _ in range(2):
            user.app.action_open()
        await user.idle()
        assert len(user.app.screen_stack) == 3
        await user.press("ctrl+q", "enter")
        await user.see("The file to write")
        await user.tap("enter")
        await user.until(lambda: user.app.return_code == 0)
    assert len(Tokenizer.from_file("tokenizer.json")) == 800


async def test_errors_become_messages_and_the_settings_survive():
    warnings = []
    Path("binary.txt").write_bytes(bytes(range(256)) * 9)
    async with driving(warnings=warnings, min_phrase_freq=7) as user:
        for typed, answer in ((".", "Press Enter to read"), ("-", "cannot read standard input")):
            await user.fill("#path", typed)
            await user.see(answer)
        await user.fill("#path", "corpse.txt")
        await user.press("enter")
        await user.see("There is no file or directory corpse.txt")
        await user.fill("#path", "binary.txt")
        await user.go("settings")
        await user.fill("SizePicker Input", "lots")
        await user.press("enter")
        assert user.session.log is None
        await user.fill("SizePicker Input", "700")
        await user.press("enter")
        assert user.session.log.state == "failed"
        assert "'lots'" in warnings[0] and "binary.txt" in warnings[1]
        await user.press("enter")
        assert user.app.destination == "settings"
        assert user.session.settings == Settings(max_vocab=700, min_phrase_freq=7)


async def test_escape_cancels_at_once_and_only_the_last_build_shows(monkeypatch):
    gate, real = threading.Event(), Explorer.build

    def deaf_to_cancelling(texts, settings, job):
        assert gate.wait(PATIENCE)
        return real(texts, settings, Job(job.progress))

    monkeypatch.setattr(Explorer, "build", deaf_to_cancelling)
    async with driving() as user:
        await user.press("2")
        await user.tap("enter")
        await user.tap("enter")
        await user.see("Escape cancels")
        await user.tap("escape")
        await user.see("Cancelled")
        for size in (600, 700):
            user.session.settings = Settings(max_vocab=size)
            await user.app.action_build()
        gate.set()
        await user.until(lambda: not any(thread.name == "ion build" for thread in threading.enumerate()))
        await user.idle()
        assert user.session.current.tokenizer.vocab_size == 700
        rounds = [event.round for event in user.session.log.rounds]
        assert rounds == sorted(set(rounds))


async def test_nothing_is_overwritten_or_dropped_unasked():
    Path("tokenizer.json").write_text("precious")
    async with driving() as user:
        await user.press("2", "enter", "q", "ctrl+q")
        await user.see("#1 corpus.txt: 800 tokens")
        await user.press("escape")
        await user.press("s", "enter")
        await user.see("tokenizer.json already exists")
        await user.press("enter")
        assert Path("tokenizer.json").read_text() == "precious"
        await user.fill("Input", "corpus.txt/inside.json", "enter")
        await user.see("✗ Cannot write corpus.txt/inside.json")
        assert user.find("Input").value == "corpus.txt/inside.json" and user.session.unsaved
        await user.fill("Input", "new/folder/mine.json", "enter", "enter")
        assert user.find("Input").value == "new/folder/mine.json" and not Path("new").exists()
        await user.press("escape", "ctrl+c", "enter")
        await user.fill("Input", "new/folder/mine.json", "enter", "right")
        user.find("#yes").press()
        await user.until(lambda: user.app.return_code == 0)
    assert Tokenizer.from_file("new/folder/mine.json").vocab_size == 800


def test_a_crash_of_the_interface_does_not_lose_the_build(monkeypatch, capsys, tmp_path, tokenizer):
    def crash(app):
        app.session.current = Current(tokenizer, "built", 800, Explorer(tokenizer))
        app.exit(return_code=1)

    monkeypatch.setattr(IonApp, "run", crash)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for module, name in ((sys, "setswitchinterval"), (gc, "set_threshold"), (gc, "freeze")):
        monkeypatch.setattr(module, name, lambda *_: None)
    assert run() == 1
    assert Path(capsys.readouterr().err.split(" is in ")[1].strip()).read_bytes() == tokenizer.to_bytes()


async def test_home_reopens_a_recent_tokenizer_and_the_theme_is_kept(tokenizer_file):
    warnings = []
    preferences.remember(tokenizer_file)
    async with driving("corpus.txt", source=None, warnings=warnings) as user:
        assert "corpus.txt is not a tokenizer.json" in warnings[0]
        await user.press("t", "question_mark")
        await user.see("Save the tokenizer")
        await user.press("end")
        await user.see("ion retokenize")
        await user.press("question_mark", "end", "enter")
        assert (user.app.destination, user.session.unsaved) == ("preview", False)
        assert user.session.current.tokenizer.to_bytes() == tokenizer_file.read_bytes()
    assert preferences.theme() == "ion-light"


async def test_quitting_names_every_unsaved_build_and_the_shards_that_need_one():
    async with driving() as user:
        await user.press("2", "enter", "6", "left", "enter")
        await user.press("2", "j", "enter", "q")
        await user.see("#1 corpus.txt: 800 tokens")
        await user.see("The shards in “shards” cannot be decoded without it. #2 corpus.txt: 720 tokens")
        await user.press("enter", "enter")
        await user.see("Save #1")
        assert "#2" not in user.text and len(Tokenizer.from_file("tokenizer.json")) == 720
        await user.press("enter", "enter")
    assert [len(Tokenizer.from_file(name)) for name in ("tokenizer.json", "tokenizer-1.json")] == [720, 800]


async def test_the_pane_opened_on_no_token_says_why():
    async with driving() as user:
        await user.go("discovery")
        await user.app.screen.run_action("inspect")
        await user.until(lambda: user.find("TokenPane").has_focus)
        await user.idle()
        assert "No token is selected." in user.text


async def test_the_keys_on_the_slider_keep_a_size():
    async with driving() as user:
        await user.press("2", "k", "k", "j", "tab", "space", "shift+tab", "down", "space")
        assert user.session.settings == Settings(max_vocab=900, take_needed=True)


@pytest.mark.parametrize("remembered", [True, False])
async def test_opening_a_tokenizer_restores_the_command_that_built_it(remembered):
    options = {
        "chat": "chatml",
        "digits": "single",
        "reserve": 2,
        "special_tokens": ("<x>",),
        "max_vocab": 700,
    }
    options |= {"min_phrase_freq": 6} if remembered else {}  # which the file itself does not show
    build(Corpus("corpus.txt"), **options).save("mine.json")
    if remembered:
        preferences.remember_build(Path("mine.json"), Source(("corpus.txt",)), Settings(**options))
    async with driving() as user:
        user.app.action_open("mine.json")
        await user.idle()
        await user.press("escape", "2", "y")
        assert user.session.settings == Settings(**options)
        assert user.app.clipboard.startswith("ion tokenize corpus.txt -o mine.json --max-vocab 700")


async def test_a_running_job_shows_on_every_page(monkeypatch):
    gate = threading.Event()
    monkeypatch.setattr("ion_engine.evaluation.benchmark", lambda *_, **__: gate.wait(PATIENCE))
    async with driving() as user:
        await user.go("benchmark")
        for key in ("r", "2"):
            await user.tap(key)
        await user.until(lambda: user.app.destination == "settings")
        await user.see("◌ measuring…")
        user.app.jobs.cancel("benchmark")
        gate.set()
        await user.until(lambda: "◌" not in user.text)


async def test_quitting_over_a_question_about_a_file_asks_for_one_path():
    Path("tokenizer.json").write_text("precious")
    async with driving() as user:
        await user.app.action_build()
        await user.until(lambda: user.session.current)
        await user.press("f2", "enter")
        await user.see("Overwrite?")
        await user.press("ctrl+q", "enter")
        await user.see("Save the tokenizer")
        await user.press("escape")
        assert not user.app.in_dialog


async def test_cancelling_the_adding_of_tokens_does_not_promise_to_resume(monkeypatch):
    build(Corpus("corpus.txt"), max_vocab=600).save("tokenizer.json")
    gate = threading.Event()
    monkeypatch.setattr("ion_engine.iterate", lambda *_, **__: gate.wait(PATIENCE))
    async with driving("tokenizer.json") as user:
        await user.go("extend")
        user.app.screen.chosen_source = Source(("corpus.txt",))
        user.find("#run").press()
        await user.see("Escape cancels")
        await user.tap("escape")
        gate.set()
        assert "Cancelled." in user.text
