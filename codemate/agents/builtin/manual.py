"""Searches codemate's own manual, section by section."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tantivy

_SECTION_LIMIT = 3_000


@dataclass(frozen=True)
class Section:
    page: str
    heading: str
    text: str

    @property
    def title(self) -> str:
        return f"{self.page}, {self.heading}"


def manual_folder() -> Path:
    """The wheel carries the docs inside the package; a checkout has them beside it."""
    package = Path(__file__).parents[2]
    return package / "manual" if (package / "manual").is_dir() else package.parent / "docs"


def find_sections(query: str, count: int) -> list[Section]:
    """The best matches first."""
    # These are rare in a manual, so they would outweigh the words that name the topic.
    filler = (files(__package__) / "question_words.txt").read_text("utf-8").split()
    words = [word for word in re.findall(r"[a-z0-9]+", query.lower())[:200] if word not in filler]
    if not words:
        return []
    sections, index = _indexed(manual_folder())
    searcher = index.searcher()
    parsed = index.parse_query(" ".join(words), ["title", "text"], field_boosts={"title": 1.5})
    hits = searcher.search(parsed, count).hits
    return [sections[searcher.doc(address)["number"][0]] for _, address in hits]


def split_sections(page: str, text: str) -> Iterator[Section]:
    """Cut at headings, and again wherever a section grows too long to send whole."""
    heading, body, in_fence = page, "", False
    for line in text.splitlines(keepends=True):
        is_heading = not in_fence and re.match(r"#{1,4} ", line)
        if is_heading or (len(body) > _SECTION_LIMIT and not in_fence):
            if body.strip():
                yield Section(page, heading, body.strip())
            body = ""
        if is_heading:
            heading = line.strip("# \r\n")
        else:
            body += line
        in_fence ^= line.lstrip().startswith("```")
    if body.strip():
        yield Section(page, heading, body.strip())


@cache
def _indexed(folder: Path) -> tuple[list[Section], "tantivy.Index"]:
    import tantivy

    sections = [
        section
        for path in sorted(folder.rglob("*.md"))
        for section in split_sections(path.relative_to(folder).as_posix(), path.read_text("utf-8"))
    ]
    schema = tantivy.SchemaBuilder()
    schema.add_integer_field("number", stored=True)
    for field in ("title", "text"):
        schema.add_text_field(field, tokenizer_name="en_stem")
    index = tantivy.Index(schema.build())
    writer = index.writer(15_000_000, 1)
    for number, section in enumerate(sections):
        writer.add_document(tantivy.Document(number=number, title=section.title, text=section.text))
    writer.commit()
    index.reload()
    return sections, index
