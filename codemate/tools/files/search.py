"""The `grep` and `list_files` tools."""

import asyncio
import os
import stat
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import filterfalse, groupby, islice
from pathlib import Path
from typing import Annotated

import regex

from codemate.retrieval.chunking.roles import Role, role_of
from codemate.retrieval.copies import find_copies_on_disk
from codemate.retrieval.passage import Passage
from codemate.tools.excerpts import fitting
from codemate.tools.files.listing import by_folder, check_glob, files_at, ignored_at, own_files
from codemate.tools.files.notebook import is_notebook_name
from codemate.tools.files.patterns import compile_pattern, sieve
from codemate.tools.files.read import no_such_file, secrets_were_approved
from codemate.tools.files.view import view_of
from codemate.tools.function import function_tool
from codemate.tools.permissions.paths import ResolvedPath, locate, locate_inside
from codemate.tools.result import ToolResult
from codemate.tools.tool import Arguments, Tool, ToolContext
from codemate.translation import phrase
from codemate.workspace.access import IGNORE_FILE, access_rules
from codemate.workspace.credentials import is_key_file
from codemate.workspace.project import Project
from codemate.workspace.secrets import is_secrets_file
from codemate.workspace.text import MAX_FILE_BYTES, decode, join_some, unify_line_ends

GREP_SECONDS = 15.0
MATCH_SECONDS = 1.0  # For one match, which nothing can interrupt.
_MAX_SLOW_FILES = 3
_MAX_MATCHES = 2_000
_MAX_CONTEXT = 20
_LINE_WIDTH = 240
_NOTE_TOKENS = 200
_PIECE_BYTES = 1_000_000  # Of a file that is too large to take whole.
_PLACEHOLDER = "redacted"  # Only the text that is shown has this word for a secret.
_MARKS = b"\xef\xbb\xbf\xff\xfe"  # Of byte order.
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_HIDDEN = f"[Files left out by {IGNORE_FILE} or a deny rule: {{}}.]"


@dataclass(frozen=True)
class Searcher:
    """The tools that find files and lines."""

    project: Project

    def tools(self) -> list[Tool]:
        search = partial(function_tool, read_only=True, kind="search")
        return [
            search(self.grep, summary=_grep_summary),
            search(self.list_files, summary=_list_summary),
        ]

    async def grep(
        self,
        call: ToolContext,
        pattern: Annotated[str, "A regular expression; start with (?i) to ignore case."],
        path: Annotated[str | None, "Only this file, folder or glob."] = None,
        context: Annotated[int | None, "Lines around each."] = None,
        files_only: bool | None = None,
    ) -> ToolResult:
        """Find matching lines. Ignored and built files are skipped unless path names them."""
        check_glob(path or "")
        place = locate(self.project.root, path or ".")
        await call.gate.check_read(place)
        search = _GrepRun(
            self.project.root,
            min(max(context or 0, 0), _MAX_CONTEXT),
            bool(files_only),
            with_secrets=secrets_were_approved(call.gate, place) and place.path.is_file(),
        )
        try:
            return await asyncio.to_thread(self._grep, search, pattern, place, call.tokens)
        finally:
            search.cancelled.set()  # A thread cannot be stopped, and the program waits for it.

    def list_files(
        self,
        context: ToolContext,
        pattern: Annotated[str | None, "A folder, or a glob such as src/**/*.py."] = None,
    ) -> str:
        """List the project's files, without ignored ones."""
        check_glob(pattern or "")
        place = locate_inside(self.project.root, pattern or ".")
        place.check_readable()
        found = files_at(self.project, place, own_files(self.project, place))
        paths = list(filterfalse(access_rules(self.project.root).hides, found))
        notes = [_HIDDEN.format(len(found) - len(paths))] if paths != found else []
        if not found:
            return f"No file matches {pattern}." if pattern else "The project has no files."
        if len(fitting(paths, context.tokens)) < len(paths):
            rows = fitting(by_folder(paths), context.tokens - _NOTE_TOKENS)
            paths = [f"{len(paths)} files; give a folder or a glob to see more.", *rows]
        return "\n".join([*paths, *notes])

    def _grep(
        self, search: "_GrepRun", pattern: str, place: ResolvedPath, tokens: int
    ) -> ToolResult:
        try:
            compiled = compile_pattern(pattern)
        except (regex.error, RecursionError, OverflowError) as error:
            compiled = regex.compile(regex.escape(pattern))
            search.notes.append(f"[Taken as plain text, as it is no regular expression: {error}.]")
        listed = own_files(self.project, place)
        found = files_at(self.project, place, listed)
        if not found and not os.path.exists(place.path):
            raise no_such_file(self.project, place)
        rules = access_rules(self.project.root)
        # The user has agreed to an ignored place that was named.
        paths = list(filterfalse(rules.read_denial if place.ignored else rules.hides, found))
        if paths != found:
            search.notes.append(_HIDDEN.format(len(found) - len(paths)))
        is_named = os.path.isfile(place.path)
        copies = set() if is_named else find_copies_on_disk(self.project.root, listed) & set(paths)
        if len(copies) == len(paths):
            copies = set()  # Nothing else is there, so they were asked for.
        sources = [path for path in paths if path not in copies]
        worth_a_look = sources if is_named else search.sifted(sources, compiled.pattern, listed)
        found_lines = search.matches(worth_a_look, compiled, is_named=is_named)
        matches = list(islice(_vendored_last(found_lines), _MAX_MATCHES))
        if copies and not matches:
            search.notes.append(
                f"[{len(copies)} built files, such as {min(copies)}, were not searched.]"
            )
        if not matches:
            ignored = [path for path in ignored_at(self.project, place) if path not in found]
            if named := [*filterfalse(rules.hides, ignored)]:
                search.skipped["git ignores them; give one as path"] = named
        return search.result(matches, max(tokens - _NOTE_TOKENS, 100))


@dataclass(frozen=True)
class _MatchedLine:
    """A line that matches, with the lines around it."""

    path: str
    number: int
    lines: dict[int, str]  # By number, each cut to `_LINE_WIDTH`.


@dataclass
class _GrepRun:
    """One search through some files."""

    root: Path
    context: int
    files_only: bool
    with_secrets: bool
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # By reason.
    cancelled: threading.Event = field(default_factory=threading.Event)
    deadline: float = field(default_factory=lambda: time.monotonic() + GREP_SECONDS)

    def sifted(
        self, paths: Iterable[str], pattern: str, statuses: Mapping[str, os.stat_result]
    ) -> Iterator[str]:
        """Less the ordinary files whose bytes show at a glance that they have no match."""
        may_hold, root = sieve("" if _PLACEHOLDER in pattern else pattern), f"{self.root}/"
        statuses = {} if may_hold(b"") else statuses  # It needs no word, so all are looked at.
        for path in paths:
            status = statuses.get(path)
            if not status or is_secrets_file(path) or is_notebook_name(path) or self._must_stop():
                yield path
                continue
            content = _glance(root + path, status)
            # A key file is named whether or not it matches, or that would give it away.
            if content is None or may_hold(content) or _opens_as_key(content):
                yield path

    def matches(
        self, paths: Iterable[str], pattern: "regex.Pattern[str]", *, is_named: bool
    ) -> Iterator[_MatchedLine]:
        slow = []
        for path in paths:
            if self._must_stop():
                break
            try:
                yield from self._matches_in(path, pattern, is_named=is_named)
            except (TimeoutError, MemoryError):
                slow.append(path)
            except OSError:  # One such file should not end a search of thousands.
                self.skipped["unreadable"].append(path)
            if len(slow) == _MAX_SLOW_FILES:
                break
        fix = "Simplify the pattern, or give a path."
        if slow:
            rest = "; later files were not searched" if len(slow) == _MAX_SLOW_FILES else ""
            self.notes.append(
                f"[Stopped after {MATCH_SECONDS:g} s in {', '.join(slow)}{rest}. {fix}]"
            )
        elif self._must_stop():
            self.notes.append(f"[Stopped after {GREP_SECONDS:g} s. {fix}]")

    def result(self, matches: Sequence[_MatchedLine], tokens: int) -> ToolResult:
        is_capped = "+" if len(matches) == _MAX_MATCHES else ""
        blocks = [one.path for one in matches] if self.files_only else self._blocks(matches)
        rows = fitting(blocks, tokens) or fitting("".join(blocks[:1]).split("\n"), tokens)
        count = len(fitting(blocks, tokens))
        notes = self.notes + [
            f"[Not searched ({why}): {join_some(paths, 5)}.]" for why, paths in self.skipped.items()
        ]
        none = "No match in what was searched." if notes else "No line matches."
        if rest := matches[count:]:
            counts = Counter(match.path for match in rest).most_common(5)
            where = ", ".join(f"{path} ({number})" for path, number in counts)
            what = "files" if self.files_only else f"matches, most in {where}"
            notes = [*notes, f"[{len(rest)}{is_capped} more {what}. Narrow the pattern or path.]"]
        shown = (
            Passage(one.path, min(one.lines), max(one.lines), "\n".join(one.lines.values()))
            for one in (() if self.files_only else matches[:count])
        )
        text = "\n".join([*filter(None, rows), *notes] if matches else [none, *notes])
        return ToolResult(text, shown=tuple(shown), masked=True)

    def _blocks(self, matches: Sequence[_MatchedLine]) -> list[str]:
        """The rows that each match adds, in grep's form: `-` marks a line of context."""
        matching = {(one.path, one.number) for one in matches}
        blocks: list[str] = []
        last = ("", 0)
        for one in matches:
            is_apart = last[0] != one.path or last[1] < min(one.lines) - 1
            rows = ["--"] if self.context and blocks and is_apart else []
            for number, line in one.lines.items():
                if is_apart or number > last[1]:
                    mark = ":" if (one.path, number) in matching else "-"
                    rows.append(f"{one.path}{mark}{number}{mark} {line}")
            blocks.append("\n".join(rows))
            last = (one.path, max(one.lines))
        return blocks

    def _matches_in(
        self, path: str, pattern: "regex.Pattern[str]", *, is_named: bool
    ) -> Iterator[_MatchedLine]:
        file = os.path.join(self.root, path)  # A Path for each file would double the time.
        status = os.lstat(file)
        is_link = stat.S_ISLNK(status.st_mode)
        if not is_named and (reason := self._reason_to_skip(path, is_link=is_link)):
            self.skipped[reason].append(path)
            return
        status = os.stat(file) if is_link else status
        above, is_large = 0, status.st_size > MAX_FILE_BYTES
        for piece in _pieces(file, status):
            # A piece of UTF-16 may start in the middle of a character.
            decoded = None if is_large and b"\0" in piece[:8_000] else decode(piece)
            text = unify_line_ends(decoded.text) if decoded else piece.decode(errors="replace")
            if not is_named and is_key_file(text[:8_000]):
                self.skipped["may hold secrets"].append(path)
                return
            # Only what is shown holds a notebook's lines, or a placeholder.
            may_match = is_notebook_name(path) or _PLACEHOLDER in pattern.pattern
            if decoded is None and (is_named or is_large or any(self._places(text, pattern))):
                self.skipped["binary"].append(path)
                return
            if decoded and (may_match or any(self._places(text, pattern))):
                for match in self._matches_as_shown(path, text, above, pattern):
                    yield match
                    if self.files_only:
                        return
            if not is_large or self._must_stop():
                return
            above += text.count("\n")

    def _matches_as_shown(
        self, path: str, text: str, above: int, pattern: "regex.Pattern[str]"
    ) -> Iterator[_MatchedLine]:
        """The masked text is searched, or whether a pattern matches would give a secret away."""
        lines = view_of(path, text, with_secrets=self.with_secrets).lines
        for number, column in self._places("".join(f"{line}\n" for line in lines), pattern):
            around = range(
                max(number - self.context, 1), min(number + self.context, len(lines)) + 1
            )
            cut = {above + at: lines[at - 1][:_LINE_WIDTH] for at in around}
            if len(line := lines[number - 1]) > _LINE_WIDTH:
                cut[above + number] = line[max(column - _LINE_WIDTH // 3, 0) :][:_LINE_WIDTH]
            yield _MatchedLine(path, above + number, cut)

    def _places(self, text: str, pattern: "regex.Pattern[str]") -> Iterator[tuple[int, int]]:
        """The line and column of the first match on each line."""
        position, line = 0, 1
        while position < len(text) and not self._must_stop():
            # `re` has no time limit, and would hold up the interface while it backtracks.
            match = pattern.search(text, position, concurrent=True, timeout=MATCH_SECONDS)
            if match is None or (match.start() == len(text) and text.endswith("\n")):
                return
            line += text.count("\n", position, match.start())
            yield line, match.start() - text.rfind("\n", 0, match.start()) - 1
            position, line = text.find("\n", match.start()) + 1 or len(text), line + 1

    def _must_stop(self) -> bool:
        return self.cancelled.is_set() or time.monotonic() > self.deadline

    def _reason_to_skip(self, path: str, *, is_link: bool) -> str:
        """Why a file is not searched along with others, but only when it is named."""
        if is_secrets_file(path):
            return "may hold secrets"
        if is_link:
            target = locate(self.root, path)
            if target.secret or target.hidden or not target.inside:
                return "links to a file that needs approval"
        return ""


def _grep_summary(arguments: Arguments) -> str:
    pattern = arguments["pattern"]
    if "path" in arguments:
        return phrase('Grep "{pattern}" in {path}', pattern=pattern, path=arguments["path"])
    return phrase('Grep "{pattern}"', pattern=pattern)


def _list_summary(arguments: Arguments) -> str:
    if "pattern" in arguments:
        return phrase("List {pattern}", pattern=arguments["pattern"])
    return phrase("List files")


def _vendored_last(matches: Iterable[_MatchedLine]) -> Iterator[_MatchedLine]:
    vendored: list[_MatchedLine] = []
    for path, its in groupby(matches, lambda match: match.path):
        if role_of(path) is Role.VENDORED:
            vendored += islice(its, _MAX_MATCHES - len(vendored))
        else:
            yield from its
    yield from vendored


def _glance(path: str, status: os.stat_result) -> bytes | None:
    """A file's bytes, less the zeros between the letters of UTF-16. None if it is no plain file."""
    if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
        return None
    try:
        descriptor = os.open(path, _READING)  # `open` takes twice as long.
        try:
            content = os.read(descriptor, status.st_size + 1)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    if len(content) != status.st_size:
        return None
    return content.replace(b"\0", b"") if content.find(b"\0", 0, 8_000) >= 0 else content


def _opens_as_key(content: bytes) -> bool:
    return is_key_file(content[:8_000].lstrip(_MARKS).decode("latin-1"))


def _pieces(path: str, status: os.stat_result) -> Iterator[bytes]:
    """A file whole or, if it is too large for that, in pieces of whole lines."""
    if not stat.S_ISREG(status.st_mode):
        raise OSError(f"{path} is not a regular file.")
    is_large = status.st_size > MAX_FILE_BYTES
    with open(path, "rb", buffering=-1 if is_large else 0) as file:
        if not is_large:
            yield file.read()
        while is_large and (piece := file.read(_PIECE_BYTES)):
            yield piece + file.readline(MAX_FILE_BYTES)
