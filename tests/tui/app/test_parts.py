"""The app's parts that need no screen."""

import queue
import threading
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event
from ion_tui.app import preferences
from ion_tui.app.jobs import Jobs
from ion_tui.app.widgets.atom import draw_atom
from ion_tui.app.widgets.token_view import Tiles
from ion_tui.display.kinds import SIZES
from tests.support import texts
from tests.tui.app.driving import PATIENCE


class Loop:
    def __init__(self):
        self.calls, self.heard = queue.Queue(), []
        self.jobs = Jobs(self.calls.put, self.heard.append, self.heard.append, lambda: None)

    def drain(self):
        while self.jobs.running():
            self.calls.get(timeout=PATIENCE)()
        return self.heard


@pytest.mark.parametrize(("live", "expected"), [(False, ["last"]), (True, [Event(), "first", "last"])])
def test_a_newer_job_silences_those_before_it(live, expected):
    loop, begun, release = Loop(), threading.Event(), threading.Event()

    def first(job):
        begun.set()
        release.wait(PATIENCE)
        job.progress(Event())
        return "first"

    loop.jobs.start("job", first, loop.heard.append, event=loop.heard.append, live=live)
    begun.wait(PATIENCE)
    for name in ("second", "last"):
        loop.jobs.start("job", lambda _, name=name: name, loop.heard.append, live=live)
    release.set()
    loop.drain()
    assert loop.jobs.close(PATIENCE)
    while not loop.calls.empty():
        loop.calls.get()()
    assert loop.heard == expected


def test_any_failure_of_a_job_becomes_a_message():
    def refuse(job):
        raise IonError("No.")

    loop = Loop()
    loop.jobs.start("one", refuse, loop.heard.append)
    loop.jobs.start("two", lambda _: 1 / 0, loop.heard.append)
    assert sorted(loop.drain()) == ["No.", "Unexpected ZeroDivisionError: division by zero"]


def test_closing_does_not_wait_for_a_job_that_cannot_stop():
    loop, begun, release = Loop(), threading.Event(), threading.Event()
    loop.jobs.start("stuck", lambda _: (begun.set(), release.wait(PATIENCE)), loop.heard.append)
    begun.wait(PATIENCE)
    assert not loop.jobs.close(patience=0.01)
    release.set()
    assert loop.jobs.close(PATIENCE)


@settings(max_examples=30)
@given(text=texts, width=st.integers(1, 60), ids=st.booleans())
def test_rows_hold_every_tile_and_fit(tokenizer, text, width, ids):
    tiles = Tiles(text, tokenizer.tokens(text), ids=ids)
    rows = tiles.rows(width)
    assert rows[0] == 0 and rows[-1] == tiles.edges[-1]
    assert all(0 < end - start <= width for start, end in pairwise(rows))
    assert set(tiles.line_ends) <= set(rows)


@pytest.mark.parametrize("typed", ["8k 16k", "8000,16000", "8,000, 16,000", "16K;8k"])
def test_sizes_are_read_as_people_type_them(typed):
    assert sorted(SIZES.parse(SIZES.split(typed))) == [8000, 16_000]


def test_the_atom_moves_and_fits():
    frames = [draw_atom(33, 15, seconds).plain for seconds in (0, 1)]
    assert frames[0] != frames[1]
    assert [len(line) for line in frames[0].split("\n")] == [33] * 15


@pytest.mark.parametrize(
    "stored", [b"", b"[]", b'{"version": 1, "recent": 7}', b'{"version": 2, "recent": ["."]}']
)
def test_a_damaged_memory_is_forgotten(stored, tokenizer_file):
    preferences.config_dir().mkdir()
    (preferences.config_dir() / "app.json").write_bytes(stored)
    assert preferences.recent() == []
    preferences.remember(tokenizer_file)
    assert preferences.recent() == [tokenizer_file.resolve()]
