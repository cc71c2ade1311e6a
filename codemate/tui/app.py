"""Composes the panes and routes events."""

from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Input, Markdown, Static

from codemate.assistant.assistant import Assistant
from codemate.engine.events import MemoryChanged, Notice, Sources, Text
from codemate.tui.memory.pane import MemoryPane
from codemate.workspace.text import printable


class CodemateApp(App[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f2,ctrl+t", "memory", "Memory"),
        Binding("escape", "interrupt", "Interrupt"),
    ]
    AUTO_FOCUS = "Input"

    def __init__(self, assistant: Assistant, first_message: str = "") -> None:
        super().__init__()
        self.assistant = assistant

    def compose(self) -> ComposeResult:
        yield VerticalScroll()
        yield Input(placeholder="Ask about this repository")

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        submitted.input.clear()
        self.run_worker(self._send(submitted.value))

    def action_interrupt(self) -> None:
        self.assistant.interrupt()

    async def action_memory(self) -> None:
        if opened := self.query(MemoryPane):
            await opened.remove()
        else:
            await self.mount(pane := MemoryPane(self.assistant))
            pane.enter()

    async def _send(self, typed: str) -> None:
        transcript, answer = self.query_one(VerticalScroll), Markdown(open_links=False)
        await transcript.mount(Static(printable(typed), markup=False), answer)
        async for event in self.assistant.send(typed):
            match event:
                case Text(text) | Notice(text):
                    await answer.append(printable(text))
                case MemoryChanged(change):
                    await answer.append(printable(change.describe()))
                case Sources(passages):
                    places = "\n".join(passage.location for passage in passages)
                    await transcript.mount(Static(printable(places), markup=False))
