"""What a turn really did, and the line that tells the user."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from codemate.tools.result import CommandRun
from codemate.translation import joined, listed, phrase
from codemate.workspace.text import shorten

CHANGE, PASSING_TESTS = "a change", "passing tests"  # The claims that are checked, as stored.

_T = TypeVar("_T")
_NAMED = 3  # Of each kind of thing, in the line.
_COMMAND_WIDTH = 40
_QUOTE_WIDTH = 70
_UNFOUNDED: Mapping[tuple[str, ...], str] = {
    (CHANGE,): phrase("the reply claims a change, with no sign of that"),
    (PASSING_TESTS,): phrase("the reply claims passing tests, with no sign of that"),
    (CHANGE, PASSING_TESTS): phrase(
        "the reply claims a change and passing tests, with no sign of that"
    ),
}
# What changes how much of a run is shown, and not what is run.
_DISPLAY = re.compile(
    r"\|&?\s*(?:cat|grep|head|tail|tee)\b[^|;&]*|\s\d?>&\d|\s(?:-q+|-v+|--quiet|--tb=\w+)(?!\S)"
)


@dataclass(frozen=True)
class Finding:
    """Something that the turn broke, and that is still broken at its end."""

    path: str  # From the project's root.
    line: int  # Counted from 1.
    text: str
    source: str  # What found it, such as `ty` or `memory`.


@dataclass(frozen=True)
class Receipt:
    """What a turn really did, as codemate recorded it."""

    files: tuple[str, ...] = ()  # Source files before tests, and ignored ones last.
    commands: tuple[CommandRun, ...] = ()  # Without those that only read.
    ran_after_edit: bool = False
    unfounded: tuple[str, ...] = ()  # What the last reply claims and the record does not show.
    broken: tuple[Finding, ...] = ()
    branch: str = ""  # The one that the turn made or switched to.
    commits: tuple[str, ...] = ()  # Each with its short hash and subject, the oldest first.

    @property
    def failures(self) -> list[CommandRun]:
        """The commands that failed and never passed again, the latest first."""
        return [run for run in reversed(self._latest_runs()) if run.failed]

    @property
    def needs_attention(self) -> bool:
        return bool(self.failures or self.broken or self.unfounded)

    def describe(self) -> str:
        """One line, of clauses that each stand by themselves."""
        return joined(" · ", [self._changes(), *self._runs(), *self._history(), *self._warnings()])

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"text": self.describe()}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Receipt":
        return cls(
            tuple(fields["files"]),
            tuple(CommandRun(**run) for run in fields["commands"]),
            fields["ran_after_edit"],
            tuple(fields["unfounded"]),
            tuple(Finding(**finding) for finding in fields.get("broken", ())),
            fields.get("branch", ""),
            tuple(fields.get("commits", ())),
        )

    def _latest_runs(self) -> list[CommandRun]:
        """A command that was run again counts as it ended last."""
        latest: dict[tuple[str, ...], CommandRun] = {}
        for run in self.commands:
            words = tuple(_DISPLAY.sub(" ", run.command).split())
            for earlier in list(latest):
                if earlier == words or (run.status == 0 and _without_paths(earlier) == words):
                    del latest[earlier]
            latest[words] = run
        return list(latest.values())

    def _changes(self) -> str:
        if self.files:
            names, more = _naming(self.files)
            if more:
                return phrase("Changed {names} and {count} other files", names=names, count=more)
            return phrase("Changed {names}", names=names)
        return phrase("No file changed") if self.commands else phrase("Nothing changed")

    def _runs(self) -> Iterator[str]:
        named, unnamed = _split(self.failures)
        for run in named:
            ending, said = _ending(run), shorten(run.last_line, _QUOTE_WIDTH)
            if said:
                yield phrase("ran {command}: {output}", command=ending, output=said)
            else:
                yield phrase("ran {commands}", commands=ending)
        if unnamed:
            yield phrase("{count} other commands failed too", count=unnamed)
        if others := [_ending(run) for run in reversed(self._latest_runs()) if not run.failed]:
            names, more = _naming(others)
            if more:
                yield phrase(
                    "ran {commands} and {count} other commands", commands=names, count=more
                )
            else:
                yield phrase("ran {commands}", commands=names)

    def _history(self) -> Iterator[str]:
        if self.branch:
            yield phrase("now on the branch {branch}", branch=self.branch)
        if commits := [shorten(commit, _QUOTE_WIDTH) for commit in self.commits]:
            names, more = _naming(commits)
            if more:
                yield phrase("committed {names} and {count} more", names=names, count=more)
            else:
                yield phrase("committed {names}", names=names)

    def _warnings(self) -> Iterator[str]:
        named, unnamed = _split(self.broken)
        for one in named:
            text = shorten(" ".join(one.text.split()), _QUOTE_WIDTH)
            yield phrase(
                "{path}:{line} is still broken ({source}): {text}",
                path=one.path,
                line=one.line,
                source=phrase("memory") if one.source == "memory" else one.source,
                text=text,
            )
        if unnamed:
            yield phrase("{count} other places are still broken", count=unnamed)
        if self.files and not self.ran_after_edit:
            yield phrase("nothing ran after the last edit")
        if self.unfounded:
            yield _UNFOUNDED[self.unfounded]


def _split(things: Sequence[_T]) -> tuple[Sequence[_T], int]:
    """Those to name, and how many are left: none, or at least two."""
    named = things if len(things) <= _NAMED else things[: _NAMED - 1]
    return named, len(things) - len(named)


def _naming(names: Sequence[str]) -> tuple[str, int]:
    named, unnamed = _split(names)
    return listed(named), unnamed


def _without_paths(words: Sequence[str]) -> tuple[str, ...]:
    """The command that covers this one, as `pytest` covers `pytest tests/test_cart.py`."""
    return (*words[:1], *(word for word in words[1:] if "/" not in word))


def _ending(run: CommandRun) -> str:
    command = shorten(" ".join(run.command.split()), _COMMAND_WIDTH)
    return {
        "ended": phrase("`{command}` (exit {status})", command=command, status=run.status),
        "timed out": phrase("`{command}` (timed out)", command=command),
        "running": phrase("`{command}` (running)", command=command),
        "stopped": phrase("`{command}` (stopped)", command=command),
    }[run.state]
