import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from ion_engine import load
from ion_engine.models.tuning import job
from ion_engine.models.tuning.budget import TuningBudget
from ion_engine.models.tuning.report import Answer, ExtensionReport, Measure
from ion_tui.cli import ion
from tests.engine.support import styles
from tests.engine.support.tiny_models import make_quick, with_model

GUIDE = Path(__file__).parents[3] / "docs/extend.md"


@pytest.fixture(autouse=True)
def folder(prose, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    styles.published(tmp_path / "base")
    (tmp_path / "corpus.txt").write_text("".join(prose[:10]))


def run(*arguments):
    return CliRunner().invoke(ion, ["extend", "base", "corpus.txt", *arguments])


def test_extend_writes_a_folder_and_reports_the_saving():
    result = run("--add", "30", "-o", "[out]")
    assert result.stdout.startswith("Wrote [out]: 530 tokens\n30 tokens added;"), result.output
    assert "Tokens on held-out text" in result.stdout and "With digits merged" in result.stdout
    assert "For a tuned model" in result.stdout
    assert load("[out]").chat_template == styles.TEMPLATE


def test_a_few_hundred_bytes_get_no_percentage(prose):
    Path("corpus.txt").write_text("".join(prose[:2]))
    assert re.search(r"held-out text: \d+ before, \d+ after\n", run().stdout)


@pytest.mark.parametrize(
    ("arguments", "installed", "message"),
    [
        (["-o", "base/", "--force"], True, "holds the base"),
        (["-o", "corpus.txt"], True, "a folder is needed"),
        (["--untuned"], True, "has no config.json"),
        (["--untuned"], False, "`train` extra"),
        (["--tune", "20"], True, "not a time"),
        (["--tune", "0m"], True, "not a time"),
        (["--tune", "1m", "--untuned"], True, "--tune or --untuned, not both"),
        (["--all-weights"], True, "--weights is for tuning: add --tune 20m"),
        (["--keep-tied"], True, "--keep-tied is for a model"),
        (["--tune", "1m", "--resume", "--add", "5"], True, "keeps the folder's phrases"),
        (["--check", "base"], True, "has no extension.json"),
        (["--check", "base", "--tune", "1m"], True, "changes nothing"),
    ],
)
def test_mistakes_get_one_line_before_any_work(arguments, installed, message, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "find_spec", lambda name: installed)
    result = run(*arguments)
    assert result.exit_code and message in result.stderr and len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "extended").exists()


@pytest.mark.parametrize(
    ("text", "budget"),
    [
        ("20 Min", TuningBudget(1200)),
        ("1.5 hours", TuningBudget(5400)),
        ("1.5k tokens", TuningBudget(tokens=1500)),
        ("40,000-tokens", TuningBudget(tokens=40_000)),
    ],
)
def test_budgets(text, budget):
    assert TuningBudget.of(text) == budget


@pytest.mark.parametrize(
    ("bits", "copying", "status", "verdict"),
    [(1.02, 0.75, 0, "Fit to ship"), (1.1, 0.8, 0, "Try this model"), (1.0, 0.5, 3, "Do not ship")],
)
def test_the_verdict_decides_the_status(bits, copying, status, verdict, monkeypatch):
    measures = {"other": Measure(1.0, bits, 5000), "copying": Measure(0.8, copying, 40)}
    report = ExtensionReport(measures, [Answer("Say [/bold]", "\x1b[2J", "[red]")])
    monkeypatch.setattr(job, "check_extension", lambda *_, **__: report)
    result = CliRunner().invoke(ion, ["extend", "--check", "out"])
    assert result.exit_code == status and verdict in result.stdout
    assert "[/bold]" in result.stdout and "[red]" in result.stdout and "\x1b" not in result.stdout


@pytest.mark.parametrize(
    ("agreement", "shown"),
    [
        ((0.97, 100), "Fit to ship"),
        ((0.7, 100), "Do not ship"),
        ((1, 5), "Nothing here"),
        (None, "Nothing here"),
    ],
)
def test_a_task_model_is_fit_only_if_it_gives_the_bases_replies(agreement, shown, monkeypatch):
    measures = {"held_out": Measure(0.0001, 0.003, 5000), "copying": Measure(0.8, 0.8, 40)}
    measures |= {"agreement": Measure(1, *agreement)} if agreement else {}
    monkeypatch.setattr(job, "check_extension", lambda *_, **__: ExtensionReport(measures, [], for_task=True))
    output = CliRunner().invoke(ion, ["extend", "--check", "out"]).stdout
    assert shown in output and "+0.003" in output and ("same reply" in output) == bool(agreement)


@pytest.mark.training
def test_the_guides_commands_run_and_an_interruption_says_how_to_resume(monkeypatch):
    make_quick(monkeypatch)
    from ion_engine.models.tuning import checking

    with_model(Path("base"))
    text = GUIDE.read_text("utf-8").replace("my_model/ chats.jsonl", "base corpus.txt")
    text = re.sub(r"--tune \S+", "--tune 1k-tokens --add 20", text).replace("--add 20 --resume", "--resume")
    commands = [shlex.split(line, comments=True) for line in re.findall(r"^ion (.*)", text, re.M)]

    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checking, "compare", interrupted)
        assert "same command again to resume" in CliRunner().invoke(ion, commands[0]).stderr
    results = [CliRunner().invoke(ion, command) for command in commands]
    assert len(results) == 3 and "Resuming after" in results[0].stderr
    for result in results:
        assert "bits per byte on held-out text" in result.stdout, result.output
        assert result.exit_code == 3 * ("Do not ship" in result.stdout)
