import re

import pytest
from click.testing import CliRunner

from ion_engine.cleaning.rules import RULES
from ion_tui.cli import ion
from ion_tui.cli.console import out


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "raw.txt"
    path.write_text("Um, it's a very old [/house] (really).\n")
    return path


def run(*arguments, **options):
    return CliRunner().invoke(ion, ["clean", *map(str, arguments)], **options)


def test_presets_and_flags_combine_and_the_report_names_what_went(source):
    result = run(source, "--aggressive", "--remove-fillers", "--remove-parens")
    assert source.with_name("raw_cleaned.txt").read_text() == "It is an old [/house].\n"
    assert "7 before, 5 after" in result.output
    assert re.search(r"remove-emphasis +1 +-1 +-4 +very", result.output)


def test_a_pipe_gets_only_the_text_and_extreme_warns():
    result = run("-", "--extreme", input="The cat is here.\n")
    assert result.stdout == "Cat here.\n"
    assert "meaning may be lost" in result.stderr


def test_the_input_is_replaced_only_in_place(source):
    refused = run(source, "--maximum", "-o", source)
    assert (refused.exit_code, len(refused.stderr.splitlines())) == (1, 1)
    assert source.read_text().startswith("Um")
    assert run(source, "--remove-fillers", "--in-place").exit_code == 0
    assert source.read_text().startswith("It's")


def test_help_marks_the_rules_that_discard_information():
    entries = re.split(r"\n  (?=-)", run("--help").output)
    marked = {entry.split()[0] for entry in entries if "[discards" in entry}
    assert marked == {f"--{rule.name}" for rule in RULES.values() if rule.discards}


def test_a_narrow_report_drops_the_examples_and_a_directory_is_named_as_one(source, tmp_path, monkeypatch):
    monkeypatch.setattr(out, "_width", 50)
    shown = run(source, "--maximum", "-o", f"{tmp_path}/clean/").output
    assert "…" not in shown and re.search(r"remove-emphasis +1 +-1 +-4 *\n", shown)
    assert "Wrote 1 file in" in shown


@pytest.mark.parametrize("given", ['{"a": "very old", "b": 1}\n"x"\n', '[{"a": "very old", "b": 1},\n"x"]'])
def test_piped_records_are_json_lines_or_an_array(given):
    assert run("-", "--text-field", "a", "--aggressive", input=given).stdout == '{"a": "old", "b": 1}\n"x"\n'
