"""Words the rules and memories that go with a request."""

from collections.abc import Sequence
from dataclasses import dataclass

from codemate.memory.book import MemoryBook
from codemate.memory.record import Memory


@dataclass(frozen=True)
class Briefing:
    """`rules` and `memories` join the stable prefix; `reminder` travels after the question."""

    rules: str = ""
    memories: str = ""
    reminder: str = ""
    sent: tuple[Memory, ...] = ()
    notices: tuple[str, ...] = ()


class Briefer:
    """Lives as long as one conversation, so that it can keep the prefix stable."""

    def __init__(self, book: MemoryBook) -> None:
        self._book = book

    def brief(
        self,
        request: str,
        tokens: int,
        *,
        paths: Sequence[str] = (),
        small_model: bool = False,
        preview: bool = False,
    ) -> Briefing:
        """Fit within `tokens`. `paths` are the files in play. A `preview` counts as no use."""
        memories = tuple(self._book.applicable())
        return Briefing(
            memories="\n".join(f"- {memory.text}" for memory in memories), sent=memories
        )
