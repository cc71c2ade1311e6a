"""Measures search as users run it: on a checkout of each commit, beside semble."""

import argparse
from collections import defaultdict
from contextlib import closing

from benchmarks.retrieval.cases import OWN_SETS, PASSAGES, TUNING_SETS, load_cases, print_figures
from benchmarks.retrieval.checkouts import add_place_options, by_commit, move_to, open_index
from benchmarks.retrieval.frozen import frozen_vectors
from benchmarks.retrieval.peer import add_peer_option, peer_rankings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_place_options(parser)
    add_peer_option(parser)
    sets = (*TUNING_SETS, *OWN_SETS)
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets)
    parser.add_argument("--vectors", action="store_true", help="also measure with vectors")
    options = parser.parse_args()

    rankings = defaultdict(list)
    for repo, commit, cases in by_commit(load_cases(options.data, options.sets), options):
        root = move_to(repo, commit, options)
        for label, model in [("codemate", "none"), ("codemate with vectors", "minilm")]:
            if model == "none" or options.vectors:
                rankings[label] += search(repo, commit, root, cases, model, options)
        for name in dict.fromkeys(case.set for case in cases) if options.semble else ():
            own = [case for case in cases if case.set == name]
            answers = peer_rankings(root, commit, [case.query for case in own], options)
            rankings["semble, keyword mode"] += zip(own, answers, strict=True)
    for label, own in rankings.items():
        print_figures(label, own)


def search(repo, commit, root, cases, model, options):
    with closing(open_index(root, options, model)) as index:
        if model != "none":
            # Each issue has a commit of its own; embedding all their tests and docs takes hours.
            source_only = all(case.set == "issues" for case in cases)
            frozen_vectors(repo, commit, index.snapshot(), options, source_only=source_only)
        found = [index.search(case.query, PASSAGES) for case in cases]
    return [(case, [one.path for one in own]) for case, own in zip(cases, found, strict=True)]


if __name__ == "__main__":
    main()
