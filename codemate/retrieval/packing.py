"""Packs ranked passages into a number of tokens, as definitions that can be read on their own."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from codemate.models.tokens import count_tokens
from codemate.retrieval.extent import Extents
from codemate.retrieval.passage import Passage
from codemate.retrieval.search import PassageReader

SCRAP_LINES = 5  # So few lines say little alone, and join other code of their file.
_WHOLE_SHARE = 0.3  # Of the budget, for completing one definition. The best may take twice that.
_WITH_CLASS = 4  # So many of the best passages bring their class's attributes and main method.


@dataclass
class _Part:
    """Some lines of a file. `found` gives them their path, name and score."""

    found: Passage
    lines: set[int]
    place: float  # In the order of sending.
    joins_next: bool


class Packer:
    """Gathers lines while they fit, each only once, and lays them out as passages."""

    def __init__(self, reader: PassageReader, tokens: int) -> None:
        self.left = tokens
        self.extents = Extents(reader)
        self._reader = reader
        self._parts: dict[str, list[_Part]] = defaultdict(list)

    def add(
        self, found: Passage, lines: Iterable[int], place: float, most: float | None = None
    ) -> bool:
        """False if `lines` of `found`'s file do not fit, or would take more than `most` tokens."""
        return self._add(_Part(found, set(lines), place, joins_next=False), most)

    def add_attributes(self, member: Passage) -> None:
        """The heading and the attributes of the class that `member` belongs to."""
        lines = set(self.extents.attributes(member))
        self._add(_Part(member, lines, float("inf"), joins_next=True), self.left * _WHOLE_SHARE)

    def touches(self, passage: Passage) -> bool:
        """Whether some of its function, or else of its own lines, has been taken."""
        parts = [part for part in self._parts[passage.path] if not part.joins_next]
        is_named = bool(passage.symbol) and any(one.found.symbol == passage.symbol for one in parts)
        return is_named or any(not one.lines.isdisjoint(passage.line_numbers) for one in parts)

    def move(self, found: Passage, place: float) -> None:
        for part in self._parts[found.path]:
            if part.found is found and not part.joins_next:
                part.place = place

    def passages(self) -> list[Passage]:
        blocks = [block for parts in self._parts.values() for block in _joined(parts)]
        return [self._passage(block) for block in sorted(blocks, key=lambda block: block.place)]

    def _add(self, part: _Part, most: float | None) -> bool:
        parts, text = self._parts[part.found.path], self._reader.lines(part.found.path)
        part.lines = {line for line in part.lines if line <= len(text)}
        part.lines = part.lines.difference(*(other.lines for other in parts))
        if not any(text[line - 1].strip() for line in part.lines):
            return True
        needed = cost(self._passage(part))
        if needed > (self.left if most is None else min(self.left, most)):
            return False
        self.left -= needed
        parts.append(part)
        return True

    def _passage(self, part: _Part) -> Passage:
        block = self._reader.block(part.found.path, part.lines)
        return replace(block, score=part.found.score, symbol=part.found.symbol)


def pack(reader: PassageReader, ranked: Sequence[Passage], tokens: int) -> list[Passage]:
    """As many as fit, best first, each grown to its whole definition where there is room."""
    packer = Packer(reader, tokens)
    fill(packer, ranked)
    return packer.passages()


def fill(packer: Packer, ranked: Sequence[Passage], first_place: int = 0) -> None:
    extents, most = packer.extents, packer.left * _WHOLE_SHARE
    for place, found in enumerate(ranked, first_place):
        part, is_best = extents.part(found), place == 0
        views = [*(extents.type_views(found) if is_best else ()), extents.whole(found)]
        fits = any(packer.add(found, view, place, 2 * most if is_best else most) for view in views)
        fits = fits or packer.add(found, part, place)
        while is_best and not fits and (part := part[: len(part) * 4 // 5]):
            fits = packer.add(found, part, place)
        if fits and (place < _WITH_CLASS or len(found.line_numbers) <= SCRAP_LINES):
            packer.add_attributes(found)
        if fits and place < _WITH_CLASS and (method := extents.main_method(found)):
            packer.add(method, method.line_numbers, place + 0.5, most)


def in_reading_order(passages: Sequence[Passage]) -> list[Passage]:
    """Files as they first appear, and each file's passages from its top down."""
    paths = list(dict.fromkeys(passage.path for passage in passages))
    return sorted(passages, key=lambda passage: (paths.index(passage.path), passage.start_line))


def cost(passage: Passage) -> int:
    return count_tokens(passage.numbered()) + 1


def _joined(parts: Sequence[_Part]) -> list[_Part]:
    """One file's parts, top down. A block is named after the first of its parts to be sent."""
    blocks: list[_Part] = []
    for part in sorted(parts, key=lambda part: min(part.lines)):
        last = blocks[-1] if blocks else None
        is_scrap = len(part.lines) <= SCRAP_LINES and not part.joins_next
        if last and (last.joins_next or is_scrap or _continues(last, part)):
            best = min(last, part, key=lambda one: one.place)
            blocks[-1] = _Part(best.found, last.lines | part.lines, best.place, part.joins_next)
        else:
            blocks.append(replace(part, joins_next=part.joins_next or is_scrap))
    return blocks


def _continues(block: _Part, part: _Part) -> bool:
    is_same = block.found.symbol == part.found.symbol
    return is_same or min(part.lines) < max(block.lines)
