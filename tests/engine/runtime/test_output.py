import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from ion_engine import IonError
from ion_engine.runtime import files as writing
from ion_engine.runtime.output import (
    RECORD,
    UNFINISHED,
    Result,
    check_folder,
    is_unfinished,
    output_folder,
    record_file,
    recorded,
)

MODEL = Result("model", ("index.json", "part_*.bin"))
TUNED = MODEL._replace(kind="tuned model", replaces=("model",))


def write(folder, files, result=MODEL, **options):
    with output_folder(folder, result, **options) as out:
        for name, text in files.items():
            (out.draft / name).parent.mkdir(exist_ok=True)
            (out.draft / name).write_text(text)


def content(folder):
    paths = [path for path in folder.rglob("*") if path.name != RECORD]
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_text() for path in paths}


def test_a_result_replaces_its_own_files_and_removes_stale_ones(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, {"index.json": "1", "part_1.bin": "1", "inner/file": "1"})
    write(tmp_path, {"other.txt": "x"}, Result("other", ("other.txt",)))
    write(tmp_path, {"index.json": "2", ".hidden": "2"})
    assert content(tmp_path) == {"notes.txt": "mine", "index.json": "2", "other.txt": "x"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [("index.json", "has changed"), ("part_9.bin", "did not write"), ("unlisted", "did not write")],
)
def test_any_other_file_needs_force(tmp_path, name, cause):
    write(tmp_path, {"index.json": "1"})
    (tmp_path / name).write_text("2")
    before, files = content(tmp_path), {"index.json": "3", "unlisted": "3"}
    with pytest.raises(IonError, match=f"{cause}.*force=True"):
        write(tmp_path, files)
    assert content(tmp_path) == before
    write(tmp_path, files, force=True)
    assert content(tmp_path) == files


def test_one_kind_replaces_another_only_if_it_says_so(tmp_path):
    write(tmp_path, {"index.json": "1"})
    write(tmp_path, {"index.json": "2"}, TUNED)
    with pytest.raises(IonError, match="part of the tuned model"):
        check_folder(tmp_path, MODEL)


def test_an_input_is_never_changed(tmp_path):
    write(tmp_path, {"index.json": "1"})
    options = {"inputs": [tmp_path / "index.json"], "force": True}
    write(tmp_path, {"index.json": "1"}, **options)
    with pytest.raises(IonError, match="being read"):
        write(tmp_path, {"index.json": "2"}, **options)


def test_a_record_cannot_lead_out_of_its_folder(tmp_path):
    write(tmp_path / "out", {"index.json": "1"})
    (tmp_path / "victim").write_text("1")
    record = json.loads((tmp_path / "out" / RECORD).read_text())
    for name in ("../victim", str(tmp_path / "victim")):
        record["files"][name] = record["files"]["index.json"]
    (tmp_path / "out" / RECORD).write_text(json.dumps(record))
    write(tmp_path / "out", {"index.json": "2"})
    assert (tmp_path / "victim").exists()


def test_work_is_kept_for_the_same_key_and_from_other_kinds(tmp_path):
    def stopped(key):
        with pytest.raises(KeyboardInterrupt), output_folder(tmp_path, MODEL, resume=key) as out:
            found = (out.work / "checkpoint").exists()
            (out.work / "checkpoint").touch()
            raise KeyboardInterrupt
        return found

    assert not stopped("a") and is_unfinished(tmp_path)
    write(tmp_path, {"other.txt": "x"}, Result("other", ("other.txt",)))
    assert [stopped("a"), stopped("b"), stopped("a")] == [True, False, False]
    write(tmp_path, {"index.json": "1"}, resume="a")
    assert content(tmp_path) == {"other.txt": "x", "index.json": "1"}


def test_a_failure_leaves_no_new_folder_and_a_second_run_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "LOCK_SECONDS", 0)
    with pytest.raises(IonError, match="Another run"), output_folder(tmp_path / "a/b", MODEL):
        check_folder(tmp_path / "a/b", MODEL)
    assert content(tmp_path) == {}


@pytest.mark.parametrize("first_fails", [False, True])
def test_a_second_run_that_waited_goes_on(tmp_path, monkeypatch, first_fails):
    waiting, sleep, folder = threading.Event(), time.sleep, tmp_path / "a/b"
    monkeypatch.setattr(writing, "LOCK_SECONDS", 600)
    monkeypatch.setattr(time, "sleep", lambda seconds: (waiting.set(), sleep(seconds)))
    with ThreadPoolExecutor() as pool, suppress(KeyError), output_folder(folder, MODEL) as out:
        second = pool.submit(write, folder, {"index.json": "second"})
        assert waiting.wait(60)
        (out.draft / "index.json").write_text("first")
        if first_fails:
            raise KeyError
    second.result()
    assert content(folder) == {"index.json": "second"}


def test_a_file_that_is_recorded_during_a_publication_stays_in_the_record(tmp_path, monkeypatch):
    (tmp_path / "single.txt").touch()
    settled, sleep, replace, tasks = threading.Event(), time.sleep, os.replace, []

    def recording_first(source, target):
        if target == tmp_path / "index.json":
            tasks.append(pool.submit(record_file, tmp_path / "single.txt", "text"))
            tasks[0].add_done_callback(lambda _: settled.set())
            assert settled.wait(60)  # it has ended, or waits for the lock
        replace(source, target)

    monkeypatch.setattr(writing, "LOCK_SECONDS", 600)
    monkeypatch.setattr(time, "sleep", lambda seconds: (settled.set(), sleep(seconds)))
    monkeypatch.setattr(os, "replace", recording_first)
    with ThreadPoolExecutor() as pool:
        write(tmp_path, {"index.json": "1"})
    tasks[0].result()
    assert sorted(recorded(tmp_path)) == ["index.json", "single.txt"]


def test_modes_are_kept_and_a_new_file_is_as_private_as_the_old(tmp_path):
    write(tmp_path, {"index.json": "1", "part_0.bin": "1"})
    (tmp_path / "index.json").chmod(0o664)
    (tmp_path / "part_0.bin").chmod(0o600)
    write(tmp_path, dict.fromkeys(["index.json", "part_0.bin", "part_1.bin"], "2"))
    modes = [path.stat().st_mode & 0o777 for path in sorted(tmp_path.glob("[ip]*"))]
    assert modes == [0o664, 0o600, 0o600]


def test_drafts_are_private_until_they_are_published(tmp_path):
    (tmp_path / "usual").touch()
    with output_folder(tmp_path, MODEL) as out:
        (out.draft / "index.json").touch()
        assert (tmp_path / UNFINISHED).stat().st_mode & 0o777 == 0o700
    assert (tmp_path / "index.json").stat().st_mode == (tmp_path / "usual").stat().st_mode
