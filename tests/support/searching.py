"""Reads search results, and makes repositories large enough to need child processes."""

import time


def paths(index, query, k=10, under=None):
    return list(dict.fromkeys(passage.path for passage in index.search(query, k, under)))


def filler(count, lines=40):
    """Python files that share no rare word with any test's query."""
    return {
        f"bulk/part_{number}.py": "".join(
            f"def step_{number}_{line}(value):\n    return value + {line}\n\n\n"
            for line in range(lines)
        )
        for number in range(count)
    }


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
