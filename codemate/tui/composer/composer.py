"""The prompt with its completion menu, its history and the agent that it addresses."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Static

from codemate.assistant.input import addressed_agent, addressed_to
from codemate.assistant.startup import LazyClient
from codemate.translation import tr, translated
from codemate.tui.composer.completion_menu import CompletionMenu
from codemate.tui.composer.history import History, history_path
from codemate.tui.composer.prompt import PLACEHOLDER, PromptInput
from codemate.tui.keys import bind
from codemate.tui.typed_keys import as_command
from codemate.workspace.text import printable


class Composer(Vertical):
    """Where the user writes. Its owner says what is done with a message, and what is on offer."""

    def __init__(
        self,
        lazy: LazyClient,
        send: Callable[[str, bool], None],
        suggestions: Callable[[], Sequence[str]],
        take_queued: Callable[[], str],
    ) -> None:
        super().__init__()
        self.prompt = _BoundPrompt(self)
        self.menu = CompletionMenu(lazy, self.prompt)
        kept = lazy.settings.tui.history
        self.history = History(history_path(lazy.project) if kept else None)
        self._lazy = lazy
        self._send = send
        self._suggestions = suggestions
        self._take_queued = take_queued
        self._has_draft = False
        self._mark = Static("❯ ", id="mark")

    def compose(self) -> ComposeResult:
        yield self.menu
        yield Horizontal(self._mark, self.prompt, id="line")

    def on_text_area_selection_changed(self) -> None:
        self.menu.follow_prompt()

    def on_text_area_changed(self) -> None:
        had_draft, self._has_draft = self._has_draft, bool(self.prompt.text)
        if self._has_draft and not had_draft and self._lazy.is_open:
            self.run_worker(self._lazy.client.expect_message(), group="expecting")

    def on_descendant_blur(self) -> None:
        self.menu.close()

    def put(self, text: str) -> None:
        """Replace the draft, without opening the menu."""
        self.prompt.put(text)
        self.menu.close()

    def give_back(self, text: str) -> None:
        """Put `text` above whatever has been typed since, less the name that sending will add."""
        name, agents = self.menu.addressed, self._lazy.client.assistant.registry.agents
        if addressed_to(name, bare := text.removeprefix(f"@{name} "), agents) == text:
            text = bare
        self.put("\n".join(filter(None, (text, self.prompt.whole_text))))

    def offer(self, text: str) -> None:
        """Let the user go on from `text`, instead of the draft."""
        self.clear()
        self.prompt.put(text)
        self.prompt.focus()

    def clear(self) -> None:
        """Empty the prompt. Up brings back what it held."""
        self.history.add(self.prompt.whole_text, store=False)
        self.put("")

    async def close(self) -> None:
        """The draft joins the history, so that it outlives a quit or a crash."""
        self.history.add(self.prompt.whole_text)
        await self.history.save()

    def address(self, name: str) -> None:
        if name != self.menu.addressed:
            self.menu.addressed = name
            self._mark.update(Content(f"@{printable(name)} ❯ " if name else "❯ "))
            self.show_placeholder()

    def show_placeholder(self) -> None:
        going_on = tr("Go on, or leave this agent with Esc")
        self.prompt.placeholder = going_on if self.menu.addressed else translated(PLACEHOLDER)

    def submit(self, *, later: bool = False) -> None:
        """With the menu open, take its item; a command that needs no more is sent as well."""
        if (chosen := self.menu.chosen) and not self.menu.is_typed_out:
            self.menu.accept()
            if not chosen.runs:
                return
        if not (typed := self.prompt.whole_text.strip("\n").rstrip()):
            return
        assistant = self._lazy.client.assistant
        agents, suggested = assistant.registry.agents, typed in self._suggestions()
        commands = [*assistant.commands, *(name for a in agents.values() for name in a.commands)]
        typed = as_command(typed, {*map("/{}".format, commands), *map("@{}".format, agents)})
        message = typed if suggested else addressed_to(self.menu.addressed, typed, agents)
        self.put("")
        self.history.add(typed)
        self.run_worker(self.history.save(), group="history")
        if name := addressed_agent(message, agents):
            self.address(name)
        self._send(message, later)

    async def complete(self) -> None:
        """Tab: the next suggestion, else the menu's item, else the next thing that takes keys."""
        draft, offered = self.prompt.whole_text, self._suggestions()
        if offered and not self.menu.items and (not draft or draft in offered):
            self.put(offered[(offered.index(draft) + 1) % len(offered) if draft else 0])
            return
        if self.menu.chosen is None:
            await self.menu.search()
        if not self.menu.accept():
            self.screen.focus_next()

    def step(self, back: int) -> None:
        """Up or Down: in the menu, else in the draft, else through the queue and the history."""
        prompt, navigator = self.prompt, self.prompt.navigator
        at_edge = navigator.is_first_wrapped_line if back > 0 else navigator.is_last_wrapped_line
        if self.menu.items:
            self.menu.move(-back)
        elif not at_edge(prompt.cursor_location):
            (prompt.action_cursor_up if back > 0 else prompt.action_cursor_down)()
        elif back > 0 and not prompt.text and (queued := self._take_queued()):
            self.put(queued)
        elif (recalled := self.history.step(prompt.whole_text, back)) is not None:
            self.put(recalled)


class _BoundPrompt(PromptInput):
    """Keys that a text area would otherwise take for itself."""

    BINDINGS: ClassVar[list[BindingType]] = bind(
        "send", "queue", "newline", "complete", "earlier", "later", "undo_typing", "leave"
    )

    def __init__(self, composer: Composer) -> None:
        super().__init__()
        self._composer = composer

    def action_send(self) -> None:
        self._composer.submit()

    def action_queue(self) -> None:
        self._composer.submit(later=True)

    def action_undo_typing(self) -> None:
        self.undo()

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
