"""Shows sources in their files, highlighted, and opens them in the editor."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen

from codemate.engine.events import Notice
from codemate.errors import CodemateError
from codemate.retrieval.passage import Passage
from codemate.tui import outside
from codemate.tui.drawing.code import highlight, language_of, numbered, runs
from codemate.tui.drawing.lines import Line, Span, fill
from codemate.tui.menu import Item, Menu
from codemate.tui.sheet import Entry, Sheet
from codemate.tui.transcript.entries import Note
from codemate.workspace.text import read_text, split_lines

_LINES_ABOVE = 2


class Preview(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,ctrl+c,ctrl+s", "dismiss"),
        Binding("right,tab,n", "source(1)"),
        Binding("left,shift+tab,p", "source(-1)"),
        Binding("down,j", "lines(1)"),
        Binding("up,k", "lines(-1)"),
        Binding("pagedown,space", "pages(1)"),
        Binding("pageup", "pages(-1)"),
        Binding("e,enter", "edit"),
        Binding("c", "copy"),
    ]

    def __init__(self, root: Path, passages: Sequence[Passage], first: int = 0) -> None:
        super().__init__()
        self._root = root
        self._passages = passages
        self._first = first
        self._menu = Menu(rows=4)
        self._sheet = Sheet()
        self._text = ""

    @property
    def _passage(self) -> Passage:
        return self._passages[self._menu.cursor]

    def compose(self) -> ComposeResult:
        dialog = Vertical(self._menu, self._sheet, classes="dialog")
        dialog.border_subtitle = "←→ source · ↑↓ scroll · e editor · c copy · Esc closes"
        yield dialog

    def on_mount(self) -> None:
        self._menu.rows = max(self.app.size.height // 6, 1)
        self._menu.show([Item(one.location, one.symbol) for one in self._passages], self._first)
        self.call_after_refresh(self._load)

    async def on_menu_clicked(self) -> None:
        await self._load()

    async def action_source(self, steps: int) -> None:
        self._menu.move(steps)
        await self._load()

    def action_lines(self, lines: int) -> None:
        self._sheet.scroll_to(y=self._sheet.scroll_y + lines, animate=False)

    def action_pages(self, pages: int) -> None:
        self._sheet.turn_page(pages)

    async def action_edit(self) -> None:
        try:
            outside.edit_file(self.app, self._path(self._passage), self._passage.start_line)
        except CodemateError as error:
            self.notify(str(error), severity="error", markup=False)
        await self._load()

    async def action_copy(self) -> None:
        lines = split_lines(self._text)[self._passage.start_line - 1 : self._passage.end_line]
        self.notify(await outside.copy(self.app, "\n".join(lines)), markup=False)

    def _path(self, passage: Passage) -> Path:
        """A model may cite any path, so only the project's own files open."""
        path = (self._root / passage.path).resolve()
        if not path.is_relative_to(self._root.resolve()):
            raise CodemateError(f"{passage.path} is outside this project.", "Open it yourself.")
        return path

    async def _load(self) -> None:
        passage, count = self._passage, len(self._passages)
        self.query_one(".dialog").border_title = f"Source {self._menu.cursor + 1} of {count}"
        try:
            self._text = await asyncio.to_thread(read_text, self._path(passage))
        except CodemateError as error:
            self._text = ""
            self._sheet.replace([Note(Notice(str(error), "error"))])
            return
        pieces, top = await asyncio.to_thread(_pieces, self._text, passage)
        self._sheet.replace(pieces, top)


class _Piece(Entry):
    """Some lines of a file. Pieces far from the view are never highlighted."""

    compact = True

    def __init__(self, code: str, first: int, digits: int, passage: Passage) -> None:
        self._code, self._first, self._digits, self._passage = code, first, digits, passage
        self.guessed_height = code.count("\n") + 1

    def draw(self, width: int) -> list[Line]:
        passage, lines = self._passage, []
        for number, line in enumerate(
            highlight(self._code, language_of(passage.path)), self._first
        ):
            cited = passage.start_line <= number <= passage.end_line
            gutter = f"{number:>{self._digits}} {'▎' if cited else ' '}"
            rows = numbered(line, Span(gutter, "primary" if cited else "muted"), width)
            lines += [fill(row, width, "cited" if cited else "") for row in rows]
        return lines


def _pieces(text: str, passage: Passage) -> tuple[list[Entry], tuple[int, int]]:
    """The file in pieces, and the piece and row from which to show it."""
    language_of(passage.path)  # The first look-up is slow, and this runs in a thread.
    pieces: list[Entry] = []
    digits, first, top = len(str(text.count("\n") + 1)), 1, (0, 0)
    wanted = max(passage.start_line - _LINES_ABOVE, 1)
    for run in runs(text.removesuffix("\n")):
        if first <= wanted:
            top = len(pieces), wanted - first
        pieces.append(_Piece(run, first, digits, passage))
        first += run.count("\n") + 1
    return pieces, top
