from pathlib import Path

import orjson
import pytest
from click.testing import CliRunner

from ion_engine import Tokenizer
from ion_engine.building.settings import Settings
from ion_tui.cli import ion
from ion_tui.cli.commands import job_command, settings_of
from ion_tui.display.job_options import BUILD, changed_options, command_line
from tests.support import make_prose


@pytest.fixture(autouse=True)
def folder(prose, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corpus.txt").write_text("".join(prose))
    Path("more.txt").write_text("".join(make_prose(seed=4)).replace("river", "dividend"))


def run(line):
    return CliRunner().invoke(ion, line, catch_exceptions=False)


def test_tokenize_reports_its_stages_and_writes_the_file():
    result = run("tokenize corpus.txt --max-vocab 1k --special [b]")
    assert result.exit_code == 0
    assert all(stage in result.stderr for stage in ("Layer 1/4", "Layer 4/4", "Selection"))
    assert "1,000 tokens" in result.output
    assert Tokenizer.from_file("tokenizer.json").special_tokens["[b]"] == 4


def test_a_tokenizer_in_the_folder_being_read_may_be_replaced():
    assert run("tokenize . --max-vocab 400").exit_code == 0
    first = Path("tokenizer.json").read_bytes()
    assert run("tokenize . --max-vocab 400").exit_code == 0
    assert Path("tokenizer.json").read_bytes() == first


def test_a_text_field_that_does_not_apply_is_pointed_out():
    assert "as plain text" in run("tokenize corpus.txt --max-vocab 400 --text-field body").stderr


def test_a_small_corpus_and_a_lossy_recipe_are_called_so():
    output = run("tokenize corpus.txt --lowercase").output
    assert "fewer than the cap of 20,000" in output and "lossy" in output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tokenize corpus.txt --max-vocab 100", "minimum is 260"),
        ("tokenize corpus.txt --max-vocab 3.5", "whole number"),
        ("tokenize corpus.txt -tn --max-vocab 900", "no limit"),
        ("tokenize corpus.txt -o missing/t.json", "Cannot write"),
        ("tokenize corpus.txt -o corpus.txt", "one of the files being read"),
        ("tokenize . -o corpus.txt", "one of the files being read"),
        ("tokenize corpus.txt -o -", "standard output"),
        ("tokenize corpus.txt -o out/", "names a directory"),
        ("tokenize corpus.txt -o t.json.gz", "not compressed"),
        ("corpus.txt tokenize", "Did you mean `ion tokenize"),
        ("--no-ui -t t.json --max-vocab 500", "nothing is built"),
        ("stats corpus.txt", "-c before a corpus"),
        ("retokenize corpus.txt -o train.bin", "--format bin"),
        ("benchmark corpus.txt --test ./corpus.txt", "not held out"),
        ("tokenize corpus.txt --max-memory 1MB", "at least 512MB"),
        ("iterate more.txt", "no tokenizer"),
        ("iterate more.txt --replace", "with -o"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(line, message):
    result = run(line)
    assert result.exit_code != 0
    assert message in result.stderr and result.stderr.count("\n") == 1


def test_iterate_over_its_input_and_with_replacement(tokenizer):
    tokenizer.save("tokenizer.json")
    assert "held-out new text" in run("iterate more.txt -t tokenizer.json -o tokenizer.json --add 20").output
    assert Tokenizer.from_file("tokenizer.json").vocab_size == 820
    tokenizer.save("tokenizer.json")
    assert "same.changes.json" in run("iterate more.txt --replace -o same.json").output
    change = orjson.loads(Path("same.changes.json").read_bytes())["replaced"][0]
    assert tokenizer.id_to_token(change["id"]) == change["old"]
    assert Tokenizer.from_file("same.json").id_to_token(change["id"]) == change["new"]


@pytest.mark.parametrize(
    "settings",
    [
        Settings(),
        Settings.of(classic=True, max_vocab=999),
        Settings.of(classic=True, lowercase=False),
        Settings(take_needed=True, phrase_threshold=-0.5, special_tokens=("-x", "a b"), max_memory=2**30),
    ],
)
def test_the_flags_for_some_settings_give_those_settings(settings):
    parse = job_command("build", BUILD, "")(lambda **options: settings_of(options))
    assert parse(command_line(changed_options(settings)), standalone_mode=False) == settings
