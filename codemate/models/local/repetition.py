"""Notices when a small model has begun to say the same thing over and over."""

from collections.abc import Sequence

_SHORTEST_LOOP = 60  # Fewer repeated tokens may be a table's rule or a row of zeros.


def is_looping(tokens: Sequence[int]) -> bool:
    """Whether `tokens` end with one run repeated three times or more."""
    for period in range(1, len(tokens) // 3 + 1):
        span = max(3 * period, _SHORTEST_LOOP)
        if span <= len(tokens) and tokens[-span:-period] == tokens[period - span :]:
            return True
    return False
