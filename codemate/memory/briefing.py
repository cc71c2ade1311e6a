"""Words the rules and memories that go with a request."""

from collections.abc import Sequence
from dataclasses import dataclass

from codemate.memory.book import MemoryBook
from codemate.memory.ranking import Ranked
from codemate.memory.record import Memory
from codemate.memory.wording import Wording, word_reminder, word_rules
from codemate.models.tokens import count_tokens

# Over the budget, the share that the stable prefix may take. The rest follows each question.
_PREFIX_SHARE = 0.6
_ALWAYS_NEWEST = 2


@dataclass(frozen=True)
class Briefing:
    """`rules` and `memories` join the stable prefix; `reminder` travels after the question."""

    rules: str = ""
    memories: str = ""
    reminder: str = ""
    sent: tuple[Memory, ...] = ()
    notices: tuple[str, ...] = ()


class Briefer:
    """Lives as long as one conversation, so that it can keep the prefix stable.

    `just_told` is a memory that the coming request asks for, which the answer should confirm.
    """

    def __init__(self, book: MemoryBook) -> None:
        self.just_told: Memory | None = None
        self._book = book
        self._prefix: dict[str, str] = {}
        self._noticed: set[str] = set()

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
        memories = self._book.applicable()
        wording = Wording(memories)
        files, problems = self._book.survey.rules.read(paths)
        rules, cuts = word_rules(files, paths, tokens - min(wording.tokens(memories), tokens // 3))
        ranked = self._book.rank(request, memories)
        told = None if preview else self.just_told
        repeated = word_reminder([found.memory for found in ranked], told, small_model=small_model)
        room = tokens - count_tokens(rules)
        repeated = repeated if count_tokens(repeated) <= room // 2 else ""
        room -= count_tokens(repeated)

        prefix = self._choose_prefix(memories, wording, room)
        extra = _choose_extra(ranked, prefix, wording, room - wording.tokens(prefix))
        chosen = {memory.id for memory in (*prefix, *extra)}
        # The user sees the first few, so those are the ones that bear on the request.
        shown = sorted(ranked, key=lambda found: (not found.relevant, bool(found.memory.topic)))
        sent = tuple(found.memory for found in shown if found.memory.id in chosen)
        notices = {text: text for text in (*map(str, self._book.problems()), *problems, *cuts)}
        if len(sent) < len(memories):
            notices["left out"] = (
                f"{len(memories) - len(sent):,} of {len(memories):,} memories did not fit in the"
                " model's window, so each request gets the most relevant. Pin any that must go."
            )
        fresh = tuple(text for subject, text in notices.items() if subject not in self._noticed)
        if not preview:
            self._prefix = {memory.id: wording.line(memory) for memory in prefix}
            self._noticed.update(notices)
            self.just_told = None
            self._book.note_use([r.memory for r in ranked if r.relevant and r.memory.id in chosen])
        more = wording.sections(extra, "more_memories")
        reminder = "\n\n".join(filter(None, (more, repeated)))
        return Briefing(rules, wording.sections(prefix, "memories"), reminder, sent, fresh)

    def _choose_prefix(self, memories: list[Memory], wording: Wording, room: int) -> list[Memory]:
        """The earlier prefix, unless one of its memories has been corrected or deleted."""
        kept = [
            memory for memory in memories if self._prefix.get(memory.id) == wording.line(memory)
        ]
        all_fit = wording.tokens(memories) <= room
        if self._prefix and len(kept) == len(self._prefix):
            added = [memory for memory in memories if memory.id not in self._prefix]
            needed = wording.tokens(kept) + wording.tokens(added)
            if needed <= room or (not all_fit and wording.tokens(kept) <= room * _PREFIX_SHARE):
                return kept
        if all_fit:
            return memories
        standing = [memory for memory in reversed(memories) if _is_standing(memory)]
        standing.sort(key=lambda memory: (not memory.pinned, -memory.moment))
        chosen = {memory.id for memory in wording.fitting(standing, int(room * _PREFIX_SHARE))}
        return [memory for memory in memories if memory.id in chosen]


def _choose_extra(
    ranked: Sequence[Ranked], prefix: Sequence[Memory], wording: Wording, room: int
) -> list[Memory]:
    """Pins, the latest things said, what bears on the request, preferences, then the rest."""
    placed = {memory.id for memory in prefix}
    left = [found for found in ranked if found.memory.id not in placed]
    stated = [m for m in reversed(wording.memories) if m.origin != "detected"]
    newest = sorted(stated, key=lambda memory: -memory.moment)[:_ALWAYS_NEWEST]
    left.sort(
        key=lambda found: (
            not found.memory.pinned,
            found.memory not in newest,
            not found.relevant,
            not found.relevant and not _is_standing(found.memory),
        )
    )
    return wording.fitting([found.memory for found in left], room)


def _is_standing(memory: Memory) -> bool:
    return memory.pinned or memory.kind == "preference"
