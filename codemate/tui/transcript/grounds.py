"""What an answer rests on: the sources that were sent, and the memories that were used."""

from collections.abc import Mapping
from textwrap import dedent

from codemate.assistant.keys import Key
from codemate.memory.record import Memory
from codemate.retrieval.passage import Passage
from codemate.tui.drawing.lines import BLANK, Line, Span, clip, fill, hang, indent, wrap
from codemate.tui.sheet import Entry
from codemate.tui.transcript.entries import MARGIN, WIDEST, fold_mark, key_hint
from codemate.workspace.text import split_lines

_SOURCES, _MEMORIES, _EXCERPT_LINES = 5, 2, 6


class Grounds(Entry):
    """With no answer above it, the passages are the result, and show their first lines."""

    folds = True

    def __init__(self, keys: Mapping[str, Key]) -> None:
        self.passages: list[Passage] = []
        self.memories: dict[str, Memory] = {}
        self.doubts: dict[str, str] = {}
        self.excerpts = False
        self._keys = keys

    def draw(self, width: int) -> list[Line]:
        width = min(width, WIDEST) - 2
        doubts = [
            line
            for citation, reason in self.doubts.items()
            for line in wrap([Span(citation, "warning"), Span(f"  {reason}", "muted")], width - 9)
        ]
        if self.excerpts:
            lines = self._excerpts(width)
        else:
            lines = indent(self._sources(width - 9), [Span("Sources  ", "muted")])
        lines += indent(doubts, [Span("Doubtful ", "warning")])
        lines += indent(self._memories(width - 9), [Span("Memories ", "muted")])
        return indent(lines, MARGIN)

    def _sources(self, width: int) -> list[Line]:
        shown = self.passages if self.expanded else self.passages[:_SOURCES]
        lines = [_place(passage, width) for passage in shown]
        return [*lines, self._rest(len(shown), width)] if lines else []

    def _excerpts(self, width: int) -> list[Line]:
        from codemate.tui.drawing.code import highlight, language_of

        shown = self.passages if self.expanded else self.passages[:_SOURCES]
        lines: list[Line] = []
        for passage in shown:
            code = dedent("\n".join(split_lines(passage.text)[:_EXCERPT_LINES])).rstrip()
            rows = highlight(code, language_of(passage.path)) if code else []
            lines.append(_place(passage, width))
            for number, row in enumerate(rows, passage.start_line):
                gutter = Span(f"{number:>{len(str(passage.end_line)) + 1}}  ", "muted")
                lines.append(fill(clip([gutter, *row], width), width, "block"))
            lines += [BLANK] if rows else []
        return [*lines, self._rest(len(shown), width)] if lines else []

    def _rest(self, shown: int, width: int) -> Line:
        hidden = len(self.passages) - shown
        more = [Span(f"{hidden} more", "muted"), fold_mark(self), Span("  ")] if hidden else []
        return clip([*more, *key_hint(self._keys, "sources", "preview")], width)

    def _memories(self, width: int) -> list[Line]:
        texts = [
            [Span(memory.text, "muted"), Span(" (stale)" * memory.stale, "warning")]
            for memory in self.memories.values()
        ]
        bullet = Span("◆ ", "accent")
        if self.expanded:
            return [line for text in texts for line in hang([bullet], text, width)]
        lines = [clip([bullet, *text], width) for text in texts[:_MEMORIES]]
        if hidden := len(texts) - len(lines):
            more = (Span(f"  {hidden} more", "muted"), fold_mark(self))
            lines[-1] = (*clip(lines[-1], width - len(more[0].text) - 2), *more)
        return lines


def _place(passage: Passage, width: int) -> Line:
    """A long path loses its start, because the file's name and lines matter most."""
    location = passage.location
    if len(location) > width:
        location = "…" + location[-max(width - 1, 1) :]
    symbol = Span(f"  {passage.symbol}" if passage.symbol else "", "muted", passage)
    return clip([Span(location, "link", passage), symbol], width)
