"""Draws a terminal's cells as an SVG that needs no particular font and loads nothing."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple
from xml.sax.saxutils import escape

WIDTH, HEIGHT, MARGIN = 9, 20, 14
FONTS = "ui-monospace,SFMono-Regular,Menlo,Consolas,'Fira Code','DejaVu Sans Mono',monospace"

# Lines are drawn, not typed, because a font's own would leave gaps between rows.
STROKES = {
    "─": "m0 10h9",
    "│": "m4.5 0v20",
    "▎": "m1 0v20m1 0v-20",
    "╭": "m9 10q-4.5 0-4.5 5v5",
    "╮": "m0 10q4.5 0 4.5 5v5",
    "╰": "m9 10q-4.5 0-4.5-5v-5",
    "╯": "m0 10q4.5 0 4.5-5v-5",
}
BLOCKS = {"▀": (0, 4), **{block: (7 - at, at + 1) for at, block in enumerate("▁▂▃▄▅▆▇█")}}


class Cell(NamedTuple):
    """The cell after a wide character has no `text`."""

    text: str
    colour: str
    background: str
    bold: bool = False
    italic: bool = False
    underline: bool = False


def draw_svg(rows: Sequence[Sequence[Cell]], background: str) -> str:
    width, height = len(rows[0]) * WIDTH + 2 * MARGIN, len(rows) * HEIGHT + 2 * MARGIN
    shades = (shape for y, row in enumerate(rows) for shape in _shades(row, y, background))
    marks = (shape for y, row in enumerate(rows) for shape in _marks(row, y))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            f'width="{width}" height="{height}" font-family="{FONTS}" font-size="14.6" '
            'style="font-variant-ligatures:none">',
            f'<rect width="{width}" height="{height}" rx="10" fill="{background}"/>',
            f'<g transform="translate({MARGIN} {MARGIN})">',
            *('<g shape-rendering="crispEdges">', *shades, "</g>"),
            *marks,
            "</g></svg>\n",
        ]
    )


def _shades(row: Sequence[Cell], y: int, plain: str) -> Iterator[str]:
    for background, run in groupby(enumerate(row), lambda pair: pair[1].background):
        columns = [x for x, _ in run]
        if background != plain:
            yield _box(columns[0], y * HEIGHT, len(columns), HEIGHT, background)
    for x, cell in enumerate(row):
        if cell.text in BLOCKS:
            top, tall = (eighths * HEIGHT / 8 for eighths in BLOCKS[cell.text])
            yield _box(x, y * HEIGHT + top, 1, tall, cell.colour)
        if cell.underline:
            yield _box(x, (y + 1) * HEIGHT - 3, 1, 1, cell.colour)


def _marks(row: Sequence[Cell], y: int) -> Iterator[str]:
    seen = [(x, cell) for x, cell in enumerate(row) if cell.text.strip()]
    strokes = [(x, cell) for x, cell in seen if cell.text in STROKES]
    for colour, run in groupby(strokes, lambda pair: pair[1].colour):
        path = "".join(f"M{x * WIDTH} {y * HEIGHT}{STROKES[cell.text]}" for x, cell in run)
        yield f'<path d="{path}" stroke="{colour}" fill="none"/>'
    letters = [(x, cell) for x, cell in seen if cell.text not in STROKES.keys() | BLOCKS.keys()]
    for style, run in groupby(letters, lambda pair: pair[1]._replace(text="", background="")):
        spans = "".join(f'<tspan x="{x * WIDTH}">{escape(cell.text)}</tspan>' for x, cell in run)
        font = ' font-weight="bold"' * style.bold + ' font-style="italic"' * style.italic
        yield f'<text y="{y * HEIGHT + 15}" fill="{style.colour}"{font}>{spans}</text>'


def _box(x: int, top: float, columns: int, height: float, colour: str) -> str:
    place = f'x="{x * WIDTH}" y="{top:g}" width="{columns * WIDTH}" height="{height:g}"'
    return f'<rect {place} fill="{colour}"/>'
