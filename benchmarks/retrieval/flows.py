"""Measures how many of the steps that answer a question about flow `@workspace` sends.

A step is one line inside a function, so a signature alone does not count. Each question is asked
in its own words, and with search terms that a model wrote beforehand.
"""

import argparse
import json
import shutil
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from benchmarks.repositories import add_clones_option
from benchmarks.retrieval.checkouts import move_to, open_index
from codemate.engine.context import retrieve
from codemate.retrieval.packing import cost

WINDOW_TOKENS = 60_000  # What a large window leaves for code. Passages stop at 12,000.
SETS = ("flows", "flows-held-out")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for clones and indexes")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    add_clones_option(parser)
    options = parser.parse_args()

    for name in options.sets:
        steps, text = (
            defaultdict(list),
            Path(__file__).with_name(f"{name}.jsonl").read_text("utf-8"),
        )
        for row in map(json.loads, text.splitlines()):
            print(row["query"], flush=True)
            for label, reply in (("its own words", ""), ("with terms", f"FLOW {row['terms']}")):
                passages = sent(row, reply, options)
                own = [any(one.holds(*step) for one in passages) for step in row["steps"]]
                print(f"  {sum(own)} of {len(own)}, {sum(map(cost, passages)):,} tokens, {label}")
                steps[label] += own
        for label, own in steps.items():
            print(f"{name}, {label}: {sum(own)} of {len(own)} steps, {sum(own) / len(own):.1%}")


def sent(row, reply, options):
    """On a fresh index."""
    root = move_to(row["repo"], row["commit"], options)
    with closing(open_index(root, options, "minilm")) as index:
        shutil.rmtree(index.project.cache_folder / "vectors", ignore_errors=True)
        return retrieve.select_code(index, row["query"], WINDOW_TOKENS, reply).passages


if __name__ == "__main__":
    main()
