"""Pictures of each place, from fixed data. After a deliberate change, run with --snapshot-update."""

from pathlib import Path

import numpy as np
import pytest

from ion_engine import Tokenizer, events
from ion_engine.building.settings import Settings
from ion_engine.evaluation import BenchmarkReport, Measurement, TokenizerResult
from ion_engine.tokenizer.formats.vocabulary import Vocabulary
from ion_tui.app import preferences
from ion_tui.app.application import IonApp
from ion_tui.app.screens import model_page
from ion_tui.display.build_log import BuildLog
from ion_tui.display.source import Source
from tests.tui.app.driving import Driver

TEXT = (
    "As soon as we can, we walk out of the old house.\nWe talked in front of the door, as soon as we could.\n"
)
PHRASES = ("As soon as", "as soon as", "out of the", "in front of the", "we can")
WORDS = ("we", "We", "walk", "talk", "old", "house", "door", "the", "of", "as", "soon", "As", "out", "in")
SMALL, LARGE = (80, 24), (140, 40)


def listed(phrases):
    settings = Settings()
    entries = [(letter, "fallback") for letter in (*settings.rules.alphabet, b"ed", b"ould")]
    entries += [(f" {phrase}".encode(), "phrase") for phrase in phrases]
    entries += [(f" {word}".encode(), "word") for word in WORDS]
    return Tokenizer(Vocabulary.of(settings.specials, entries, settings.rules))


async def replay_a_build(user):
    log = user.session.log = BuildLog("corpus.txt", Settings(max_phrase_layers=2))
    log.record(events.Compiling("count"))
    log.record(events.Counted(12, 3_000_000, 3_000_000, 500_000, 610_000, 40_000))
    for layer, phrases in ((1, PHRASES[4:]), (2, PHRASES[:4])):
        best = tuple(events.Phrase(text, 9000 // len(text), 0.5) for text in phrases)
        log.record(events.LayerProgress(layer, 2, 1, 610_000, 0.25, 20_000 // layer, best))
    for number in range(1, 13):
        log.record(events.SelectionProgress(number, 24, 1 + 0.2 / number))
    user.app.screen.sync()


async def compare_two_files(user):
    user.session.compared[1] = "words.json"
    user.app.screen.catch_up()


async def replay_a_benchmark(user):
    def result(name, size, tokens):
        measured = Measurement(10, 58_000, 10_000, tokens, {}, 0, 10, np.ones(size), 9, 1, 9, 1)
        classes = {"phrase": size // 2, "word": size // 4, "fallback": size // 4 - 4, "special": 4}
        return TokenizerResult(name, size, size, False, classes, {2: 900, 3: 300, 7: 20}, measured, 50.0, 1.5)

    rates = {"ion": 11_000, "bpe": 14_000}
    results = [
        result(name, size, rate + 10**7 // size) for size in (5000, 20_000) for name, rate in rates.items()
    ]
    user.app.screen.show(BenchmarkReport(results))


def pressing(*keys):
    return lambda user: user.press(*keys)


@pytest.mark.parametrize(
    ("destination", "size", "theme", "arrange"),
    [
        pytest.param("home", SMALL, "dark", pressing(), id="home"),
        pytest.param("corpus", SMALL, "dark", pressing(), id="corpus"),
        pytest.param("settings", SMALL, "dark", pressing("down", "down"), id="settings"),
        pytest.param("discovery", SMALL, "dark", replay_a_build, id="discovery"),
        pytest.param("preview", SMALL, "light", pressing("tab", "right"), id="preview"),
        pytest.param("vocabulary", LARGE, "dark", pressing("j"), id="vocabulary"),
        pytest.param("compare", SMALL, "dark", compare_two_files, id="compare"),
        pytest.param("benchmark", LARGE, "dark", replay_a_benchmark, id="benchmark"),
        pytest.param("trial", SMALL, "dark", pressing(), id="trial"),
        pytest.param("extend", SMALL, "dark", pressing("right"), id="extend"),
        pytest.param("ship", SMALL, "dark", pressing(), id="ship"),
    ],
)
def test_screen(snap_compare, destination, size, theme, arrange, monkeypatch):
    monkeypatch.setattr(model_page, "find_spec", lambda name: None)  # as after a plain install, with no torch
    Path("corpus.txt").write_bytes(TEXT.encode() * 20)
    listed(PHRASES).save("tokenizer.json")
    listed(()).save("words.json")
    preferences.remember_theme(f"ion-{theme}")
    app = IonApp("tokenizer.json", Source(("corpus.txt",)))
    app.session.text = TEXT

    async def prepare(pilot):
        user = Driver(pilot)
        await user.until(lambda: app.destination == "preview")
        await app.action_go(destination)
        await user.idle()
        await arrange(user)
        await user.idle()

    assert snap_compare(app, terminal_size=size, run_before=prepare)
