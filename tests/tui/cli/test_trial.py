import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from ion_tui.cli import ion
from ion_tui.display.kinds import parse_flops
from tests.support import make_prose

GUIDE = Path(__file__).parents[3] / "docs/guide-trial.md"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ion_engine.models.trials.running.cache_dir", lambda: tmp_path / "cache")
    Path("corpus.txt").write_text("".join(make_prose(documents=120, seed=2)))


@pytest.mark.training
def test_the_guide_runs():
    pytest.importorskip("transformers.models.nanochat")
    blocks, names = dict(re.findall(r"^```(\w+)\n(.*?)^```", GUIDE.read_text(), re.M | re.S)), {}
    result = CliRunner().invoke(ion, [*shlex.split(blocks["sh"])[1:], "--max-samples", "12"])
    shown = " ".join(result.stdout.split())
    assert re.search("ion is (better|worse) than bpe|too close to tell", shown), result.output
    assert "A large one may differ" in shown and "write a byte" in shown
    assert "extra bits where a prompt ends" in shown and "as good as bpe with" in shown
    assert "Model 5/5" in result.stderr
    exec(blocks["python"], names)
    assert names["text"]


@pytest.mark.training
def test_json_has_a_result_for_each_tokenizer(tokenizer):
    pytest.importorskip("torch")
    tokenizer.save("[a], b.json")
    options = ["--max-vocab", "1000", "--flops", "10G", "--seeds", "1", "--plain", "--json"]
    arguments = ["trial", "corpus.txt", "--against", "[a], b.json", "--no-half-run", *options]
    assert "Give --test text" in CliRunner().invoke(ion, arguments).stderr
    Path("test.txt").write_text("".join(make_prose(documents=5, seed=9)))
    result = CliRunner().invoke(ion, [*arguments, "--test", "test.txt"])
    report = json.loads(result.stdout)
    sizes = {each["name"]: each["vocab_size"] for each in report["results"]}
    assert sizes == {"ion": 1000, "[a], b.json": 800}
    assert not report["composed"] and "differ in size" in report["notes"][-1] and report["worth"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--flops", "1e6"], "set --flops from 1e10"),
        (["--flops", "lots"], "not a number of FLOPs"),
        (["--flops", "3e11", "--time", "1m"], "give one"),
        (["-t", "x.json", "--max-vocab", "500"], "--max-vocab is for a build"),
        (["--against", ","], "names no tokenizer"),
    ],
)
def test_bad_input_gets_one_line(arguments, message):
    result = CliRunner().invoke(ion, ["trial", "corpus.txt", *arguments])
    assert result.exit_code and message in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize("text", ["3e11", "3E+11", "300G", "0.3 TFLOPs", "300,000,000,000"])
def test_flops_as_people_type_them(text):
    assert parse_flops(text) == 3e11
