import os
import re
import signal
import subprocess
import sys
import time

import click
import pytest
from click.testing import CliRunner

import ion_tui.cli
from ion_tui.cli import COMMANDS, ion
from ion_tui.display.text import visible

ION = [sys.executable, "-m", "ion_tui"]


def run(*arguments):
    return CliRunner().invoke(ion, arguments, catch_exceptions=False)


def test_help_loads_no_heavy_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *ION[1:], "--help"], capture_output=True, text=True
    )
    assert all(name in result.stdout for name in COMMANDS)
    imported = set(re.findall(r"\| +(\w+)", result.stderr))
    assert "click" in imported
    assert not imported & {"numpy", "numba", "rich", "textual", "gensim", "datasets", "tokenizers", "plotext"}


def test_a_commands_help_loads_no_tokenizer():
    command = [sys.executable, "-X", "importtime", *ION[1:], "decode", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True).stderr
    assert "job_options" in imported and "ion_engine.interface.base" not in imported


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_examples(name):
    assert re.search(rf"Examples?:.*ion {name}", run("help", name).stdout, re.DOTALL)


def test_version():
    assert re.fullmatch(r"ion \d+\.\d+\.\d+\n", run("--version").stdout)


@pytest.mark.parametrize(
    ("line", "name", "arguments"),
    [
        ("", "default", ""),
        ("-t a.json", "default", "-t a.json"),
        ("sample", "default", "sample"),
        ("wikitext", "default", "wikitext"),
        ("--no-ui", "default", "--no-ui"),
        ("--no-ui stats.txt -o b.json", "default", "--no-ui stats.txt -o b.json"),
        ("--no-ui tokenize a.txt", "tokenize", "a.txt"),
    ],
)
def test_arguments_reach_the_right_command(monkeypatch, line, name, arguments):
    def echoing(name):
        return click.Command(
            name,
            {"ignore_unknown_options": True},
            lambda words: click.echo(f"{name}: {' '.join(words)}"),
            [click.Argument(["words"], nargs=-1)],
        )

    monkeypatch.setattr(ion_tui.cli, "load_command", echoing)
    assert run(*line.split()).stdout == f"{name}: {arguments}\n"


@pytest.mark.parametrize("name", ["advise", "trial"])
def test_help_does_not_claim_a_builds_size_where_the_command_chooses_it(name):
    shown = run("help", name).stdout
    assert "--max-vocab N" in shown and "default: 20000" not in " ".join(shown.split())
    assert "-tn," not in shown and "-tn," in run("help", "tokenize").stdout


@pytest.mark.parametrize("arguments", [("tokenise", "a.txt"), ("--no-ui", "Tokenize"), ("help", "tokenizer")])
def test_a_mistyped_command_gets_a_suggestion(arguments):
    result = run(*arguments)
    assert result.exit_code == 2 and "Did you mean `ion tokenize`?" in result.stderr


def test_a_usage_error_ends_before_its_hint():
    assert "(extra.txt). See `ion export --help`." in run("export", "-o", "x", "extra.txt").stderr


def test_an_error_stays_one_harmless_line(tokenizer_file):
    result = run("retokenize", "a\n\x1b[2J[/b].txt", "-t", str(tokenizer_file))
    assert result.stderr == "Error: There is no file or directory a↵␛[2J[/b].txt.\n"


def test_visible_keeps_offsets():
    assert visible("a\0\x9b\u202e\ud83e\n\té", keep="\n") == "a␀���\n⇥é"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_the_old_file_and_nothing_else(tokenizer_file, tmp_path, number):
    (tmp_path / "out.txt").write_text("old")
    with subprocess.Popen(
        [*ION, "decode", "-", "-t", tokenizer_file, "-o", tmp_path / "out.txt"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        while len(os.listdir(tmp_path)) < 2 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (128 + number, b"")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def decode_into(stdout, tokenizer_file):
    command = [*ION, "decode", "-", "-t", tokenizer_file]
    return subprocess.run(command, input="300 301", stdout=stdout, stderr=subprocess.PIPE, text=True)


def test_a_closed_pipe_is_quiet(tokenizer_file):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as stdout:
        assert decode_into(stdout, tokenizer_file).stderr == ""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_one_line(tokenizer_file):
    with open("/dev/full", "wb") as stdout:
        result = decode_into(stdout, tokenizer_file)
    assert (result.returncode, result.stderr) == (
        1,
        "Error: Cannot write the output: No space left on device.\n",
    )
