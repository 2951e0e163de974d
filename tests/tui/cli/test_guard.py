"""Every command that writes, against every way to name one of its inputs."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from ion_engine import Tokenizer
from ion_engine.runtime.files import sole_writer
from ion_tui.cli import ion
from tests.engine.support.conversations import CHATML
from tests.support import make_prose

# Each command, with the file that it writes when OUT is `out`. It reads SOURCE.
WRITERS = {
    "tokenize SOURCE -o out/a.json": "a.json",
    "--no-ui SOURCE -o out/a.json": "a.json",
    "iterate SOURCE -o out/a.json": "a.json",
    "iterate SOURCE --replace -o out/a.json": "a.changes.json",
    "retokenize SOURCE -o out/a.json": "a.json",
    "benchmark SOURCE -o out/a.csv": "a.csv",
    "benchmark text.txt --test SOURCE -o out/a.csv": "a.csv",
    "clean SOURCE -o out/a.txt": "a.txt",
    "decode SOURCE -o out/a.txt": "a.txt",
    "export -c SOURCE -o out": "tokenizer_config.json",
    "export -c SOURCE --to tiktoken -o out": "encoding.json",
    "export -c SOURCE --to gguf --inexact -o out/a.txt": "a.txt",
    "extend tokenizer.json SOURCE -o out": "extension.json",
}


def in_folder(make):
    def name(file):
        os.mkdir("d")
        make(file)
        return "d"

    return name


def linked(link, target):
    os.symlink(os.path.abspath(target), link)
    return link


def hard_linked(link, target):
    os.link(target, link)
    return link


def moved_behind_a_link(file):
    os.rename(file, "real.txt")
    linked(file, "real.txt")
    return "real.txt"


def in_mix(source):
    Path("mix.toml").write_text(f'[[source]]\npath = "{source}"\nweight = 1\n')
    return "--mix mix.toml"


# Each takes the file that will be written, and returns another name under which it is read.
NAMINGS = {
    "itself": lambda file: file,
    "absolute": os.path.abspath,
    "dots": lambda file: f"./out/../{file}",
    "home": lambda file: f"~/{file}",
    "link": lambda file: linked("link.txt", file),
    "output is a link": moved_behind_a_link,
    "hard link": lambda file: hard_linked("hard.txt", file),
    "through a linked folder": lambda file: file.replace("out", linked("d", "out"), 1),
    "standard input": lambda file: "-",
    "folder": lambda file: "out",
    "folder with a link": in_folder(lambda file: linked("d/a.txt", file)),
    "folder with a hard link": in_folder(lambda file: hard_linked("d/a.txt", file)),
    "folder with a linked folder": in_folder(lambda file: linked("d/sub", "out")),
}
# `decode` takes no folder of text, and `clean` turns one into a folder: see the tests below.
CASES = [
    (line, naming)
    for line in WRITERS
    for naming in NAMINGS
    if not (naming.startswith("folder") and line.startswith(("decode", "clean")))
]
TEXT = "".join(make_prose(6, seed=3))


@pytest.fixture(autouse=True)
def folder(tokenizer_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(tokenizer_file, "tokenizer.json")
    Path("text.txt").write_text(TEXT)
    os.mkdir("out")


@pytest.fixture
def run(capsys):
    """Runs a command with real files as its standard streams. Returns its status and its errors."""

    def run(line, stdin=os.devnull, stdout=os.devnull):
        with ExitStack() as stack, pytest.raises(SystemExit) as exit:
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            patch.setattr(sys, "stdin", stack.enter_context(open(stdin)))
            patch.setattr(sys, "stdout", stack.enter_context(open(stdout, "a")))
            ion.main(shlex.split(line), prog_name="ion")
        return exit.value.code, capsys.readouterr().err

    return run


@pytest.fixture
def refused(run):
    def refused(line, message="being read", **streams):
        before = files()
        status, errors = run(line, **streams)
        assert status == 1 and message in errors.splitlines()[-1], errors
        assert files() == before

    return refused


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def text_for(name):
    records = {".json": json.dumps({"text": "5 6 7"}), ".csv": "text\n5 6 7\n"}
    return records.get(Path(name).suffix, "5 6 7\n")


@pytest.mark.parametrize(("line", "naming"), CASES)
def test_an_input_is_never_written_over(refused, line, naming):
    file = f"out/{WRITERS[line]}"
    Path(file).write_text(text_for(file))
    refused(line.replace("SOURCE", NAMINGS[naming](file)), stdin=file)


@pytest.mark.parametrize("command", ["tokenize", "iterate", "retokenize", "benchmark"])
@pytest.mark.parametrize(
    ("source", "output"), [("out/a.csv",) * 2, ("out", "out/a.csv"), ("out", "mix.toml")]
)
def test_a_mix_and_its_sources_are_inputs(refused, command, source, output):
    Path("out/a.csv").write_text(text_for("a.csv"))
    refused(f"{command} {in_mix(source)} -o {output}")


def test_a_mix_is_not_measured_on_one_of_its_sources(refused):
    refused(f"benchmark {in_mix('text.txt')} --test text.txt", "not held out")


@pytest.mark.parametrize("naming", [naming for naming in NAMINGS if naming.startswith("folder")])
def test_a_mirror_does_not_write_over_its_source(refused, naming):
    Path("out/a.txt").write_text("very  old")
    source = NAMINGS[naming]("out/a.txt")
    Path(source, "a.txt").touch()
    refused(f"clean {source} -o out")


def test_a_mirror_inside_its_source_replaces_only_its_own_files(run, refused):
    os.makedirs("d/sub")
    for name in ("d/a.txt", "d/sub/a.txt"):
        Path(name).write_text(name)
    refused("clean d -o d/sub")
    assert [run("clean d -o d/new")[0] for _ in range(2)] == [0, 0]


def test_two_outputs_cannot_be_one_file(refused):
    os.mkdir("d")
    for name in ("d/a.txt", "d/b.txt"):
        Path(name).write_text(name)
    linked("out/b.txt", "out/a.txt")
    refused("clean d -o out", "are one file")


@pytest.mark.parametrize(
    "line",
    ["retokenize out", "retokenize -", "decode out/a.txt", "decode -", "clean -", "clean out/a.txt -o -"],
)
def test_standard_output_is_not_read_back(refused, line):
    Path("out/a.txt").write_text("5 6 7\n")
    refused(line, "Standard output is one of the files being read", stdin="out/a.txt", stdout="out/a.txt")


@pytest.mark.parametrize(
    "line",
    [
        "retokenize text.txt -o tokenizer.json",
        "decode text.txt -o tokenizer.json",
        "retokenize text.txt -t e -o e/ion.json",
        "iterate text.txt -t e -o e/tokenizer_config.json",
        "--no-ui text.txt -t e -o e/tokenizer_config.json",
        "name x -t e -o e/tokenizer_config.json",
        "benchmark text.txt --against ./e -o e/tokenizer_config.json",
        "export -t e --to gguf -o e/ion.json",
        "decode s/train.bin -o s/manifest.json",
        "decode s -o s/train.bin",
    ],
)
def test_a_tokenizer_s_and_a_shard_s_files_are_inputs_too(run, refused, line):
    run("export -o e" if " e/" in line else "retokenize text.txt --format bin -o s")
    refused(line)


@pytest.mark.parametrize("command", ["tokenize", "--no-ui", "benchmark"])
def test_a_chat_template_is_an_input(refused, command):
    Path("chat.csv").write_text(CHATML)
    refused(f"{command} text.txt --chat chat.csv -o chat.csv")


@pytest.mark.parametrize("line", [*WRITERS, "retokenize SOURCE --format bin -o out", "name x -o out"])
def test_a_loop_of_links_gets_one_line(refused, line):
    os.rmdir("out")
    os.symlink("out", "out")
    refused(line.replace("SOURCE", "text.txt").replace("--test text.txt", ""), "Cannot write")


@pytest.mark.skipif(not os.path.exists("/dev/fd"), reason="needs /dev/fd")
def test_a_log_that_is_named_by_its_descriptor_keeps_its_lines(tokenizer):
    Path("log").write_text("earlier\n")
    command = [sys.executable, "-m", "ion_tui", "retokenize", "-", "-o"]
    with open("log", "a") as log:
        for name in ("/dev/stdout", linked("link", f"/dev/fd/{log.fileno()}")):
            subprocess.run([*command, name], input=b"we", stdout=log, pass_fds=[log.fileno()], check=True)
    line = " ".join(map(str, tokenizer.encode("we")))
    assert Path("log").read_text().splitlines() == ["earlier", line, line]


def test_a_tokenizer_in_its_own_corpus_can_be_built_and_iterated_again(run):
    shutil.copy("text.txt", "out")
    lines = ["tokenize out --max-vocab 400 -o out/t.json", "iterate out --replace -o out/n.json"]
    assert [run(line)[0] for line in lines * 2] == [0] * 4


def test_a_default_name_replaces_only_ion_s_own_tokenizer(run, refused):
    line = "tokenize text.txt --max-vocab 400"
    assert run(line)[0] == run("export -o e")[0] == run("iterate text.txt --replace -o n.json")[0] == 0
    for other in ("e/tokenizer.json", "text.txt", "n.changes.json"):
        shutil.copy(other, "tokenizer.json")
        refused(line, "tokenizer.json is not one of ion's tokenizer files")
    shutil.copy("n.json", "n.changes.json")
    refused("iterate text.txt -t n.json --replace -o n.json", "n.changes.json is not one of ion's")
    assert run(f"{line} -o tokenizer.json")[0] == 0


@pytest.mark.parametrize(("source", "output"), [("text.txt", "text_cleaned.txt"), ("a.csv", "a_cleaned.csv")])
def test_a_default_name_replaces_only_ion_s_own_cleaned_text(run, refused, source, output):
    Path("a.csv").write_text("text\na  b\n")
    for _ in ("never ion's", "edited since"):
        Path(output).write_text("by hand")
        refused(f"clean {source}", f"{output} is not cleaned text as ion wrote it")
        for more in ("--force", "--maximum", f"-o {output}", ""):
            assert run(f"clean {source} {more}")[0] == 0


@pytest.mark.parametrize(
    "line", ["iterate text.txt", "name '<a>'", "tokenize text.txt", "--no-ui text.txt -o link.json"]
)
def test_two_runs_cannot_write_one_tokenizer(refused, monkeypatch, line):
    monkeypatch.setattr("ion_engine.runtime.files.LOCK_SECONDS", 0)
    os.symlink("tokenizer.json", "link.json")
    with sole_writer("tokenizer.json"):
        refused(line, "Another run is writing")


def test_a_list_of_changes_stays_only_while_it_is_true(run, refused):
    Path("new.txt").write_text(TEXT.replace("river", "dividend"))
    run("iterate new.txt --replace -o n.json")
    listed = Path("n.changes.json").read_bytes()
    for line in ("iterate text.txt -t n.json --add 5", "tokenize text.txt --max-vocab 300 -o n.bak"):
        assert run(line)[0] == 0 and Path("n.changes.json").read_bytes() == listed
    run("iterate new.txt -o n.json")
    assert not Path("n.changes.json").exists()

    Path("n.changes.json").write_text("my notes")
    refused("iterate new.txt --replace -o n.json", "n.changes.json is not one of ion's")
    assert run("iterate new.txt -o n.json")[0] == 0 and Path("n.changes.json").read_text() == "my notes"


def test_an_export_replaces_an_earlier_one_but_not_later_work(run, refused, tokenizer):
    tokenizer.truncated(500).save("small.json")
    assert [run(line)[0] for line in ("export -o e", "export -t small.json -o e", "export -t e -o e")] == [
        0
    ] * 3
    run("iterate text.txt -t e/ion.json --add 5")
    refused("export -o e", "e/ion.json has changed since")
    assert run("export -t e/ion.json -o e --force")[0] == 0 and len(Tokenizer.from_pretrained("e")) == 505


@pytest.mark.parametrize("naming", NAMINGS)
def test_a_benchmark_is_not_measured_on_a_file_that_it_trains_on(refused, naming):
    shutil.copy("text.txt", "out/a.txt")
    refused(f"benchmark {NAMINGS[naming]('out/a.txt')} --test out/a.txt", "not held out", stdin="out/a.txt")
