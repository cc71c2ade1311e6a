"""Tells the model of the errors that its edits caused, and the receipt of those that stand."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from codemate.engine.ledger import Ledger
from codemate.engine.receipt import Finding
from codemate.engine.session import Session
from codemate.retrieval.passage import Passage
from codemate.runtime.resources import prompt
from codemate.tools.lsp.languages import ServedLanguage, language_of
from codemate.tools.lsp.problems import Problem, without
from codemate.tools.lsp.servers import UntrustedError
from codemate.tools.result import ToolResult
from codemate.translation import phrase
from codemate.workspace.secrets import mask
from codemate.workspace.text import join_some, printable, shorten

if TYPE_CHECKING:
    from codemate.tools.lsp.comparison import Comparison

_MOST_LISTED = 20
_MESSAGE_WIDTH = 300
_QUOTED = re.compile(r'"((?:[^"\\]|\\.){4,})"')


class EditChecks:
    """The language servers' checks of one turn, its sub-agents included."""

    def __init__(self, session: Session, ledger: Ledger) -> None:
        self._session = session
        self._servers = session.checkout.language_servers
        self._ledger = ledger
        self._unchecked: dict[str, str | None] = {}  # Each edited file's text before the edits.
        self._standing: list[Problem] = []
        # Errors that were there before, and that a new one hides until it is mended.
        self._vanished: list[Problem] = []
        self._is_due = False

    def expect_edit(self, passage: Passage) -> None:
        """Have the server get ready while the model thinks."""
        mode = self._session.settings.current_mode
        if mode.writes or mode.plans:
            self._servers.warm_up(passage.path, mode, passage.symbol.rpartition(".")[2])

    async def after_call(self, result: ToolResult, *, last: bool) -> ToolResult:
        """Check what has changed, at the `last` call that writes: until then it may be mended."""
        for edit in result.edited:
            if self._servers.serves(edit.place.name) and not (
                edit.place.secret or edit.place.hidden
            ):
                self._unchecked.setdefault(edit.place.name, edit.change.before)
        if result.version and result.shown:
            self.expect_edit(result.shown[0])
        has_changed = result.edited or result.acted or (result.ran and not result.ran.read_only)
        if has_changed:
            self._is_due = True
            self._ledger.set_broken("lsp", [])  # An interrupt must leave nothing out of date.
        if not (last and self._is_due):
            return result
        self._is_due = False
        paths = [*self._unchecked, *(problem.path for problem in self._standing)]
        languages = dict.fromkeys(filter(None, map(language_of, paths)))
        reports = await asyncio.gather(*map(self._check, languages))
        new, earlier = ([one for report in reports for one in report[at]] for at in (0, 1))
        self._ledger.set_broken("lsp", [*new, *earlier])
        notes = [_note("edit-errors", new), _note("edit-errors-remain", earlier)]
        text = "\n".join(filter(None, [result.text, *notes]))
        return replace(result, text=text, caused_errors=bool(new))

    async def _check(self, language: ServedLanguage) -> tuple[list[Finding], list[Finding]]:
        """The errors that are new, and those that were told before and still stand."""
        originals = {n: text for n, text in self._unchecked.items() if language_of(n) is language}
        told = [problem for problem in self._standing if language_of(problem.path) is language]
        try:
            found = await self._compare(originals, {problem.path for problem in told})
        except TimeoutError:
            self._is_due = True  # A later call tries again.
            return [], []
        except Exception as error:  # It is in the log, and should not end the turn.
            if isinstance(error, UntrustedError) and not self._servers.has_named_trust:
                self._servers.has_named_trust = True
                self._session.inbox.warn(
                    phrase(
                        "{name} edits are not checked. {error}",
                        name=language.name,
                        error=str(error),
                    )
                )
            found = None
        for name in originals:
            self._unchecked.pop(name, None)
        self._standing = [problem for problem in self._standing if problem not in told]
        if found is None:
            return [], []
        new = without(found.new, self._vanished)
        self._vanished += without(without(found.before, found.after), told)
        old = without(found.after, found.new)
        earlier = without(old, without(old, told))
        self._standing += [*new, *earlier]
        findings = await asyncio.to_thread(_findings, [*new, *earlier], found)
        return findings[: len(new)], findings[len(new) :]

    async def _compare(
        self, originals: Mapping[str, str | None], watched: set[str]
    ) -> "Comparison":
        servers, mode = self._servers, self._session.settings.current_mode
        near = min([*originals, *watched])

        async def work() -> "Comparison":
            deadline = asyncio.get_running_loop().time() + servers.live().lsp.wait / 2
            async with servers.using(near, mode) as (connection, snapshot):
                from codemate.tools.lsp.comparison import compare

                return await compare(servers, connection, snapshot, originals, watched, deadline)

        return await servers.briefly(near, work)


def _findings(problems: Iterable[Problem], found: "Comparison") -> list[Finding]:
    """A type can quote a value from any file, so only what reading this one would show is kept."""
    shown = cache(lambda path: mask(found.texts[path], path))
    findings = []
    for problem in problems:
        text = problem.message.partition("\n\n")[0]
        for value in _QUOTED.findall(text):
            if value not in shown(problem.path):
                text = text.replace(f'"{value}"', '"…"')
        text = shorten(printable(mask(" ".join(text.split()))), _MESSAGE_WIDTH)
        findings.append(Finding(problem.path, problem.line, text, found.server))
    return findings


def _note(name: str, findings: list[Finding]) -> str:
    rows = [f"{one.path}:{one.line}: {one.text}" for one in findings[:_MOST_LISTED]]
    if rest := findings[_MOST_LISTED:]:
        paths = [*dict.fromkeys(one.path for one in rest)]
        rows.append(f"[{len(rest)} more, in {join_some(paths)}]")
    return prompt(__package__, name, errors="\n".join(rows)) if rows else ""
