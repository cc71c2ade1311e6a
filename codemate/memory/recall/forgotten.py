"""Recognises the words of a deleted or purged memory in other text."""

from codemate.memory.language.words import telling_terms
from codemate.memory.memories import Memories
from codemate.memory.store.purges import holds_marked, purge_marks

_MOSTLY = 0.8


class Forgotten:
    """What the user has deleted or purged, and has not said again since."""

    def __init__(self, memories: Memories) -> None:
        stored = memories.store.read()[0]
        active = {memory.text for memory in stored if memory.status == "active"}
        deleted = [m for m in stored if m.status == "deleted" and m.text not in active]
        self._terms = [terms for memory in deleted if (terms := telling_terms(memory.text))]
        self._quotes = [memory.quote.casefold() for memory in deleted if memory.quote]
        self._purged = memories.purged().difference(*map(purge_marks, active))

    def is_in(self, text: str) -> bool:
        said = telling_terms(text) if self._terms else set()
        if any(len(terms & said) >= _MOSTLY * len(terms) for terms in self._terms):
            return True
        is_quoted = any(quote in text.casefold() for quote in self._quotes)
        return is_quoted or holds_marked(text, self._purged)
