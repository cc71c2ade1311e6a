"""Tells the sources that an answer cites from those that were only sent."""

import re
from collections.abc import Sequence

from codemate.retrieval.passage import Passage

_LINES = r"(?:(?::L?|#L)(?P<start>\d{1,9})(?:[-–]L?(?P<end>\d{1,9}))?)"
_NO_MORE_PATH = r"(?<![A-Za-z0-9_.@+/-])(?:\./)?"


def split_cited(answer: str, sent: Sequence[Passage]) -> tuple[list[Passage], list[Passage]]:
    """The passages that hold a line which `answer` cites, in its order, and then all the others."""
    places: dict[Passage, int] = {}
    claimed: dict[int, int] = {}  # Where the longest path that ends at each place starts.
    for path in sorted({passage.path for passage in sent}, key=len, reverse=True):
        for match in _citation_of(path).finditer(answer.replace("\\", "/")):
            if claimed.setdefault(match.end(), match.start()) < match.start():
                continue
            start, end = sorted((int(match["start"]), int(match["end"] or match["start"])))
            for passage in sent:
                if passage.path == path and passage.start_line <= end and start <= passage.end_line:
                    places.setdefault(passage, match.start())
    cited = sorted(places, key=places.__getitem__)
    return cited, [passage for passage in sent if passage not in places]


def _citation_of(path: str) -> re.Pattern[str]:
    """A model shortens a path to its last parts, or makes it absolute."""
    parts = [re.escape(part) for part in path.split("/")]
    endings = "|".join("/".join(parts[first:]) for first in range(len(parts)))
    return re.compile(f"(?:{_NO_MORE_PATH}(?:{endings})|/{re.escape(path)}){_LINES}")
