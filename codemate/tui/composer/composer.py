"""The prompt with its completion menu, its history and the agent that it addresses."""

import asyncio
import logging
import re
from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Static

from codemate.assistant.addressing import addressed_message
from codemate.assistant.assistant import Assistant
from codemate.assistant.completion import Completer, Completions
from codemate.assistant.history import Recall, history_path, load_prompts, store_prompt
from codemate.assistant.routing import addressed_agent
from codemate.errors import CodemateError
from codemate.tui.bindings import bind
from codemate.tui.composer.prompt import PLACEHOLDER, Prompt
from codemate.tui.drawing.lines import clip_start
from codemate.tui.menu import Item, Menu
from codemate.workspace.text import printable

_MARKS = re.compile(r"[@＠]|\A\s*[/／]")

log = logging.getLogger(__name__)


class Composer(Vertical):
    """Its owner supplies what is done with a message, what is suggested, and what is queued."""

    def __init__(
        self,
        assistant: Assistant,
        send: Callable[[str], None],
        suggestions: Callable[[], Sequence[str]],
        take_queued: Callable[[], str],
    ) -> None:
        super().__init__()
        self.prompt = _BoundPrompt(self)
        self.menu = Menu(rows=8)
        self.recall = Recall()
        self.addressed = ""
        self.completer = Completer(assistant)
        self._assistant = assistant
        self._send = send
        self._suggestions = suggestions
        self._take_queued = take_queued
        self._mark = Static("❯ ", id="mark")
        self._completions = Completions()
        self._completed = ""  # The text before the cursor that the menu answers.
        self._wanted = asyncio.Event()
        self._unstored: list[str] = []
        self._storing = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield self.menu
        yield Horizontal(self._mark, self.prompt, id="line")

    def on_mount(self) -> None:
        self.run_worker(self._keep_completing())

    async def load_history(self) -> None:
        session = self._assistant.session
        if session.settings.tui.history:
            stored = await asyncio.to_thread(load_prompts, history_path(session.project))
            self.recall.prompts[:0] = [one for one in stored if one not in self.recall.prompts]

    def put(self, text: str) -> None:
        """Replace the draft, without opening the menu."""
        self.prompt.put(text)
        self.close_menu()

    def give_back(self, text: str) -> None:
        """Put `text` above whatever has been typed since."""
        self.put("\n".join(filter(None, (text, self.prompt.whole_text))))

    def offer(self, text: str) -> None:
        """Replace the draft, which goes into the history, and let the user go on from `text`."""
        self.clear()
        self.prompt.put(text)
        self.prompt.focus()

    def clear(self) -> None:
        """Empty the prompt. Up brings back what it held."""
        if self.prompt.text.strip():
            self.recall.add(self.prompt.whole_text)
        self.put("")

    def address(self, name: str) -> None:
        self.addressed = name
        self._mark.update(Content(f"@{printable(name)} ❯ " if name else "❯ "))
        self.prompt.placeholder = "Go on, or press Esc to leave this agent" if name else PLACEHOLDER

    def close_menu(self) -> bool:
        """Whether it was open."""
        was_open = bool(self.menu.items)
        self._show(self.prompt.before_cursor, Completions())
        return was_open

    def submit(self) -> None:
        if self._menu_is_current():
            chosen = self._completions.found[self.menu.cursor]
            if self._completions.word != chosen.text.strip():
                self._accept()
                if not chosen.runs:
                    return
        if not (typed := self.prompt.whole_text.strip("\n").rstrip()).strip():
            return
        whole = typed in self._suggestions()
        message = typed if whole else addressed_message(self._assistant, typed, self.addressed)
        self.put("")
        self.keep(typed)
        if name := addressed_agent(message, self._assistant.registry.agents):
            self.address(name)
        self._send(message)

    def keep(self, typed: str) -> None:
        """Add to the history."""
        self.recall.add(typed)
        self._unstored.append(typed)
        self.run_worker(self._store(), group="history")

    async def close(self) -> None:
        """The draft joins the history, so that it outlives a quit or a crash."""
        if self.prompt.text.strip():
            self._unstored.append(self.prompt.whole_text)
        await self._store()

    async def complete(self) -> None:
        if not self.menu.items and (offered := self._suggestions()):
            draft = self.prompt.whole_text
            if not draft or draft in offered:
                self.put(offered[(offered.index(draft) + 1) % len(offered) if draft else 0])
                return
        if not self._menu_is_current():
            await self._update_menu()
        if self._menu_is_current():
            self._accept()
        else:
            self.screen.focus_next()

    def step(self, back: int) -> None:
        """Up or Down: in the menu, else in the draft, else through the history."""
        prompt = self.prompt
        navigator, cursor = prompt.navigator, prompt.cursor_location
        at_edge = navigator.is_first_wrapped_line if back > 0 else navigator.is_last_wrapped_line
        if self.menu.items:
            self.menu.move(-back)
        elif not at_edge(cursor):
            prompt.action_cursor_up() if back > 0 else prompt.action_cursor_down()
        elif back > 0 and not prompt.text and (queued := self._take_queued()):
            self.put(queued)
        elif (recalled := self.recall.step(prompt.whole_text, back)) is not None:
            self.put(recalled)

    def on_text_area_selection_changed(self) -> None:
        self._wanted.set()

    def on_descendant_blur(self) -> None:
        self.close_menu()

    def on_menu_clicked(self) -> None:
        if self._menu_is_current():
            self._accept()

    def _menu_is_current(self) -> bool:
        return bool(self.menu.items) and self._completed == self.prompt.before_cursor

    def _accept(self) -> None:
        chosen = self._completions.found[self.menu.cursor]
        self.prompt.replace_word(self._completions.word, chosen.text)
        self.close_menu()

    def _show(self, before: str, completions: Completions) -> None:
        self._completed, self._completions = before, completions
        self.menu.show(
            [
                Item(one.label, one.detail, one.kind if one.kind in ("agent", "symbol") else "")
                if one.detail
                else Item(clip_start(one.label, self.size.width - 3))
                for one in completions.found
            ]
        )

    async def _keep_completing(self) -> None:
        """One search at a time, always for the latest text."""
        while await self._wanted.wait():
            self._wanted.clear()
            if self.prompt.before_cursor != self._completed:
                await self._update_menu()

    async def _update_menu(self) -> None:
        before, completions = self.prompt.before_cursor, Completions()
        if _MARKS.search(before):
            if before.endswith(("@", "＠")) or before.startswith(("/add ", "/drop ")):
                self.run_worker(self.list_files(), group="files")
            try:
                complete = self.completer.complete
                completions = await asyncio.to_thread(complete, before, self.addressed)
            except CodemateError as error:
                self.notify(str(error), severity="warning", markup=False)
        if before == self.prompt.before_cursor:
            self._show(before, completions)

    async def list_files(self) -> None:
        """The menu serves the files that it knows while the list is made again."""
        if await asyncio.to_thread(self.completer.refresh):
            await self._update_menu()

    async def _store(self) -> None:
        session = self._assistant.session
        async with self._storing:
            while self._unstored:
                typed = self._unstored.pop(0)
                try:
                    if session.settings.tui.history:
                        await asyncio.to_thread(store_prompt, history_path(session.project), typed)
                except CodemateError as error:
                    log.warning("A prompt is missing from the history: %s", error)


class _BoundPrompt(Prompt):
    """Keys that a text area would otherwise take for itself."""

    BINDINGS: ClassVar[list[BindingType]] = bind(
        "send", "newline", "complete", "earlier", "later", "leave"
    )

    def __init__(self, composer: Composer) -> None:
        super().__init__()
        self._composer = composer

    def action_send(self) -> None:
        self._composer.submit()

    def action_newline(self) -> None:
        self.type("\n")

    async def action_complete(self) -> None:
        await self._composer.complete()

    def action_earlier(self) -> None:
        self._composer.step(1)

    def action_later(self) -> None:
        self._composer.step(-1)

    def action_leave(self) -> None:
        if self.text:
            self.action_delete_right()
        else:
            self.app.exit()
