"""Times a question's way to the model's server, on a warm index of Django."""

import argparse
import os
import queue
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pexpect
import psutil

from benchmarks.repositories import add_clones_option, check_out
from tests.support.openai_server import OpenAIServer

COMMIT = "a57596e443ecb67140e1a9fc0f0e87446b2d0174"
PROGRAM = [sys.executable, "-m", "codemate"]
QUESTIONS = [
    "how is the CSRF token checked?",
    "where are migrations ordered?",
    "how does a queryset build its SQL?",
    "how are passwords hashed?",
    "how is a URL resolved to a view?",
]
# The variables are those that codemate sets: without them the import also fetches a price list.
IMPORT = (
    "import os, time; os.environ.update(LITELLM_OFFLINE_MODE='true', LITELLM_MODE='PRODUCTION');"
    "import litellm; print(time.time(), flush=True); os._exit(0)"
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--work", type=Path, help="keep the clone and its index in this folder")
    parser.add_argument("--vectors", action="store_true", help="make all vectors first; slow")
    add_clones_option(parser)
    options = parser.parse_args()
    questions = [f"@workspace {QUESTIONS[run % len(QUESTIONS)]}" for run in range(options.runs)]
    arrivals = queue.SimpleQueue()

    def answer(body):
        if "<passage" in str(body["messages"][-1]):
            arrivals.put(time.time())
        return "Answered."

    with tempfile.TemporaryDirectory() as scratch, OpenAIServer(answer) as server:
        work = (options.work or Path(scratch)).absolute()
        root = check_out("django/django", work / "django", options.clones, COMMIT)
        time.sleep(1)
        run(root, "git", "status")  # Until then, git rereads the files as new as its index.
        os.environ.update(
            server.env, CODEMATE_HOME=str(work / "home"), CODEMATE_MEMORY_AUTO="false"
        )
        os.environ["CODEMATE_RETRIEVAL_EMBEDDING_MODEL"] = "minilm" if options.vectors else "none"
        run(root, *PROGRAM, "index")
        time_one_shot(root, questions[0], arrivals)
        imports, shots = zip(
            *((time_import(), time_one_shot(root, q, arrivals)) for q in questions), strict=True
        )
        baseline, one_shot = statistics.median(imports), statistics.median(shots)
        print(f"import litellm        {baseline:6.2f} s")
        print(
            f"-p, start to request  {one_shot:6.2f} s  ({one_shot - baseline:+.2f} s; reach: +1 s)"
        )
        first, *later = time_enters(
            root, ["@workspace what is a model field?", *questions], arrivals
        )
        print(f"Enter to request      {statistics.median(later) * 1000:6.0f} ms (reach: 250 ms)")
        print(f"  slowest             {max(later) * 1000:6.0f} ms")
        print(f"  first of a session  {first * 1000:6.0f} ms")


def run(folder, *command):
    quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return subprocess.run(command, cwd=folder, check=True, **quiet).stdout


def time_import():
    started = time.time()
    return float(run(None, sys.executable, "-c", IMPORT)) - started


def time_one_shot(root, question, arrivals):
    started = time.time()
    run(root, *PROGRAM, "-p", question)
    return arrivals.get(timeout=1) - started


def time_enters(root, questions, arrivals):
    """In a real terminal, each time after the app has come to rest."""
    environment = os.environ | {"TERM": "xterm-256color"}
    app = pexpect.spawn(PROGRAM[0], PROGRAM[1:], cwd=root, env=environment, dimensions=(40, 120))
    app.delaybeforesend = None
    try:
        app.expect("about this repository", timeout=120)
        for question in questions:
            app.send(question)
            wait_for_rest(app)
            started = time.time()
            app.send("\r")
            app.expect("Answered", timeout=120)
            yield arrivals.get(timeout=1) - started
            wait_for_rest(app)
            app.send("/clear\r")
            wait_for_rest(app)
    finally:
        psutil.Process(app.pid).kill()
        app.wait()
        app.close()


def wait_for_rest(app):
    process = psutil.Process(app.pid)
    process.cpu_percent()
    while app.expect([pexpect.TIMEOUT], timeout=1) == 0 and process.cpu_percent() > 5:
        continue


if __name__ == "__main__":
    main()
