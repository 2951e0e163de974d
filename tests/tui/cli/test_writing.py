"""Every command that writes, against a foreign file, a kill at each file operation, and a full disk."""

import os
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from ion_engine import build
from ion_engine.runtime import files
from ion_engine.runtime.output import RECORD, UNFINISHED
from ion_tui.cli import ion
from tests.engine.support.tiny_models import make_quick, with_model
from tests.support import make_prose

RELEASED = Path(__file__).parents[2] / "released"


class Writer(NamedTuple):
    """`{}` in the `line` is 1 or 2, for two different results. Readers open the file `index` first."""

    line: str
    index: str
    is_folder: bool = True


WRITERS = {
    "tokenize": Writer("tokenize {}.txt --max-vocab 300 --effort 1 -o out/t.json", "t.json", False),
    "iterate": Writer("iterate 1.txt -t {}.json --add 5 -o out/t.json", "t.json", False),
    "name": Writer("name -t {}.json '<a>' -o out/t.json", "t.json", False),
    "listing": Writer("retokenize 1.txt -t {}.json -o out/a.ids.gz", "a.ids.gz", False),
    "decode": Writer("decode {}.ids -t 1.json -o out/a.txt", "a.txt", False),
    "clean": Writer("clean {}.txt -o out/a.txt", "a.txt", False),
    "gguf": Writer("export -t {}.json --to gguf -o out/a.gguf", "a.gguf", False),
    "clean a folder": Writer("clean {} -o out", "a.txt"),
    "shards": Writer("retokenize 1.txt -t {}.json --format bin --val-split 0.3 -o out", "manifest.json"),
    "export": Writer("export -t {}.json -o out", "tokenizer.json"),
    "tiktoken": Writer("export -t {}.json --to tiktoken -o out", "encoding.json"),
    "extend": Writer(f"extend {RELEASED}/42973a1/base {{}}.txt --add 5 -o out", "tokenizer.json"),
}
NEED_TORCH = {
    "nanochat": Writer("export -t {}.json --to nanochat -o out", "tokenizer.pkl"),
    "extend a model": Writer("extend base {}.txt --add 5 --untuned -o out", "tokenizer.json"),
    "trial": Writer("trial long.txt --max-vocab 4{}0 --flops 1e10 --seeds 1 -o out", "trial.json"),
}
CASES = [*WRITERS, *(pytest.param(name, marks=pytest.mark.slow) for name in NEED_TORCH)]
FILES = [name for name, writer in WRITERS.items() if not writer.is_folder]  # the user named that very file


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for number in (1, 2):
        text = "\n\n".join(make_prose(6, seed=number))
        (folder / str(number)).mkdir()
        for name in (f"{number}.txt", f"{number}/a.txt", f"{number}/b.txt"):
            (folder / name).write_text(text)
        (folder / f"{number}.ids").write_text(f"{100 + number} " * 100)
        build([text], 300, match="bytes", reserve=9).save(folder / f"{number}.json")
    return folder


@pytest.fixture
def writer(request, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "here"))
    os.mkdir("out")
    if request.param in NEED_TORCH:
        with_model(shutil.copytree(RELEASED / "42973a1/base", "base"))
        make_quick(monkeypatch)
        Path("long.txt").write_text("\n\n".join(make_prose(120)))
    return (WRITERS | NEED_TORCH)[request.param]


def run(line, status=0):
    result = CliRunner().invoke(ion, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr.rstrip().rpartition("\n")[2]


def state(folder="out"):
    paths = (path for path in Path(folder).rglob("*") if path.name != RECORD)
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in paths}


def visible(found):
    return {name: data for name, data in found.items() if not name.startswith((".", UNFINISHED))}


@pytest.mark.parametrize("writer", CASES, indirect=True)
def test_private_files_stay_private(writer):
    run(writer.line.format(1))
    for path in filter(Path.is_file, Path("out").rglob("*")):
        path.chmod(0o600)
    run(writer.line.format(2))
    assert {path.stat().st_mode & 0o777 for path in Path("out").rglob("*") if path.is_file()} == {0o600}


@pytest.mark.parametrize("writer", [case for case in CASES if case not in FILES], indirect=True)
def test_a_foreign_file_in_a_folder_needs_force(writer):
    run(writer.line.format(1))
    written = state()
    for name in (name for name, data in written.items() if data):
        shutil.rmtree("out")
        Path("out", name).parent.mkdir(parents=True)
        Path("out", name).write_text('{"mine": 1}')
        before = state()
        assert "--force" in run(writer.line.format(1), 1) and state() == before
    run(writer.line.format(1) + " --force")
    assert state() == written


@pytest.mark.parametrize("writer", CASES, indirect=True)
def test_a_kill_leaves_no_mixture_and_the_next_run_ends_the_job(writer, monkeypatch):
    run(writer.line.format(1))
    old, killed = state(), {}

    def copying_first(operation):
        """What is on disk just before an operation is what a kill at that moment would leave."""

        def copy_and_operate(*arguments, **options):
            if not busy:
                busy.append(True)
                if (key := tuple(sorted(map(str, Path("out").rglob("*"))))) not in killed:
                    killed[key] = shutil.copytree("out", f"killed/{len(killed)}")
                busy.pop()
            return operation(*arguments, **options)

        return copy_and_operate

    busy = []
    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "fsync", "unlink"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        run(writer.line.format(2))
    new = state()
    assert new != old and len(killed) > 1
    for folder in killed.values():
        left = visible(state(folder))
        is_whole = left in (old, new)
        assert is_whole or (writer.index not in left and any(left.items() <= s.items() for s in (old, new)))
        shutil.rmtree("out")
        os.rename(folder, "out")
        files._clear_dead_drafts.cache_clear()  # as in a new process
        run(writer.line.format(2))
        assert state() == new


@pytest.mark.parametrize("writer", CASES, indirect=True)
def test_a_full_disk_is_one_line_and_loses_nothing(writer):
    resource = pytest.importorskip("resource")
    run(writer.line.format(1))
    old, limits = state(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (0, max(len(data or b"") for data in old.values()) // 2):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            message = run(writer.line.format(2), 1)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert message.startswith("Error: Cannot write") and "too large" in message
        assert visible(state()) == old


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("export", "ff6a33b/export"),
        ("shards", "ff6a33b/shards"),
        ("shards", "42973a1/chat-shards"),
        ("export", "42973a1/export"),
        ("tiktoken", "42973a1/tiktoken"),
        ("extend", "42973a1/extension"),
    ],
)
def test_a_folder_with_no_record_is_replaced_with_force(name, folder, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "here"))
    run(WRITERS[name].line.format(1))
    os.rename("out", "fresh")
    shutil.copytree(RELEASED / folder, "out")
    run(WRITERS[name].line.format(1) + " --force")
    assert state() == state("fresh")
