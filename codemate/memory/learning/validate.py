"""Checks each claim of a model against the turns, and stores those that hold up."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from codemate.memory.draft import clean, rejection_reason
from codemate.memory.language.inference import infer_scope, may_be_global, stated_scope
from codemate.memory.language.lexicon import pattern
from codemate.memory.language.relation import relate
from codemate.memory.language.words import telling_terms
from codemate.memory.learning.extraction import Extraction, Proposal
from codemate.memory.learning.pending import PendingTurn
from codemate.memory.learning.triggers import only_points, own_words, points
from codemate.memory.memories import Memories
from codemate.memory.record import Change, Memory, Scope, now
from codemate.memory.store.rejected import proposal_id, write_rejected
from codemate.translation import phrase
from codemate.workspace.text import SENTENCE

log = logging.getLogger(__name__)

# The share of a memory's own words that must come from its source.
_SUPPORT = 1 / 3
_NOTES = ("solution", "todo")


class _Doubt(NamedTuple):
    """Why a proposal is not stored."""

    reason: str
    is_offered: bool = False  # It does come from the user, who may well say yes.


def apply_extraction(
    memories: Memories, extraction: Extraction, turns: Sequence[PendingTurn]
) -> list[Change]:
    """What is wrong goes first, so that what takes its place is no echo of it."""
    changes = [*_close_tasks(memories, extraction, turns)]
    doubted = []
    for memory, quote in _shown_wrong(memories, extraction, turns):
        successors = [
            one
            for one in extraction.proposals
            if _overlap(one.quote, quote) and not _doubt(one, turns)
        ]
        if successors and (memory.pinned or memory.origin == "explicit"):
            doubted.append((memory, successors[0]))
        else:
            changes.append(memories.retire(memory.id))
    for proposal in extraction.proposals:
        rivals = [memory for memory, successor in doubted if successor is proposal]
        if change := learn(memories, proposal, turns, rivals):
            changes.append(change)
    return changes


def learn(
    memories: Memories,
    proposal: Proposal,
    turns: Sequence[PendingTurn],
    rivals: Sequence[Memory] = (),
) -> Change | None:
    """Store `proposal` if it holds up, or offer it. None when the user need hear nothing."""
    held = memories.store.read()[0]
    has_secret = any(map(str.isalnum, proposal.quote)) and rejection_reason(proposal.quote)
    # These leave no record, as a record would keep the very words that must go.
    if flaw := rejection_reason(proposal.text) or has_secret or _unwanted(memories, proposal, held):
        log.info("A proposed memory was dropped: %s", flaw)
        return None
    echoed = next((m for m in held if m.status == "active" and _echoes(proposal, m)), None)
    doubt = _doubt(proposal, turns)
    if echoed:
        memories.note_use([] if doubt else [echoed])
        return None
    if doubt:
        return _set_aside(memories, proposal, doubt)
    worked_in = _work_showing(proposal.quote, turns) if proposal.kind == "solution" else None
    change = memories.add(
        proposal.text,
        _scope(proposal),
        kind=proposal.kind,
        origin="learned",
        quote=proposal.quote,
        turn=worked_in.turn_id if worked_in else "",
        rivals=rivals,
    )
    return change if change.memory else None


def _doubt(proposal: Proposal, turns: Sequence[PendingTurn]) -> _Doubt | None:
    """Preferences and facts must rest on the user's own words; notes on any part of a turn."""
    if only_points(proposal.text):
        return _Doubt("it only points at something else")
    if proposal.kind in _NOTES:
        if not any(_quotes(turn.words, proposal.quote) for turn in turns):
            return _Doubt("its quote is not in the conversation")
        if proposal.kind == "solution" and not _work_showing(proposal.quote, turns):
            return _Doubt("the turn that it comes from was undone")
        excess = _excess(proposal, "\n".join(turn.words for turn in turns))
        return _Doubt(excess) if excess else None

    quoting = [words for words in map(_own_words, turns) if _quotes(words, proposal.quote)]
    if not quoting:
        lines = [line.lstrip("+- ") for line in proposal.quote.split("\n")]
        if any(_quotes(turn.rewrite, line) for turn in turns for line in lines):
            return _Doubt("it is a guess from how you rewrote the model's code", is_offered=True)
        return _Doubt("its quote is not your words")
    if all(_is_for_once(proposal, found) for found in quoting):
        return _Doubt("it may have been meant for one occasion", is_offered=True)
    if _quotes(proposal.quote, proposal.text) and points(proposal.text):
        return _Doubt("it only points at something else", is_offered=True)
    # The user may have only pointed, as with "don't do that again". Then the model chose the words.
    if not (telling_terms(proposal.text) - {"user"}) & telling_terms(proposal.quote):
        return _Doubt("it is the model's reading of what you said", is_offered=True)
    excess = _excess(proposal, "\n".join(quoting))
    return _Doubt(excess, is_offered=True) if excess else None


def _excess(proposal: Proposal, source: str) -> str:
    said = telling_terms(proposal.text) - {"user"}
    if len(said & telling_terms(source)) < _SUPPORT * len(said):
        return "it says much more than its source"
    addresses = re.findall(r"\w+://\S+", proposal.text)
    if any(address.rstrip(".,") not in source for address in addresses):
        return "it names an address that its source does not"
    return ""


def _is_for_once(proposal: Proposal, source: str) -> bool:
    """Only its own sentence counts: "Skip the tests for now" says nothing of the next one."""
    sentences = SENTENCE.findall(source)
    quoted = [s for s in sentences if _quotes(s, proposal.quote) or _quotes(proposal.quote, s)]
    said = telling_terms(proposal.text)
    its_own = max(quoted or sentences, key=lambda s: len(said & telling_terms(s)), default="")
    return bool(pattern("only_this_once").search(its_own))


def _unwanted(memories: Memories, proposal: Proposal, held: Sequence[Memory]) -> str:
    for memory in (memory for memory in held if memory.status == "deleted"):
        words = memory.quote or memory.text
        same_words = _overlap(words, proposal.quote)
        relation = relate(memory.text, proposal.text)
        if relation == "duplicate" or (same_words and relation != "conflict"):
            return "the user deleted it"
    return "the user purged it" if memories.was_purged(proposal.text, proposal.quote) else ""


def _echoes(proposal: Proposal, memory: Memory) -> bool:
    if (relation := relate(memory.text, proposal.text)) != "distinct":
        return relation == "duplicate"
    if proposal.kind == "solution":
        return False  # Another fix of the same error has the same quote, and most of its words.
    if _quotes(memory.text, proposal.quote):
        return True
    said = telling_terms(proposal.text)
    same_words = _quotes(proposal.quote, memory.text) or _quotes(memory.quote, proposal.quote)
    return same_words and len(said & telling_terms(memory.text)) > len(said) / 2


def _set_aside(memories: Memories, proposal: Proposal, doubt: _Doubt) -> Change | None:
    text = clean(proposal.text)
    new = Memory(proposal_id(text), text, _scope(proposal), proposal.kind, origin="learned")
    new = replace(new, created=now(), quote=clean(proposal.quote), status="archived")
    new = replace(new, rejected=doubt.reason, is_offered=doubt.is_offered)
    with memories.store.locked():
        write_rejected(memories.project, [*memories.rejected(), new])
    how = f"to keep it, press r on it in the memory pane, or type /memory restore {new.id}"
    return Change("proposed", new, notes=(how,)) if doubt.is_offered else None


def _scope(proposal: Proposal) -> Scope:
    """Global only if the user's words allow it: a project's facts must not reach another."""
    words = f"{proposal.quote}\n{proposal.text}"
    # "Every project belongs to one tenant" names no scope, and only the model can tell.
    if proposal.kind in _NOTES or (proposal.kind, proposal.scope) == ("fact", "project"):
        return "project"
    if stated := stated_scope(words):
        return stated
    if proposal.scope == "project" or not may_be_global(words):
        return "project"
    is_habit = proposal.scope == "global" and proposal.kind == "preference"
    return "global" if is_habit else infer_scope(proposal.quote)


def _close_tasks(
    memories: Memories, extraction: Extraction, turns: Sequence[PendingTurn]
) -> Iterator[Change]:
    quotes = {task.id: task.quote for task in extraction.done}
    for task in memories.store.local.read().memories:
        is_open = task.kind == "todo" and task.status == "active"
        if is_open and (turn := _work_showing(quotes.get(task.id, ""), turns)):
            yield memories.archive(task.id, phrase("Task done"), turn.turn_id)


def _shown_wrong(
    memories: Memories, extraction: Extraction, turns: Sequence[PendingTurn]
) -> Iterator[tuple[Memory, str]]:
    """Work can show a solution or a detected fact wrong. Of the rest only the user can tell."""
    quotes = {ending.id: ending.quote for ending in extraction.wrong}
    for memory in memories.store.read()[0]:
        if memory.id in quotes and memory.status == "active" and not memory.shared:
            quote = quotes[memory.id]
            is_note = memory.topic or (memory.kind == "solution" and memory.origin == "learned")
            is_shown = is_note and not memory.pinned and _work_showing(quote, turns)
            quoting = (words for words in map(_own_words, turns) if _quotes(words, quote))
            if is_shown or not all(_is_for_once(Proposal(quote, quote), one) for one in quoting):
                yield memory, quote


def _work_showing(quote: str, turns: Sequence[PendingTurn]) -> PendingTurn | None:
    """The last turn that holds `quote` and was not undone."""
    standing = (turn for turn in reversed(turns) if not turn.is_undone)
    showing = (t for t in standing if _quotes(f"{t.earlier}\n{t.said}\n{t.work}", quote))
    return next(showing, None)


def _own_words(turn: PendingTurn) -> str:
    return "\n".join(map(own_words, (turn.typed, *turn.corrections)))


def _overlap(one: str, other: str) -> bool:
    return _quotes(one, other) or _quotes(other, one)


def _quotes(source: str, quote: str) -> bool:
    wanted = _plain(quote).strip("\"'“”「」.。 ")
    return len(wanted.encode()) >= 6 and wanted in _plain(source)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").casefold().split())
