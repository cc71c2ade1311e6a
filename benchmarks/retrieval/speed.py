"""Times search on Django and on ten times Django, beside semble. Run it on an idle machine."""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import numpy as np
import psutil

import codemate
from benchmarks.repositories import add_clones_option
from benchmarks.retrieval.checkouts import move_to, open_index
from benchmarks.retrieval.peer import add_peer_option, peer_environment
from codemate.retrieval.vectors.cards import card_keys, wanted_cards
from codemate.retrieval.vectors.vectors import Vectors

DJANGO = "django/django", "a57596e443ecb67140e1a9fc0f0e87446b2d0174"
QUERIES = (
    "how is the session cookie signed",
    "QuerySet.select_related",
    "password reset token expiry",
    "template inheritance blocks",
    "migration dependency graph",
    "CSRF origin check",
    "get_object_or_404",
    "how are form fields validated",
    "url resolver reverse lookup",
)
VAGUE = "why does the upload die when the file is huge?"  # Only such a query needs vectors.
COLD_RUNS, WARM_RUNS = 3, 9


@dataclass(frozen=True)
class Process:
    label: str
    command: list
    environment: dict
    cache: Path  # Deleted before a cold run.


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    megabytes: float

    def __str__(self):
        return (
            f"{self.seconds:6.2f} s ({self.processor_seconds:.2f} s CPU), {self.megabytes:.0f} MB"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for clones and indexes")
    add_clones_option(parser)
    add_peer_option(parser)
    parser.add_argument("--small", action="store_true", help="leave out ten times Django")
    options = parser.parse_args()

    compileall.compile_dir(codemate.__path__[0], quiet=1)  # As pip has done for semble.
    django = move_to(*DJANGO, options)
    peers = []
    if options.semble:
        cache = options.work.resolve() / "semble-speed"
        command = [options.semble / "bin/semble", "search", QUERIES[0], django]
        peers.append(Process("Django, semble", command, peer_environment(options, cache), cache))
    measure("Django", django, options, peers)
    if not options.small:
        measure("Django x 10", ten_times(django, options.work.resolve() / "ten-times"), options)


def measure(label, root, options, peers=()):
    with closing(open_index(root, options, "minilm")) as index:
        if index.lacks_model:
            raise SystemExit("Run `codemate index` in any project first, to fetch the model.")
        cache, setting = index.project.cache_folder, "CODEMATE_RETRIEVAL_EMBEDDING_MODEL"
        command = [sys.executable, "-P", "-m", "codemate", "-C", root, "search", QUERIES[0]]
        ours = Process(label, command, os.environ | {setting: "minilm"}, cache)
        compare("no index to first result", [*peers, ours], cold=True)
        compare("one process, warm", [*peers, ours])
        vague = [replace(ours, command=[*command[:-1], VAGUE], cache=cache / "vectors")]
        compare("a vague query, with no vectors yet", vague, cold=True)
        fill_with_noise(index)
        compare("a vague query, every vector made", vague)
        show(label, "a vague query in a process", query_time(index, [VAGUE] * 3))
    with closing(open_index(root, options)) as index:
        show(label, "query in a process, keywords", query_time(index, QUERIES))
        checks = [timed(index.snapshot) for _ in QUERIES]
        show(label, "freshness check", f"{median(checks):6.0f} ms")
        show(label, "an edit, until it is found", f"{edit_time(index):6.0f} ms")
        index.files()
        menus = [timed(index.symbols, typed) for typed in ("q", "query", "get_obj", "zzz") * 3]
        show(label, "symbols for the @ menu", f"{median(menus):6.0f} ms")


def query_time(index, queries):
    index.search("warm up")
    times = [timed(index.search_scored, query, fresh=False) for query in queries * 3]
    return f"{median(times):6.0f} ms"


def edit_time(index):
    path = next(path for path in index.latest.numbers if path.endswith("django/shortcuts.py"))
    file = index.project.root / path
    original = file.read_bytes()
    try:
        file.write_bytes(original + b"\n\ndef quuxify():\n    pass\n")
        started = time.perf_counter()
        if [one.path for one in index.search("quuxify", 1)] != [path]:
            raise SystemExit("The edit was not seen.")
        return (time.perf_counter() - started) * 1_000
    finally:
        file.write_bytes(original)


def fill_with_noise(index):
    """Random vectors take as long to load and search as real ones, and no time to make."""
    snapshot = index.snapshot()
    keys = card_keys(snapshot)[wanted_cards(snapshot)]
    noise = np.random.default_rng(0).standard_normal((len(keys), 384), np.float32) / 384**0.5
    Vectors(index.project, index.settings).store.append(keys, noise)


def ten_times(django, root):
    if not (root / ".git").exists():
        for copy in range(10):
            ignore = shutil.ignore_patterns(".git")
            shutil.copytree(django, root / f"copy{copy}", True, ignore, dirs_exist_ok=True)
        subprocess.run(["git", "init", "--quiet", root], check=True)
        subprocess.run(["git", "-C", root, "add", "--all"], check=True)
    return root


def run(command, environment):
    """The memory is the peak of the process and its children together."""
    before, started, peak = os.times(), time.perf_counter(), 0
    with psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        while True:
            with suppress(psutil.Error):  # Children come and go.
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.05)
                break
    seconds, after = time.perf_counter() - started, os.times()
    if status:
        raise SystemExit(f"{command} failed.")
    return Cost(seconds, sum(after[2:4]) - sum(before[2:4]), peak / 1e6)


def compare(measure, processes, *, cold=False):
    """Shows medians. The processes take turns, since a shared machine's speed drifts."""
    costs = [[] for _ in processes]
    for _ in range(COLD_RUNS if cold else WARM_RUNS):
        for process, own in zip(processes, costs, strict=True):
            if cold:
                shutil.rmtree(process.cache, ignore_errors=True)
            own.append(run(process.command, process.environment))
    for process, own in zip(processes, costs, strict=True):
        show(process.label, measure, sorted(own, key=lambda cost: cost.seconds)[len(own) // 2])


def timed(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return (time.perf_counter() - started) * 1_000


def show(subject, measure, figure):
    print(f"{subject:<16}{measure:<36}{figure}", flush=True)


if __name__ == "__main__":
    main()
