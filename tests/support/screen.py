"""Drives the app without a terminal, and reads its screen as plain text."""

import asyncio
import time
from contextlib import asynccontextmanager

from rich.cells import cell_len
from textual import events
from textual.keys import _character_to_key

from codemate.assistant.command import Command
from codemate.assistant.commands import all_commands
from codemate.tui.app import CodemateApp

TIMEOUT = 60


class Driver:
    """Keys are posted without pauses, as a terminal delivers them from a fast typist."""

    def __init__(self, app, pilot):
        self.app, self.pilot, self.chat = app, pilot, app.chat
        self.session, self.prompt = app.client.session, app.chat.composer.prompt

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    def press(self, *keys):
        for key in keys:
            name = _character_to_key(key) if len(key) == 1 else key
            self.app.post_message(events.Key(name, key if len(key) == 1 else None))

    def paste(self, text):
        self.app.post_message(events.Paste(text))

    def enter(self, text):
        self.press(*text, "enter")

    async def until(self, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert self.app.crash is None, self.app.crash
            assert time.monotonic() < deadline, f"Waited in vain. The screen:\n{self.text}"
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def loses(self, text):
        await self.until(lambda: text not in self.text)

    async def types(self, text):
        self.press(*text)
        await self.until(lambda: self.prompt.text.endswith(text))

    async def asks(self, text):
        """Send `text`, and wait until its turn is over and drawn."""
        await self.types(text)
        self.chat.composer.menu.close()
        self.chat.composer.submit()
        await self.rests()

    def workers(self, group):
        return [worker for worker in self.app.workers if worker.group == group]

    async def stage(self):
        return await Stage(self).open()

    async def rests(self):
        await self.until(lambda: not self.chat.controller.running)
        await self.pilot.pause(0.02)
        self.chat._refresh_layout()  # Instead of waiting for the timers that would.
        self.chat.transcript.arrange_now()

    async def click(self, text):
        """Click the last place where `text` shows."""
        await self.sees(text)
        await self.pilot.pause()  # Or it may move before the click arrives.
        y, line = [(y, line) for y, line in enumerate(self.lines) if text in line][-1]
        await self.pilot.click(offset=(cell_len(line[: line.rindex(text)]), y))


@asynccontextmanager
async def running(client, size=(80, 24), first_message="", *, started=True):
    app = CodemateApp(client, first_message)
    async with app.run_test(size=size, notifications=True) as pilot:
        driver = Driver(app, pilot)
        await driver.until(lambda: not started or app.chat.status._memories is not None)
        yield driver


class Stage:
    """Plays a turn event by event, as a command that a test controls."""

    def __init__(self, driver):
        self.driver = driver
        self.exchange = None
        self._over = asyncio.Event()

    async def open(self):
        all_commands()["stage"] = Command("stage", "", "Wait for the test.", self._run)
        self.driver.chat.controller.send("/stage")
        await self.driver.until(lambda: self.exchange)
        del all_commands()["stage"]
        return self

    def emit(self, *told):
        for event in told:
            self.exchange.emit(event)

    def ask(self, request):
        return asyncio.ensure_future(self.exchange.approve(request))

    async def close(self):
        self._over.set()
        await self.driver.rests()

    async def _run(self, client, exchange, text):
        self.exchange = exchange
        await self._over.wait()
