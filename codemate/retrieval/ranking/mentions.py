"""Finds the files that a path or a dotted module name in a query stands for."""

import re

from codemate.retrieval.store.snapshot import Snapshot

_LONGEST = 12  # Parts of a path that are tried as a file's name, from its end.


def resolve_mention(snapshot: Snapshot, written: str) -> dict[int, float]:
    """Each file that agrees longest with `written`, and the chance that it is the one meant.

    `/venv/lib/shop/cart.py`, `shop.cart.Cart` and `cart.py` all find `src/shop/cart.py`.
    """
    written = written.lower()
    parts = _parts(written)
    agreement: dict[int, float] = {}
    for end in range(max(len(parts) - _LONGEST, 0), len(parts)):
        for file in snapshot.files_by_name.get(parts[end], []):
            folder, _, name = snapshot.paths[file].lower().rpartition("/")
            own = [*_parts(folder), parts[end]]
            shared = _shared_ending(own, parts[: end + 1])
            has_suffix = "." in name and written.endswith(name)
            if shared + has_suffix > 1:
                agreement[file] = shared + has_suffix + (shared == len(own)) / 2
    longest = max(agreement.values(), default=0)
    winners = [file for file, length in agreement.items() if length == longest]
    return dict.fromkeys(winners, 1 / max(len(winners), 1))


def _parts(path: str) -> list[str]:
    return [part for part in re.split(r"[/.]", path) if part]


def _shared_ending(first: list[str], second: list[str]) -> int:
    pairs = enumerate(zip(reversed(first), reversed(second), strict=False))
    return next((count for count, (a, b) in pairs if a != b), min(len(first), len(second)))
