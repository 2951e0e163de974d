"""The app's parts that need no screen."""

import asyncio
import threading
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Event
from ion_tui.app import preferences
from ion_tui.app.jobs import Jobs, reported
from ion_tui.app.widgets.atom import draw_atom
from ion_tui.app.widgets.token_view import Tiles
from ion_tui.display.kinds import SIZES
from tests.support import texts
from tests.tui.app.driving import PATIENCE


class Loop:
    def __init__(self):
        self.heard = []
        self.jobs = Jobs(asyncio.get_running_loop().call_soon_threadsafe, self.heard.append, lambda: None)

    async def start(self, name, work, **options):
        async def run():
            with reported(lambda error: self.heard.append(str(error))):
                self.heard.append(await self.jobs.run(name, work, self.heard.append, **options))

        started = asyncio.create_task(run())
        await asyncio.sleep(0)
        return started


@pytest.mark.parametrize(("live", "expected"), [(False, ["last"]), (True, [Event(), "first", "last"])])
async def test_a_newer_job_silences_those_before_it(live, expected):
    loop, begun, release = Loop(), threading.Event(), threading.Event()

    def first(job):
        begun.set()
        release.wait(PATIENCE)
        job.progress(Event())
        return "first"

    tasks = [await loop.start("job", first, live=live)]
    begun.wait(PATIENCE)
    tasks.append(await loop.start("job", lambda _: release.wait(PATIENCE) and "second", live=live))
    tasks.append(await loop.start("job", lambda _: "last", live=live))
    release.set()
    await asyncio.gather(*tasks)
    assert loop.jobs.close(PATIENCE)
    assert loop.heard == expected


async def test_any_failure_of_a_job_becomes_a_message():
    def refuse(job):
        raise IonError("No.")

    loop = Loop()
    await asyncio.gather(await loop.start("one", refuse), await loop.start("two", lambda _: 1 / 0))
    assert sorted(loop.heard) == ["No.", "Unexpected ZeroDivisionError: division by zero"]


async def test_closing_does_not_wait_for_a_job_that_cannot_stop():
    loop, begun, release = Loop(), threading.Event(), threading.Event()
    stuck = await loop.start("stuck", lambda _: (begun.set(), release.wait(PATIENCE)))
    begun.wait(PATIENCE)
    assert not loop.jobs.close(patience=0.01)
    release.set()
    assert loop.jobs.close(PATIENCE)
    await stuck
    assert not loop.heard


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
