"""Runs the code of docs/training.md and docs/generation.md as it stands."""

import math
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


def run_page(name):
    names = {}
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", (DOCS / name).read_text(), re.M | re.S):
        if language == "python":
            exec(compile(code, name, "exec"), names)
        else:
            for program, *arguments in map(shlex.split, code.splitlines()):
                subprocess.run([Path(sys.executable).with_name(program), *arguments], check=True)
    return names


@pytest.mark.training
def test_the_walk_from_a_corpus_to_generated_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained = run_page("training.md")
    assert trained["loss"] < math.log(len(trained["tokenizer"])) - 0.5
    assert trained["text"].startswith("The government said")
    assert len(trained["text"].split()) > 5

    served = run_page("generation.md")
    assert served["prompt"].rest.endswith(" one of")
    assert served["completed"].startswith("The city became one of")
    assert "".join(served["pieces"]) == served["tokenizer"].decode(
        served["output"][0], skip_special_tokens=True
    )
