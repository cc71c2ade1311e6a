"""Lists memories, and deletes them with undo."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from codemate.assistant.assistant import Assistant
from codemate.workspace.text import printable


class MemoryPane(Vertical):
    """The app mounts it at its first opening, sizes it, and calls `enter` at each opening."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d,delete", "forget", "Delete", id="memory.delete"),
        Binding("u", "undo", "Undo", id="memory.undo"),
    ]

    class Changed(Message):
        """The user changed a memory here."""

    def __init__(self, assistant: Assistant) -> None:
        super().__init__()
        self._book = assistant.session.memories
        self._deleted: list[str] = []

    def compose(self) -> ComposeResult:
        yield OptionList()

    def enter(self) -> None:
        """Take the focus, with the first memory selected."""
        self.reload()
        self.query_one(OptionList).focus()

    def reload(self) -> None:
        """Show what is stored now."""
        memories = self._book.applicable()
        listing = self.query_one(OptionList)
        listing.set_options(Option(Content(printable(m.text)), id=m.id) for m in memories)
        listing.highlighted = 0 if memories else None

    def action_forget(self) -> None:
        if (option := self.query_one(OptionList).highlighted_option) and option.id:
            self._book.forget(option.id)
            self._deleted.append(option.id)
            self.reload()
            self.post_message(self.Changed())

    def action_undo(self) -> None:
        if self._deleted:
            self._book.restore(self._deleted.pop())
            self.reload()
            self.post_message(self.Changed())
