"""The pages that train a model."""

import subprocess
import sys
from pathlib import Path

import pytest

from ion_engine import load
from ion_tui.app.screens import trial
from tests.engine.support.styles import published
from tests.engine.support.tiny_models import make_quick, with_model
from tests.support import make_prose
from tests.tui.app.driving import driving


def reported(user):
    """The whole report, including what is scrolled out of sight."""
    report = user.find("#report")
    return " ".join(" ".join(report.render_line(y).text for y in range(report.size.height)).split())


def test_no_page_imports_torch():
    code = (
        "import sys; from importlib import import_module; from ion_tui.app.application import DESTINATIONS;"
        "[import_module(f'ion_tui.app.screens.{name}') for name in DESTINATIONS];"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_without_torch_a_tokenizer_is_extended_and_a_model_says_what_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    published(Path("base"))
    async with driving(source=None) as user:
        await user.go("trial")
        await user.see('pip install ".[train]"')
        await user.press("enter")
        await user.see("A trial needs torch")
        await user.press("5")
        await user.see('pip install ".[train]"')
        await user.fill("#base", "base")
        await user.fill("#add", "40", "enter")
        await user.fill("#path", "corpus.txt", "enter")
        await user.see("40 tokens added")
        assert "Before, " in reported(user) and "from_pretrained('extended')" in reported(user)
        assert len(load("extended")) == len(load("base")) + 40
        assert "Selection" in user.app.screen.stages
        await user.click("#check")
        assert "✗" in reported(user) and "40 tokens added" in reported(user)
        await user.see("$ ion extend base corpus.txt --check extended")
        await user.click("#resume")
        await user.see("$ ion extend base corpus.txt --resume")
        await user.see("Say how much longer to tune")
        await user.fill("#tune", "20m", "enter")
        await user.see("extended holds an earlier result")
        await user.press("right", "enter")
        await user.see("needs torch")


@pytest.mark.training
async def test_a_model_is_tuned_and_reported_on(monkeypatch):
    make_quick(monkeypatch)
    with_model(published(Path("base")), steps=5)
    async with driving() as user:
        await user.press("5")
        await user.fill("#base", "base")
        await user.fill("#add", "20")
        await user.fill("#tune", "1k-tokens", "enter")
        assert "bits per byte on held-out text" in reported(user) and " ship" in reported(user)
        assert "prompts keep the base's ids" in reported(user)
        assert Path("extended/model.safetensors").exists() and user.app.screen.curves[""]
        user.find("#tune").focus()
        await user.press("pagedown")
        await user.until(lambda: " ship" not in user.text)
        await user.click("#check")
        assert " ship" in user.text and "prompts keep" in reported(user)


@pytest.mark.training
async def test_a_trial_draws_a_line_for_each_tokenizer_and_then_gives_its_verdict(
    tokenizer_file, monkeypatch
):
    Path("corpus.txt").write_text("".join(make_prose(documents=120, seed=2)), encoding="utf-8")
    plotted = []
    monkeypatch.setattr(trial.TrialScreen, "plot", lambda self, title, curves: plotted.append(curves))
    async with driving(tokenizer_file) as user:
        await user.go("trial")
        for name, value in {
            "max_vocab": "800",
            "flops": "1e10",
            "seeds": "1",
            "output": "models",
        }.items():
            await user.fill(f"#{name}", value)
        await user.see("--flops 1e+10")
        await user.press("enter")
        assert "too close to tell: ion takes" in reported(user) and "● ion ■ bpe" in reported(user)
    assert list(plotted[0]) == ["ion"] and list(plotted[-1]) == ["ion", "bpe", "bpe, half budget"]
    assert all(done.is_integer() for points in plotted[-1].values() for done, _ in points)
    assert all(points[-1][1] < points[0][1] for points in plotted[-1].values())


async def test_the_open_tokenizer_is_not_scored_on_its_own_corpus(tokenizer_file):
    Path("corpus.txt").write_text("".join(make_prose()), encoding="utf-8")
    async with driving(tokenizer_file) as user:
        await user.go("trial")
        await user.fill("#tokenizer", "current")
        await user.click("#run")
        await user.see("The open tokenizer may have seen")
