"""Puts memories and rules into the words that a model reads."""

from collections.abc import Sequence
from functools import lru_cache

from codemate.memory.language.words import gloss
from codemate.memory.record import Memory
from codemate.memory.rules import RulesFile
from codemate.models.tokens import count_tokens, cut_middle
from codemate.workspace.secrets import redact
from codemate.workspace.templates import prompt

_SECTIONS = ("preferences", "facts", "shared", "notes", "stale")
_REPEATED = 3
_SMALLEST_RULES = 60


class Wording:
    """Words some of `memories`, and knows what that costs."""

    def __init__(self, memories: Sequence[Memory]) -> None:
        self.memories = memories
        self._by_id = {memory.id: (memory.moment, at) for at, memory in enumerate(memories)}

    def line(self, memory: Memory) -> str:
        label = {"todo": "Open task: ", "solution": "Solved before: "}.get(memory.kind, "")
        line = f"- {label}{_one_line(memory.text)}"
        if memory.finding:
            line += f" [{'stale: ' if memory.stale else ''}{_one_line(memory.finding)}]"
        age = self._by_id[memory.id]
        if any(self._by_id.get(rival, age) < age for rival in memory.rivals):
            line += " [newer: this wins if another memory disagrees]"
        return line

    def sections(self, memories: Sequence[Memory], opening: str) -> str:
        if not memories:
            return ""
        parts = [prompt(__package__, opening)]
        for section in _SECTIONS:
            if lines := [self.line(memory) for memory in memories if _section(memory) == section]:
                parts.append("\n".join((prompt(__package__, f"section_{section}"), *lines)))
        return "\n\n".join(parts)

    def tokens(self, memories: Sequence[Memory]) -> int:
        headings = {"memories", *(f"section_{_section(memory)}" for memory in memories)}
        framing = sum(_cost(prompt(__package__, name)) for name in headings)
        return sum(_cost(self.line(memory)) for memory in memories) + framing if memories else 0

    def fitting(self, memories: Sequence[Memory], room: int) -> list[Memory]:
        """As many as fit in `room`, in order. One that is too long does not block the rest."""
        chosen = []
        paid: set[str] = set()
        for memory in memories:
            headings = {"memories", f"section_{_section(memory)}"} - paid
            cost = _cost(self.line(memory)) + sum(_cost(prompt(__package__, h)) for h in headings)
            if cost <= room:
                chosen.append(memory)
                paid |= headings
                room -= cost
        return chosen


def word_reminder(ranked: Sequence[Memory], told: Memory | None, *, small_model: bool) -> str:
    """What is said again after the question: a small model follows little that is further off."""
    if told:
        return prompt(__package__, "just_told", memory=_plainly(told, small_model=small_model))
    preferences = [memory for memory in ranked if _section(memory) == "preferences"]
    if not small_model or not preferences:
        return ""
    lines = (_plainly(memory, small_model=True) for memory in preferences[:_REPEATED])
    return prompt(__package__, "reminder", preferences="; ".join(lines))


def word_rules(
    files: Sequence[RulesFile], paths: Sequence[str], room: int
) -> tuple[str, list[str]]:
    """The rules within `room`, and a notice for each file that was cut."""
    opening = prompt(__package__, "rules")
    room -= _cost(opening)
    needed = [file for file in files if not file.only or any(map(file.covers, paths))]
    texts, notices = {}, []
    # The shortest go first, so that one long file cannot crowd out the others.
    for done, file in enumerate(sorted(needed, key=lambda file: count_tokens(file.text))):
        share = room // (len(needed) - done) - _cost(_heading(file))
        if count_tokens(file.text) > share:
            notices.append(f"{file.name} does not fit in the model's window, so it was cut.")
        if count_tokens(file.text) <= share or share >= _SMALLEST_RULES:
            texts[file.name] = f"{_heading(file)}\n{cut_middle(file.text, share)}"
            room -= _cost(texts[file.name])
    for file in files:
        whole = f"{_heading(file)}\n{file.text}"
        if file not in needed and _cost(whole) <= room:
            texts[file.name] = whole
            room -= _cost(whole)
    parts = [texts[file.name] for file in files if file.name in texts]
    return "\n\n".join((opening, *parts)) if parts else "", notices


def _heading(file: RulesFile) -> str:
    source = "The user's own rules" if file.own else f"From the repository's {file.name}"
    return f"## {source}{f' (only for {file.only})' if file.only else ''}"


def _section(memory: Memory) -> str:
    if memory.stale:
        return "stale"
    if memory.kind in ("solution", "todo"):
        return "notes"
    if memory.shared:
        return "shared"
    return "preferences" if memory.kind == "preference" else "facts"


def _plainly(memory: Memory, *, small_model: bool) -> str:
    """Small models read little but English, so they get a gloss of anything else."""
    text = _one_line(memory.text)
    english = gloss(text) if small_model and not text.isascii() else ""
    return f"{text} ({english})" if english else text


@lru_cache(maxsize=20_000)
def _one_line(text: str) -> str:
    """A hand edit or a shared file may hold a secret, or lines that pose as a heading."""
    return redact(text).replace("\n", "\n  ")


@lru_cache(maxsize=20_000)
def _cost(text: str) -> int:
    return count_tokens(text) + 2
