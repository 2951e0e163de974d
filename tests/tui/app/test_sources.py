"""A downloaded data set, in the source form and on the command line."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from ion_tui.cli import ion
from tests.tui.app.driving import driving


@pytest.fixture
def download(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("d").mkdir()
    for split in ("train", "test"):
        record = {"instruction": f"A {split} question", "output": "Yes", "passage": "The baths opened."}
        Path(f"d/{split}.jsonl").write_text(json.dumps(record))


async def test_the_form_tells_what_is_left_out_and_takes_a_split_and_keys(download):
    async with driving(source="d") as user:
        await user.see("A train question")
        await user.see("Left out of d: test.jsonl")
        await user.fill("#ignore_key", "passage, notes")
        await user.fill("#hf_split", "test")
        assert user.session.source.options == {"ignore_key": ("passage", "notes"), "hf_split": "test"}
        await user.fill("#hf_split", "test", "enter")
        await user.see("A test question")


def test_the_command_and_a_mix_ignore_a_key(download):
    Path("mix.toml").write_text('[[source]]\npath = "d"\nweight = 1\nignore_key = "passage"')
    assert "Left out of d: test.jsonl" in CliRunner().invoke(ion, "tokenize d --chat chatml").stderr
    refused = CliRunner().invoke(ion, "encode d --format bin -o a")
    assert refused.exit_code and "--ignore-key passage" in refused.stderr
    for source in ("d --ignore-key passage -o b", "--mix mix.toml -o c"):
        assert CliRunner().invoke(ion, f"encode --format bin {source}").exit_code == 0
