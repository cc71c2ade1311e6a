"""The labelled queries, and how a ranking of files is scored against them."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

TUNING_SETS = ("short", "short-more", "questions", "issues")
# Model-labelled, and never fitted on: questions in other words than the code's, and requests for
# tests, docs and configuration.
OWN_SETS = ("paraphrases", "roles", "roles-more")
# Model-labelled questions of someone who does not know the code, each in three languages, and once
# more after the search terms that a model wrote for it. A third are kept aside and never fitted on.
PLAIN_FORMS = ("en", "zh", "ja", "terms")
PASSAGES = 50
LINE_PASSAGES = 200
BUDGETS = (3_000, 12_000)


@dataclass(frozen=True)
class Case:
    set: str
    repo: str
    commit: str
    query: str
    relevant: tuple[str, ...]
    secondary: tuple[str, ...] = ()
    lines: tuple[tuple[str, int], ...] = ()  # Those that the fix changed, each with its file.


def load_cases(data, sets):
    """The tuning sets come from the folder `data`, the others from beside this file."""
    cases = []
    for name in sets:
        if name == "plain":
            cases += [_plain_case(row, form) for row in plain_rows() for form in PLAIN_FORMS]
            continue
        own = Path(__file__).with_name(f"{name}.jsonl")
        file = own if name in OWN_SETS else data / f"retrieval-{name}.jsonl"
        for row in map(json.loads, file.read_text("utf-8").splitlines()):
            labels = tuple(row["relevant"]), tuple(row.get("secondary", ()))
            lines = tuple((row["relevant"][0], line) for line in row.get("lines", ()))
            cases.append(Case(name, row["repo"], row["commit"], row["query"], *labels, lines))
    return cases


def plain_rows():
    return map(json.loads, Path(__file__).with_name("plain.jsonl").read_text("utf-8").splitlines())


def _plain_case(row, form):
    name = f"{'aside' if row['aside'] else 'plain'} {form}"
    query = f"{row['terms']} {row['en']}" if form == "terms" else row[form]
    return Case(name, row["repo"], row["commit"], query, tuple(row["relevant"]))


def ndcg(case, files):
    right = {*case.relevant, *case.secondary}
    gain = sum(1 / math.log2(rank + 2) for rank, file in enumerate(files[:10]) if file in right)
    return gain / sum(1 / math.log2(rank + 2) for rank in range(min(len(right), 10)))


def in_top(case, files, count):
    return any(file in case.relevant for file in files[:count])


def line_within(case, passages, tokens):
    """Whether the first passages that fit, at four characters a token, hold a line of the fix."""
    for passage in passages:
        tokens -= len(passage.text) / 4
        if tokens < 0:
            break
        if any(passage.holds(*line) for line in case.lines):
            return True
    return False


def score(case, passages):
    """NDCG@10, a right file in the top 1 and top 5, and a right line within each budget."""
    files = list(dict.fromkeys(passage.path for passage in passages[:PASSAGES]))
    lines = [line_within(case, passages, tokens) for tokens in BUDGETS if case.lines]
    return ndcg(case, files), in_top(case, files, 1), in_top(case, files, 5), *lines


def depth_for(case):
    return LINE_PASSAGES if case.lines else PASSAGES


def print_figures(label, scored):
    """`scored` pairs each case with its `score`."""
    rows = defaultdict(list)
    for case, scores in scored:
        rows[case.set].append(scores)
    if rows["short"] and rows["short-more"]:
        rows["short, both"] = rows["short"] + rows["short-more"]
    for name, own in sorted(item for item in rows.items() if item[1]):
        gain, first, five, *lines = map(fmean, zip(*own, strict=True))
        within = (f"  line in {b:,} {share:6.1%}" for b, share in zip(BUDGETS, lines, strict=False))
        print(
            f"{label:<22} {name:<12} {len(own):>4} queries  NDCG@10 {gain:.3f}"
            f"  top 1 {first:6.1%}  top 5 {five:6.1%}{''.join(within)}",
            flush=True,
        )
