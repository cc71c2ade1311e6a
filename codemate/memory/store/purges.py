"""The digests that a purge leaves in place of a memory, and how to find its words by them."""

import hashlib
import re
from collections.abc import Set

from codemate.workspace.text import SENTENCE

# Each run of up to this many words or Chinese characters has to be tried against the digests.
_LONGEST_RUN = 60
_MOST_WORDS = 1_500
_SHORTEST_SENTENCE = 20  # Bytes. A shorter one, such as "Be careful", may be said of anything.
# Stored marks end at one of these, so this is part of their format and must not follow `CJK`.
_WORD = r"[^\W\u3040-\u30ff\u3400-\u9fff々]+|\S"


def purge_marks(text: str) -> list[str]:
    """One for the whole, and one for each sentence, or for the start of a long one."""
    sentences = (one.strip(" .!?。！？") for one in SENTENCE.findall(text))
    telling = (one for one in sentences if len(one.encode()) >= _SHORTEST_SENTENCE)
    starts = (one[: [*re.finditer(_WORD, one)][:_LONGEST_RUN][-1].end()] for one in telling)
    return list(dict.fromkeys(map(purge_mark, (text, *starts))))


def holds_marked(text: str, marks: Set[str]) -> bool:
    if not marks:
        return False
    words = list(re.finditer(_WORD, text))[:_MOST_WORDS]
    return purge_mark(text) in marks or any(
        purge_mark(text[first.start() : last.end()]) in marks
        for at, first in enumerate(words)
        for last in words[at : at + _LONGEST_RUN]
    )


def purge_mark(words: str) -> str:
    return hashlib.sha256(" ".join(words.casefold().split()).encode()).hexdigest()[:16]
