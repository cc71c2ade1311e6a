"""Sums up what is in the index and what was left out."""

from functools import partial

from codemate.retrieval.chunking.filters import Skip
from codemate.retrieval.ranking.glossary import translate
from codemate.retrieval.ranking.query import read_query, widened
from codemate.retrieval.results import IndexReport
from codemate.retrieval.store.snapshot import Snapshot
from codemate.retrieval.vectors.cards import wanted_cards
from codemate.retrieval.vectors.embed import missing_cards
from codemate.retrieval.vectors.vectors import Vectors
from codemate.translation import phrase, sentences

_NAMED_FILES = 5
_MAY_MATCH = (Skip.TOO_LARGE, Skip.MINIFIED, Skip.GENERATED, Skip.UNREADABLE, Skip.UNPARSABLE)


def report_on(snapshot: Snapshot, vectors: Vectors | None) -> IndexReport:
    skipped: dict[str, list[str]] = {}
    for path, reason in sorted(snapshot.manifest.skipped.items()):
        skipped.setdefault(str(reason), []).append(path)
    made = wanted = 0
    if vectors:
        cards = wanted_cards(snapshot)
        wanted = len(cards)
        made = wanted - len(missing_cards(snapshot, cards, vectors.store))
    chunk_count = int(snapshot.live["chunk"].sum())
    return IndexReport(len(snapshot.manifest.keys), chunk_count, made, wanted, skipped)


def lacks_words(snapshot: Snapshot, query: str) -> bool:
    """Whether no file has a word of the query, or what the glossary gives for one."""
    terms = widened(read_query(query), partial(snapshot.frequencies, "words")).terms
    return not any(snapshot.frequencies(field, terms).any() for field in ("words", "paths"))


def why_nothing(snapshot: Snapshot, query: str, under: str, *, has_vectors: bool) -> str:
    """`under` is the folder or file that was searched, or empty."""

    def is_under(path: str) -> bool:
        return not under or path == under or path.startswith(f"{under}/")

    if not any(map(is_under, snapshot.numbers)):
        told = [phrase("Nothing matches, because no file here is in the index.")]
    elif not query.isascii() and not read_query(translate(query)).words:
        told = [phrase("Nothing matches: the files lack these words, and so does the glossary.")]
        told.append(phrase("Try English, or a name from the code."))
    else:
        told = [
            phrase("Nothing matches: no file has these words. Try others, or a name from the code.")
        ]
        if not has_vectors:
            told.append(phrase("Search by meaning needs an embedding model: run `codemate index`."))
    skipped = sorted(snapshot.manifest.skipped.items())
    unread = [f"{path} ({why})" for path, why in skipped if why in _MAY_MATCH and is_under(path)]
    named, rest = ", ".join(unread[:_NAMED_FILES]), len(unread) - _NAMED_FILES
    if rest > 0:
        told.append(phrase("Not searched: {files}, and {rest:,} more.", files=named, rest=rest))
    elif unread:
        told.append(phrase("Not searched: {files}.", files=named))
    return sentences(*told)


def describe(report: IndexReport, *, every_file: bool = False) -> str:
    """A few lines of plain text."""
    lines = [f"{_count(report.files, 'file')} indexed, in {_count(report.chunks, 'passage')}."]
    if report.vectors_wanted:
        lines.append(f"Vectors: {report.vectors:,} of {report.vectors_wanted:,}.")
    if report.skipped:
        lines.append(f"Skipped {_count(sum(map(len, report.skipped.values())), 'file')}:")
    for reason, paths in sorted(report.skipped.items()):
        named = paths if every_file else paths[:_NAMED_FILES]
        lines += [f"  {reason} ({len(paths):,})", *(f"    {path}" for path in named)]
        if rest := len(paths) - len(named):
            lines.append(f"    and {rest:,} more")
    return "\n".join(lines)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
