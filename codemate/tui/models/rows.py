"""The rows of the model picker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from textual.content import Content

from codemate.models.builtin import DOWNLOAD_SIZE
from codemate.models.offers import Offer, matching
from codemate.models.providers import qualified
from codemate.models.worker import has_local_extra
from codemate.workspace.text import printable

_TITLE_WIDTH = 22
_MOST_ROWS = 100


@dataclass(frozen=True)
class Row:
    """`value` is a model, a way to connect one, or the text that was typed."""

    value: str | Offer
    title: str
    detail: str = ""

    def content(self, *, is_marked: bool = False) -> Content:
        mark = ("❯ " if is_marked else "  ", "$primary")
        gap = " " * max(_TITLE_WIDTH + 2 - cell_len(self.title), 2)
        return Content.assemble(mark, printable(self.title), gap, (printable(self.detail), "dim"))


def home_rows(
    typed: str, offers: Sequence[Offer], current: str, *, is_downloaded: bool
) -> list[Row]:
    """The ways to connect and the models, as far as they match what was typed."""
    if "://" in typed:
        return [Row(typed, "Connect to this server")]
    rows = [
        way for way in _ways(is_downloaded) if typed.lower() in f"{way.value} {way.title}".lower()
    ]
    found = matching(offers, typed) if typed else [o for o in offers if not o.needs_key]
    for offer in sorted(found, key=lambda offer: offer.name != typed)[:_MOST_ROWS]:
        rows.append(Row(offer, offer.name, offer.detail))
    if not typed and current not in ("", "none", "builtin"):
        # First, so that a hasty Enter changes nothing.
        summary = next((o.facts.summary() for o in offers if o.name == qualified(current)), "")
        others = [row for row in rows if row.title != qualified(current)]
        return [Row(current, current, f"in use · {summary}".strip(" ·")), *others]
    is_full_name = "/" in typed.rstrip("/") and (" " not in typed or typed.startswith("builtin/"))
    if is_full_name and not any(offer.name == typed for offer in found):
        # A name that is merely like a listed one must not switch to that one.
        is_start = any(offer.name.startswith(typed) for offer in found)
        rows.insert(len(rows) if is_start else 0, Row(typed, typed, "use this name"))
    return rows


def option_rows(typed: str, options: Mapping[str, str]) -> list[Row]:
    return [Row(value, title) for value, title in options.items() if typed.lower() in title.lower()]


def _ways(is_downloaded: bool) -> list[Row]:
    cost = "already downloaded" if is_downloaded else f"{DOWNLOAD_SIZE} download"
    needs = cost if has_local_extra() else "needs the `local` extra"
    return [
        Row("builtin", "Built-in model", f"no account · {needs}"),
        Row("key", "Paste an API key", "OpenAI, Anthropic, Gemini, DeepSeek, Qwen…"),
        Row("server", "OpenAI-compatible URL", "llama.cpp, LM Studio, vLLM, LiteLLM proxy"),
        Row("none", "Search only", "cited passages, with no model"),
    ]
