"""Runs one turn after another, and queues what the user sends meanwhile."""

import time
from contextlib import aclosing
from typing import TYPE_CHECKING

from codemate.engine.conversation import StoredTurn
from codemate.engine.events import ConversationChanged, Done, Outcome
from codemate.tools.approval import ApprovalRequest, Decision
from codemate.tui.transcript.writer import Writer, redraw

if TYPE_CHECKING:
    from codemate.tui.approval import Approval
    from codemate.tui.chat import Chat

LONG_TURN_SECONDS = 10.0


class Turns:
    """A turn that fails or is interrupted gives the queue back to the prompt, unsent."""

    def __init__(self, chat: "Chat") -> None:
        self.queued: list[str] = []
        self.running = False
        self.approval: Approval | None = None
        self._chat = chat
        self._interrupted = False

    def send(self, typed: str) -> None:
        self.queued.append(typed)
        if self.running:
            self._chat.activity.redraw()
        else:
            self.running, self._interrupted = True, False
            self._chat.run_worker(self._run_queue())
        self._chat.panes.reveal_transcript(self._chat.composer.prompt)
        self._chat.transcript.follow()

    def interrupt(self) -> None:
        self._interrupted = True
        self._chat.assistant.interrupt()

    def take_queued(self) -> str:
        taken = "\n".join(self.queued)
        self.queued.clear()
        self._chat.activity.redraw()
        return taken

    async def _run_queue(self) -> None:
        chat, started = self._chat, time.monotonic()
        while self.queued and not self._interrupted:
            typed = self.queued.pop(0)
            chat.activity.start()
            chat.activity.redraw()
            outcome = await self._run(typed)
            chat.status.update()
            if outcome == "failed":
                self.queued.insert(0, typed)
            if outcome != "finished":
                break
        if self.queued:
            chat.composer.give_back(self.take_queued())
        self.running = False
        chat.activity.stop()
        if not self._interrupted and time.monotonic() - started >= LONG_TURN_SECONDS:
            self._ring()

    async def _run(self, typed: str) -> Outcome:
        chat, conversation = self._chat, self._chat.session.conversation
        earlier = {turn.id for turn in conversation.turns}

        def joined() -> list[StoredTurn]:
            return [turn for turn in conversation.turns[-1:] if turn.id not in earlier]

        writer = self._begin(typed)
        outcome: Outcome = "finished"
        headless = False  # After a redraw, as in /retry, the new turn's prompt is still to show.
        async with aclosing(chat.assistant.send(typed, approve=self._approve)) as events:
            async for event in events:
                chat.activity.note(event)
                if isinstance(event, ConversationChanged):
                    new = [turn.id for turn in joined()]
                    turns = chat.session.conversation.turns
                    redraw(chat.transcript, [turn for turn in turns if turn.id not in new])
                    writer, headless = Writer(chat.transcript), True
                    continue
                if headless and joined():
                    chat.transcript.drop_greeting()
                    writer = self._begin(joined()[0].typed)
                    headless = False
                await chat.route(event, writer)
                outcome = event.outcome if isinstance(event, Done) else outcome
        return outcome

    def _begin(self, typed: str) -> Writer:
        self._chat.transcript.begin_turn(typed)
        return Writer(self._chat.transcript)

    async def _approve(self, request: ApprovalRequest) -> Decision:
        from codemate.tui.approval import Approval

        chat = self._chat
        self.approval = approval = Approval(request, chat.composer.prompt)
        chat.activity.waiting = True
        try:
            await chat.mount(approval, before=chat.composer)
            self._ring()
            return await approval.decision
        finally:
            self.approval, chat.activity.waiting = None, False
            if approval.has_focus_within:
                chat.set_focus(chat.composer.prompt)
            approval.display = False
            approval.remove()

    def _ring(self) -> None:
        if self._chat.assistant.session.settings.tui.bell:
            self._chat.app.bell()
