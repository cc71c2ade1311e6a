"""Keeps the record of what a turn really did, and holds the model's claims against it."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from codemate.engine import claims
from codemate.engine.conversation.conversation import Conversation
from codemate.engine.conversation.stored_turn import StoredTurn
from codemate.engine.receipt import CHANGE, PASSING_TESTS, Finding, Receipt
from codemate.errors import CodemateError
from codemate.models.messages import Message
from codemate.retrieval.chunking.roles import role_of
from codemate.tools.result import CommandRun, ToolResult
from codemate.workspace.git import GitError
from codemate.workspace.git_inspect import branch_tips, commits_beyond
from codemate.workspace.project import Project
from codemate.workspace.tree import ignored_among

log = logging.getLogger(__name__)

_WORD = re.compile(r"""[^\s'"`;&|<>()]+""")
_TESTING = re.compile(r"test|spec|check|tox|nox", re.IGNORECASE)
_MOST_WATCHED = 2_000


class Ledger:
    """What the calls of one turn did, those of its agent and its sub-agents included.

    `changed_paths` is the undo log's account: each file as created, changed or deleted.
    """

    def __init__(
        self, project: Project, changed_paths: Callable[[], Awaitable[Mapping[str, str]]]
    ) -> None:
        self.was_declined = False
        self._project = project
        self._root = project.root
        self._changed_paths = changed_paths
        self._has_acted = False
        self._paths: Mapping[str, str] = {}  # As of the latest call.
        self._ignored: set[str] = set()  # Files that commands changed, and the log does not list.
        self._commands: list[CommandRun] = []
        self._before_last_edit = 0  # How many of the commands.
        self._editing_command: CommandRun | None = None  # If one made the last edit.
        self._assessing: asyncio.Task[None] | None = None
        self._git_before: tuple[str, set[str]] | None = None  # Before the first command.
        self._broken: dict[str, tuple[Finding, ...]] = {}

    def set_broken(self, checker: str, findings: Iterable[Finding]) -> None:
        """All that `checker` finds broken by the turn so far, in place of its last list."""
        self._broken[checker] = tuple(findings)

    async def before_change(self, command: str) -> Mapping[str, object]:
        """Before a call that writes. Returns the state of the files that a command may edit."""
        await self._settled()
        if command and self._project.git_folder and self._git_before is None:
            with suppress(GitError):
                self._git_before = await asyncio.to_thread(branch_tips, self._project)
        watched = [*_named(command), *self._paths]
        return await asyncio.to_thread(_stamps, self._root, watched) if command else {}

    async def record(self, name: str, result: ToolResult, stamps: Mapping[str, object]) -> None:
        """Enter a call of the tool `name`, with what `before_change` returned for it."""
        self.was_declined |= result.declined and name != "propose_plan"
        self._has_acted |= result.acted
        if result.edited or result.ran:
            await self._settled()
        if result.edited:
            await self._refresh(edit.place.name for edit in result.edited)
            self._before_last_edit, self._editing_command = len(self._commands), None
        if (ran := result.ran) and not ran.read_only:
            self._commands.append(ran)
            # This waits for the command's checkpoint, which the next request should not.
            self._assessing = asyncio.create_task(self._assess(ran, stamps, len(self._commands)))

    def record_interrupted(self, result: ToolResult) -> None:
        ran = result.ran
        if ran and not ran.read_only and not any(ran is other for other in self._commands):
            self._commands.append(ran)

    async def contradicts(self, conversation: Conversation, reply: str, *, promises: bool) -> bool:
        """Whether `reply` claims a change of which there is no sign, or `promises` one."""
        await self._settled()
        if self._paths or self._ignored or self._has_acted:
            return False
        # "I created the branch" may well be true of a command.
        if any(run.status == 0 for run in self._commands) and not claims.speaks_of_files(reply):
            return False
        *earlier, turn = conversation.turns
        after_changes = any(past.receipt and past.receipt.files for past in earlier)
        return claims.claims_change(
            reply, _typed(turn), after_changes=after_changes, promises=promises
        )

    async def receipt(self, conversation: Conversation, *, may_write: bool) -> Receipt | None:
        """None for a turn that changed nothing, tried nothing, and was asked for no change."""
        if (turn := conversation.current_turn) is None:
            return None
        await self._settled()
        await self._refresh()
        replies = [message for message in turn.messages if message.role == "assistant"]
        reply = replies[-1] if replies else Message("assistant")
        was_free = may_write and not (turn.interrupted or self.was_declined or reply.tool_calls)
        doubts = []
        if await self.contradicts(conversation, reply.text, promises=was_free):
            doubts.append(CHANGE)
        changed = {*self._paths, *self._ignored}
        last = await asyncio.to_thread(ignored_among, self._root, changed)
        files = tuple(sorted(changed, key=lambda one: (one in last, role_of(one), one)))
        commands = tuple(self._commands)
        was_asked = bool(replies) and not self._has_acted and claims.asks_for_change(_typed(turn))
        broken = tuple(finding for found in self._broken.values() for finding in found)
        is_due = bool(files or commands or doubts or broken or self.was_declined or was_asked)
        is_relevant = is_due or claims.asks_for_tests(_typed(turn))
        if is_relevant and claims.claims_tests_passed(reply.text) and not self._tests_passed():
            doubts.append(PASSING_TESTS)
        ran_after_edit = bool(files and commands[self._before_last_edit :])
        if not (is_due or doubts):
            return None
        branch, commits = await asyncio.to_thread(self._git_history)
        return Receipt(files, commands, ran_after_edit, tuple(doubts), broken, branch, commits)

    def _git_history(self) -> tuple[str, tuple[str, ...]]:
        """The branch that the turn went to, and the commits that it made. Blocks."""
        if self._git_before and self._commands:
            with suppress(GitError):
                (was_on, old_tips), (branch, tips) = self._git_before, branch_tips(self._project)
                commits = commits_beyond(self._project, old_tips) if tips - old_tips else []
                return "" if branch == was_on else branch, tuple(commits)
        return "", ()

    def _tests_passed(self) -> bool:
        """Whether the last test since the last edit passed, or else every command since."""
        since = self._commands[self._before_last_edit :]
        candidates = [*filter(None, [self._editing_command]), *since]  # As in `fmt && pytest`.
        tests = [run for run in candidates if _TESTING.search(run.command)][-1:] or since
        return bool(tests) and all(run.status == 0 for run in tests)

    async def _assess(self, ran: CommandRun, stamps: Mapping[str, object], position: int) -> None:
        if await self._has_edited(ran, stamps):
            self._before_last_edit, self._editing_command = position, ran

    async def _settled(self) -> None:
        if self._assessing:
            await asyncio.shield(self._assessing)

    async def _has_edited(self, ran: CommandRun, stamps: Mapping[str, object]) -> bool:
        """A file that a command leaves behind unasked, such as a report or a build, is no edit."""
        earlier = self._paths
        await self._refresh()
        now = await asyncio.to_thread(_stamps, self._root, stamps)
        rewritten = {path for path, stamp in stamps.items() if stamp and now[path] != stamp}
        self._ignored |= rewritten - {*earlier, *self._paths}
        new = [path for path in self._paths if path not in earlier]
        if not earlier:
            return bool(new or rewritten)
        named = _named(ran.command)
        edited = {path for path in rewritten if earlier.get(path) != "created" or path in named}
        edited |= {path for path in new if self._paths[path] != "created" or path in named}
        return bool(edited - await asyncio.to_thread(ignored_among, self._root, edited - {*named}))

    async def _refresh(self, edited: Iterable[str] = ()) -> None:
        try:
            self._paths = await self._changed_paths()
        except CodemateError as error:
            log.warning("The receipt lacks what commands changed: %s", error)
            self._paths = {**self._paths, **dict.fromkeys(edited, "changed")}


def _typed(turn: StoredTurn) -> str:
    return "\n".join([turn.typed, *turn.steering])


def _named(command: str) -> Sequence[str]:
    """The words that may be paths inside the project."""
    words = (word.removeprefix("./") for word in _WORD.findall(command))
    return [word for word in words if not (Path(word).is_absolute() or ".." in word)]


def _stamps(root: Path, paths: Iterable[str]) -> dict[str, object]:
    """None for what is not a file."""
    stamps: dict[str, object] = dict.fromkeys(list(paths)[:_MOST_WATCHED])
    for path in stamps:
        with suppress(OSError, ValueError):
            if (root / path).is_file():
                status = (root / path).stat()
                stamps[path] = (status.st_mtime_ns, status.st_size)
    return stamps
