"""Chooses and formats the rules and memories that go with a request."""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice

from codemate.memory.language.lexicon import lexicon
from codemate.memory.language.words import concepts, gloss, telling_terms
from codemate.memory.memories import Memories
from codemate.memory.recall.ranking import Ranked, shorten
from codemate.memory.record import Memory
from codemate.memory.rules.prompt import rules_prompt
from codemate.models.tokens import count_tokens
from codemate.runtime.resources import prompt
from codemate.workspace.secrets import redact
from codemate.workspace.text import digest

# Over the budget, the share that the system prompt may take. The rest follows each question.
_OPENING_SHARE = 0.6
_ALWAYS_NEWEST = 2

_SECTIONS = ("preferences", "facts", "shared", "notes", "stale")
_REPEATED = 3


@dataclass(frozen=True)
class MemoryPrompt:
    """The rules and memories of one request, as text."""

    rules: str = ""
    memories: str = ""  # For the system prompt.
    reminder: str = ""  # For after the question.
    sent: tuple[Memory, ...] = ()  # All that the model has now, the most relevant first.
    notices: tuple[str, ...] = ()
    topics: dict[str, str] = field(default_factory=dict)  # What it tells, for a later `told`.
    is_outdated: bool = False  # The model was told a memory that is now corrected or gone.


class MemoryFormatter:
    """Formats some of `memories` for a model, and knows how many tokens that takes."""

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

    def topics(self, memories: Sequence[Memory]) -> dict[str, str]:
        """What a conversation records once the model has been sent `memories`."""
        return {f"memory:{m.id}": f"{digest(m.text)} {digest(self.line(m))}" for m in memories}

    def sections(self, memories: Sequence[Memory], opening: str) -> str:
        if not memories:
            return ""
        parts = [prompt(__package__, opening)]
        # An entry with no date was written by hand, and counts as the newest.
        memories = sorted(memories, key=lambda m: (m.moment or math.inf, self._by_id[m.id]))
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


class MemoryPromptBuilder:
    """Builds the MemoryPrompts of one conversation, and gives each notice once."""

    def __init__(self, memories: Memories, *, preview: bool = False) -> None:
        self._memories = memories
        self._preview = preview
        self._noticed: set[str] = set()

    def build(
        self,
        request: str,
        tokens: int,
        *,
        told: Mapping[str, str] | None = None,
        paths: Sequence[str] = (),
        small_model: bool = False,
        weak_model: bool = False,
        remembered: Memory | None = None,
        count_use: bool = True,
        rules_tokens: int = 0,
    ) -> MemoryPrompt:
        """Fit within `tokens`. Given the `topics` that the model was `told`, only what is new.

        `paths` are the files in play, and `remembered` a memory that the answer should confirm.
        Rules go whole or not at all, so they may take `rules_tokens`, if that is more.
        """
        memories = self._memories.applicable()
        formatter = MemoryFormatter(memories)
        held = _under("memory:", told or {})
        texts = {memory.id: digest(memory.text) for memory in memories}
        if any(texts.get(memory_id) != mark.split()[0] for memory_id, mark in held.items()):
            return MemoryPrompt(is_outdated=True)

        kept = min(formatter.tokens(memories), tokens // 3)
        room = max(tokens - kept, rules_tokens)
        rules = rules_prompt(self._memories.status_resolver.rules, request, paths, room, told)
        ranked = self._memories.rank(request, memories)
        preferences = _to_repeat(request, ranked) if small_model or weak_model else []
        repeated = _reminder(preferences, remembered, small_model=small_model)
        room = max(tokens - rules.tokens, kept)
        repeated = repeated if count_tokens(repeated) <= room // 2 else ""
        room -= count_tokens(repeated)

        if told is None:
            opening = _choose_opening(memories, formatter, room)
            extra = _choose_extra(ranked, opening, formatter, room - formatter.tokens(opening))
        else:
            opening, current = (
                [],
                [m for m in memories if formatter.topics([m]).items() <= told.items()],
            )
            extra = _choose_update(ranked, current, held.keys(), formatter, room)
        added = {memory.id for memory in (*opening, *extra)}
        chosen = [one for one in ranked if one.memory.id in added or one.memory.id in held]
        if count_use and not self._preview:
            self._memories.note_use([one.memory for one in chosen if one.relevant])
        # The user sees the first few, so those are the ones that bear on the request.
        chosen.sort(key=lambda one: (not one.relevant, bool(one.memory.topic)))
        return MemoryPrompt(
            rules.text,
            formatter.sections(opening, "memories"),
            "\n\n".join(filter(None, (formatter.sections(extra, "more_memories"), repeated))),
            tuple(replace(one.memory, relevant=one.relevant) for one in chosen),
            self._new_notices(rules.notices, len(memories) - len(chosen), len(memories)),
            rules.topics | formatter.topics([*opening, *extra]),
        )

    def _new_notices(self, of_rules: Sequence[str], left_out: int, total: int) -> tuple[str, ...]:
        notices = {text: text for text in (*map(str, self._memories.problems()), *of_rules)}
        if left_out:
            notices["left out"] = (
                f"{left_out:,} of {total:,} memories did not fit in the model's window,"
                " so each request gets the most relevant. Pin any that must go."
            )
        new = tuple(text for subject, text in notices.items() if subject not in self._noticed)
        self._noticed.update(notices)
        return new


def citation(memory: Memory) -> str:
    """What follows a memory in a tool result, so that this wording can be retracted later."""
    return f"[memory {memory.id}.{digest(memory.text)[:4]}]"


def _under(prefix: str, topics: Mapping[str, str]) -> dict[str, str]:
    return {
        name.removeprefix(prefix): mark for name, mark in topics.items() if name.startswith(prefix)
    }


def _choose_opening(memories: list[Memory], formatter: MemoryFormatter, room: int) -> list[Memory]:
    """All of them if they fit; otherwise pins and preferences, leaving room for the relevant."""
    if formatter.tokens(memories) <= room:
        return memories
    standing = [memory for memory in reversed(memories) if _is_standing(memory)]
    standing.sort(key=lambda memory: (not memory.pinned, -memory.moment))
    chosen = {memory.id for memory in formatter.fitting(standing, int(room * _OPENING_SHARE))}
    return [memory for memory in memories if memory.id in chosen]


def _choose_update(
    ranked: Sequence[Ranked],
    current: Sequence[Memory],
    held: Set[str],
    formatter: MemoryFormatter,
    room: int,
) -> list[Memory]:
    """All that the model lacks if everything fits. Otherwise only what matters now, since every
    request keeps what the earlier ones were sent.
    """
    if formatter.tokens(formatter.memories) > room:
        newest = _newest(formatter.memories)
        ranked = [
            one
            for one in ranked
            if one.relevant or one.memory.pinned or one.memory in newest or one.memory.id in held
        ]
        room = int(room * (1 - _OPENING_SHARE))
    return _choose_extra(ranked, current, formatter, room)


def _newest(memories: Sequence[Memory]) -> list[Memory]:
    stated = [memory for memory in reversed(memories) if memory.origin != "detected"]
    return sorted(stated, key=lambda memory: -memory.moment)[:_ALWAYS_NEWEST]


def _choose_extra(
    ranked: Sequence[Ranked], placed: Sequence[Memory], formatter: MemoryFormatter, room: int
) -> list[Memory]:
    """Pins, the latest things said, what bears on the request, preferences, then the rest."""
    placed_ids = {memory.id for memory in placed}
    left = [found for found in ranked if found.memory.id not in placed_ids]
    newest = _newest(formatter.memories)
    left.sort(
        key=lambda found: (
            not found.memory.pinned,
            found.memory not in newest,
            not found.relevant,
            not found.relevant and not _is_standing(found.memory),
        )
    )
    return formatter.fitting([found.memory for found in left], room)


def _is_standing(memory: Memory) -> bool:
    return memory.pinned or memory.kind == "preference"


def _to_repeat(request: str, ranked: Sequence[Ranked]) -> list[Memory]:
    """The few preferences that bear most on the request.

    A weak model that is reminded of one that does not apply tends to apply it, or to drop them all.
    """
    asked = _languages(shorten(request))
    candidates = (one for one in ranked if _is_worth_repeating(one))
    fitting = (one for one in candidates if _may_apply(_languages(one.memory.text), asked))
    best = list(islice(fitting, 2 * _REPEATED))
    relevant = [one.memory for one in best if one.relevant]
    if len(relevant) > _REPEATED:  # One that shares only the language can wait for its check.
        subject = telling_terms(shorten(request)) - asked
        relevant = [m for m in relevant if not m.is_checked or subject & telling_terms(m.text)]
        return relevant[:_REPEATED]
    return relevant or [one.memory for one in best[:_REPEATED]]


def _is_worth_repeating(one: Ranked) -> bool:
    """A convention is often worded as a fact: "commit messages follow Conventional Commits"."""
    section = _section(one.memory)
    return section == "preferences" or (
        section == "facts" and one.relevant and not one.memory.topic
    )


def _languages(text: str) -> frozenset[str]:
    return lexicon().classes["languages"].intersection(map(str.lower, concepts(text)))


def _may_apply(written_for: Set[str], asked_for: Set[str]) -> bool:
    return not written_for or not asked_for or not written_for.isdisjoint(asked_for)


def _reminder(preferences: Sequence[Memory], told: Memory | None, *, small_model: bool) -> str:
    """What is said again after the question: a weak model follows little that is further off."""
    if told:
        return prompt(__package__, "just_told", memory=_plainly(told, small_model=small_model))
    lines = [_plainly(memory, small_model=small_model) for memory in preferences]
    return prompt(__package__, "reminder", preferences="; ".join(lines)) if lines else ""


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
