"""The installed `ion`, in real processes."""

import os
import re
import signal
import subprocess
import sys
import sysconfig
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
from click.testing import CliRunner

from ion_engine import Tokenizer, build
from ion_engine.corpus import Corpus
from ion_tui.cli import ion
from tests.engine.corpus.hub_server import Hub
from tests.tui.app.driving import PATIENCE

ION = str(Path(sysconfig.get_path("scripts"), "ion"))
ENTER_SCREEN, LEAVE_SCREEN = "\x1b[?1049h", "\x1b[?1049l"


@pytest.fixture
def spawn(tmp_path):
    pexpect = pytest.importorskip("pexpect.pty_spawn", reason="there is no pseudo-terminal here")
    children = []

    def start(*arguments, **variables):
        environment = os.environ | {"TERM": "xterm-256color", "XDG_CONFIG_HOME": str(tmp_path), **variables}
        options = {"env": environment, "dimensions": (24, 80), "encoding": "utf-8", "timeout": PATIENCE}
        children.append(pexpect.spawn(ION, list(arguments), **options))
        return children[-1]

    yield start
    for child in children:
        child.kill(signal.SIGKILL)
        child.wait()


def test_the_app_builds_saves_and_quits_mid_build_with_the_terminal_restored(spawn):
    child = spawn("corpus.txt", "--max-vocab", "700", "-o", "mine.json")
    child.expect_exact(ENTER_SCREEN)
    script = [
        ("✓", "\r"),
        ("Copy command", "\r"),
        ("Try it", "s"),
        ("The file to write", "\r"),
        ("Saved", "bq"),
    ]
    for seen, keys in script:
        child.expect_exact(seen)
        child.send(keys)
    while child.expect_exact([LEAVE_SCREEN, "Not saved"]):  # on a busy machine the build can win the race
        child.send("\t\r")
    child.read()
    assert child.wait() == 0
    assert Tokenizer.from_file("mine.json").vocab_size == 700


def test_no_ui_on_a_terminal_respects_no_color(spawn):
    child = spawn("--no-ui", "corpus.txt", "--max-vocab", "700", NO_COLOR="1")
    output = child.read()
    assert child.wait() == 0
    assert "At the end" in output and ENTER_SCREEN not in output
    assert not re.search(r"\x1b\[(\d+;)*[349]\d[;m]", output)


def test_without_a_terminal_ion_prints_a_report_and_never_imports_textual():
    script = "import sys; sys.modules['textual'] = None; from ion_tui.__main__ import main; main()"
    command = [sys.executable, "-c", script, "-", "--max-vocab", "700"]
    text = Path("corpus.txt").read_text(encoding="utf-8")
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True)
    for part in (
        "Layer 1",
        "Top phrases",
        "ion, with a vocabulary of 700",
        "bpe, with a vocabulary of 700",
        "At the end of the│",
        "Tokens per word",
    ):
        assert part in done.stdout
    assert "Layer 1/4" in done.stderr and "\x1b" not in done.stdout
    assert os.listdir() == ["corpus.txt"]


def test_no_ui_saves_what_tokenize_would_and_reopens_it():
    saved = CliRunner().invoke(ion, ["--no-ui", "corpus.txt", "--max-vocab", "600", "-o", "out.json"])
    assert saved.exit_code == 0
    assert Path("out.json").read_bytes() == build(Corpus("corpus.txt"), 600).to_bytes()
    reopened = CliRunner().invoke(ion, ["--no-ui", "corpus.txt", "-t", "out.json"])
    assert "out.json, with a vocabulary of 600" in reopened.stdout and "Layer" not in reopened.output


def test_a_tiny_corpus_gets_all_but_the_benchmark():
    Path("tiny.txt").write_text("one line")
    result = CliRunner().invoke(ion, ["--no-ui", "tiny.txt"])
    assert result.exit_code == 0
    assert "too small to fill 20,000" in result.stdout and "No benchmark" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.txt"], "no file or directory missing.txt"),
        (["corpus.txt", "-o", "no/out.json"], "Cannot write no/out.json"),
        (["corpus.txt", "-o", "corpus.txt"], "is one of the files being read"),
        (["-t", "corpus.txt"], "not a tokenizer.json"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(arguments, message):
    result = CliRunner().invoke(ion, ["--no-ui", *arguments])
    assert result.exit_code == 1
    assert message in result.output and result.output.count("\n") == 1


def test_a_data_set_is_looked_at_and_built_from(spawn, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    child = spawn(
        *("org/many", "--hf-config", "huge"),
        HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}",
        HF_HOME=str(tmp_path / "hub"),
        HF_HUB_OFFLINE="0",
        HF_DATASETS_OFFLINE="0",
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_UPDATE_DOWNLOAD_COUNTS="0",
        no_proxy="127.0.0.1",
    )
    script = [("Press Enter to read", "\r"), ("small", "\t\tlarge\r"), ("large train 2", "\r")]
    try:
        for seen, keys in [*script, ("--hf-config large", "\r"), ("Try it", "")]:
            child.expect_exact(seen)
            child.send(keys)
    finally:
        server.shutdown()
        server.server_close()
