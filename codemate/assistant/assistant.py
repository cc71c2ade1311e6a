"""The one object that a front end talks to."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Sequence

from codemate.agents.registry import Registry
from codemate.assistant.command import Command
from codemate.assistant.commands import all_commands
from codemate.assistant.remembering import Remembering
from codemate.engine.events import Done, Event, Notice
from codemate.engine.exchange import Exchange
from codemate.engine.request import Attachment, Request
from codemate.engine.session import Session
from codemate.errors import CodemateError
from codemate.models.choosing import choose_model
from codemate.tools.approval import Approver, decline

log = logging.getLogger(__name__)


class Assistant:
    """Takes what the user typed and yields events. An `interactive` one also works while idle."""

    def __init__(self, session: Session, *, interactive: bool = False) -> None:
        self.session = session
        self.interactive = interactive
        self.registry = Registry(session)
        self.remembering = Remembering(session)
        self._starting: asyncio.Task[None] | None = None
        self._turn: asyncio.Task[None] | None = None

    @property
    def commands(self) -> dict[str, Command]:
        return all_commands()

    async def start(self) -> None:
        """Choose the model, find the agents and begin background work. Safe to call again."""
        self._starting = self._starting or asyncio.create_task(self._start())
        await asyncio.shield(self._starting)

    async def send(
        self, typed: str, *, approve: Approver = decline, attachments: Sequence[Attachment] = ()
    ) -> AsyncGenerator[Event, None]:
        """Run one turn. The last event is always Done; a failure is a Notice before it."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        exchange = Exchange(self.session, typed, events.put_nowait, approve)
        turn = self._turn = asyncio.create_task(self._run(exchange, tuple(attachments)))
        turn.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while (event := await events.get()) is not None:
                yield event
        finally:
            turn.cancel()
            await asyncio.wait([turn])
        if turn.cancelled():
            yield Done("interrupted", exchange.usage, exchange.metadata)
        elif error := turn.exception():
            if not isinstance(error, CodemateError):
                raise error
            yield Notice(str(error), "error")
            yield Done("failed", exchange.usage, exchange.metadata)
        else:
            yield Done("finished", exchange.usage, exchange.metadata)

    def interrupt(self) -> None:
        """End the running turn; its events finish with Done("interrupted")."""
        if self._turn:
            self._turn.cancel()

    async def close(self) -> None:
        await self.remembering.close()
        await self.registry.close()
        await self.session.close()

    async def _start(self) -> None:
        session = self.session
        for warning in session.settings.warnings:
            session.announce(Notice(warning, "warning"))
        if self.interactive:
            session.index.start()
        if session.model is None:
            await session.switch_model(await asyncio.to_thread(choose_model, session.settings))
        await self.registry.start()
        await self.remembering.start(interactive=self.interactive)

    async def _run(self, exchange: Exchange, attachments: tuple[Attachment, ...]) -> None:
        await self.start()
        typed = exchange.typed.strip()
        if typed.startswith("!"):
            typed = f"/run {typed[1:]}"
        first, _, rest = typed.partition(" ")
        if first.startswith("/") and first[1:] in self.commands:
            await self.commands[first[1:]].run(self, exchange, rest.strip())
            return
        name = first[1:] if first.startswith("@") and first[1:] in self.registry.agents else None
        request = Request(rest if name else typed, attachments)
        if remaining := await self.remembering.before_turn(exchange, request):
            await self.registry.run(exchange, name, remaining)
        if exchange.stored:
            await self.remembering.after_turn(exchange)
