"""Asks the user before something is done, and takes no keystroke for an answer by mistake."""

import asyncio
import time
from collections.abc import Callable
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.timer import Timer
from textual.widgets import Input

from codemate.tools.approval import ApprovalRequest, Decision
from codemate.tui.composer.prompt import Prompt
from codemate.tui.drawing.code import highlight, numbered
from codemate.tui.drawing.diff import diff_size, draw_diff, revealed
from codemate.tui.drawing.lines import Line, Span, counted, fill, hang, spread, wrap
from codemate.tui.panel import Followed, Panel
from codemate.tui.sheet import Entry, Sheet

QUIET_SECONDS = 0.6  # Keys go to the prompt until the user has not typed for this long.
ALONE_SECONDS = 0.3  # A `y` that more letters follow within this time is the start of a word.


class Approval(Vertical, can_focus=True):
    """Takes the keys only when the prompt is empty and still; otherwise Tab or a click does it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("enter", "choose"),
    ]

    def __init__(self, request: ApprovalRequest, prompt: Prompt) -> None:
        super().__init__()
        self.decision: asyncio.Future[Decision] = asyncio.get_running_loop().create_future()
        self.detail = Sheet(_Detail(request))
        self._request = request
        self._prompt = prompt
        self._options = {"y": "Yes", "a": f"Yes, from now on: {revealed(request.rule)}", "n": "No"}
        if not request.rule:
            del self._options["a"]
        if request.kind != "confirm":
            self._options["n"] = "No, and say why"
        self._chosen = "y"
        self._letter = ""  # Just pressed, and perhaps the start of a word.
        self._pending: Timer | None = None
        self._shown_at = time.monotonic()
        self._heading, self._answers = _Lines(self._draw_heading), _Lines(self._draw_answers)
        self._reason = Input(placeholder="What should it do instead? (optional)", compact=True)

    def compose(self) -> ComposeResult:
        self._reason.display = False
        self.detail.display = bool(self._request.detail)
        yield from (self._heading, self.detail, self._answers, self._reason)

    def on_mount(self) -> None:
        self.set_interval(0.1, self._watch)
        self.watch(self.detail, "virtual_size", self._fit)

    def on_resize(self) -> None:
        self._fit()

    def on_key(self, key: events.Key) -> None:
        if not self.has_focus:
            if key.key == "escape":
                key.stop()
                self._reason.display = False
                self.focus()
            return
        letter, self._letter = self._letter, ""
        if self._pending:
            self._pending.stop()
        if not (key.is_printable and key.character):
            return
        key.stop()
        if letter or key.character.lower() not in self._options:
            self._hand_back(letter + key.character)
            return
        self._chosen, self._letter = key.character.lower(), key.character
        self._answers.redraw()
        if self._chosen == "n":
            self.action_choose()
        elif self._chosen == "y":  # A lasting rule needs Enter as well.
            self._pending = self.set_timer(ALONE_SECONDS, self.action_choose)

    def on_paste(self, paste: events.Paste) -> None:
        if self.has_focus:
            paste.stop()
            self._hand_back("")
            self._prompt.on_paste(paste)

    def on_followed(self, followed: Followed) -> None:
        followed.stop()
        if time.monotonic() - self._shown_at >= QUIET_SECONDS:
            self._chosen = str(followed.link)
            self.action_choose()

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        self._decide(Decision(False, reason=submitted.value.strip()))

    def action_move(self, steps: int) -> None:
        letters = list(self._options)
        self._chosen = letters[(letters.index(self._chosen) + steps) % len(letters)]
        self._answers.redraw()

    def action_choose(self) -> None:
        self._letter = ""
        if self._chosen != "n" or self._request.kind == "confirm":
            self._decide(Decision(self._chosen != "n", always=self._chosen == "a"))
        else:
            self._reason.display = True
            self.screen.set_focus(self._reason)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.has_focus or action not in ("move", "choose")

    def _decide(self, decision: Decision) -> None:
        if not self.decision.done():
            self.decision.set_result(decision)

    def _hand_back(self, typed: str) -> None:
        """The user is writing a message, not answering."""
        self._chosen = "y"
        self._prompt.type(typed)
        self.screen.set_focus(self._prompt)

    def _watch(self) -> None:
        prompt = self._prompt
        if not self.screen.is_active:
            self._shown_at = time.monotonic()
        quiet = time.monotonic() - max(self._shown_at, prompt.last_key) >= QUIET_SECONDS
        if quiet and prompt.has_focus and not prompt.text:
            self.focus()
        self._heading.redraw()
        self._answers.redraw()

    def _fit(self) -> None:
        room = max(self.app.size.height - 12 - len(self._answers.lines), 3)
        self.detail.styles.height = max(min(self.detail.virtual_size.height, room), 1)

    def _draw_heading(self, width: int) -> list[Line]:
        request = self._request
        size = (Span("  "), *diff_size(request.detail)) if request.kind == "edit" else ()
        title = [Span(revealed(request.title), "bold"), *size]
        return hang([Span("? ", "bold warning")], title, width)

    def _draw_answers(self, width: int) -> list[Line]:
        below = self.detail.max_scroll_y - self.detail.scroll_offset.y
        more = f"  ↓ {counted(below, 'more line')}: PgDn" if below > 0 else ""
        lines = [spread([Span(more, "warning")], [Span(self._hint(), "muted")], width)]
        for letter, words in self._options.items():
            chosen = letter == self._chosen and self.has_focus_within
            label = [Span("❯ " if chosen else "  ", "primary"), Span(f"{letter}  ", "key", letter)]
            rows = hang(
                label, [Span(words, "" if self.has_focus_within else "muted", letter)], width
            )
            lines += [fill(row, width, "chosen" if chosen else "") for row in rows]
        return lines

    def _hint(self) -> str:
        if self._reason.has_focus:
            return "Enter declines · Esc goes back"
        if self.has_focus:
            return "Enter confirms · Esc stops the turn"
        return "Tab to answer" if self._prompt.text or not self._prompt.has_focus else ""


class _Lines(Panel):
    def __init__(self, draw: Callable[[int], list[Line]]) -> None:
        super().__init__()
        self._draw = draw

    def draw(self, width: int) -> list[Line]:
        return self._draw(width)


class _Detail(Entry):
    def __init__(self, request: ApprovalRequest) -> None:
        self._request = request

    def draw(self, width: int) -> list[Line]:
        kind, detail = self._request.kind, self._request.detail
        if kind == "edit":
            return draw_diff(detail, width)
        if kind != "command":
            return [(Span("  "), *row) for row in wrap([Span(revealed(detail))], width - 2)]
        rows = (
            row
            for number, line in enumerate(highlight(revealed(detail), "bash"))
            for row in numbered(line, Span("    " if number else "  $ ", "muted"), width)
        )
        return [fill(row, width, "block") for row in rows]
