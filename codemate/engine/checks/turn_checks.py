"""Tells the model when its code breaks a memory, and lists on the receipt what still does."""

import asyncio
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from codemate.engine.checks.old_code import earlier_versions, known_commits
from codemate.engine.checks.violations import Checks, Violation, in_answer, in_files, is_covered
from codemate.engine.context.prompt import paragraphs
from codemate.engine.events import Notice, Text
from codemate.engine.receipt import Finding
from codemate.engine.turn_context import TurnContext
from codemate.errors import CodemateError
from codemate.runtime.resources import prompt
from codemate.tools.result import ToolResult
from codemate.tools.undo.state import Contents
from codemate.translation import phrase
from codemate.workspace.access import access_rules
from codemate.workspace.markdown import fenced_blocks
from codemate.workspace.secrets import mask
from codemate.workspace.text import shorten

_MOST_TOLD = 12
_LINE_WIDTH = 160
_ANSWER = "answer"  # Where a finding has a path.


class MemoryChecks:
    """Runs the memories' checks during one answer."""

    def __init__(self, turn: TurnContext) -> None:
        self._turn = turn
        self._memories = turn.checkout.memories
        self._told: Counter[tuple[str, str]] = Counter()
        self._commits: list[str] | None = None
        self._brought: dict[str, bytes] = {}  # The old code that a command put at each path.
        self._in_answer: list[Violation] = []  # It stands until a later reply gives code again.
        self._has_sent_back = False

    async def before_command(self) -> None:
        """Note what git holds, so that a commit of the model's own is not taken for old code."""
        if self._commits is None and await self._checks():
            self._commits = await asyncio.to_thread(known_commits, self._memories.project)

    async def add_to(self, result: ToolResult) -> ToolResult:
        """Append what an edit or a command has just broken."""
        if not (result.edited or (result.ran and not result.ran.read_only)):
            return result
        found = await self._in_files(await self._checks(), after_command=bool(result.ran))
        if not (new := await self._record(found)):
            return result
        told = prompt(__package__, "broken", violations=self._listed(new))
        return replace(result, text=paragraphs(result.text, told))

    async def sends_back(self, reply: str) -> bool:
        """If the turn's files or the code in its last `reply` break a memory, say so, once."""
        turn, checks = self._turn, await self._checks()
        found = await self._in_files(checks)
        blocks = await asyncio.to_thread(fenced_blocks, reply) if checks else []
        if blocks:
            sent = turn.conversation.request_messages()
            shown = [message.text for message in sent if message.role != "assistant"]
            written = [one.code for one in found]  # An answer may repeat an edit.
            self._in_answer = await asyncio.to_thread(in_answer, checks, blocks, shown + written)
        found += self._in_answer
        await self._record(found)
        if not found or self._has_sent_back:
            return False
        self._has_sent_back = True
        turn.emit(Text("\n\n"))
        memory = shorten(" ".join(found[0].memory.text.split()), _LINE_WIDTH)
        turn.emit(
            Notice(
                phrase(
                    "The new code breaks the memory “{memory}”; asking for a fix.", memory=memory
                )
            )
        )
        # The rules come again at the very end, where a weak model heeds them best.
        rules = "; ".join(dict.fromkeys(_rule(one) for one in found[:_MOST_TOLD]))
        told = prompt(__package__, "sent_back", violations=self._listed(found), rules=rules)
        turn.conversation.add_aside(told)
        return True

    async def _checks(self) -> Checks:
        checks, problems = await asyncio.to_thread(self._memories.checks)
        for problem in set(problems) - self._memories.named_problems:
            self._memories.named_problems.add(problem)
            self._turn.emit(Notice(problem, "warning"))
        return checks

    async def _in_files(self, checks: Checks, *, after_command: bool = False) -> list[Violation]:
        try:
            files = await self._turn.undo.contents(partial(is_covered, checks)) if checks else {}
            found = await asyncio.to_thread(self._new_in, checks, files) if files else []
            if after_command and (paths := {one.path for one in self._untold(found)}):
                await asyncio.to_thread(self._note_brought, checks, files, paths)
                found = await asyncio.to_thread(self._new_in, checks, files)
        except CodemateError as error:
            said = phrase("The memories' checks did not run. {error}", error=str(error))
            self._turn.emit(Notice(said, "warning"))
            return []
        return found

    def _new_in(self, checks: Checks, files: Contents) -> list[Violation]:
        """What neither the files held before the turn, nor a command brought into them."""
        rebased = {path: (self._brought.get(path, old), new) for path, (old, new) in files.items()}
        found = in_files(checks, rebased)
        if not found or not self._brought:
            return found
        also = in_files(checks, files)
        return [one for one in found if one in also]

    def _note_brought(self, checks: Checks, files: Contents, paths: Collection[str]) -> None:
        """Of the versions that each file may come from, keep the one that leaves least new."""
        fewest: dict[str, int] = {}
        project = self._memories.project
        known = {**{path: (old, b"") for path, old in self._brought.items()}, **files}
        for path, version in earlier_versions(project, self._commits or (), known, paths):
            before, after = files[path]
            own = in_files(checks, {path: (before, after)}) if version != after else []
            left = sum(one in own for one in in_files(checks, {path: (version, after)}))
            if left < fewest.get(path, left + 1):
                fewest[path], self._brought[path] = left, version

    def _untold(self, found: Sequence[Violation]) -> list[Violation]:
        counts = Counter(one.key for one in found)
        return [one for one in found if counts[one.key] > self._told[one.key]]

    async def _record(self, found: Sequence[Violation]) -> list[Violation]:
        """Put them on the receipt. Returns those that are new."""
        findings = (
            Finding(one.path or _ANSWER, one.line, one.memory.text, "memory") for one in found
        )
        self._turn.ledger.set_broken("memory", findings)
        new, self._told = self._untold(found), Counter(one.key for one in found)
        if new:
            await asyncio.to_thread(
                self._memories.note_use, [one.memory for one in new], caught=True
            )
        return new

    def _listed(self, found: Sequence[Violation]) -> str:
        rules, lines = access_rules(self._turn.checkout.project.root), []
        for one in found[:_MOST_TOLD]:
            place = f"{one.path}:{one.line}" if one.path else f"line {one.line} of your answer"
            is_hidden = one.path and rules.hides(one.path)
            code = "" if is_hidden else f" `{shorten(mask(one.code, one.path), _LINE_WIDTH)}`"
            lines.append(f"- {place}{code}: {_rule(one)}")
        if more := found[_MOST_TOLD:]:
            lines.append(f"- and {len(more)} more")
        return "\n".join(lines)


def _rule(violation: Violation) -> str:
    return mask(" ".join(violation.memory.text.split()))
