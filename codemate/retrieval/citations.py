"""Checks the `path:line` citations of an answer against the disk and what the model was shown."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from codemate.retrieval.passage import Passage
from codemate.translation import phrase

_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.MULTILINE | re.DOTALL)
_URL = re.compile(r"(?<![A-Za-z])[A-Za-z]{2,10}://[^\s`)\]]+")
_LINES = r"(?::L?|#L)(?P<start>\d{1,9})(?:[-–]L?(?P<end>\d{1,9}))?(?![\dA-Za-z]|\.\d)"
_QUOTED = re.compile(rf"`(?P<path>[^`\n:#]{{1,300}}){_LINES}(?::\d+)?`")
_BARE = re.compile(rf"(?<![\w.@+/\\-])(?P<path>[\w.@+/\\-]{{1,300}}){_LINES}")
# After a file's name: as Python, most compilers, tsc and MSVC, .NET, and PHP and Perl give a line.
_TOLD_LINE = r"""(?:["']?, line |:|\(|:line | (?:on )?line )(\d{1,9})"""
# A file's heading in a diff, or a hunk. The hunk's own count is untrue once the diff is cut short.
_DIFF_PART = re.compile(
    r"^(?:diff --git a/.* b/|\+\+\+ b/)(?P<path>[^\t\n]+)"
    r"|^@@ -\S+ \+(?P<start>\d{1,9})\S* @@.*\n(?P<body>(?:(?!\+\+\+ b/)[-+ \\].*\n?)*)",
    re.MULTILINE,
)
_SUFFIX = re.compile(r"\.[A-Za-z]\w{0,9}$")
_HOSTS = (".com", ".org", ".net", ".io", ".dev", ".ai", ".local", ".internal", ".cn", ".jp", ".co")
_SLACK = 2  # A range often starts at the blank line or decorator just above what was shown.


def doubtful_citations(
    root: Path, answer: str, shown: Sequence[Passage], told: Sequence[str] = ()
) -> dict[str, str]:
    """Each citation that cannot be trusted, as written, with the reason.

    `told` is all else that the model was sent. A line that it names, as a traceback or a compiler
    does, may be cited. Code blocks are passed over: what looks like a citation there is output.
    """
    in_diffs = [passage for text in told for passage in _diff_passages(text)]
    shown = [*shown, *in_diffs]
    known = {passage.path for passage in shown}
    doubts = {}
    for match in _citations(_URL.sub(" ", _FENCED.sub("", answer)), root, known):
        written = _written_path(match["path"], root, known)
        paths = _meant_paths(written, root, known)
        if not paths and not _looks_like_file(written):
            continue
        start, end = sorted((int(match["start"]), int(match["end"] or match["start"])))
        hunks = (one for one in in_diffs if one.path in paths)
        if any(hunk.start_line <= start and end <= hunk.end_line for hunk in hunks):
            continue  # The diff may be of a commit that is not checked out.
        reasons = [_doubt(root, path, start, end, shown) for path in paths] or [
            phrase("no such file")
        ]
        if all(reasons) and not _was_told(written, start, end, told):
            doubts[written + match[0].strip("`").removeprefix(match["path"])] = reasons[0]
    return doubts


def _diff_passages(text: str) -> Iterator[Passage]:
    """The lines of the new files that a diff shows."""
    path = ""
    for part in _DIFF_PART.finditer(text):
        path = part["path"] or path
        if path and part["start"] and (lines := re.findall(r"^[+ ]", part["body"], re.MULTILINE)):
            yield Passage(path, int(part["start"]), int(part["start"]) + len(lines) - 1, "")


def _citations(text: str, root: Path, known: set[str]) -> Iterator[re.Match[str]]:
    """Backticks may hold a path with spaces or brackets, but they may also hold a command."""
    for quoted in list(_QUOTED.finditer(text)):
        if _meant_paths(quoted["path"], root, known):
            yield quoted
            text = text.replace(quoted[0], " ")
    yield from _BARE.finditer(text)


def _written_path(run: str, root: Path, known: set[str]) -> str:
    """Chinese and Japanese put no space between a sentence and a path, and may be in the path."""
    starts = [0, *(match.end() for match in re.finditer(r"[^\x00-\x7f](?=.)", run))]
    real = (run[start:] for start in starts if _meant_paths(run[start:], root, known))
    after_sentence = run[starts[-1] :]
    return next(real, run if after_sentence.startswith((".", "/")) else after_sentence)


def _meant_paths(written: str, root: Path, known: set[str]) -> list[str]:
    """A model often shortens a path that it was shown to its last parts."""
    path = written.replace("\\", "/").removeprefix(f"{root.as_posix()}/").removeprefix("./")
    if path in known:
        return [path]
    if endings := sorted(other for other in known if other.endswith(f"/{path}")):
        return endings
    try:
        inside = not PurePosixPath(path).is_absolute() and ".." not in path.split("/")
        return [path] if inside and (root / path).is_file() else []
    except OSError:
        return []  # Too long to be a name.


def _was_told(written: str, start: int, end: int, told: Sequence[str]) -> bool:
    """A traceback may give more of a path than the citation does, or as in Java only its name."""
    cited = written.replace("\\", "/").removeprefix("./").split("/")
    place = re.compile(re.escape(cited[-1]) + _TOLD_LINE)
    lines = set()
    for found in (found for text in told for found in place.finditer(text)):
        before = found.string[max(found.start() - 300, 0) : found.start()].replace("\\", "/")
        *folders, rest = re.split(r"""[\s"'`(:=]""", before)[-1].split("/")
        folders = [folder for folder in folders if folder not in (".", "..")]
        pairs = zip(reversed(folders), reversed(cited[:-1]), strict=False)
        # The first folder may have been cut at a space.
        if not rest and all(ours.endswith(theirs) for theirs, ours in pairs):
            lines.add(int(found[1]))
    is_near = all(any(abs(edge - line) <= _SLACK for line in lines) for edge in (start, end))
    return is_near and any(start <= line <= end for line in lines)


def _looks_like_file(written: str) -> bool:
    """Unlike `localhost:8000`, `example.com:443` or `12:30`."""
    return bool(_SUFFIX.search(written)) and not written.endswith(_HOSTS)


def _doubt(root: Path, path: str, start: int, end: int, shown: Sequence[Passage]) -> str:
    from codemate.retrieval.chunking.source import read_lines

    own = [passage for passage in shown if passage.path == path]

    def was_shown(line: int, slack: int) -> bool:
        near = range(line - slack, line + slack + 1)
        return any(passage.holds(path, number) for passage in own for number in near)

    if not (root / path).is_file():
        return phrase("no such file")
    if was_shown(start, 0) and was_shown(end, 0):
        return ""
    length = len(read_lines(root, path))
    if start < 1 or end > length:
        return phrase("the file has {count:,} line", "the file has {count:,} lines", count=length)
    if start < end and was_shown(start, _SLACK) and was_shown(end, _SLACK):
        return ""
    return (
        phrase("the model was not shown these lines")
        if own
        else phrase("the model was not shown this file")
    )
