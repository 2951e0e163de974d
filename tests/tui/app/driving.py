"""Driving the app in tests. Every wait is for a condition, so a slow machine only takes longer."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual.events import Key, Paste
from textual.keys import key_to_character

from ion_engine.building.settings import Settings
from ion_tui.app.application import IonApp
from ion_tui.display.source import Source

PATIENCE = 300  # seconds: the first test also compiles the kernels


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app, self.session = pilot, pilot.app, pilot.app.session

    async def until(self, condition):
        deadline, pause = time.monotonic() + PATIENCE, 0.005
        while not condition():
            assert self.app.return_code is None, "The app has ended."
            assert time.monotonic() < deadline, f"Still waiting. On screen:\n{self.text}"
            await asyncio.sleep(pause)
            pause = min(1.1 * pause, 0.5)  # looking at the screen takes time from the job that is awaited

    async def idle(self):
        """Until no job runs, and the messages that the last one caused have started no other."""
        quiet = 0
        while quiet < 2:
            quiet = 0 if self.app.jobs.running() else quiet + 1
            await self.until(lambda: not self.app.jobs.running())
            await self.pilot.pause(0)

    async def press(self, *keys):
        for key in keys:
            await self.tap(key)
            await self.idle()

    async def tap(self, key):
        """Without waiting for jobs. The pilot's own `press` sleeps until the whole process is idle."""
        self.app.post_message(Key(key, key_to_character(key)))
        for _ in range(2):
            await self.pilot.pause(0)

    async def click(self, selector):
        self.find(selector).press()
        for _ in range(2):
            await self.pilot.pause(0)
        await self.idle()

    async def go(self, page):
        await self.app.action_go(page)
        await self.idle()

    async def see(self, text):
        """A text may be wrapped, inside a panel too."""
        await self.until(lambda: text in self.text or text in " ".join(self.text.replace("│", " ").split()))

    async def paste(self, text):
        self.app.post_message(Paste(text))
        await self.pilot.pause(0)
        await self.idle()

    async def fill(self, selector, text, *keys):
        box = self.find(selector)
        box.focus()
        box.value = text
        await self.idle()
        await self.press(*keys)

    def find(self, selector):
        return self.app.screen.query_one(selector)

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())


@asynccontextmanager
async def driving(tokenizer=None, source="corpus.txt", size=(80, 24), warnings=None, **settings):
    """The app on a small corpus. Error messages go to `warnings`, and are a failure if that is None."""
    shown = [] if warnings is None else warnings
    source = Source((source,)) if isinstance(source, str) else source
    app = IonApp(tokenizer and str(tokenizer), source, Settings.of(**{"max_vocab": 800, **settings}))
    notify = app.notify

    def watched(message, **options):
        if options.get("severity") == "error":
            shown.append(message)
        notify(message, **options)

    app.notify = watched
    async with app.run_test(size=size, notifications=True) as pilot:
        driver = Driver(pilot)
        await driver.idle()
        yield driver
    assert warnings is not None or not shown
