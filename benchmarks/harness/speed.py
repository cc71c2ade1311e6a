"""Times a whole task beside opencode and pi, and each other way in. Needs Linux and bubblewrap."""

import argparse
import asyncio
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import median

from mcp import Client, StdioServerParameters

from benchmarks.harness import harnesses
from benchmarks.harness.harnesses import FILE, MESSAGE
from benchmarks.harness.task import TimingServer, checked_task, cpu_of_others, time_task
from benchmarks.interface.rig import READY, Place, Probe
from benchmarks.repositories import add_clones_option, check_out
from benchmarks.retrieval.speed import DJANGO, QUERIES, ten_times
from tests.support.editor import running_editor
from tests.support.terminal import installed_command

# No network but loopback, and no process left behind.
ISOLATION = "bwrap --dev-bind / / --unshare-net --unshare-pid --proc /proc --die-with-parent"


@dataclass(frozen=True)
class Rig:
    """What every measure needs."""

    django: Place
    peers: Path
    server: TimingServer
    runs: int


def task(rig: Rig) -> Iterator[str]:
    yield from _compare(rig, rig.django, rig.django.folder / FILE)


def large(rig: Rig) -> Iterator[str]:
    root = ten_times(rig.django.folder, rig.django.folder.with_name("ten-times"))
    yield from _compare(rig, Place(root, rig.django.home), root / "copy0" / FILE)


def _compare(rig: Rig, place: Place, file: Path) -> Iterator[str]:
    _prepare(place)
    all_harnesses = [
        *harnesses.codemate(place, rig.server, file),
        harnesses.opencode(rig.peers, rig.server, file),
        harnesses.pi(rig.peers, rig.server, file),
    ]
    times: dict[str, list[list[float]]] = {harness.name: [] for harness in all_harnesses}
    for seed in range(rig.runs + 1):
        # A run is quicker after one of its own kind, so the order changes.
        for harness in Random(seed).sample(all_harnesses, len(all_harnesses)):
            times[harness.name].append(time_task(harness, rig.server, place.folder, file))
    columns = ("First request", "Four steps", "Exit", "Whole", "CPU")
    yield f"{'Seconds':<26}" + "".join(f"{column:>15}" for column in columns)
    for name, (_warm_up, *runs) in times.items():
        medians = (median(column) for column in zip(*runs, strict=True))
        yield f"{name:<26}" + "".join(f"{seconds:15.2f}" for seconds in medians)


def interface(rig: Rig) -> Iterator[str]:
    _prepare(rig.django)
    for name, prefix in (("a message", ""), ("@workspace", "@workspace ")):
        with rig.django.open(rig.server) as probe:
            probe.reaches(READY)
            times = []
            for run in range(rig.runs + 1):
                probe.send(prefix + QUERIES[run % len(QUERIES)])
                _wait_for_rest(probe)
                times.append(_enter(probe, rig.server, f"ANSWER{run}X"))
                if prefix and "<passage" not in str(rig.server.messages[-1]):
                    raise SystemExit("@workspace sent no passages.")
                _wait_for_rest(probe)
                probe.send("/clear\r")
                _wait_for_rest(probe)
        (first, *later), shown = zip(*times, strict=True)
        yield _row(f"Enter to request, {name}, the first", first)
        yield _row(f"Enter to request, {name}, later", median(later))
        yield _row(f"First token to screen, {name}", median(shown))


def conversation(rig: Rig) -> Iterator[str]:
    """Each turn reads a few lines and answers. The medians are of turns 2 to 6 and 196 to 200."""
    _prepare(rig.django)
    turns = []
    with rig.django.open(rig.server) as probe:
        probe.reaches(READY)
        for turn in range(1, 201):
            probe.send(f"And what about line {turn}?")
            if turn == 1:
                _wait_for_rest(probe)
            probe.idle(0.2)
            call = ("read_file", {"path": FILE, "start_line": turn, "end_line": turn + 20})
            started = time.monotonic()
            request, _ = _enter(probe, rig.server, f"TURN{turn}X", call)
            turns.append((request, time.monotonic() - started))
            probe.idle(0.2)
    if (kept := sum(message["role"] == "tool" for message in rig.server.messages)) != len(turns):
        raise SystemExit(f"The last request held only {kept} of the turns.")
    requests, wholes = zip(*turns, strict=True)
    for name, times in (("Enter to request", requests), ("A whole turn", wholes)):
        early, late = median(times[1:6]), median(times[-5:])
        yield _row(f"{name}, the 2nd", early)
        yield _row(f"{name}, the 200th", late) + f"  ({late / early:.2f}x)"


def mcp(rig: Rig) -> Iterator[str]:
    program, *arguments = [*installed_command(), "mcp", "-C", str(rig.django.folder)]
    environment = os.environ | rig.django.variables()

    async def session() -> list[float]:
        marks = [time.monotonic()]
        parameters = StdioServerParameters(command=program, args=arguments, env=environment)
        async with Client(parameters) as client:
            await client.list_tools()
            marks.append(time.monotonic())
            for query in QUERIES[:2]:
                found = await client.call_tool("search_code", {"query": query})
                marks.append(time.monotonic())
                if found.is_error or not found.structured_content["passages"]:
                    raise SystemExit(f"mcp found nothing for {query!r}.")
        return marks

    _prepare(rig.django)
    sessions = [asyncio.run(session()) for _ in range(rig.runs + 1)][1:]
    yield from _stages("mcp", ("start to its tools", "the first search", "the next"), sessions)


def acp(rig: Rig) -> Iterator[str]:
    file = rig.django.folder / FILE

    async def session() -> list[float]:
        marks = [time.monotonic()]
        async with running_editor(rig.django.variables(rig.server)) as editor:
            await editor.open(rig.django.folder)
            marks.append(time.monotonic())
            with checked_task(rig.server, harnesses.codemate_calls(file), file):
                await editor.send(MESSAGE)
                return [*marks, rig.server.arrivals[0], rig.server.arrivals[-1], time.monotonic()]

    _prepare(rig.django)
    sessions = [asyncio.run(session()) for _ in range(rig.runs + 1)][1:]
    stages = ("start to a session", "prompt to request", "four steps", "to the turn's end")
    yield from _stages("acp", stages, sessions)


def _prepare(place: Place) -> None:
    time.sleep(1)  # Until then, git rereads the files that are as new as its index.
    subprocess.run(["git", "status"], cwd=place.folder, check=True, capture_output=True)
    place.index()


def _enter(
    probe: Probe, server: TimingServer, answer: str, *calls: harnesses.Call
) -> tuple[float, float]:
    """Seconds from Enter to the request, and from the answer, a single token, to the terminal."""
    server.play(list(calls), answer)
    pressed = time.monotonic()
    probe.send("\r")
    shown = probe.reaches(answer)
    return server.arrivals[0] - pressed, shown - server.arrivals[-1]


def _wait_for_rest(probe: Probe) -> None:
    """Until the program and its workers have used under 5% of a core for a second."""
    while True:
        before = cpu_of_others()
        probe.idle(1)
        if cpu_of_others() - before < 0.05:
            return


def _stages(program: str, names: tuple[str, ...], sessions: list[list[float]]) -> Iterator[str]:
    for stage, name in enumerate(names):
        yield _row(f"{program}, {name}", median(m[stage + 1] - m[stage] for m in sessions))


def _row(name: str, seconds: float) -> str:
    return f"{name:<48}{seconds * 1000:8.0f} ms"


MEASURES = {
    measure.__name__: measure for measure in (task, interface, conversation, mcp, acp, large)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_clones_option(parser)
    parser.add_argument("--work", type=Path, required=True, help="a folder outside the repository")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--vectors", action="store_true", help="make all vectors first; slow")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    work = options.work.resolve()
    if not options.isolated:
        if missing := [name for name in ("bwrap", "npm", "rg") if not shutil.which(name)]:
            raise SystemExit(f"Install {', '.join(missing)} first.")
        check_out(DJANGO[0], work / "django", options.clones, DJANGO[1])
        harnesses.install_peers(work / "peers")
        os.execvp("bwrap", [*ISOLATION.split(), sys.executable, *sys.orig_argv[1:], "--isolated"])
    os.environ["CODEMATE_RETRIEVAL_EMBEDDING_MODEL"] = "minilm" if options.vectors else "none"
    (work / "tmp").mkdir(exist_ok=True)
    os.environ["TMPDIR"] = str(work / "tmp")  # Or a codemate started meanwhile ends our worker.
    with TimingServer() as server:
        rig = Rig(Place(work / "django", work / "home"), work / "peers", server, options.runs)
        for name in options.only:
            print(f"\n{name}", flush=True)
            for line in MEASURES[name](rig):
                print(line, flush=True)


if __name__ == "__main__":
    main()
